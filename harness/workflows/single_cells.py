"""Runs cells one at a time, for callers that keep no reports."""

from pathlib import Path

from harness.backends.opening import open_backend
from harness.core.activity import Activity
from harness.core.model import Cell
from harness.execution.cells import CellRunner
from harness.execution.store import ResultStore
from harness.formats.results import CellResult, judge_workaround_beside_bug
from harness.project.loading import Project
from harness.reporters.logs import log_end
from harness.resolve.resolver import Resolver
from harness.system.cache import using_cache

LOG_BYTES = 20_000


class SingleCellRunner:
    """A runner of single cells, whose logs go below `folder`."""

    def __init__(
        self, project: Project, resolver: Resolver, backend: str, activity: Activity, folder: Path
    ) -> None:
        self._store = ResultStore(folder)
        opened_backend = open_backend(backend, project, resolver, activity, 1)
        self._runner = CellRunner(opened_backend, project.facts, activity, self._store)

    def run_cell(self, cell: Cell) -> CellResult:
        """Run the cell, and return its result. A workaround's bug is run first, unless it has run already."""
        results = self._store.cells
        with using_cache():
            if cell.is_workaround and cell.bug.key not in results:
                self._runner.run([cell.bug])
            self._runner.run([cell])
        return judge_workaround_beside_bug(results[cell.key], results)

    def log(self, result: CellResult) -> str:
        """Return the end of the cell's log."""
        return log_end(self._store.folder, result, LOG_BYTES)
