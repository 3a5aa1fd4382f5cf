"""Where a team's code is: its repository, the service that is gated, and the projects to install."""

import os
import re
import tomllib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.analysis.source.reading import Source
from harness.comparison.settings import Settings
from harness.core.errors import UsageError
from harness.depfiles.listing import table_at
from harness.depfiles.reading import Declared
from harness.system.source_files import files_below, repository_of

_DEPENDENCY_FILES = ("requirements*.txt", "environment.y*ml", "Pipfile", "setup.py", "uv.lock", "poetry.lock")


@dataclass(frozen=True)
class Layout:
    """`service` is the subfolder that the dependency file is for, if any. `own` are the projects that both
    sides install, beyond those that their files name. Each side has its own view of the `roots`.
    """

    source: Path
    service: Path | None
    own: Sequence[Path]
    roots: Sequence[Path]

    @property
    def home(self) -> Path:
        """The folder whose settings are those of the code that is gated."""
        return self.service or self.source

    def projects(self, side: Declared | None) -> list[Path]:
        """The team's own come last, and so replace another checkout of the same project."""
        named = [one.resolve() for one in side.listing.projects if one.is_dir()] if side else []
        return list(dict.fromkeys([*(one for one in named if one not in self.own), *self.own]))

    def importable(self, projects: Sequence[Path]) -> list[Path]:
        """After the installed packages, for code that is no project and is run from its own folder."""
        tops = dict.fromkeys(filter(None, [self.service, Path.cwd(), self.source, *reversed(projects)]))
        return [folder for top in tops for folder in (top, top / "src") if folder.is_dir()]

    def environments(self) -> list[Path]:
        """The team's own virtual environments."""
        tops = dict.fromkeys(filter(None, [self.service, Path.cwd(), *self.roots]))
        return [path for top in tops for path in top.iterdir() if os.path.isfile(path / "pyvenv.cfg")]


def layout_of(settings: Settings, sides: Sequence[Declared]) -> Layout:
    here, source = Path.cwd(), Path(settings.source or ".").resolve()
    given = [Path(one).resolve() for one in settings.project]
    beside = [side.path.parent.resolve() for side in reversed(sides) if side.listing.kind != "env"]
    service = next((one for one in (*beside, *given[-1:]) if here in one.parents and _has_code(one)), None)
    start = service or source
    upwards = [start, *(one for one in start.parents if one.is_relative_to(repository_of(here)))]
    own = given or [one for one in upwards if is_project(one)][:1]

    # A repository of the user's settings is no project's.
    top = here if repository_of(here) == Path.home() else repository_of(here)
    named = [one.resolve() for side in sides for one in side.listing.projects if one.is_dir()]
    folders = {top, source, *own, *named}
    if Path("/") in folders:
        raise UsageError("/ is no project's folder. Run this in yours.")
    return Layout(source, service, own, sorted(one for one in folders if folders.isdisjoint(one.parents)))


def is_project(folder: Path) -> bool:
    settings = _pyproject(folder)
    return "project" in settings or "build-system" in settings or (folder / "setup.py").is_file()


def is_installed(folder: Path) -> bool:
    """uv and Poetry have projects that only list dependencies."""
    settings = _pyproject(folder)
    wish = table_at(settings, "tool", "uv").get(
        "package", table_at(settings, "tool", "poetry").get("package-mode")
    )
    builds = "build-system" in settings or (folder / "setup.py").is_file()
    return (
        bool(wish)
        if wish is not None
        else builds or ("project" in settings and not (folder / "uv.lock").exists())
    )


def without_other_services(
    source: Source, service: Path | None, projects: Collection[Path]
) -> tuple[Source, list[Path]]:
    """Those have dependency files of their own, and the service does not import them. Returns them too."""
    if service is None:
        return source, []
    folders = {
        folder for unit in source.units for folder in unit.path.parents if Path.cwd() in folder.parents
    }
    others = {
        folder
        for folder in folders
        if not any(
            folder.is_relative_to(one) or one.is_relative_to(folder)
            for one in (service, *projects)
            if one != Path.cwd()
        )
        and (is_project(folder) or any(any(folder.glob(name)) for name in _DEPENDENCY_FILES))
    }
    while True:
        kept = [unit for unit in source.units if others.isdisjoint(unit.path.parents)]
        imported = _imported_names(unit.text for unit in kept) - {
            part for unit in kept for part in unit.path.with_suffix("").parts
        }
        needed = {
            folder
            for unit in source.units
            for folder in others.intersection(unit.path.parents)
            if imported.intersection(unit.path.relative_to(folder.parent).with_suffix("").parts[:3])
        }
        if not needed:
            unread = [(path, cause) for path, cause in source.unread if others.isdisjoint(path.parents)]
            return replace(source, units=kept, unread=unread), sorted(
                one for one in others if others.isdisjoint(one.parents)
            )
        others -= needed


def _imported_names(texts: Iterable[str]) -> set[str]:
    dotted = (name for text in texts for name in re.findall(r"(?m)^\s*(?:from|import) ([\w.]+)", text))
    return {part for name in dotted for part in name.split(".")[:2]}


def _has_code(folder: Path) -> bool:
    return any(path.suffix in (".py", ".ipynb") for path, _ in files_below(folder, (), lambda *_: None))


def _pyproject(folder: Path) -> dict[str, Any]:
    try:
        return tomllib.loads((folder / "pyproject.toml").read_text("utf-8-sig"))
    except (OSError, ValueError):
        return {}
