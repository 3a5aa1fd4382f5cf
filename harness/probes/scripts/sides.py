"""The two sides of one program, and the exceptions with which their comparison ends early."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Protocol

from harness.analysis.edits.edit import NO_EDIT, SourceEdit
from harness.comparison.going_on.stepping import Stepping
from harness.comparison.values.moved_places import with_new_places
from harness.comparison.values.recording import Stop
from harness.comparison.values.tolerance import Tolerance
from harness.comparison.values.wording import Wording
from harness.core.location import Location
from harness.core.text import shortened
from harness.formats.places import place_text
from harness.probes.scripts.running import ProgramRun, RunMode
from harness.system.secrecy import Secrets


class ProgramRunner(Protocol):
    """Runs a program on one side, and gives the same run again when it is asked for the same mode."""

    def run(self, mode: RunMode) -> ProgramRun: ...


class NotComparable(Exception):
    """Raised when there is no answer for a program. `before` and `after` are its states on the two sides."""

    def __init__(self, before: str, after: str, reason: str, run: ProgramRun) -> None:
        self.before = before
        self.after = after
        self.reason = reason
        self.log = run.finished.log


class WatchingBreaksIt(Exception):
    """Raised when something compiles or ships the team's functions, and refuses the recorder's calls."""


class SteadyingBreaksIt(Exception):
    """Raised when the program does not run to its end with a clock that is not the real one."""


@dataclass(frozen=True, kw_only=True)
class ProgramSides:
    """One program on both sides, with all that is needed to judge it."""

    old_runner: ProgramRunner
    new_runner: ProgramRunner
    tolerance: Tolerance
    timeout: float
    has_network: bool
    secrets: Secrets
    # It is asked after the runs.
    has_read_a_secret: Callable[[], bool]
    # The program as a whole, which is the location of what no line is known for.
    program_location: Location
    edit: SourceEdit = NO_EDIT
    # How many other new sides have been compared with this old one.
    earlier_comparisons: int = 0
    # For --failed: the digests of the differences that the last gate confirmed.
    confirmed_digests: Collection[str] = ()
    # These are switched off for a program that they break.
    watches_functions: bool = True
    has_steady_gauges: bool = True
    # Whether the breaks and the values behind a new failure are looked for, and whether by running on.
    goes_on: bool = False
    may_step: bool = True
    # Whether the values of a program that fails are compared at all. A search needs only its verdict.
    explains_failures: bool = True
    # With these, every run of a side steps over the statements that fail on the new one.
    old_stepping: Stepping | None = None
    new_stepping: Stepping | None = None
    # It may make a run of the old side and one of the new at once, for the runners to find done.
    run_ahead: Callable[[RunMode, RunMode], None] = lambda _old, _new: None

    def run_old(self, shift: int = 0, attempt: int = 0, *, as_written: bool = False) -> ProgramRun:
        """Return a run of the old side, by default the first. Raises NotComparable.

        A run `as_written` has no calls of the recorder in its functions.
        """
        run = self.old_runner.run(self._old_mode(shift, attempt, as_written=as_written))
        if run.finished.error:
            raise NotComparable("error", "error", f"on the old side: {run.finished.error}", run)
        if self.edit:
            return replace(run, recording=with_new_places(run.recording, self.edit, self._old_program_file()))
        return run

    def run_new(self, shift: int = 0, attempt: int = 0, *, as_written: bool = False) -> ProgramRun:
        """Return a run of the new side, as `run_old` does of the old."""
        run = self.new_runner.run(self._mode(shift, attempt, self.new_stepping, as_written=as_written))
        if run.finished.error:
            raise NotComparable("passed", "error", run.finished.error, run)
        return run

    def step_old(self, stepping: Stepping) -> ProgramRun:
        """Return the old side's run with this stepping, however it ended."""
        return self.old_runner.run(self._mode(0, 0, stepping, as_written=False))

    def step_new(self, stepping: Stepping) -> ProgramRun:
        """Return the new side's run with this stepping, however it ended."""
        return self.new_runner.run(self._mode(0, 0, stepping, as_written=False))

    def start_both(self, shift: int) -> None:
        """Make the runs with this shift at once if that can be done, since both are about to be asked for."""
        new_mode = self._mode(shift, 0, self.new_stepping, as_written=False)
        self.run_ahead(self._old_mode(shift, 0, as_written=False), new_mode)

    def start_both_reruns(self, attempt: int, old_stepping: Stepping | None) -> None:
        """Do the same for the reruns that confirm a failure. The old side's may be one with a stepping."""
        old_mode = self._old_mode(0, attempt, as_written=True)
        if old_stepping:
            old_mode = self._mode(0, 0, old_stepping, as_written=False)
        self.run_ahead(old_mode, self._mode(0, attempt, self.new_stepping, as_written=True))

    def wording(self) -> Wording:
        """Return the words for what the first runs of the two sides show."""
        return Wording(
            self.run_old().recording, self.run_new().recording, self.secrets, self.has_read_a_secret
        )

    def describe(self, stop: Stop) -> str:
        """Return a stop's innermost line and its message, with secrets masked."""
        message = shortened(self.secrets.masked(stop.message))
        if not stop.locations:
            return message
        return f"{place_text(stop.locations[0])}  {message}"

    def _old_program_file(self) -> str:
        path = self.program_location.path
        return str(self.edit.old_file(path) or path)

    def _old_mode(self, shift: int, attempt: int, *, as_written: bool) -> RunMode:
        if shift == 1 and attempt == 0:
            # One run of the old side comes after the new side's first, so that a time of day is seen to vary.
            attempt = -self.earlier_comparisons
        return self._mode(shift, attempt, self.old_stepping, as_written=as_written)

    def _mode(self, shift: int, attempt: int, stepping: Stepping | None, *, as_written: bool) -> RunMode:
        return RunMode(
            shift,
            attempt,
            watches_functions=self.watches_functions and not as_written,
            # The first run has the real clock.
            has_steady_gauges=self.has_steady_gauges and shift > 0,
            stepping=stepping,
        )
