"""What a watched program and the harness tell each other."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Dict, List

ORDER, EVENTS = "order.json", "events.jsonl"
# How the job's other outputs' names start: what other programs printed, a large value's numbers, and a copy.
CHILD_OUTPUT, ALL_NUMBERS, PASSING_FILE = "printed-", "numbers-", "file-"
# The two names that rewritten code uses. They are builtins, so that no module's own names change.
WATCH, LIVE = "_repro_watch", "_repro_live"

# What a site, a watched statement, does with its values. A LINK and a REACHED record none.
ASSIGNED, LINK, REACHED = "assigned", "link", "reached"
# These are the program's results.
PRINTED, HANDED_OVER, LEFT, WRITTEN = "printed", "handed", "left", "written"

# Runs with this shift of their seeds or more are made only to confirm a break, and watch more of its values.
FIRST_THOROUGH = 2

# The label of an expression that is too long to be one.
NAMELESS = "a printed value"

# The kinds of a leaf. A LAYOUT is a shape, or the keys or columns. A FORM, such as a type, never blocks.
NUMBER, TEXT, LAYOUT, FORM = "number", "text", "layout", "form"
# How a library's object prints itself: its numbers count, and its words are a form.
OPAQUE = "opaque"
# Of a large value: sums and digests of its blocks, and a statistic for when it turns out to be random.
SUMS, DIGESTS, STATISTIC = "sums", "digests", "statistic"

# Each part of a value, by its path from the value, such as `['loss'][0]`: its kind and its content.
Leaves = Dict[str, List[Any]]
# Bound now, before the watcher listens to it.
_write = os.write


def place(file: str, cell: int | None, line: int) -> str:
    return f"{file}:{line}" if cell is None else f"{file}, cell {cell}, line {line}"


@dataclass
class Site:
    """A watched statement. `labels` name its values, and `names` and `reads` link it to other sites."""

    role: str
    file: str
    cell: int | None
    line: int
    column: int
    last_line: int
    labels: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    # For a print: whether it follows a dictionary's order.
    unordered: bool = False
    # For a call: the position of the value that each one went into, or -1 for the call itself.
    outer: list[int] = field(default_factory=list)
    # For a call: whether its values only went into a library's object, and so count if that is saved.
    into_an_object: bool = False
    # For the end of a scope: whether the value is a result, which counts even if it is no model.
    result: bool = False

    @property
    def place(self) -> str:
        return place(self.file, self.cell, self.line)

    @property
    def key(self) -> str:
        return f"{self.role} {self.place} {self.column} {self.names[:1]}"


class Events:
    """Each is written at once and in one piece: the program may be killed, and may fork."""

    def __init__(self, folder: Path) -> None:
        self._descriptor = os.open(folder / EVENTS, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)

    def write(self, event: str, **content: object) -> None:
        _write(self._descriptor, (json.dumps({"event": event, **content}) + "\n").encode())
