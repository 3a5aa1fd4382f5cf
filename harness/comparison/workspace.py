"""One side's own view of the team's folders, with the team's projects installed in it."""

import contextlib
import json
import os
import shutil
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
from harness.guest.in_view import RECORDER
from harness.guest.view_setup import ORDER, RESULT, STARTED
from harness.system.tools import gist
from harness.system.view import Stamp, View, stamp_of

# By the name of a script or a cell, the first and the last line of each statement.
Statements = Mapping[str, Sequence[tuple[int, int]]]
# Every Python of a view can import these, and its start-up file starts them.
_HOOKS = (audit_events, files_read, lines_run, tests_passed, write_guard)
# uv keeps a project's build under its path, and would give one side what the other is building just then.
_installing = threading.Lock()


@dataclass(frozen=True)
class Workspace:
    """`failures` has each project that could not be installed, with the cause. `log` tells more."""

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
            path: self.view.stored(path)
            for path, stamp in changed.items()
            if environments.isdisjoint(path.parents) and not _is_only_a_copy(path, stamp)
        }

    def written_in_the_repository(self) -> dict[Path, Path]:
        """Return where the view keeps each written file, by the file's path in its repository."""
        named = {}
        for path, stored in self.written().items():
            reached = self.view.through_the_roots(path)
            for root in self.view.roots:
                if reached and reached.is_relative_to(root):
                    named[reached.relative_to(root)] = stored
        return named

    def check_packages(self) -> None:
        if changed := self._packages - _packages(self.view):
            raise SetupError(
                f"it replaced packages of the side that it was to test: {', '.join(sorted(changed))}"
            )

    def started_python(self) -> bool:
        """Since this was last asked."""
        started = (self.view.folder / STARTED).exists()
        (self.view.folder / STARTED).unlink(missing_ok=True)
        return started

    def tests_passed(self) -> int | None:
        """Return how many tests passed since the last call, or None if no suite started, and reset that."""
        path = self.view.folder / "venv" / tests_passed.COUNT
        count = path.stat().st_size if path.exists() else None
        path.unlink(missing_ok=True)
        return count

    def lines_run(self) -> set[tuple[str, int]]:
        """A line of each traced statement that ran."""
        path = self.view.folder / "venv" / lines_run.RAN
        lines = path.read_text("utf-8").split("\n")[:-1] if path.exists() else []
        return {(unit, line) for unit, line in map(json.loads, lines)}

    def discard(self) -> None:
        shutil.rmtree(self.view.folder, ignore_errors=True)


class Workspaces:
    """`reports` gives the gate's own files, which no side sees. `scratch` lasts as long as the workspaces."""

    def __init__(
        self,
        backend: Installer,
        layout: Layout,
        reports: Callable[[], list[Path]],
        scratch: Path,
    ) -> None:
        self._backend, self.layout, self._reports, self._scratch = backend, layout, reports, scratch
        # The team's files that some view had to go without.
        self.withheld: set[Path] = set()

    def new(
        self,
        projects: Sequence[Path],
        files: Mapping[Path, bytes],
        date: str | None,
        traced: Statements,
        job: Job,
        execute: Callable[[Job], tuple[str, Path]],
    ) -> Workspace:
        """`files` replace those on disk. `execute` gives a job's log and outputs, or raises SetupError."""
        layout, relative = self.layout, os.path.relpath
        environments = layout.environments()
        reports = self._reports()
        # It is gone while projects are built: setuptools would take it for a second package, and stop.
        emptied = [path for path in reports if path.is_dir()]
        folder = Path(tempfile.mkdtemp(prefix="view-", dir=self._scratch))
        view = self._backend.view(folder, layout.roots, {*environments, *reports})
        self.withheld.update(view.withheld)
        installed = list(filter(is_installed, projects))
        rewritten = {path.resolve(): content for path, content in files.items() if path.is_file()}
        rewritten = {
            path: content for path, content in rewritten.items() if set(layout.roots) & set(path.parents)
        }
        order = {
            "remove": list(map(relative, reports)),
            "rewrite": {relative(path): content.hex() for path, content in rewritten.items()},
            "recreate": list(map(relative, emptied)),
            "projects": list(map(relative, installed)),
            "importable": list(map(relative, layout.importable(projects))),
            "date": date,
            "traces": bool(traced),
            "is_a_copy": not view.overlaid,
            "in_a_container": self._backend.name == "docker",
        }
        inputs: dict[str, Path | bytes] = {
            ORDER: json.dumps(order).encode(),
            f"{RECORDER}.py": guest.PYTEST_RECORDER,
            **{f"{hook.MODULE}.py": Path(str(hook.__file__)) for hook in _HOOKS},
            lines_run.WANTED: json.dumps(traced).encode(),
        }
        job = replace(job, inputs=inputs, folder=Path.cwd(), view=view)
        with _installing if installed else contextlib.nullcontext():
            log, outputs = execute(replace(job, network=bool(installed), installs=bool(installed)))
        # A Makefile may name the team's own environment, which would be the same on both sides.
        for path in environments:
            view.lead_to_environment(path)
        said = json.loads((outputs / RESULT).read_text("utf-8"))
        failures = {
            project: gist(said[relative(project)]) for project in installed if relative(project) in said
        }
        return Workspace(view, failures, log, view.stamps(), _packages(view))


def _is_only_a_copy(path: Path, stamp: Stamp) -> bool:
    """Return whether a file was only opened for writing, as SQLite does to read one."""
    return os.path.lexists(path) and stamp_of(path.lstat()) == stamp


def _packages(view: View) -> frozenset[str]:
    """Those of the side are links."""
    folders = view.folder.glob("venv/lib/python*/site-packages")
    found = (path for folder in folders for path in folder.iterdir())
    return frozenset(path.stem for path in found if path.suffix == ".dist-info" and path.is_symlink())
