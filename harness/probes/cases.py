"""The catalog on both sides, and the workarounds of whatever comes in."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from harness.backends.base import Environment, Installer
from harness.core.conditions import PYTHON, RUNNER, why_not
from harness.core.errors import SetupError, UsageError
from harness.core.model import Case, Cell, CellKey, Need, Stack, Variant
from harness.execution.cells import Run
from harness.execution.job_log import remove_logs
from harness.execution.placement import Executor
from harness.formats.gate import CELLS_NAME, Category, Finding, Workaround
from harness.formats.results import CellResult, Results, by_key, moves, read_results
from harness.probes.prepared_side import Session
from harness.probes.rules import case_category
from harness.resolve.pinning import Solution
from harness.resolve.request import in_force
from harness.resolve.resolver import Skip
from harness.sides.pair import Pair
from harness.sides.side import Side, with_added
from harness.sides.upgrading import with_workaround
from harness.system.files import write_atomically
from harness.system.gpus import Gpu
from harness.system.threads import Once


class KnownBugs:
    """`remedies` are the workarounds that were proved on the new side, by the case that came in."""

    def __init__(
        self,
        cases: Sequence[Case],
        pair: Pair,
        session: Session,
        on_result: Callable[[CellResult], None],
        reuse: bool,
        repeat: int,
    ) -> None:
        self._cases = [
            case
            for case in cases
            if not case.simulated and session.runner.name in (case.runners or [session.runner.name])
        ]
        self._pair, self._runner = pair, replace(session.runner, planned=True)
        self._sides, self._ledger = _Sides(pair, session.backend), _Ledger(session.folder, reuse)
        executor = Executor(session.facts, session.backend.capacity, session.activity)
        self._run = Run(self._sides, executor, self._ledger, on_result, self._ledger.reusable, repeat)
        self.not_applicable: list[str] = []
        self.remedies: dict[str, Sequence[Variant]] = {}

    def compare(self, new: Side, only: Sequence[str] | None = None) -> list[tuple[Case, Category, Finding]]:
        """No cell runs twice. Workarounds are tried only on the gate's own new side."""
        old, cells, is_main = self._pair.old, self._ledger.cells, new is self._pair.new
        cases = [case for case in self._cases if only is None or case.name in only]
        self._sides.named[new.name] = new

        def cell(case: Case, side: Side, variant: Variant | None = None) -> Cell:
            stack = Stack(side.name, side.name, side.solution.ask.python, env=side.env)
            return Cell(case, variant or case.variants[0], stack, self._runner)

        def outcomes(case: Case) -> tuple[CellResult, CellResult]:
            return cells[cell(case, old).key], cells[cell(case, new).key]

        try:
            fresh = [case for case in cases if cell(case, new).key not in cells]
            self._run.perform(
                [
                    cell(case, side)
                    for case in fresh
                    for side in (old, new)
                    if cell(case, side).key not in cells
                ]
            )
            # What was added to suit the old side, such as a pyarrow for NumPy 1, is no fault of the new one.
            broken = [case for case in fresh if outcomes(case)[1].outcome == "broken"]
            self._run.perform([cell(case, new) for case in broken if self._sides.add_afresh(case, new)])
            categories = {
                case.name: case_category(*(one.outcome for one in outcomes(case))) for case in cases
            }
            incoming = [case for case in cases if categories[case.name] == "introduced" and is_main]
            self._run.perform(
                [cell(case, new, variant) for case in incoming for variant in case.variants[1:]]
            )
        finally:
            self._ledger.close()

        findings = []
        for case in cases:
            if category := categories[case.name]:
                before, after = outcomes(case)
                tried = [
                    (one, cells[cell(case, new, one).key]) for one in case.variants[1:] if case in incoming
                ]
                workarounds = [
                    _workaround(one, result, after) for one, result in tried if result.outcome != "skipped"
                ]
                findings.append((case, category, _finding(case, before, after, workarounds, new)))
                if proved := {one.name for one in workarounds if one.proved}:
                    self.remedies[case.name] = [one for one in case.variants if one.name in proved]
        if is_main:
            self.not_applicable = [name for name, category in categories.items() if category is None]
        return findings


def _finding(
    case: Case, before: CellResult, after: CellResult, workarounds: list[Workaround], new: Side
) -> Finding:
    old_tells = before.outcome in ("error", "flaky") or (
        after.outcome == "clean" and before.outcome in ("reproduced", "broken")
    )
    telling = before if old_tells and after.outcome != "skipped" else after
    return Finding(
        kind="case",
        name=case.name,
        before=before.outcome,
        after=after.outcome,
        reason=""
        if telling.outcome == "clean"
        else "on the old side: " * (telling is before) + telling.reason,
        log=telling.log,
        title=case.title,
        source=case.source,
        workarounds=workarounds,
        added={name: version for name, version in after.packages.items() if name not in new.versions},
    )


def _workaround(variant: Variant, result: CellResult, bug: CellResult) -> Workaround:
    proved = result.outcome == "clean" and bug.outcome == "reproduced"
    reason = "exited 0 where the bug reproduced" if proved else f"{result.outcome}: {result.reason}"
    if result.outcome == "clean" and not proved:
        reason = "exited 0, but beside it the script failed in another way than this bug"
    return Workaround(
        name=variant.name,
        summary=variant.summary,
        proved=proved,
        reason=reason,
        moves=moves(bug.packages, result.packages) if result.packages else [],
        env=dict(variant.env),
    )


class _Sides:
    """The backend, with the team's sides for its stacks."""

    def __init__(self, pair: Pair, backend: Installer) -> None:
        self.name, self.capacity = backend.name, backend.capacity
        self._pair, self._backend = pair, backend
        self.named = {pair.old.name: pair.old}
        self._solutions: Once[Solution | Skip] = Once()
        self._afresh: dict[tuple[str, str], Solution] = {}

    def gpus(self) -> Sequence[Gpu]:
        return self._backend.gpus()

    def environment(self, cell: Cell) -> Environment | Skip:
        pair, side = self._pair, self.named[cell.stack.name]
        solution = self._for_the_bug(cell.case, side)
        if isinstance(solution, Skip):
            return solution
        if cell.is_workaround:
            if reason := why_not(cell.variant.applies, self._present(solution)):
                return Skip(reason)
            solution = with_workaround(
                pair.pinner, solution, cell.variant.dependencies, side.solution.ask.as_of
            )
        named = [need.name for need in (*cell.case.reported.packages, *cell.variant.dependencies)]
        return self._backend.holding(solution.resolved(pair.pinner.runner, named), side.solution.pins)

    def add_afresh(self, case: Case, new: Side) -> bool:
        """Gives the new side additions of its own date, and says whether they are other ones."""
        shared = self._for_the_bug(case, new)
        with contextlib.suppress(SetupError):
            own = with_added(self._pair.pinner, new.solution, _needs(case, new), {}, case.constraints)
            if not isinstance(shared, Skip) and own.pins != shared.pins:
                self._afresh[case.name, new.name] = own
        return (case.name, new.name) in self._afresh

    def _for_the_bug(self, case: Case, side: Side) -> Solution | Skip:
        key = (case.name, side.name)
        return self._afresh.get(key) or self._solutions.get(key, lambda: self._add_for(case, side))

    def _add_for(self, case: Case, side: Side) -> Solution | Skip:
        pair, needs = self._pair, _needs(case, side)
        present = self._present(side.solution)
        # What the side has can rule a case out without a resolution.
        if reason := why_not((one for one in case.applies if one.name in present), present):
            return Skip(reason)
        if not all(one.name in present for one in case.applies):
            extended = with_added(
                pair.pinner, side.solution, [need for need in needs if need.name in present]
            )
            if reason := why_not(case.applies, self._present(extended)):
                return Skip(reason)
        like = pair.new.versions
        if side is not pair.old:
            like = pair.old.versions
            with contextlib.suppress(SetupError):
                other = self._for_the_bug(case, pair.old)
                like = like if isinstance(other, Skip) else other.versions
        return with_added(pair.pinner, side.solution, needs, like, case.constraints)

    def _present(self, solution: Solution) -> dict[str, str]:
        python = self._pair.resolver.interpreters.provide(solution.ask.python).version
        return {**solution.versions, PYTHON: python, RUNNER: self._pair.pinner.runner.name}


def _needs(case: Case, side: Side) -> list[Need]:
    return [Need(need.name, "", need.extras) for need in in_force(case.reported.packages, side.python)]


class _Ledger:
    def __init__(self, folder: Path, reuse: bool) -> None:
        self.folder, self._lock = folder, threading.Lock()
        self._earlier: dict[CellKey, CellResult] = {}
        with contextlib.suppress(UsageError):
            self._earlier = by_key(read_results(folder / CELLS_NAME).cells)
        self.reusable = {key: cell for key, cell in self._earlier.items() if reuse and cell.ran}
        self.cells: dict[CellKey, CellResult] = {}
        remove_logs(folder, self._earlier.keys() - self.reusable.keys())
        self.close()

    def record(self, result: CellResult, dependants: Sequence[CellKey]) -> list[CellResult]:
        with self._lock:
            self.cells[result.key] = result
        return [result]

    def save_when_due(self) -> None:
        """The gate's own report says that it has not finished."""

    def close(self) -> None:
        cells = list({**self.reusable, **self.cells}.values())
        write_atomically(self.folder / CELLS_NAME, Results(format=1, cells=cells).model_dump_json() + "\n")
