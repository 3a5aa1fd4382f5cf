"""Running cases on the sides of a gate. No cell runs twice, and the results are stored for --reuse."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.comparison.rules import case_category
from harness.comparison.session import Session
from harness.core.errors import UsageError
from harness.core.model import Case, Cell, Stack, Variant, cell_label
from harness.core.verdict import Expected
from harness.execution.cells import CellRunner
from harness.execution.job_log import remove_logs
from harness.execution.store import ResultStore
from harness.formats.gate import CELLS_NAME, Category
from harness.formats.results import CellResult, Results, read_results
from harness.probes.known_bugs.environments import SidesAsStacks
from harness.sides.pair import Pair
from harness.sides.side import Side
from harness.system.files import write_atomically


class CaseRuns:
    """The cells of one session, on the old side of `pair` and on any number of new ones."""

    def __init__(self, session: Session, pair: Pair, repeats: int) -> None:
        self._activity = session.activity
        self._old = pair.old
        # With --reuse, the old side's results serve later gates, such as those after an action's warm-up.
        self._runs_all = session.settings.strict or session.reuses_cases
        self._runner = replace(session.runner, planned=True)
        self._stacks = SidesAsStacks(pair, session.backend)
        self._store = _store_in(session.folder, reuse=session.reuses_cases)
        self._cells = CellRunner(
            self._stacks,
            session.facts,
            session.activity,
            self._store,
            self._announce,
            repeats,
            job_cache=session.kept,
            forks=True,
        )
        self._save()

    def run(self, cases: Sequence[Case], new: Side) -> None:
        """Run these cases on the new side, and on the old one unless its result could change nothing."""
        self._stacks.sides[new.name] = new
        try:
            self._run([case for case in cases if not self.result_of(case, new)], new)
        finally:
            self._save()

    def run_workarounds(self, cases: Sequence[Case], new: Side) -> None:
        """Run the workarounds of these cases, which have run on the new side."""
        cells = [self._cell(case, new, variant) for case in cases for variant in case.variants[1:]]
        try:
            self._run_once(cells)
        finally:
            self._save()

    def result_of(self, case: Case, side: Side, variant: Variant | None = None) -> CellResult | None:
        """Return the result of the case's bug or of a workaround, if that has run on this side."""
        return self._store.cells.get(self._cell(case, side, variant).key)

    def results(self, case: Case, new: Side) -> tuple[CellResult, CellResult]:
        """Return the results of a case that has run, on the old side and on this new one."""
        cells = self._store.cells
        return cells[self._cell(case, self._old).key], cells[self._cell(case, new).key]

    def is_absent_unasked(self, case: Case, new: Side) -> bool:
        """Return whether a case that has run is clean on this new side, and so was not run on the old."""
        return self.result_of(case, self._old) is None and self.result_of(case, new) is not None

    def category(self, case: Case, new: Side) -> Category | None:
        """Return the report's list for a case that has run, or None if it does not apply."""
        if self.is_absent_unasked(case, new):
            return "unchanged"
        before, after = self.results(case, new)
        return case_category(before.outcome, after.outcome)

    def expected(self, case: Case, side: Side) -> Expected | None:
        """Return what the case's header expects on a side, or None where it does not apply."""
        self._stacks.sides[side.name] = side
        return self._stacks.expected(self._cell(case, side))

    def _run(self, cases: Sequence[Case], new: Side) -> None:
        # A bug that the new side lacks cannot hurt, and if the old side should lack it too, nothing is fixed.
        quiet = [case for case in cases if not self._runs_all and self._is_expected_on_neither(case, new)]
        on_both_sides = [case for case in cases if case not in quiet]
        self._run_once([*self._cells_on(self._old, on_both_sides), *self._cells_on(new, cases)])
        surprises = [
            case for case in quiet if self._store.cells[self._cell(case, new).key].outcome != "clean"
        ]
        self._run_once(self._cells_on(self._old, surprises))
        # What was added to suit the old side, such as a pyarrow for NumPy 1, is no fault of the new one.
        broken = [case for case in cases if self._store.cells[self._cell(case, new).key].outcome == "broken"]
        self._cells.run([self._cell(case, new) for case in broken if self._stacks.add_afresh(case, new)])

    def _is_expected_on_neither(self, case: Case, new: Side) -> bool:
        return self.expected(case, self._old) == self.expected(case, new) == "clean"

    def _run_once(self, cells: Sequence[Cell]) -> None:
        self._cells.run([cell for cell in cells if cell.key not in self._store.cells])

    def _cells_on(self, side: Side, cases: Sequence[Case]) -> list[Cell]:
        return [self._cell(case, side) for case in cases]

    def _cell(self, case: Case, side: Side, variant: Variant | None = None) -> Cell:
        stack = Stack(side.name, side.name, side.resolution.request.python, env=side.env)
        return Cell(case.for_packages(side.versions), variant or case.variants[0], stack, self._runner)

    def _announce(self, cell: CellResult) -> None:
        if cell.outcome != "skipped":
            reused = " (reused)" if cell.reused else ""
            self._activity.tell(f"{cell_label(cell.key)}: {cell.outcome}{reused}")

    def _save(self) -> None:
        cells = list({**self._store.reusable, **self._store.cells}.values())
        write_atomically(
            self._store.folder / CELLS_NAME, Results(format=1, cells=cells).model_dump_json() + "\n"
        )


def _store_in(folder: Path, *, reuse: bool) -> ResultStore:
    """Return a store with the last gate's results that may stand, and remove the logs of the others."""
    earlier = []
    with contextlib.suppress(UsageError):
        earlier = read_results(folder / CELLS_NAME).cells
    store = ResultStore(folder, reusable=[cell for cell in earlier if reuse and cell.ran])
    remove_logs(folder, {cell.key for cell in earlier} - store.reusable.keys())
    return store
