"""Collects cells as tests, and keeps pytest from passing when none of them ran."""

import tempfile
from collections.abc import Generator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

import pytest

from harness.backends import BACKENDS
from harness.core.activity import Activity
from harness.core.errors import SetupError, UsageError, suggestion
from harness.core.message_paths import shorten_paths_from
from harness.core.model import Cell
from harness.core.selection import Selection, names_stack
from harness.core.text import without_ci_commands
from harness.project.loading import load_project
from harness.pytest_plugin.items import CaseFile, CellTest, IncludedCase
from harness.resolve.resolver import Resolver
from harness.workflows.selecting import select_cells
from harness.workflows.single_cells import SingleCellRunner


class CellsPlugin(Activity):
    """The hooks of `pytest --repro`. As an Activity, it saves notices for pytest's closing summary."""

    def __init__(self, config: pytest.Config) -> None:
        options = config.option
        self._config = config
        self._notices: list[str] = []
        # The properties of each cell that pytest has set up: stack, group, runner and outcome.
        self._reported_cells: list[dict[str, str]] = []
        self._has_collected_cells = False
        self._selection = Selection(stacks=tuple(options.repro_stack), runners=tuple(options.repro_runner))
        if options.repro_backend not in (None, *BACKENDS):
            raise pytest.UsageError(f"--repro-backend: {suggestion(options.repro_backend, BACKENDS)}")
        here = Path.cwd()
        shorten_paths_from(here)
        try:
            matrix = Path(options.repro_matrix) if options.repro_matrix else None
            self._project = load_project(matrix, here=here)
            self._resolver = Resolver(self._project, self)
            cells = select_cells(self._project, self._resolver, self._selection, options.repro_backend)
        except (UsageError, SetupError) as failure:
            raise pytest.UsageError(without_ci_commands(str(failure))) from None
        self._cells_by_script: dict[Path, list[Cell]] = {
            script.resolve(): [] for script in self._project.scripts.values()
        }
        for cell in cells:
            self._cells_by_script[self._project.scripts[cell.case.name].resolve()].append(cell)

    def notice(self, message: str) -> None:
        self._notices.append(message)

    @cached_property
    def _runner(self) -> SingleCellRunner:
        logs = tempfile.TemporaryDirectory(prefix="repro-")
        self._config.add_cleanup(logs.cleanup)
        backend = self._config.option.repro_backend or "local"
        return SingleCellRunner(self._project, self._resolver, backend, self, Path(logs.name))

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
        """Collect a case's cells.

        Other collectors are dropped, since they would import the script and so run it without isolation.
        """
        other_collectors = yield
        cells = self._cells_by_script.get(file_path.resolve())
        if cells is None:
            return other_collectors
        return [CaseFile.from_parent(parent, path=file_path, cells=cells, get_runner=lambda: self._runner)]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """Add the cases that lie outside `testpaths` or in the catalog, unless paths were given."""
        if self._config.args_source is pytest.Config.ArgsSource.ARGS:
            return
        collected_cases = {item.cell.case.name for item in items if isinstance(item, CellTest)}
        for script, cells in self._cells_by_script.items():
            ignored = self._config.hook.pytest_ignore_collect(collection_path=script, config=self._config)
            if cells and cells[0].case.name not in collected_cases and not ignored:
                case = IncludedCase.from_parent(
                    session,
                    name=script.name,
                    path=script,
                    nodeid=self._node_id(script),
                    cells=cells,
                    get_runner=lambda: self._runner,
                )
                items.extend(session.genitems(case))

    def _node_id(self, script: Path) -> str:
        root = self._config.rootpath.resolve()
        if script.is_relative_to(root):
            return str(script.relative_to(root))
        return f"catalog/{script.name}"

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._has_collected_cells = any(isinstance(item, CellTest) for item in session.items)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Record each cell from its report, since under xdist the cells run in other processes."""
        if report.when == "setup" and "repro" in report.keywords:
            self._reported_cells.append({name: str(value) for name, value in report.user_properties})

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.OK and self._idle_warnings():
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        for line in dict.fromkeys([*self._notices, *self._idle_warnings()]):
            terminalreporter.write_line(f"repro: {without_ci_commands(line)}", yellow=True)

    def _idle_warnings(self) -> list[str]:
        """Return a warning for whatever was asked for and did not run.

        By itself, pytest counts a run of nothing but skips as a success.
        """
        if hasattr(self._config, "workerinput"):
            return []
        # With --lf, the cells may all have passed last time.
        if not (
            self._has_collected_cells or self._reported_cells or self._config.getoption("lf", default=False)
        ):
            return ["No cell was collected. Name repros/ among the paths, or leave --repro out."]
        if self._config.option.collectonly:
            return []
        cells_run = [cell for cell in self._reported_cells if cell.get("outcome") != "skipped"]
        if self._reported_cells and not cells_run:
            return ["Every cell was skipped."]
        warnings = []
        for stack in self._selection.stacks:
            if not any(names_stack(stack, cell["stack"], cell["group"]) for cell in cells_run):
                warnings.append(f"Nothing ran for --repro-stack {stack}.")
        for runner in self._selection.runners:
            if not any(fnmatchcase(cell["runner"], runner) for cell in cells_run):
                warnings.append(f"Nothing ran for --repro-runner {runner}.")
        return warnings
