"""Where a team's code is: its repository, the service that is gated, and the projects to install."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.comparison.settings import Settings
from harness.core.errors import UsageError
from harness.depfiles.listing import table_at
from harness.depfiles.reading import DeclaredSide
from harness.sides.source_tree import SourceTree
from harness.system.source_files import files_below, repository_of

_THE_DISK = SourceTree(Path("/"))


@dataclass(frozen=True)
class Layout:
    """The folders of one source tree, as absolute paths."""

    # The folder in which the team's commands run.
    here: Path
    # The folder whose code is read.
    source: Path
    # The subfolder that the dependency file is for, if any.
    service: Path | None = None
    # The projects that every side installs, beyond those that its file names.
    own: Sequence[Path] = ()
    # The folders of which each side has its own view.
    roots: Sequence[Path] = ()
    # It says which files there are, and what is in them.
    tree: SourceTree = _THE_DISK

    @property
    def home(self) -> Path:
        """The folder whose settings are those of the code that is gated."""
        return self.service or self.source

    def from_here(self, path: Path) -> Path:
        """Return an absolute path as the team would type it: from `here`, if it lies below that."""
        return path.relative_to(self.here) if path.is_relative_to(self.here) else path

    def relative(self, path: Path) -> str:
        """Return an absolute path from `here`, with `..` where it has to. That is the same in every view."""
        return os.path.relpath(path, self.here)

    def projects(self, side: DeclaredSide | None) -> list[Path]:
        """Return the projects to install.

        The team's own come last, and so replace other checkouts of them.
        """
        named = _named_projects(side, self.tree) if side else []
        others = [project for project in named if project not in self.own]
        return list(dict.fromkeys([*others, *self.own]))

    def importable(self, projects: Sequence[Path]) -> list[Path]:
        """Return the folders that are searched after the installed packages, for code that is no project."""
        tops = dict.fromkeys(filter(None, [self.service, self.here, self.source, *reversed(projects)]))
        return [folder for top in tops for folder in (top, top / "src") if self.tree.is_folder(folder)]

    def environments(self) -> list[Path]:
        """Return the team's own virtual environments."""
        tops = dict.fromkeys(filter(None, [self.service, self.here, *self.roots]))
        return [path for top in tops for path in top.iterdir() if os.path.isfile(path / "pyvenv.cfg")]


def layout_of(settings: Settings, sides: Sequence[DeclaredSide], tree: SourceTree) -> Layout:
    """Return the layout of a source tree. Raises UsageError."""
    here = tree.folder
    source = (here / (settings.source or ".")).resolve()
    given_projects = [(here / typed).resolve() for typed in settings.project]
    service = _service(here, sides, given_projects)
    repository = repository_of(here)
    own = given_projects or _nearest_project(service or source, repository, tree)

    # A repository of the user's settings is no project's.
    top = here if repository == Path.home() else repository
    folders = {top, source, *own}
    for side in sides:
        folders.update(filter(os.path.isdir, _named_projects(side, tree)))
    if Path("/") in folders:
        raise UsageError("/ is no project's folder. Run this in yours.")
    outermost = sorted(folder for folder in folders if folders.isdisjoint(folder.parents))
    return Layout(here, source, service, own, outermost, tree)


def is_project(folder: Path, tree: SourceTree) -> bool:
    settings = _pyproject(folder, tree)
    return "project" in settings or "build-system" in settings or tree.is_file(folder / "setup.py")


def is_installed(folder: Path, tree: SourceTree) -> bool:
    """Return whether the project's own tool installs it.

    uv and Poetry have some that only list dependencies.
    """
    settings = _pyproject(folder, tree)
    is_a_package = table_at(settings, "tool", "uv").get("package")
    if is_a_package is None:
        is_a_package = table_at(settings, "tool", "poetry").get("package-mode")
    if is_a_package is not None:
        return bool(is_a_package)
    if "build-system" in settings or tree.is_file(folder / "setup.py"):
        return True
    return "project" in settings and not tree.is_file(folder / "uv.lock")


def _service(here: Path, sides: Sequence[DeclaredSide], given_projects: Sequence[Path]) -> Path | None:
    """Return the subfolder with code that holds a dependency file, or else the last project given."""
    beside_the_files = [side.path.parent.resolve() for side in reversed(sides) if side.listing.kind != "env"]
    for folder in (*beside_the_files, *given_projects[-1:]):
        if here in folder.parents and _has_code(folder):
            return folder
    return None


def _nearest_project(start: Path, repository: Path, tree: SourceTree) -> list[Path]:
    """Return the project that holds this folder, if the repository has one."""
    above = [folder for folder in start.parents if folder.is_relative_to(repository)]
    return [folder for folder in (start, *above) if is_project(folder, tree)][:1]


def _named_projects(side: DeclaredSide, tree: SourceTree) -> list[Path]:
    return [project.resolve() for project in side.listing.projects if tree.is_folder(project)]


def _has_code(folder: Path) -> bool:
    return any(path.suffix in (".py", ".ipynb") for path, _ in files_below(folder, (), lambda *_: None))


def _pyproject(folder: Path, tree: SourceTree) -> dict[str, Any]:
    try:
        return tomllib.loads(tree.read(folder / "pyproject.toml").decode("utf-8-sig"))
    except (OSError, ValueError):
        return {}
