"""Runs a program on one side, as often as its comparison asks for."""

import json
import time
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path

from harness import guest
from harness.backends.base import Job
from harness.comparison.going_on.stepping import StepLog, Stepping, read_steps
from harness.comparison.prepared_side import Finished, PreparedSide
from harness.comparison.settings import Tolerances
from harness.comparison.values.event_reading import read_recording
from harness.comparison.values.recording import Recording, Stop
from harness.comparison.values.written_files import collect_files
from harness.formats.places import place_text
from harness.guest.watch.events import ORDER_FILE
from harness.guest.watch_start import watcher_inputs
from harness.probes.scripts.kept_run import place_for
from harness.probes.scripts.program import Program

# A thorough run may spend this much more on assigned values, but at most a twentieth of the time limit.
THOROUGH_SECONDS = 30
# In the run with this shift, libraries find the clock slow.
SLOW_CLOCK_SHIFT = 2
# A run with a steady clock, or one that skips statements, may wait in vain. It gets this many times the first
# run's time, and more.
STEADY_TIME_FACTOR = 3
STEADY_SPARE_SECONDS = 30
_LONGEST_LOGGED_OUTPUT = 2**20


@dataclass(frozen=True)
class RunMode:
    """One way to run a program."""

    # Its seeds are moved by this.
    shift: int = 0
    # It only tells apart runs that are made in the same way.
    attempt: int = 0
    watches_functions: bool = True
    # Whether the team's code gets the same readings of the clock and of memory on both sides.
    has_steady_gauges: bool = False
    # With this, each statement is wrapped so that the program can go on after a failure.
    stepping: Stepping | None = None

    @property
    def hash_seed(self) -> str:
        """The value of PYTHONHASHSEED, which is alike for the two runs of a pair, and not for the next."""
        return str(self.shift + 1)

    def for_the_recorder(self, epoch: float) -> dict[str, object]:
        """Return its part of the recorder's order. A steady clock starts at `epoch`."""
        gauges = None
        if self.has_steady_gauges:
            gauges = {"epoch": epoch, "slow": self.shift == SLOW_CLOCK_SHIFT}
        return {
            "shift": self.shift,
            "inside_functions": self.watches_functions,
            "steady": gauges,
            "stepping": self.stepping and self.stepping.for_the_recorder(),
        }

    def inputs(self) -> dict[str, Path]:
        """Return the further files that its job needs, by their names there."""
        return self.stepping.inputs() if self.stepping else {}


FIRST_MODE = RunMode()


@dataclass(frozen=True)
class ProgramRun:
    """One run of a program: how its job ended, and what it recorded."""

    finished: Finished
    recording: Recording
    # It is empty unless the run had a `stepping`.
    steps: StepLog = field(default_factory=StepLog)

    @property
    def timed_out(self) -> bool:
        return self.finished.ending.limit == "time"

    @property
    def seconds(self) -> float:
        return self.finished.ending.seconds

    @property
    def state(self) -> str:
        if self.failures:
            return "failed"
        if self.timed_out:
            return "unfinished"
        return "passed"

    @cached_property
    def failures(self) -> dict[int | None, Stop]:
        """The failures by their cells, with None for one that ended the whole program."""
        failures = {stop.cell: stop for stop in self.recording.stops}
        if self.finished.ending.code and not self.timed_out and None not in failures:
            # A Python that crashes raises nothing.
            failures[None] = self.stop_at_last_statement(self.finished.failure().reason)
        return failures

    @property
    def first_failure(self) -> Stop:
        """The first of its `failures`, of which there must be one."""
        return next(iter(self.failures.values()))

    def stop_at_last_statement(self, message: str) -> Stop:
        """Return a stop of the whole program, at the last of its outermost statements that it began."""
        location = self.recording.last_location()
        locations = [location] if location else []
        return Stop(None, message, locations, len(self.recording.reached_sites))


@dataclass
class ProgramRuns:
    """The runs of one program on one side. Each is made once, from a clean view."""

    side: PreparedSide
    program: Program
    # The program as it was typed.
    name: str
    # The folder that keeps the files of the runs.
    store: Path
    # The time at which steady clocks start.
    epoch: float = field(default_factory=time.time)
    # Whether the files of the first run go to `written/`.
    keeps_files: bool = False
    # The names of the dependency files, which may differ between the sides.
    rewritten_files: Collection[str] = ()
    # The lines that the first run is known to have run. No later run is traced.
    lines_run: set[tuple[str, int]] = field(default_factory=set)
    # Whether the first run is kept for the next gate, and whether it is one that the last gate has kept.
    keeps_first_run: bool = False
    has_a_kept_run: bool = False
    _runs: dict[RunMode, ProgramRun] = field(default_factory=dict)

    def run(self, mode: RunMode, *, alone: bool = True) -> ProgramRun:
        """Return the run in this mode, and make it if it is the first time that it is asked for."""
        if mode not in self._runs:
            side = self._clean_side()
            try:
                self._runs[mode] = self._make_run(side, mode, alone=alone)
            finally:
                side.discard_workspace()
        return self._runs[mode]

    def replace_the_kept_run(self) -> None:
        """Make the first run after all."""
        self.has_a_kept_run = False
        side = replace(self.side)
        try:
            self._runs[FIRST_MODE] = self._make_run(side, FIRST_MODE, alone=True)
        finally:
            side.discard_workspace()

    @property
    def first_run(self) -> ProgramRun:
        """The first of its runs, of which there must be one."""
        return next(iter(self._runs.values()))

    def has_run(self, mode: RunMode) -> bool:
        return mode in self._runs

    def forget(self, mode: RunMode) -> None:
        del self._runs[mode]

    def _clean_side(self) -> PreparedSide:
        """Return a copy of the side, which starts from a clean view."""
        if not self._runs:
            return replace(self.side)
        return replace(self.side, words=f"{self.side.words}, run {len(self._runs) + 1}", traced={})

    def _make_run(self, side: PreparedSide, mode: RunMode, *, alone: bool) -> ProgramRun:
        finished = self._execute(side, mode, alone=alone)
        recording = read_recording(finished.outputs, self.store, self.rewritten_files)
        _log_child_outputs(side, finished, recording)
        run = ProgramRun(finished, recording, read_steps(finished, self.store))
        if finished.error:
            return run

        workspace = side.workspace()
        self.lines_run |= workspace.lines_run()
        if self.keeps_files and not self._runs:
            side.session.written.keep(workspace.written_in_the_repository())
        if not finished.ending.limit:
            written = workspace.written()
            collect_files(recording, written, workspace.view, store=self.store, here=side.layout.here)
        return run

    def _execute(self, side: PreparedSide, mode: RunMode, *, alone: bool) -> Finished:
        job = self._job(side, mode)
        kept = place_for(side, job, self.name) if self.keeps_first_run and mode == FIRST_MODE else None
        if kept and not self._runs and (replayed := kept.replay()):
            self.has_a_kept_run = True
            return replayed
        finished = side.execute(job, f"script {self.name}", alone=alone)
        if kept:
            kept.keep(finished)
        return finished

    def _job(self, side: PreparedSide, mode: RunMode) -> Job:
        settings = side.session.settings.of(Tolerances)
        thorough_seconds = min(THOROUGH_SECONDS, settings.timeout / 20)
        order = {
            **asdict(self.program),
            **mode.for_the_recorder(self.epoch),
            "roots": list(map(side.layout.relative, side.layout.roots)),
            "wanted": self.side.traced,
            "more_seconds": thorough_seconds,
            "rtol": settings.rtol,
            "atol": settings.atol,
        }
        job = side.job_in_folder("script", guest.WATCH_START.name)
        job = replace(
            job,
            inputs={
                **watcher_inputs(),
                guest.WATCH_START.name: guest.WATCH_START,
                ORDER_FILE: json.dumps(order).encode(),
                **mode.inputs(),
            },
            variables={"PYTHONHASHSEED": mode.hash_seed, **job.variables},
        )
        if (mode.has_steady_gauges or mode.stepping) and self._runs:
            seconds = self.first_run.seconds
            if mode.stepping:
                seconds = max(seconds, mode.stepping.usual_seconds)
            limit = STEADY_TIME_FACTOR * seconds + STEADY_SPARE_SECONDS + thorough_seconds
            job = replace(job, timeout=min(job.timeout, limit))
        return job


def _log_child_outputs(side: PreparedSide, finished: Finished, recording: Recording) -> None:
    """Add to the log what other programs printed, which went to files so that it could be compared."""
    with (side.session.folder / finished.log).open("a", encoding="utf-8", errors="replace") as log:
        for location, file in recording.child_outputs.items():
            if not file.exists() or file.stat().st_size == 0:
                continue
            with file.open(encoding="utf-8", errors="replace") as output:
                text = output.read(_LONGEST_LOGGED_OUTPUT)
            heading = f"[repro] The programs that {place_text(location)} started printed:"
            log.write(side.masked(f"{heading}\n{text}\n"))
