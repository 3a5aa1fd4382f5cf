"""What a run that steps over failures is told, and what `guest/watch/stepping.py` reports of it."""

import shutil
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness.comparison.prepared_side import Finished
from harness.comparison.values.event_reading import events_in
from harness.comparison.values.locations import location_of_place
from harness.core.location import Location
from harness.guest.watch.step_events import CARRIED_FILE, MOST_RAISES, STEPS_FILE, StatementId


@dataclass(frozen=True)
class Stepping:
    """One way to run the team's code with each statement wrapped."""

    # Whether the data that each statement assigns or returns is saved, and its values' classes are noted.
    saves_values: bool = False
    # Whether a statement that fails is stepped over, unless something may handle its exception.
    goes_on: bool = False
    # The lines whose failure nothing handles, as an earlier run has shown.
    fatal: frozenset[Location] = frozenset()
    # The statements that are not run, each with the first of its executions that is not.
    skips: tuple[tuple[StatementId, int], ...] = ()
    # The file of saved values. A statement that is `carried` takes those of the old statement beside it.
    values: Path | None = None
    carried: tuple[tuple[StatementId, StatementId], ...] = ()
    # How long the old side took to its end. A side that has only failed early cannot tell.
    usual_seconds: float = 0.0

    def for_the_recorder(self) -> dict[str, object]:
        """Return its part of the recorder's order."""
        return {
            "saves_values": self.saves_values,
            "goes_on": self.goes_on,
            "fatal": [[str(location.path), location.cell, location.line] for location in self.fatal],
            "skips": self.skips,
            "carried": self.carried,
        }

    def inputs(self) -> dict[str, Path]:
        """Return the files that its job needs, by their names there."""
        return {CARRIED_FILE: self.values} if self.values else {}


SAVING = Stepping(saves_values=True)


@dataclass(frozen=True)
class SteppedFailure:
    """The first failure of a statement that was stepped over. `execution` counts from 0."""

    statement: StatementId
    execution: int
    message: str
    # The frames of its traceback, as Python prints them.
    frames: str
    # The team's lines that led to it, the innermost first.
    locations: list[Location]
    # Whether it was raised in an inner statement, where something might still have handled it.
    came_from_inside: bool

    @property
    def location(self) -> Location:
        return self.locations[0] if self.locations else location_of_statement(self.statement)


class SeenClass(NamedTuple):
    """The class of a value of which a line has taken an `attribute`."""

    location: Location
    attribute: str
    # A module and a name for the class, and then for its first bases.
    names: tuple[tuple[str, str], ...]


@dataclass
class StepLog:
    """What became of each statement in one run."""

    # Its log, and how long it took.
    log: str | None = None
    seconds: float = 0.0
    # Whether it was stopped, or crashed, in the middle of a statement.
    is_cut_short: bool = False
    # The statements that began to run, each with its own lines.
    began: dict[StatementId, range] = field(default_factory=dict)
    # For each that raised any exception, the executions that did.
    raised: dict[StatementId, set[int]] = field(default_factory=dict)
    # How often each began, if that is more than once.
    counts: dict[StatementId, int] = field(default_factory=dict)
    # Those of which a value was saved.
    saved: set[StatementId] = field(default_factory=set)
    # Those that could not make use of the value that was saved for them.
    lost: set[StatementId] = field(default_factory=set)
    # They are in their order, and leave out what only misses the name that an earlier one was to assign.
    failures: list[SteppedFailure] = field(default_factory=list)
    # A run that `saves_values` has these two.
    values: Path | None = None
    classes: dict[StatementId, list[SeenClass]] = field(default_factory=dict)

    def has_raised(self, statement: StatementId, execution: int) -> bool:
        return execution in self.raised.get(statement, ())

    def has_passed(self, statement: StatementId, execution: int | None = None) -> bool:
        """Return whether a statement ran without an exception: in this execution, or else in all."""
        if statement not in self.began or self.is_cut_short:
            return False
        if statement not in self.raised:
            # A library may call the team's function more often on one side.
            return True
        return execution is not None and self.has_got_through(statement, execution)

    def has_got_through(self, statement: StatementId, execution: int) -> bool:
        """Return whether just this execution of a statement is known to have run without an exception."""
        has_begun = statement in self.began and execution < self.counts.get(statement, 1)
        raised = self.raised.get(statement, set())
        return has_begun and execution not in raised and len(raised) < MOST_RAISES and not self.is_cut_short

    def statements_on(self, location: Location) -> list[StatementId]:
        """Return the statements that began, and that have this line among their own."""
        unit = (str(location.path), location.cell)
        return [
            statement
            for statement, lines in self.began.items()
            if (statement.file, statement.cell) == unit and location.line in lines
        ]


# It runs the team's code once more on one side.
RunStepping = Callable[[Stepping], StepLog]


def location_of_statement(statement: StatementId) -> Location:
    """Return the line on which a statement starts."""
    return location_of_place(statement[:3])


def read_steps(finished: Finished, store: Path) -> StepLog:
    """Read what a job left in its folder of outputs, and move its saved values to the store."""
    ending = finished.ending
    is_cut_short = bool(finished.error or ending.limit or ending.code < 0)
    steps = StepLog(finished.log, ending.seconds, is_cut_short)
    outputs = finished.outputs
    if (outputs / CARRIED_FILE).exists():
        steps.values = Path(shutil.move(outputs / CARRIED_FILE, store / f"carried-{uuid.uuid4().hex}"))
    if not (outputs / STEPS_FILE).exists():
        return steps
    marked = {"saved": steps.saved, "lost": steps.lost}
    for event in events_in(outputs / STEPS_FILE):
        name = event.pop("event")
        statement = StatementId(*event.pop("statement"))
        if name == "began":
            steps.began[statement] = range(event["first_line"], event["last_line"] + 1)
        elif name == "ran":
            steps.counts[statement] = event["count"]
        elif name == "raised":
            steps.raised.setdefault(statement, set()).add(event["execution"])
        elif name == "class":
            location = location_of_place([statement.file, statement.cell, event["line"]])
            seen = SeenClass(location, event["attribute"], tuple(map(tuple, event["names"])))
            steps.classes.setdefault(statement, []).append(seen)
        elif name == "failed":
            locations = list(map(location_of_place, event.pop("places")))
            steps.failures.append(SteppedFailure(statement, locations=locations, **event))
        else:
            marked[name].add(statement)
    return steps
