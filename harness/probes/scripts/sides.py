"""The two sides of one program, and the ways in which their comparison ends early."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from harness.core.text import shortened
from harness.probes.scripts.recording import Raised
from harness.probes.scripts.running import Manner, Run
from harness.probes.scripts.tolerance import Tolerance
from harness.system.secrecy import Secrets

OLD, NEW = 0, 1


class ProgramRunner(Protocol):
    def run(self, manner: Manner) -> Run: ...


class NotComparable(Exception):
    def __init__(self, before: str, after: str, reason: str, run: Run) -> None:
        self.before, self.after, self.reason, self.log = before, after, reason, run.done.log


class WatchingBreaksIt(Exception):
    """Something compiles or ships the team's functions, and refuses the calls that were added to them."""


class SteadyingBreaksIt(Exception):
    """The program does not run to its end when its clock is not the real one."""


@dataclass(frozen=True)
class ProgramSides:
    """`program` is the place of what no line is known for. `has_read_a_secret` is asked after the runs.

    `round` counts the new sides that have been compared with this old one before.
    """

    both: tuple[ProgramRunner, ProgramRunner]
    tolerance: Tolerance
    timeout: float
    network: bool
    secrets: Secrets
    has_read_a_secret: Callable[[], bool]
    program: str
    round: int = 0
    inside_functions: bool = True
    steady: bool = True

    def run(self, side: int, shift: int = 0, attempt: int = 0, plainly: bool = False) -> Run:
        """One that is run `plainly` has its functions as they were written. Raises NoAnswer."""
        if (side, shift, attempt) == (OLD, 1, 0):
            # One run of the old side comes after the new side's first, so that a time of day is seen to vary.
            attempt = -self.round
        manner = Manner(shift, self.inside_functions and not plainly, attempt, self.steady and shift > 0)
        run = self.both[side].run(manner)
        if run.done.error:
            start = "on the old side: " * (side == OLD)
            raise NotComparable("error" if side == OLD else "passed", "error", start + run.done.error, run)
        return run

    def first_of(self, failures: Mapping[int | None, Raised]) -> str:
        first = next(iter(failures.values()))
        return "  ".join([*first.places[:1], shortened(self.secrets.masked(first.said))])
