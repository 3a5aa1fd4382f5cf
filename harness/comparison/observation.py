"""What one side gave for one test, import, model or check."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness.comparison.error import Error
from harness.core.location import Location

State = Literal["passed", "failed", "skipped", "gone", "error"]


@dataclass(frozen=True)
class Failure:
    """What tells two failures apart: the exception, the team's line, and the message without what varies."""

    kind: str
    place: str
    words: str


@dataclass(frozen=True)
class Observation:
    """The state of one thing on one side. The state `error` is not the doing of the team's code."""

    state: State
    reason: str = ""
    log: str | None = None
    # Without one, the reason stands for it, and says nothing of the cause.
    error: Error | None = None
    locations: Sequence[Location] = ()
    failure: Failure | None = None
    # A failure that hides others, such as a module that cannot be collected, leaves nothing to compare with.
    hides: bool = False
    # Why the same state on both sides would settle nothing, and what would.
    doubt: str = ""
    # The doubt is of the gate's own making, so it holds for a failure on one side too.
    withheld: bool = False
    # One that does not count is reported only where it breaks.
    counts: bool = True
    # What names it to `repro bisect`.
    address: str | None = None
    # For a model: the file that the other side is compared with, and the function that loaded it.
    artifact: Path | None = None
    loader: str | None = None
    # For a check that runs a test suite: how many of its tests passed.
    tests_passed: int | None = None
    # For an import: the programs in which it fails, by the files that they start with.
    fails_in: frozenset[Path] = frozenset()


Observations = Mapping[str, Observation]
GONE = Observation("gone", "it is gone")
# What a side's code does not have, or does not get to, cannot fail there. Nor does it show anything.
NOT_REACHED = Observation("passed", counts=False)
