"""Cells as pytest's tests. A cell's `pass`, `fail`, `error` and `skip` are pytest's own four outcomes."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from harness.core.model import Cell, cell_label
from harness.core.text import without_ci_commands
from harness.reporters.wording import headline
from harness.workflows.single_cells import SingleCellRunner

# The runner is made on first use, so that collecting alone opens no backend.
GetRunner = Callable[[], SingleCellRunner]


class CellTest(pytest.Item):
    """The test that runs one cell."""

    def __init__(self, *, cell: Cell, get_runner: GetRunner, **node_arguments: Any) -> None:
        super().__init__(**node_arguments)
        self.cell = cell
        self._get_runner = get_runner
        self.add_marker("repro")
        self.user_properties += [
            ("stack", cell.stack.name),
            ("group", cell.stack.group),
            ("runner", cell.runner.name),
        ]

    def setup(self) -> None:
        """Run the script here, since pytest calls only a failure of this step an error."""
        runner = self._get_runner()
        result = runner.run_cell(self.cell)
        self._result = result
        self.user_properties.append(("outcome", result.outcome))
        self._message = without_ci_commands(f"{headline(result)}: {result.reason}")
        if log := runner.log(result):
            self.add_report_section("setup", "log of the cell", without_ci_commands(log))
        if result.status == "skip":
            pytest.skip(without_ci_commands(result.reason))
        if result.status != "pass" and result.early_warning and not self._has_only_early_warnings():
            pytest.xfail(f"early warning: {self._message}")
        if result.status == "error":
            pytest.fail(self._message, pytrace=False)

    def _has_only_early_warnings(self) -> bool:
        """Return whether every cell of the session is an early warning, in which case they do count."""
        tests = (test for test in self.session.items if isinstance(test, CellTest))
        return all(test.cell.stack.early_warning for test in tests)

    def runtest(self) -> None:
        if self._result.status != "pass":
            pytest.fail(self._message, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, cell_label(self.cell.key)


class IncludedCase(pytest.Collector):
    """The collector of a case that pytest did not find by itself.

    It is not a File, which --lf would pass over unless its node's id were its path.
    """

    def __init__(self, *, cells: Sequence[Cell], get_runner: GetRunner, **node_arguments: Any) -> None:
        super().__init__(**node_arguments)
        self._cells = cells
        self._get_runner = get_runner

    def collect(self) -> Iterator[CellTest]:
        for cell in self._cells:
            parts = [cell.stack.name, cell.runner.name]
            if cell.case.simulated:
                parts.append("simulated")
            name = f"{cell.variant.name}[{'-'.join(parts)}]"
            # Given whole, or pytest 9.2 takes the brackets for part of the name, and --lf finds no such test.
            nodeid = f"{self.nodeid}::{name}"
            yield CellTest.from_parent(self, name=name, nodeid=nodeid, cell=cell, get_runner=self._get_runner)


class CaseFile(IncludedCase, pytest.File):
    """The collector of a case whose script pytest found by itself."""
