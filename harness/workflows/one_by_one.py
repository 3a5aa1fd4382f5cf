"""Running cells singly, for callers that keep no reports."""

from collections.abc import Sequence
from pathlib import Path

from harness.backends.choose import open_backend
from harness.core.activity import Activity
from harness.core.model import Cell, CellKey
from harness.execution.cells import Run
from harness.execution.placement import Executor
from harness.formats.results import CellResult, beside_its_bug
from harness.project.loading import Project
from harness.reporters.logs import log_end
from harness.resolve.resolver import Resolver
from harness.system.cache import using_cache

LOG_BYTES = 20_000


class OneByOne:
    """Is its run's ledger. The logs go below `folder`."""

    def __init__(
        self, project: Project, resolver: Resolver, backend: str, activity: Activity, folder: Path
    ) -> None:
        self.folder = folder
        self._results: dict[CellKey, CellResult] = {}
        chosen = open_backend(backend, project, resolver, activity, 1)
        self._run = Run(chosen, Executor(project.facts, chosen.capacity, activity), self, lambda _: None, {})

    def result(self, cell: Cell) -> CellResult:
        """A workaround brings its bug with it, unless that has run."""
        with using_cache():
            if cell.is_workaround and cell.bug.key not in self._results:
                self._run.perform([cell.bug])
            self._run.perform([cell])
        return beside_its_bug(self._results[cell.key], self._results)

    def log(self, result: CellResult) -> str:
        return log_end(self.folder, result, LOG_BYTES)

    def record(self, result: CellResult, dependants: Sequence[CellKey]) -> list[CellResult]:
        self._results[result.key] = result
        return [result]

    def save_when_due(self) -> None:
        """Nothing is stored."""
