"""One side's own view of the team's folders, with the team's projects installed in it."""

import contextlib
import json
import os
import shutil
import stat
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness import guest
from harness.backends.base import Installer, Job
from harness.comparison.layout import Layout, is_installed
from harness.core.errors import SetupError
from harness.guest import audit_events, files_read, lines_run, tests_passed, write_guard
from harness.guest.in_view import RECORDER_MODULE
from harness.guest.view_setup import ORDER, PYTHON_STARTED_FILE, RESULT
from harness.system.tools import failure_summary
from harness.system.view import Stamp, View, stamp_of

# By the name of a script or a cell, the first and the last line of each statement.
Statements = Mapping[str, Sequence[tuple[int, int]]]
# Every Python of a view can import these, and its start-up file starts them.
_HOOKS = (audit_events, files_read, lines_run, tests_passed, write_guard)
# uv keeps a project's build under its path, and would give one side what the other is building just then.
_installing = threading.Lock()


@dataclass(frozen=True)
class Workspace:
    """A view that is set up. `failures` has each project that could not be installed, with the cause."""

    view: View
    failures: Mapping[Path, str]
    log: str
    _stamps: Mapping[Path, Stamp]
    _packages: frozenset[str]

    def written(self) -> dict[Path, Path]:
        """Return where the view keeps each file that its jobs wrote, by the path that it stands for."""
        changed = {
            path: stamp
            for path, stamp in sorted(self.view.stamps().items())
            if self._stamps.get(path) != stamp
        }
        # An environment's Python is the view's, which is about to go.
        environments = {path.parent for path in changed if path.name == "pyvenv.cfg"}
        return {
            path: self.view.stored_path(path)
            for path, stamp in changed.items()
            if environments.isdisjoint(path.parents) and not _is_only_a_copy(path, stamp)
        }

    def written_in_the_repository(self) -> dict[Path, Path]:
        """Return where the view keeps each written file, by the file's path in its repository."""
        named = {}
        for path, stored in self.written().items():
            reached = self.view.path_below_roots(path)
            for root in self.view.roots:
                if reached and reached.is_relative_to(root):
                    named[reached.relative_to(root)] = stored
        return named

    def check_packages(self) -> None:
        """Raise SetupError if a job has replaced any of the side's packages."""
        if changed := self._packages - _packages(self.view):
            raise SetupError(
                f"it replaced packages of the side that it was to test: {', '.join(sorted(changed))}"
            )

    def started_python(self) -> bool:
        """Return whether Python started since the last call, and reset the marker."""
        started = (self.view.folder / PYTHON_STARTED_FILE).exists()
        (self.view.folder / PYTHON_STARTED_FILE).unlink(missing_ok=True)
        return started

    def tests_passed(self) -> int | None:
        """Return how many tests passed since the last call, or None if no suite started, and reset that."""
        path = self.view.folder / "venv" / tests_passed.COUNT_FILE
        count = path.stat().st_size if path.exists() else None
        path.unlink(missing_ok=True)
        return count

    def lines_run(self) -> set[tuple[str, int]]:
        """Return a line of each traced statement that ran, after the name of its script or cell."""
        path = self.view.folder / "venv" / lines_run.LINES_RUN_FILE
        lines = path.read_text("utf-8").split("\n")[:-1] if path.exists() else []
        return {(unit, line) for unit, line in map(json.loads, lines)}

    def discard(self) -> None:
        shutil.rmtree(self.view.folder, ignore_errors=True)


@dataclass(frozen=True)
class WorkspacePlan:
    """What a side's view of the team's folders is to hold."""

    layout: Layout
    projects: Sequence[Path]
    # These go on top of the layout's tree.
    dependency_files: Mapping[Path, bytes]
    # The projects' build tools are as of this date.
    build_date: str | None
    traced: Statements


class Workspaces:
    """Makes the workspaces of a session, in `scratch`.

    `reports_in` gives the gate's own files, which no side sees, from a tree's roots and its current folder.
    """

    def __init__(
        self, backend: Installer, reports_in: Callable[[Sequence[Path], Path], list[Path]], scratch: Path
    ) -> None:
        self._backend = backend
        self._reports_in = reports_in
        self._scratch = scratch
        # The team's files that some view had to go without.
        self.withheld: set[Path] = set()

    def reports_of(self, layout: Layout) -> list[Path]:
        """Return the gate's own files among those of a layout."""
        return self._reports_in(layout.roots, layout.here)

    def new(self, plan: WorkspacePlan, job: Job, execute: Callable[[Job], tuple[str, Path]]) -> Workspace:
        """Set up a view with this job. `execute` gives a job's log and outputs, or raises SetupError."""
        layout = plan.layout
        environments = layout.environments()
        reports = self.reports_of(layout)
        folder = Path(tempfile.mkdtemp(prefix="view-", dir=self._scratch))
        view = self._backend.view(folder, layout.roots, {*environments, *reports})
        self.withheld.update(view.withheld)
        installed = [project for project in plan.projects if is_installed(project, layout.tree)]
        source_order, source_inputs = _order_for_source(layout)
        inputs: dict[str, Path | bytes] = {
            ORDER: json.dumps(self._order(plan, view, reports, installed) | source_order).encode(),
            **source_inputs,
            f"{RECORDER_MODULE}.py": guest.PYTEST_RECORDER,
            **{f"{hook.MODULE}.py": Path(str(hook.__file__)) for hook in _HOOKS},
            lines_run.WANTED_LINES_FILE: json.dumps(plan.traced).encode(),
        }
        installs = bool(installed)
        job = replace(job, inputs=inputs, folder=layout.here, view=view, network=installs, installs=installs)
        with _installing if installs else contextlib.nullcontext():
            log, outputs = execute(job)
        # A Makefile may name the team's own environment, which would be the same on both sides.
        for path in environments:
            view.link_to_environment(path)
        complaints = json.loads((outputs / RESULT).read_text("utf-8"))
        failures = {}
        for project in installed:
            if layout.relative(project) in complaints:
                failures[project] = failure_summary(complaints[layout.relative(project)])
        return Workspace(view, failures, log, view.stamps(), _packages(view))

    def _order(
        self, plan: WorkspacePlan, view: View, reports: Sequence[Path], installed: Sequence[Path]
    ) -> dict[str, object]:
        """Return what guest/view_setup.py is to do."""
        layout = plan.layout
        rewritten = {}
        for path, content in plan.dependency_files.items():
            if layout.tree.is_file(path) and not set(layout.roots).isdisjoint(path.resolve().parents):
                rewritten[layout.relative(path.resolve())] = content.hex()
        return {
            "remove": list(map(layout.relative, reports)),
            "rewrite": rewritten,
            # It is gone while projects are built: setuptools would take it for a second package, and stop.
            "recreate": [layout.relative(path) for path in reports if path.is_dir()],
            "projects": list(map(layout.relative, installed)),
            "importable": list(map(layout.relative, layout.importable(plan.projects))),
            "date": plan.build_date,
            "traces": bool(plan.traced),
            "is_a_copy": not view.overlaid,
            "in_a_container": self._backend.name == "docker",
        }


def _order_for_source(layout: Layout) -> tuple[dict[str, object], dict[str, Path]]:
    """Return what makes the view's files those of the layout's tree, and the inputs that this takes."""

    def is_in_the_view(path: Path) -> bool:
        return not set(layout.roots).isdisjoint(path.parents)

    files = {}
    links = {}
    inputs: dict[str, Path] = {}
    for path in filter(is_in_the_view, layout.tree.replaced):
        stand_in = layout.tree.replaced[path]
        if stand_in.is_symlink():
            links[layout.relative(path)] = os.readlink(stand_in)
            continue
        name = f"source-{len(inputs)}"
        inputs[name] = stand_in
        files[layout.relative(path)] = {"name": name, "mode": stat.S_IMODE(stand_in.stat().st_mode)}
    lacking = [layout.relative(path) for path in sorted(layout.tree.removed) if is_in_the_view(path)]
    return {"lacking": lacking, "files": files, "links": links}, inputs


def _is_only_a_copy(path: Path, stamp: Stamp) -> bool:
    """Return whether a file was only opened for writing, as SQLite does to read one."""
    return os.path.lexists(path) and stamp_of(path.lstat()) == stamp


def _packages(view: View) -> frozenset[str]:
    """Return the side's own packages in the view, which are the ones that are links."""
    folders = view.folder.glob("venv/lib/python*/site-packages")
    entries = (path for folder in folders for path in folder.iterdir())
    return frozenset(path.stem for path in entries if path.suffix == ".dist-info" and path.is_symlink())
