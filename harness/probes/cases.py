"""The `case` probe: the known bugs on both sides, and the workarounds of those that the upgrade brings in."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field

from harness.analysis.exposure.team_code import Exposure, TeamCode
from harness.comparison.baseline import Baseline
from harness.comparison.rules import case_category
from harness.comparison.settings import Option, Settings
from harness.core.errors import UsageError
from harness.core.model import Case, Cell, Stack, Variant
from harness.core.use_rules import Certainty
from harness.execution.cells import CellRunner
from harness.execution.job_log import remove_logs
from harness.execution.store import ResultStore
from harness.formats.gate import CELLS_NAME, UNRUN, Category, Finding, Workaround
from harness.formats.results import CellResult, Results, moves, read_results
from harness.probes.case_environments import SidesAsStacks
from harness.probes.interface import Compared, ComparingProbe, Evaluation, Preparer
from harness.sides.side import Side
from harness.system.files import write_atomically

TO_CHECK = "Compare these lines with the bug's script."
NOT_RUN = "not run, since your code cannot meet it; its header expects it on the new side. --strict runs it."
NO_SOURCE = (
    "None of your code was found, so every new known bug blocks. Name your code's folder with --source."
)


class CaseSettings(Settings):
    strict: Annotated[
        bool, Option(None, "Block on what your code only possibly meets, and on every new known bug.")
    ] = False
    repeat: Annotated[int, Field(ge=1), Option("N", "Run each case N times.")] = 1


class KnownBugs(ComparingProbe):
    kind = "case"
    settings_class = CaseSettings

    def __init__(self, baseline: Baseline) -> None:
        session = baseline.session
        self._baseline, self._settings = baseline, session.settings.of(CaseSettings)
        self._runner = replace(session.runner, planned=True)
        self._cases = [
            case
            for case in baseline.cases
            if not case.simulated and self._runner.name in (case.runners or [self._runner.name])
        ]
        self._sides, self._store = (
            SidesAsStacks(baseline.pair, session.backend),
            _stored(session.folder, baseline.reuse),
        )
        self._cells = CellRunner(
            self._sides,
            session.facts,
            session.activity,
            self._store,
            baseline.on_result,
            self._settings.repeat,
            kept=session.kept,
        )
        self._save()

    @classmethod
    def for_gate(cls, baseline: Baseline) -> Self:
        return cls(baseline)

    def compare(
        self, candidate: Side, prepare: Preparer, only: Collection[str] | None, found: Evaluation
    ) -> None:
        cases = [case for case in self._cases if only is None or case.name in only]
        self._sides.named[candidate.name] = candidate
        code, runs_all = (
            self._team_code(candidate, found),
            self._settings.strict or not self._baseline.source.units,
        )
        exposures = {case.name: code.exposure(case) for case in cases}
        try:
            self._run([case for case in cases if runs_all or exposures[case.name].certainty], candidate)
        finally:
            self._save()
        for case in cases:
            if not runs_all and not exposures[case.name].certainty:
                self._leave_out(case, candidate, found)
            elif category := self._category(case, candidate):
                found.compared.append(self._compared(case, category, candidate, exposures[case.name], found))
            else:
                found.not_applicable.append(case.name)

    def _leave_out(self, case: Case, new: Side, found: Evaluation) -> None:
        """Its header says whether the upgrade brings it in."""
        before, after = (
            self._sides.expected(self._cell(case, side)) for side in (self._baseline.pair.old, new)
        )
        if after == "reproduced" != before:
            told = {"reason": NOT_RUN, "title": case.title, "source": case.source}
            finding = Finding(kind=self.kind, name=case.name, before=UNRUN, after=UNRUN).model_copy(
                update=told
            )
            found.compared.append(Compared("unrelated", finding))
        else:
            (found.not_met if before or after else found.not_applicable).append(case.name)

    def _run(self, cases: Sequence[Case], new: Side) -> None:
        """No cell runs twice. Workarounds are tried only on the gate's own new side."""
        pair, done = self._baseline.pair, self._store.cells
        fresh = [case for case in cases if self._cell(case, new).key not in done]
        both = [self._cell(case, side) for case in fresh for side in (pair.old, new)]
        self._cells.perform([cell for cell in both if cell.key not in done])
        # What was added to suit the old side, such as a pyarrow for NumPy 1, is no fault of the new one.
        broken = [case for case in fresh if self._result(case, new).outcome == "broken"]
        self._cells.perform([self._cell(case, new) for case in broken if self._sides.add_afresh(case, new)])
        incoming = [case for case in fresh if self._category(case, new) == "introduced" and new is pair.new]
        self._cells.perform([self._cell(case, new, one) for case in incoming for one in case.variants[1:]])

    def _team_code(self, new: Side, found: Evaluation) -> TeamCode:
        baseline = self._baseline
        models = [
            one.finding
            for one in found.compared
            if (one.finding.kind, one.category) == ("model", "unchanged")
        ]
        return TeamCode(
            baseline.source,
            baseline.import_graph,
            baseline.library_uses.result(),
            baseline.session.facts.api,
            dict(new.env),
            new.versions,
            [Path(one.name).resolve() for one in models],
            baseline.branches_of(new),
        )

    def _compared(
        self, case: Case, category: Category, new: Side, exposure: Exposure, found: Evaluation
    ) -> Compared:
        baseline, cells = self._baseline, self._store.cells
        before, after = self._result(case, baseline.pair.old), self._result(case, new)
        tried = [(one, cells.get(self._cell(case, new, one).key)) for one in case.variants[1:]]
        workarounds = [
            _workaround(one, result, after) for one, result in tried if result and result.outcome != "skipped"
        ]
        exposure = exposure if category != "unchanged" else Exposure(Certainty.NO)
        told: dict[str, object] = {"used_at": list(map(baseline.session.secrets.masked, exposure.places))}
        if category == "introduced" and not baseline.source.units:
            found.notes.append(NO_SOURCE)
        elif category == "introduced" and exposure.certainty != Certainty.YES:
            told["possible"] = (case.to_check or TO_CHECK) if exposure.certainty else None
            category = category if self._settings.strict else "unrelated"
        finding = _finding(case, before, after, workarounds, new).model_copy(update=told)
        return Compared(category, finding, [case.name, *["--broken"] * (after.outcome == "broken")])

    def _category(self, case: Case, new: Side) -> Category | None:
        return case_category(
            self._result(case, self._baseline.pair.old).outcome, self._result(case, new).outcome
        )

    def _result(self, case: Case, side: Side) -> CellResult:
        return self._store.cells[self._cell(case, side).key]

    def _cell(self, case: Case, side: Side, variant: Variant | None = None) -> Cell:
        stack = Stack(side.name, side.name, side.resolution.request.python, env=side.env)
        return Cell(case.beside(side.versions), variant or case.variants[0], stack, self._runner)

    def _save(self) -> None:
        cells = list({**self._store.reusable, **self._store.cells}.values())
        write_atomically(
            self._store.folder / CELLS_NAME, Results(format=1, cells=cells).model_dump_json() + "\n"
        )


def _stored(folder: Path, reuse: bool) -> ResultStore:
    earlier = []
    with contextlib.suppress(UsageError):
        earlier = read_results(folder / CELLS_NAME).cells
    store = ResultStore(folder, reusable=[cell for cell in earlier if reuse and cell.ran])
    remove_logs(folder, {cell.key for cell in earlier} - store.reusable.keys())
    return store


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
