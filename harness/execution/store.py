"""The results of cells as they come in, for a run, a gate and pytest alike."""

import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from harness.core.model import Cell
from harness.formats.results import CellResult, by_key, judge_workaround_beside_bug


class ResultStore:
    """The results so far, with their logs below `folder`.

    One of the `reusable` results stands in for a cell with the same inputs.
    """

    def __init__(
        self, folder: Path, cells: Iterable[CellResult] = (), reusable: Iterable[CellResult] = ()
    ) -> None:
        self.folder = folder
        self.cells = by_key(cells)
        self.reusable = by_key(reusable)
        self.recorded = 0
        self._lock = threading.Lock()

    def record(self, cell: Cell, result: CellResult) -> list[CellResult]:
        """Store a result, and return those that are now final. A workaround's waits for its bug's."""
        workarounds = () if cell.is_workaround else cell.case.variants[1:]
        keys = [cell.key, *(replace(cell, variant=variant).key for variant in workarounds)]
        with self._lock:
            self.cells[cell.key] = result
            self.recorded += 1
            if not self.cells[result.bug_key].finished:
                return []
            known = [self.cells[key] for key in keys if key in self.cells]
            return [judge_workaround_beside_bug(stored, self.cells) for stored in known if stored.finished]

    def results(self) -> list[CellResult]:
        with self._lock:
            return [judge_workaround_beside_bug(result, self.cells) for result in self.cells.values()]
