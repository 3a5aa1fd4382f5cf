"""Which cells pytest collects, and what its exit status may say of them."""

import tempfile
from collections.abc import Generator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

import pytest

from harness.backends import BACKENDS
from harness.core.activity import Activity
from harness.core.errors import SetupError, UsageError, suggestion
from harness.core.model import Cell
from harness.core.selection import Selection, names_stack
from harness.core.text import inert
from harness.project.loading import load_project
from harness.pytest_plugin.items import CaseFile, CellTest, IncludedCase
from harness.resolve.resolver import Resolver
from harness.workflows.one_by_one import OneByOne
from harness.workflows.selecting import select_cells


class Cells(Activity):
    def __init__(self, config: pytest.Config) -> None:
        options = config.option
        self._config, self._notices, self._reported = config, list[str](), list[dict[str, str]]()
        self._collected = False
        self._selection = Selection(stacks=tuple(options.repro_stack), runners=tuple(options.repro_runner))
        if options.repro_backend not in (None, *BACKENDS):
            raise pytest.UsageError(f"--repro-backend: {suggestion(options.repro_backend, BACKENDS)}")
        try:
            self._project = load_project(Path(options.repro_matrix) if options.repro_matrix else None)
            self._resolver = Resolver(self._project, self)
            cells = select_cells(self._project, self._resolver, self._selection, options.repro_backend)
        except (UsageError, SetupError) as failure:
            raise pytest.UsageError(inert(str(failure))) from None
        self._by_script: dict[Path, list[Cell]] = {
            one.resolve(): [] for one in self._project.scripts.values()
        }
        for cell in cells:
            self._by_script[self._project.scripts[cell.case.name].resolve()].append(cell)

    def notice(self, message: str) -> None:
        self._notices.append(message)

    @cached_property
    def _runs(self) -> OneByOne:
        logs = tempfile.TemporaryDirectory(prefix="repro-")
        self._config.add_cleanup(logs.cleanup)
        backend = self._config.option.repro_backend or "local"
        return OneByOne(self._project, self._resolver, backend, self, Path(logs.name))

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
        """In place of any other collector, which would import the script and so run it without isolation."""
        others = yield
        cells = self._by_script.get(file_path.resolve())
        if cells is None:
            return others
        return [CaseFile.from_parent(parent, path=file_path, cells=cells, runs=lambda: self._runs)]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """Unless paths were given, also the cases that lie outside `testpaths`, or in the catalog."""
        if self._config.args_source is pytest.Config.ArgsSource.ARGS:
            return
        found = {item.cell.case.name for item in items if isinstance(item, CellTest)}
        for script, cells in self._by_script.items():
            ignored = self._config.hook.pytest_ignore_collect(collection_path=script, config=self._config)
            if cells and cells[0].case.name not in found and not ignored:
                root = self._config.rootpath.resolve()
                place = (
                    str(script.relative_to(root)) if script.is_relative_to(root) else f"catalog/{script.name}"
                )
                case = IncludedCase.from_parent(
                    session, name=script.name, path=script, nodeid=place, cells=cells, runs=lambda: self._runs
                )
                items.extend(session.genitems(case))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._collected = any(isinstance(item, CellTest) for item in session.items)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """From reports, since under xdist the cells run in other processes."""
        if report.when == "setup" and "repro" in report.keywords:
            self._reported.append({name: str(value) for name, value in report.user_properties})

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.OK and self._idle():
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        for line in dict.fromkeys([*self._notices, *self._idle()]):
            terminalreporter.write_line(f"repro: {inert(line)}", yellow=True)

    def _idle(self) -> list[str]:
        """pytest counts a run of nothing but skips as a success."""
        if hasattr(self._config, "workerinput"):
            return []
        # With --lf, the cells may all have passed last time.
        if not (self._collected or self._reported or self._config.getoption("lf", False)):
            return ["No cell was collected. Name repros/ among the paths, or leave --repro out."]
        if self._config.option.collectonly:
            return []
        ran = [cell for cell in self._reported if cell.get("outcome") != "skipped"]
        options = [
            f"--repro-stack {name}"
            for name in self._selection.stacks
            if not any(names_stack(name, cell["stack"], cell["group"]) for cell in ran)
        ]
        options += [
            f"--repro-runner {name}"
            for name in self._selection.runners
            if not any(fnmatchcase(cell["runner"], name) for cell in ran)
        ]
        if self._reported and not ran:
            return ["Every cell was skipped."]
        return [f"Nothing ran for {option}." for option in options]
