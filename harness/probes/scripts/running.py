"""Running a program on one side, as often as its comparison asks for."""

import json
import time
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness import guest
from harness.comparison.prepared_side import Finished, PreparedSide
from harness.comparison.settings import Tolerances
from harness.guest.watch.events import ORDER_FILE
from harness.guest.watch_start import GUEST_PACKAGE_NAME
from harness.probes.scripts.program import Program
from harness.probes.scripts.recording import Raised, Recording, read_recording
from harness.probes.scripts.written_files import take_files

# What a thorough run may spend on assigned values.
MORE_SECONDS = 30
# In the run with this shift, libraries find the clock slow.
SLOW_SHIFT = 2
# A run with a steady clock may wait for it in vain. It gets so many times the first run's time, and more.
PATIENCE, SPARE_SECONDS = 3, 30
_LONGEST_ECHO = 2**20


class Manner(NamedTuple):
    """How a program is run. Its seeds are moved by `shift`, and each `attempt` is a run of its own.

    One that is `steady` gives the team's code the same readings of the clock and of memory on both sides.
    """

    shift: int = 0
    inside_functions: bool = True
    attempt: int = 0
    steady: bool = False

    def order(self, epoch: float) -> dict[str, object]:
        steady = {"epoch": epoch, "slow": self.shift == SLOW_SHIFT} if self.steady else None
        return {"shift": self.shift, "inside_functions": self.inside_functions, "steady": steady}


@dataclass(frozen=True)
class Run:
    done: Finished
    recording: Recording

    @property
    def timed_out(self) -> bool:
        return self.done.ending.limit == "time"

    @property
    def seconds(self) -> float:
        return self.done.ending.seconds

    @property
    def state(self) -> str:
        return "failed" if self.failures else "unfinished" if self.timed_out else "passed"

    @cached_property
    def failures(self) -> dict[int | None, Raised]:
        """By their cells. A crash raises nothing."""
        found = {one.cell: one for one in self.recording.raised}
        if self.done.ending.code and not self.timed_out and None not in found:
            found[None] = self.stopped(self.done.failure().reason)
        return found

    def stopped(self, said: str) -> Raised:
        """At the last of its outermost statements that it began."""
        return Raised(None, said, [*filter(None, [self.recording.last_place()])], len(self.recording.reached))


@dataclass
class ProgramRuns:
    """Each is made once, from a clean view. `store` keeps their files, and steady clocks start at `epoch`.

    Only the first is traced, and `lines_run` has what it ran.
    """

    side: PreparedSide
    program: Program
    name: str
    store: Path
    epoch: float = field(default_factory=time.time)
    # Whether the files of the first run go to `written/`.
    keeps_files: bool = False
    # The names of the dependency files, which may differ between the sides.
    rewritten: Collection[str] = ()
    lines_run: set[tuple[str, int]] = field(default_factory=set)
    _made: dict[Manner, Run] = field(default_factory=dict)

    def run(self, manner: Manner) -> Run:
        if manner not in self._made:
            side = replace(self.side)
            if self._made:
                side = replace(side, words=f"{side.words}, run {len(self._made) + 1}", traced={})
            try:
                self._made[manner] = self._make(side, manner)
            finally:
                side.discard_workspace()
        return self._made[manner]

    def _make(self, side: PreparedSide, manner: Manner) -> Run:
        done = self._execute(side, manner)
        recording = read_recording(done.outputs, self.store, self.rewritten)
        _add_to_the_log(side, done, recording)
        if not done.error:
            workspace = side.workspace()
            self.lines_run |= workspace.lines_run()
            if self.keeps_files and not self._made:
                side.session.written.keep(workspace.written_in_the_repository())
            if not done.ending.limit:
                take_files(recording, workspace.written(), workspace.view, self.store)
        return Run(done, recording)

    def _execute(self, side: PreparedSide, manner: Manner) -> Finished:
        settings, start = side.session.settings.of(Tolerances), guest.WATCH_START
        more_seconds = min(MORE_SECONDS, settings.timeout / 20)
        order = {
            **asdict(self.program),
            **manner.order(self.epoch),
            "roots": list(map(side.layout.relative, side.layout.roots)),
            "wanted": self.side.traced,
            "more_seconds": more_seconds,
            "rtol": settings.rtol,
            "atol": settings.atol,
        }
        job = side.job_in_folder("script", start.name)
        job = replace(
            job,
            inputs={
                GUEST_PACKAGE_NAME: guest.PACKAGE,
                start.name: start,
                ORDER_FILE: json.dumps(order).encode(),
            },
            # Alike for the two runs of a pair, and different for the next.
            variables={"PYTHONHASHSEED": str(manner.shift + 1), **job.variables},
        )
        if manner.steady and self._made:
            first = next(iter(self._made.values()))
            limit = PATIENCE * first.seconds + SPARE_SECONDS + more_seconds
            job = replace(job, timeout=min(job.timeout, limit))
        return side.execute(job, f"script {self.name}")


def _add_to_the_log(side: PreparedSide, done: Finished, recording: Recording) -> None:
    """Add what other programs printed, which went to files so that it could be compared."""
    with (side.session.folder / done.log).open("a", encoding="utf-8", errors="replace") as log:
        for place, file in recording.programs.items():
            if file.exists() and file.stat().st_size:
                with file.open(encoding="utf-8", errors="replace") as printed:
                    text = printed.read(_LONGEST_ECHO)
                log.write(side.masked(f"[repro] The programs that {place} started printed:\n{text}\n"))
