"""The files, constants and values through which a watched program and the harness communicate."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from json import dumps
from pathlib import Path
from typing import Any, Dict, List, NamedTuple

# The job's input that says what to run and how, and its output with a line for each event.
ORDER_FILE = "order.json"
EVENTS_FILE = "events.jsonl"

# How the names of the job's other outputs start.
SUITE_EVENTS_PREFIX = "values-"  # The events of one process of pytest.
CHILD_OUTPUT = "printed-"  # What another program printed.
NUMBERS_FILE_PREFIX = "numbers-"  # The numbers of a large value.
TEMPORARY_FILE = "file-"  # A copy of a file that would end with the job.

# The two names that rewritten code uses. They are builtins, so that no module's own names change.
WATCH = "_repro_watch"  # The recorder.
LIVE = "_repro_live"  # For each site, whether it is still being recorded.

# The roles of a site, which is a watched statement.
ASSIGNED = "assigned"  # Its values only show where the sides part.
LINK = "link"  # It records nothing, and only says which names depend on which.
REACHED = "reached"  # It only says that it ran.
# The values of sites with these roles are the program's results.
PRINTED = "printed"
HANDED_OVER = "handed"  # They were passed to a library.
LEFT_AT_END = "left"  # They were left at the end of the program, or of its main function.
WRITTEN = "written"
RETURNED = "returned"  # A function of the team's gave them to a test.
GIVEN = "given"  # A test gave them to a function of the team's. They are no results.

# Among the values that a function gives to a test, the label of what it returns. The others are arguments.
RETURNED_LABEL = ""
# Of the arguments that a test gives: the form of one that it left out, and the end of the label of one whose
# class is the team's.
ITS_DEFAULT = "its default"
OWN_OBJECT_MARK = ", an object of yours"

# Runs with this shift of their seeds or more are made only to confirm a break, and watch more of its values.
FIRST_THOROUGH_SHIFT = 2

# The label of an expression that is too long to be one.
NAMELESS_LABEL = "a printed value"

# The parent of a value that went into the site's call itself.
NO_PARENT = -1

# The kinds of a leaf.
NUMBER = "number"
TEXT = "text"
LAYOUT = "layout"  # A shape, or the keys or columns.
FORM = "form"  # Something that never blocks, such as a type.
OPAQUE = "opaque"  # How a library's object prints itself: its numbers count, and its words are a form.
SUMS = "sums"  # The sums of a large value's blocks.
DIGESTS = "digests"  # The digests of a large value's blocks.
STATISTIC = "statistic"  # What is compared of a large value that turns out to be random.

# Each part of a value, by its path from the value, such as `['loss'][0]`: its kind and its content.
Leaves = Dict[str, List[Any]]

# Bound now, before the watcher listens to it.
_write = os.write


class Place(NamedTuple):
    """A line of the team's code, or a whole program if it has no `line`. An event holds it as a list."""

    file: str
    cell: int | None = None
    line: int | None = None


@dataclass
class Site:
    """A watched statement."""

    role: str
    file: str
    cell: int | None
    line: int
    # It is negative for a site that is found on the stack, and not in a syntax tree.
    column: int
    last_line: int
    # A label for each of its values.
    labels: list[str] = field(default_factory=list)
    # The names that it changes and those that it reads, which link it to other sites.
    names: list[str] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    # For a print: whether it follows a dictionary's order.
    unordered: bool = False
    # For a call: the position of the value that each value went into, or NO_PARENT.
    parents: list[int] = field(default_factory=list)
    # For a call: whether its values only went into a library's object, and so count if that is saved.
    into_an_object: bool = False
    # For the end of a scope: whether the value is a result, which counts even if it is no model.
    result: bool = False

    @property
    def place(self) -> Place:
        return Place(self.file, self.cell, self.line)

    @property
    def key(self) -> str:
        """The text that identifies this site in every run, on both sides."""
        return f"{self.role} {self.file} {self.cell} {self.line} {self.column} {self.names[:1]}"


class EventWriter:
    """Writes each event at once and in one piece, since the program may be killed, and may fork."""

    def __init__(self, file: Path) -> None:
        self._descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)

    def write(self, event: str, **content: object) -> None:
        line = dumps({"event": event, **content}) + "\n"
        _write(self._descriptor, line.encode())
