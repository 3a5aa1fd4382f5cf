"""Running a program on one side, as often as its comparison asks for."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path

from harness import guest
from harness.guest.watch.events import EVENTS, ORDER
from harness.guest.watch.files import SUFFIXES
from harness.guest.watch_start import PACKAGE
from harness.probes.prepared_side import Finished, PreparedSide
from harness.probes.scripts.program import Program
from harness.probes.scripts.recording import Raised, Recording
from harness.probes.settings import Tolerances

MOST_FILES = 200
# What a thorough run may spend on assigned values.
MORE_SECONDS = 30
# A library keeps these for itself, in a form that changes with its releases.
_OF_A_LIBRARY = re.compile(
    r"\..*|__pycache__|.*\.egg-info|mlruns|wandb|lightning_logs|ray_results|catboost_info|joblib|assets"
    r"|trial_\w+|(oracle|tuner\d+|experiment_state.*|.*\.weights|_\w+)\.json"
)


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
class Runs:
    """Each is made once, from a clean view. Run `n` has its seeds shifted by `n`.

    Only the first is traced, and `lines_run` has what it ran.
    """

    side: PreparedSide
    program: Program
    name: str
    lines_run: set[tuple[str, int]] = field(default_factory=set)
    _made: dict[tuple[int, bool, int], Run] = field(default_factory=dict)

    def run(self, shift: int, inside_functions: bool, attempt: int = 0) -> Run:
        if (key := (shift, inside_functions, attempt)) not in self._made:
            side, number = self.side, len(self._made) + 1
            more = replace(side, words=f"{side.words}, run {number}", traced={})
            self._made[key] = self._make(more if self._made else replace(side), shift, inside_functions)
        return self._made[key]

    def _make(self, side: PreparedSide, shift: int, inside_functions: bool) -> Run:
        order = {
            **asdict(self.program),
            "roots": list(map(os.path.relpath, side.session.workspaces.layout.roots)),
            "wanted": self.side.traced,
            "inside_functions": inside_functions,
            "shift": shift,
            "more_seconds": min(MORE_SECONDS, side.session.settings.of(Tolerances).timeout / 20),
        }
        recording = Recording()
        try:
            done = self._execute(side, order, recording, f"script {self.name}", shift)
            if done.error:
                return Run(done, recording)
            workspace = side.workspace()
            self.lines_run |= workspace.lines_run()
            if workspace.started_other_processes():
                recording.left_out.append("the assignments in other processes")
            files = [path for path in workspace.written() if _is_a_result(path)]
            if files[MOST_FILES:]:
                recording.left_out.append(f"the files that it wrote beyond the first {MOST_FILES}")
            if files and not done.ending.limit:
                names = list(map(os.path.relpath, files[:MOST_FILES]))
                reading = {"files": names, "volatile_keys": recording.volatile_keys}
                read = self._execute(side, reading, recording, f"the files of {self.name}", shift)
                if read.error or read.ending.code or read.ending.limit:
                    done = replace(read, error=f"its files could not be read: {read.failure().reason}")
            return Run(done, recording)
        finally:
            side.discard_workspace()

    def _execute(
        self, side: PreparedSide, order: Mapping[str, object], recording: Recording, subject: str, shift: int
    ) -> Finished:
        settings, start = side.session.settings.of(Tolerances), guest.WATCH_START
        text = json.dumps({**order, "rtol": settings.rtol, "atol": settings.atol})
        job = side.job_in_folder("script", start.name)
        job = replace(
            job,
            inputs={PACKAGE: guest.PACKAGE, start.name: start, ORDER: text.encode()},
            # Alike for the two runs of a pair, and different for the next.
            variables={"PYTHONHASHSEED": str(shift + 1), **job.variables},
        )
        done = side.execute(job, subject)
        if (events := done.outputs / EVENTS).exists():
            with events.open() as lines:
                recording.read(lines)
            events.unlink()
        return done


def _is_a_result(path: Path) -> bool:
    parts = [one for one in Path(os.path.relpath(path)).parts if one != ".."]
    return path.suffix.lower() in SUFFIXES and not any(map(_OF_A_LIBRARY.fullmatch, parts))
