"""Running cells singly, for callers that keep no reports."""

from pathlib import Path

from harness.backends.choose import open_backend
from harness.core.activity import Activity
from harness.core.model import Cell
from harness.execution.cells import CellRunner
from harness.execution.store import ResultStore
from harness.formats.results import CellResult, beside_its_bug
from harness.project.loading import Project
from harness.reporters.logs import log_end
from harness.resolve.resolver import Resolver
from harness.system.cache import using_cache

LOG_BYTES = 20_000


class OneByOne:
    """The logs go below `folder`."""

    def __init__(
        self, project: Project, resolver: Resolver, backend: str, activity: Activity, folder: Path
    ) -> None:
        self._store, chosen = ResultStore(folder), open_backend(backend, project, resolver, activity, 1)
        self._runner = CellRunner(chosen, project.facts, activity, self._store)

    def result(self, cell: Cell) -> CellResult:
        """A workaround brings its bug with it, unless that has run."""
        cells = self._store.cells
        with using_cache():
            if cell.is_workaround and cell.bug.key not in cells:
                self._runner.perform([cell.bug])
            self._runner.perform([cell])
        return beside_its_bug(cells[cell.key], cells)

    def log(self, result: CellResult) -> str:
        return log_end(self._store.folder, result, LOG_BYTES)
