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
from harness.core.model import Cell, CellKey, Skip, cell_label
from harness.core.text import shortened
from harness.core.verdict import Judgement, combine_repeats, expectation, reason_to_show
from harness.execution.forks import ForkGroup, group_for_forks
from harness.execution.job_cache import JobCache
from harness.execution.job_log import write_note
from harness.execution.jobs import JobRunner, job_key
from harness.execution.placement import Placement, place_cell
from harness.execution.shards import estimate_seconds
from harness.execution.store import ResultStore
from harness.formats.results import CellResult, log_name, result_of
from harness.resolve.pins import as_requirements
from harness.resolve.resolver import RESOLVING_THREADS
from harness.system.threads import check_interrupted, in_parallel

# Threads beyond those that run scripts, which get the next environments ready meanwhile.
PREPARING_THREADS = 2

Value = TypeVar("Value")


@dataclass(frozen=True)
class _ResolvedCell:
    """A cell that has to run. `inputs` is the key by which a later run may reuse its result."""

    placement: Placement
    inputs: str


@dataclass(frozen=True)
class CellRunner:
    """Runs cells on one backend, and records each result in the `store`.

    With `forks`, cells that open with the same imports are forked from one warm interpreter.
    """

    backend: Backend
    facts: Facts
    activity: Activity
    store: ResultStore
    on_result: Callable[[CellResult], None] = lambda _: None
    repeats: int = 1
    durations: Mapping[CellKey, float] = field(default_factory=dict)
    job_cache: JobCache | None = None
    forks: bool = False

    def run(self, cells: Sequence[Cell], meanwhile: Callable[[], None] = lambda: None) -> None:
        """Resolve all the cells, and then run those that need it. The calling thread polls `meanwhile`."""

        def resolve(cell: Cell) -> _ResolvedCell | None:
            return self._catching_errors(cell, lambda: self._resolve(cell))

        def execute(resolved: _ResolvedCell) -> None:
            cell = resolved.placement.cell
            group = groups.get(cell.key)
            self._catching_errors(cell, lambda: self._record(cell, self._execute(resolved, group)), resolved)
            if group:
                group.finish_one()

        resolutions = in_parallel(resolve, cells, RESOLVING_THREADS, meanwhile)
        to_run = [resolved for resolved in resolutions if resolved]
        threads = self.backend.capacity.jobs + PREPARING_THREADS
        groups = self._fork_groups([resolved.placement for resolved in to_run])
        try:
            in_parallel(execute, _longest_first(to_run, self.durations, groups), threads, meanwhile)
        finally:
            for group in groups.values():
                group.close()

    def _fork_groups(self, placements: Sequence[Placement]) -> dict[CellKey, ForkGroup]:
        """Return the group of each cell that is to be forked."""
        # Forks have one hash seed and one layout in memory, so their repeats would agree too easily.
        if not self.forks or self.repeats > 1:
            return {}
        jobs = {}
        for placement in placements:
            job = placement.job(self.facts, ())
            # A plan stays within the machine, and a large script leaves no room for a warm interpreter.
            if placement.room is not None and job.memory_limit > placement.room / 2:
                return {}
            if placement.may_be_forked():
                jobs[placement.cell.key] = (placement.environment, job)
        return group_for_forks(jobs)

    def _resolve(self, cell: Cell) -> _ResolvedCell | None:
        """Return the cell with its environment. If it is skipped or reused, record it and return None."""
        placement = place_cell(cell, self.backend)
        if isinstance(placement, Skip):
            self._record(cell, result_of(cell, self.backend.name, Judgement("skipped", placement.reason)))
            return None

        hardware = (cell.runner.gpus, sorted({(gpu.name, gpu.driver) for gpu in placement.gpus}))
        variables = {**self.facts.env, **dict(cell.stack.env)}
        script = cell.case.script.decode()
        inputs = job_key(script, cell.key, placement.environment, variables, hardware, self.backend.name)
        earlier = self.store.reusable.get(cell.key)
        if earlier and self._may_reuse(earlier, inputs):
            changes = {
                "reused": True,
                "history": "",
                "shard": None,
                "early_warning": cell.stack.early_warning,
            }
            self._record(cell, earlier.model_copy(update=changes))
            return None
        return _ResolvedCell(placement, inputs)

    def _may_reuse(self, earlier: CellResult, inputs: str) -> bool:
        if earlier.interpreter == "forked" and not self.forks:
            return False
        return earlier.inputs == inputs and earlier.repeats >= self.repeats

    def _execute(self, resolved: _ResolvedCell, group: ForkGroup | None) -> CellResult:
        placement = resolved.placement
        cell = placement.cell
        name = log_name(cell.key)
        with placement.environment.ready() as installed:
            present = {**installed.packages, PYTHON: installed.python, RUNNER: cell.runner.name}
            expected = expectation(cell, present)
            fork = placement.fork_trial(group, expected) if group else None
            (self.store.folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (self.store.folder / name).open("w+b") as log:
                simulated = f" (simulated: {cell.case.simulated})" if cell.case.simulated else ""
                write_note(log, cell_label(cell.key) + simulated)
                pins = as_requirements(dict(installed.packages))
                write_note(log, " ".join([f"Python {installed.python}", *pins]))
                jobs = JobRunner(self.backend.capacity, self.activity, self.job_cache)
                attempts = [placement.attempt(jobs, self.facts, log, fork=fork) for _ in range(self.repeats)]
                loaded_ahead = attempts[-1].loaded_ahead
                fell_back = fork.fell_back if fork else None
                if loaded_ahead:
                    write_note(log, f"forked from an interpreter that had imported {', '.join(loaded_ahead)}")
                elif fell_back:
                    write_note(log, f"run in a new interpreter; {fell_back}")

        judgement = combine_repeats([attempt.judgement for attempt in attempts])
        details = {
            "reason": reason_to_show(judgement, expected),
            "python": installed.python,
            "packages": dict(installed.packages),
            "seconds": round(sum(attempt.seconds for attempt in attempts), 2),
            "gpus": list(attempts[-1].gpus),
            "log": name,
            "matched": list(judgement.matched),
            "repeats": self.repeats,
            "inputs": resolved.inputs,
            "reused": all(attempt.reused for attempt in attempts),
            "interpreter": "forked" if loaded_ahead else "new",
            "loaded_ahead": list(loaded_ahead),
            "fell_back": fell_back,
        }
        return result_of(cell, self.backend.name, judgement, expected).model_copy(update=details)

    def _catching_errors(
        self, cell: Cell, step: Callable[[], Value], resolved: _ResolvedCell | None = None
    ) -> Value | None:
        """Run one step of a cell. If it fails, record that as the cell's `error`, so the others go on."""
        check_interrupted()
        try:
            return step()
        except SetupError as failure:
            reason = str(failure)
            transcript = failure.transcript
        except OSError as failure:
            reason = shortened(str(failure))
            transcript = ""
        result = result_of(cell, self.backend.name, Judgement("error", reason))
        if resolved:
            result = result.model_copy(update={"resolved": dict(resolved.placement.environment.packages())})
        name = log_name(cell.key)
        with contextlib.suppress(OSError):
            (self.store.folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (self.store.folder / name).open("ab") as log:
                write_note(log, f"{cell_label(cell.key)}: {reason}\n{transcript}")
            result = result.model_copy(update={"log": name})
        self._record(cell, result)
        return None

    def _record(self, cell: Cell, result: CellResult) -> None:
        for final in self.store.record(cell, result):
            self.on_result(final)


def _longest_first(
    cells: Sequence[_ResolvedCell], durations: Mapping[CellKey, float], groups: Mapping[CellKey, ForkGroup]
) -> list[_ResolvedCell]:
    """Put long cells first, by their last durations or else their time limits, so that none ends alone.

    An environment's cells stay together, so that one which is dropped for room is not needed again.
    Among them, so do those of a warm interpreter, which holds its memory until the last has run.
    """
    seconds = estimate_seconds([resolved.placement.cell.key for resolved in cells], durations)

    def length(resolved: _ResolvedCell) -> tuple[float, float]:
        cell = resolved.placement.cell
        return seconds[cell.key], cell.case.timeout

    by_environment: dict[str, dict[ForkGroup | None, list[_ResolvedCell]]] = {}
    for resolved in sorted(cells, key=length, reverse=True):
        by_group = by_environment.setdefault(resolved.placement.environment.identity(), {})
        by_group.setdefault(groups.get(resolved.placement.cell.key), []).append(resolved)
    ordered = []
    for by_group in by_environment.values():
        for members in by_group.values():
            ordered += members
    return ordered
