"""The two sides of one program, and the ways in which their comparison ends early."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from harness.core.text import shortened
from harness.probes.scripts.leaves import Tolerance
from harness.probes.scripts.recording import Raised
from harness.probes.scripts.running import Run

OLD, NEW = 0, 1


class Side(Protocol):
    def run(self, shift: int, inside_functions: bool, attempt: int = 0) -> Run: ...


class NoAnswer(Exception):
    def __init__(self, before: str, after: str, reason: str, run: Run) -> None:
        self.before, self.after, self.reason, self.log = before, after, reason, run.done.log


class WatchingBreaksIt(Exception):
    """Something compiles or ships the team's functions, and refuses the calls that were added to them."""


@dataclass(frozen=True)
class Sides:
    """`masked` hides secrets. `program` is the place of what no line is known for."""

    both: tuple[Side, Side]
    tolerance: Tolerance
    timeout: float
    network: bool
    masked: Callable[[str], str]
    program: str
    inside_functions: bool = True

    def run(self, side: int, shift: int = 0, attempt: int = 0, plainly: bool = False) -> Run:
        """One that is run `plainly` has its functions as they were written. Raises NoAnswer."""
        run = self.both[side].run(shift, self.inside_functions and not plainly, attempt)
        if run.done.error:
            start = "on the old side: " * (side == OLD)
            raise NoAnswer("error" if side == OLD else "passed", "error", start + run.done.error, run)
        return run

    def first_of(self, failures: Mapping[int | None, Raised]) -> str:
        first = next(iter(failures.values()))
        return "  ".join([*first.places[:1], shortened(self.masked(first.said))])
