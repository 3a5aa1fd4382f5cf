"""A side as it is typed (a file, git:REV:FILE or env:PATH) to its listing."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from harness.core.errors import UsageError
from harness.core.facts import Facts
from harness.depfiles import (
    conda,
    installed,
    pdm_lock,
    pipenv,
    pixi,
    poetry_lock,
    project_file,
    pylock,
    requirements,
    uv_lock,
)
from harness.depfiles.interface import DependencyFile, Format
from harness.depfiles.listing import Choice, Entry, Limit, Listing
from harness.depfiles.origin import Origin, absolute, at_revision
from harness.depfiles.pip_lines import PINS_HEADING, RequirementsReader
from harness.depfiles.pip_settings import add_pip_settings
from harness.depfiles.project_builds import Builds
from harness.depfiles.projects import PYPROJECT, Projects, understood, uv_settings_in
from harness.depfiles.pyproject import index_sources
from harness.depfiles.python_hints import hinted_pythons, pinned_python
from harness.depfiles.setting import Reach, Unapplied
from harness.depfiles.tool_settings import add_pdm_settings, add_pipenv_settings, add_poetry_settings
from harness.depfiles.unused_parts import add_unused_parts
from harness.depfiles.uv_settings import add_uv_settings
from harness.resolve.settings import without_versions
from harness.resolve.uv import name_in

# The first that recognises a file reads it.
FORMATS = (
    *pixi.FORMATS,
    pipenv.FORMAT,
    pylock.FORMAT,
    poetry_lock.FORMAT,
    pdm_lock.FORMAT,
    uv_lock.FORMAT,
    *project_file.FORMATS,
    conda.FORMAT,
    requirements.FORMAT,
    installed.FORMAT,
)
_SETTINGS_OF_TOOLS = {"poetry": add_poetry_settings, "pdm": add_pdm_settings, "pipenv": add_pipenv_settings}


@dataclass(frozen=True)
class Declared:
    """`committed` is the time of the file's last commit, and `local_python` what .python-version says.

    `hinted_pythons` are what the repository's other files say, under their names.
    """

    typed: str
    path: Path
    origin: Origin
    listing: Listing
    committed: str | None = None
    local_python: str | None = None
    hinted_pythons: Sequence[tuple[str, list[str]]] = ()


def read_side(
    typed: str, choice: Choice, facts: Facts, builds: Builds | None = None, on_disk: Origin | None = None
) -> Declared:
    if typed.startswith("env:"):
        path = absolute(typed.removeprefix("env:"), Path.cwd())
        listing = installed.read_installed(path, facts)
        listing.uv = uv_settings_in(Origin(), Path.cwd())
        listing.environment = path.parent.parent if path.is_file() else path
        add_uv_settings(listing, Origin(), None, is_complete=True)
        return Declared(typed, path, Origin(), listing)
    if typed.startswith("git:"):
        revision, _, name = typed.removeprefix("git:").partition(":")
        if not revision or not name:
            raise UsageError(f"{typed!r} is not of the form git:REV:FILE, such as git:main:requirements.txt")
        origin, path = at_revision(revision, name)
    else:
        origin, path = on_disk or Origin(), absolute(typed, Path.cwd())
        if path.is_dir():
            raise UsageError(f"is a folder. Name a dependency file, or env:{typed} for an environment.", path)
    listing = _listing(Projects(origin, path, builds or Builds()), path, choice, facts)
    if all(entry.role == "constraint" for entry in listing.entries):
        raise UsageError(
            "names no Python package, so there would be nothing to test. Name the file that does.", path
        )
    pythons = pinned_python(origin, path), hinted_pythons(origin, path)
    return Declared(typed, path, origin, listing, origin.last_commit(path), *pythons)


def format_of(listing: Listing) -> Format:
    return next(one for one in FORMATS if one.name == listing.kind)


def _listing(projects: Projects, path: Path, choice: Choice, facts: Facts) -> Listing:
    with understood(path):
        file = DependencyFile(path, projects.origin.text(path), choice, facts, projects)
        if not file.text.strip():
            raise UsageError("is empty, as a failed export leaves it. Write it again.", path)
        listing = next(one.read for one in FORMATS if one.read and one.recognises(file))(file)
        _add_own_projects(listing, file)
        for entry in [entry for entry in listing.entries if entry.name == "python"]:
            listing.entries.remove(entry)
            listing.python = listing.python or re.sub(r"^(==3\.\d+)\..*", r"\1", entry.specifier)
        SpecifierSet(listing.python)
        kind = format_of(listing)
        listing.environment = projects.environment
        if kind.for_uv:
            _add_uv_table(listing, file)
        if kind.for_uv or not kind.complete:
            _add_uv_sources(listing, projects, listing.active if kind.knows_groups else None)
        # The pins that a gate saved are the result of all settings.
        if not PINS_HEADING.match(file.text):
            _add_installers_settings(listing, file)
        add_unused_parts(listing, file, kind)
    return listing


def _add_own_projects(listing: Listing, file: DependencyFile) -> None:
    """Locks hold what their local projects require, and the other kinds have to ask."""
    locked, followed = any(entry.role == "locked" for entry in listing.entries), set()
    _take_locations(listing, file)
    while file.folders:
        folder, extras = file.folders.pop()
        listing.projects.append(folder)
        if not locked and (folder, extras) not in followed:
            followed.add((folder, extras))
            project = file.projects.project(folder, Choice(extras=extras), False)
            listing.entries += project.entries
            listing.active |= project.active
            listing.installed_parts |= project.installed_parts
            listing.unused_parts |= project.unused_parts
            _take_locations(listing, file)


def _take_locations(listing: Listing, file: DependencyFile) -> None:
    """Makes every path in an entry a file's URL, or else takes the entry out as a local project."""
    reader = RequirementsReader(file.projects.origin, listing, file.folders)
    entries, listing.entries = listing.entries, []
    for entry in entries:
        if entry.url == "workspace:":
            entry = replace(entry, url=str(file.projects.member(entry)))
        if entry.url and not entry.unnamed:
            reader.located(entry)
        else:
            listing.entries.append(entry)


def _add_installers_settings(listing: Listing, file: DependencyFile) -> None:
    """Add the settings of each tool that may install this file. For a plain list, that is pip or uv."""
    kind, projects = format_of(listing), file.projects
    origin, folder = projects.origin, file.path.parent
    is_managed = bool(projects.uv_table(folder)) or origin.has(folder / "uv.lock")
    listing.by_uv = kind.name == "uv.lock" or (kind.name == "pyproject" and is_managed)
    if kind.for_uv:
        add_uv_settings(listing, origin, projects.uv_settings_file, kind.complete)
    # Where `python -m venv` makes the environment, pip fills it.
    if kind.seeded and not listing.by_uv:
        of_uv = list(listing.imposed)
        add_pip_settings(listing, origin, kind.complete)
        _note_disagreement(listing, of_uv, of_pip=listing.imposed[len(of_uv) :])
    if add_settings := _SETTINGS_OF_TOOLS.get(kind.name.removesuffix(".lock")):
        add_settings(listing, origin, folder)


def _note_disagreement(listing: Listing, of_uv: list[Limit], of_pip: list[Limit]) -> None:
    """Note pip's constraints as unapplied where uv's say otherwise, since either may install the file."""
    uvs_bounds = {(limit.entry.name, limit.entry.specifier, limit.entry.url) for limit in of_uv}
    names = {name for name, _, _ in uvs_bounds}
    for limit in of_pip:
        entry = limit.entry
        if (
            limit.setting
            and entry.name in names
            and (entry.name, entry.specifier, entry.url) not in uvs_bounds
        ):
            listing.unapplied.append(Unapplied(limit.setting, Reach.ALL))


def _add_uv_table(listing: Listing, file: DependencyFile) -> None:
    # The pins that a gate saved are the result of the settings on versions.
    found = file.projects.uv_settings
    settings = without_versions(found) if PINS_HEADING.match(file.text) else dict(found)
    # The file's own constraints are entries, which an upgrade can lift.
    own = {one.name for one in listing.entries if one.role == "constraint" and one.path == file.path}
    if bounds := settings.get("constraint-dependencies"):
        settings["constraint-dependencies"] = [one for one in bounds if name_in(one) not in own]
    listing.uv = settings | listing.uv | {"pip": settings.get("pip", {}) | listing.uv.get("pip", {})}


def _add_uv_sources(listing: Listing, projects: Projects, active: Collection[str] | None) -> None:
    sources: list[Entry] = []
    nearest = [
        one for one in (projects.home, *projects.home.parents) if projects.origin.has(one / PYPROJECT)
    ][:1]
    for folder in dict.fromkeys([*reversed(listing.projects), *nearest]):
        if projects.origin.has(folder / PYPROJECT):
            document = projects.document(folder / PYPROJECT)
            tables = [projects.uv_table(one) for one in (*projects.workspace(folder), folder)]
            sources += index_sources(tables, active, document.path)
    listing.entries[:0] = sources
