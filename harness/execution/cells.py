"""Running cells: every one is resolved first, then prepared and executed as the machine has room."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from harness.backends.base import Backend
from harness.core.activity import Activity
from harness.core.conditions import PYTHON, RUNNER
from harness.core.errors import SetupError
from harness.core.facts import Facts
from harness.core.model import Cell, CellKey, Skip, label
from harness.core.text import shortened
from harness.core.verdict import Judgement, combine, expectation, explain
from harness.execution.job_cache import KeptJobs
from harness.execution.job_log import note
from harness.execution.jobs import JobRunner, job_key
from harness.execution.placement import Placement, place
from harness.execution.shards import estimates
from harness.execution.store import ResultStore
from harness.formats.results import CellResult, log_name, result_of
from harness.resolve.pins import as_requirements
from harness.resolve.resolver import RESOLVING_THREADS
from harness.system.threads import check_interrupted, in_parallel

# Threads beyond those that run scripts, which get the next environments ready meanwhile.
PREPARING_THREADS = 2

Value = TypeVar("Value")


@dataclass(frozen=True)
class _Ready:
    placement: Placement
    inputs: str


@dataclass(frozen=True)
class CellRunner:
    backend: Backend
    facts: Facts
    activity: Activity
    store: ResultStore
    on_result: Callable[[CellResult], None] = lambda _: None
    repeats: int = 1
    durations: Mapping[CellKey, float] = field(default_factory=dict)
    kept: KeptJobs | None = None

    def perform(self, cells: Sequence[Cell], meanwhile: Callable[[], None] = lambda: None) -> None:
        def resolve(cell: Cell) -> _Ready | None:
            return self._guarded(cell, lambda: self._resolve(cell))

        def execute(ready: _Ready) -> None:
            cell = ready.placement.cell
            self._guarded(cell, lambda: self._record(cell, self._execute(ready)), ready)

        resolved = in_parallel(resolve, cells, RESOLVING_THREADS, meanwhile)
        threads = self.backend.capacity.jobs + PREPARING_THREADS
        in_parallel(
            execute,
            _in_order(list(filter(None, resolved)), self.durations),
            threads,
            meanwhile,
        )

    def _resolve(self, cell: Cell) -> _Ready | None:
        placement = place(cell, self.backend)
        if isinstance(placement, Skip):
            self._record(cell, result_of(cell, self.backend.name, Judgement("skipped", placement.reason)))
            return None

        hardware = (cell.runner.gpus, sorted({(gpu.name, gpu.driver) for gpu in placement.gpus}))
        variables, script = {**self.facts.env, **dict(cell.stack.env)}, cell.case.script.decode()
        inputs = job_key(script, cell.key, placement.environment, variables, hardware, self.backend.name)
        earlier = self.store.reusable.get(cell.key)
        if earlier and earlier.inputs == inputs and earlier.repeats >= self.repeats:
            anew = {"reused": True, "history": "", "shard": None, "early_warning": cell.stack.early_warning}
            self._record(cell, earlier.model_copy(update=anew))
            return None
        return _Ready(placement, inputs)

    def _execute(self, ready: _Ready) -> CellResult:
        cell, environment = ready.placement.cell, ready.placement.environment
        name = log_name(cell.key)
        with environment.ready() as installed:
            (self.store.folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (self.store.folder / name).open("w+b") as log:
                simulated = f" (simulated: {cell.case.simulated})" if cell.case.simulated else ""
                note(log, label(cell.key) + simulated)
                note(
                    log, " ".join([f"Python {installed.python}", *as_requirements(dict(installed.packages))])
                )
                jobs = JobRunner(self.backend.capacity, self.activity, self.kept)
                attempts = [ready.placement.attempt(jobs, self.facts, log) for _ in range(self.repeats)]

        judgement = combine([attempt.judgement for attempt in attempts])
        expected = expectation(
            cell, {**installed.packages, PYTHON: installed.python, RUNNER: cell.runner.name}
        )
        details = {
            "reason": explain(judgement, expected),
            "python": installed.python,
            "packages": dict(installed.packages),
            "seconds": round(sum(attempt.seconds for attempt in attempts), 2),
            "gpus": list(attempts[-1].gpus),
            "log": name,
            "matched": list(judgement.matched),
            "repeats": self.repeats,
            "inputs": ready.inputs,
            "reused": all(attempt.reused for attempt in attempts),
        }
        return result_of(cell, self.backend.name, judgement, expected).model_copy(update=details)

    def _guarded(self, cell: Cell, step: Callable[[], Value], ready: _Ready | None = None) -> Value | None:
        """What goes wrong around one cell is that cell's `error`, and the others go on."""
        check_interrupted()
        try:
            return step()
        except SetupError as failure:
            reason, transcript = str(failure), failure.transcript
        except OSError as failure:
            reason, transcript = shortened(str(failure)), ""
        result = result_of(cell, self.backend.name, Judgement("error", reason))
        if ready:
            result = result.model_copy(update={"resolved": dict(ready.placement.environment.packages())})
        name = log_name(cell.key)
        with contextlib.suppress(OSError):
            (self.store.folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (self.store.folder / name).open("ab") as log:
                note(log, f"{label(cell.key)}: {reason}\n{transcript}")
            result = result.model_copy(update={"log": name})
        self._record(cell, result)
        return None

    def _record(self, cell: Cell, result: CellResult) -> None:
        for final in self.store.record(cell, result):
            self.on_result(final)


def _in_order(cells: Sequence[_Ready], durations: Mapping[CellKey, float]) -> list[_Ready]:
    """Long cells first, by their last durations or else their time limits, so that none is left to run alone.

    An environment's cells stay together, so that one which is dropped for room is not needed again.
    """
    seconds = estimates([ready.placement.cell.key for ready in cells], durations)
    together: dict[str, list[_Ready]] = {}
    for ready in sorted(
        cells, key=lambda one: (-seconds[one.placement.cell.key], -one.placement.cell.case.timeout)
    ):
        together.setdefault(ready.placement.environment.identity(), []).append(ready)
    return [ready for group in together.values() for ready in group]
