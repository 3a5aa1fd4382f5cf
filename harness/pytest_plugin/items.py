"""A cell as a test: `pass`, `fail`, `error` and `skip` are pytest's own four."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from harness.core.model import Cell, label
from harness.core.text import inert
from harness.reporters.wording import headline
from harness.workflows.one_by_one import OneByOne

Runs = Callable[[], OneByOne]


class CellTest(pytest.Item):
    def __init__(self, *, cell: Cell, runs: Runs, **others: Any) -> None:
        super().__init__(**others)
        self.cell, self._runs = cell, runs
        self.add_marker("repro")
        self.user_properties += [
            ("stack", cell.stack.name),
            ("group", cell.stack.group),
            ("runner", cell.runner.name),
        ]

    def setup(self) -> None:
        """The script runs here, since pytest calls only a failure of this step an error."""
        self._result = result = self._runs().result(self.cell)
        self.user_properties.append(("outcome", result.outcome))
        self._message = inert(f"{headline(result)}: {result.reason}")
        if log := self._runs().log(result):
            self.add_report_section("setup", "log of the cell", inert(log))
        if result.status == "skip":
            pytest.skip(inert(result.reason))
        others = (one for one in self.session.items if isinstance(one, CellTest))
        if (
            result.status != "pass"
            and result.early_warning
            and not all(one.cell.stack.early_warning for one in others)
        ):
            pytest.xfail(f"early warning: {self._message}")
        if result.status == "error":
            pytest.fail(self._message, pytrace=False)

    def runtest(self) -> None:
        if self._result.status != "pass":
            pytest.fail(self._message, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, label(self.cell.key)


class IncludedCase(pytest.Collector):
    """Not a File, which --lf would pass over unless its node's id were its path."""

    def __init__(self, *, cells: Sequence[Cell], runs: Runs, **others: Any) -> None:
        super().__init__(**others)
        self._cells, self._runs = cells, runs

    def collect(self) -> Iterator[CellTest]:
        for cell in self._cells:
            parts = [cell.stack.name, cell.runner.name, *["simulated"] * bool(cell.case.simulated)]
            name = f"{cell.variant.name}[{'-'.join(parts)}]"
            # Given whole, or pytest 9.2 takes the brackets for part of the name, and --lf finds no such test.
            nodeid = f"{self.nodeid}::{name}"
            yield CellTest.from_parent(self, name=name, nodeid=nodeid, cell=cell, runs=self._runs)


class CaseFile(IncludedCase, pytest.File):
    """A script that pytest came upon by itself."""
