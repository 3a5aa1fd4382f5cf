"""Reading a side as it is typed (a file, git:REV:FILE or env:PATH) into its listing."""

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
from harness.depfiles.listing import (
    WORKSPACE_URL,
    Entry,
    InstallChoice,
    Limit,
    Listing,
    without_patch_release,
)
from harness.depfiles.origin import Origin, absolute, origin_at_revision
from harness.depfiles.pip_settings import add_pip_settings
from harness.depfiles.project_builds import BuildPolicy
from harness.depfiles.projects import PYPROJECT, Projects, surprises_as_usage_errors, uv_settings_in
from harness.depfiles.python_hints import PythonHint, hinted_pythons, pinned_python
from harness.depfiles.requirements_reader import PINS_HEADING, RequirementsReader
from harness.depfiles.setting import Reach, UnappliedSetting
from harness.depfiles.tool_settings import add_pdm_settings, add_pipenv_settings, add_poetry_settings
from harness.depfiles.unused_parts import add_unused_parts
from harness.depfiles.uv_settings import add_uv_settings
from harness.depfiles.uv_sources import index_sources
from harness.resolve.settings import without_versions
from harness.resolve.uv_files import requirement_name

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
class DeclaredSide:
    """A side as the team's files declare it, before anything is resolved."""

    # The side as the user typed it, such as git:main:uv.lock.
    typed: str
    # The folder in which it was typed.
    here: Path
    path: Path
    origin: Origin
    listing: Listing
    # The time of the file's last commit.
    last_commit_time: str | None = None
    # What .python-version says.
    local_python: str | None = None
    # What the repository's other files say.
    hinted_pythons: Sequence[PythonHint] = ()


def read_side(
    typed: str,
    here: Path,
    choice: InstallChoice,
    facts: Facts,
    builds: BuildPolicy | None = None,
    on_disk: Origin | None = None,
) -> DeclaredSide:
    """Read the side that the user typed in the folder `here`.

    A file of the working tree is read through `on_disk`, if given.
    """
    if typed.startswith("env:"):
        return _read_environment(typed, here, facts)
    if typed.startswith("git:"):
        revision, _, name = typed.removeprefix("git:").partition(":")
        if not revision or not name:
            raise UsageError(f"{typed!r} is not of the form git:REV:FILE, such as git:main:requirements.txt")
        origin, path = origin_at_revision(revision, name, here)
    else:
        origin = on_disk or Origin()
        path = absolute(typed, here)
        if path.is_dir():
            raise UsageError(f"is a folder. Name a dependency file, or env:{typed} for an environment.", path)
    listing = _read_file(Projects(origin, path, here, builds or BuildPolicy()), path, choice, facts)
    if all(entry.role == "constraint" for entry in listing.entries):
        raise UsageError(
            "names no Python package, so there would be nothing to test. Name the file that does.", path
        )
    return DeclaredSide(
        typed,
        here,
        path,
        origin,
        listing,
        local_python=pinned_python(origin, path, here),
        hinted_pythons=hinted_pythons(origin, path, here),
        last_commit_time=origin.last_commit_time(path),
    )


def format_of(listing: Listing) -> Format:
    return next(file_format for file_format in FORMATS if file_format.name == listing.kind)


def _read_environment(typed: str, here: Path, facts: Facts) -> DeclaredSide:
    path = absolute(typed.removeprefix("env:"), here)
    listing = installed.read_installed(path, facts)
    listing.uv_settings = uv_settings_in(Origin(), here)
    # The user may name the environment's Python in place of its folder.
    listing.environment = path.parent.parent if path.is_file() else path
    add_uv_settings(listing, Origin(), here, None, is_complete=True)
    return DeclaredSide(typed, here, path, Origin(), listing)


def _read_file(projects: Projects, path: Path, choice: InstallChoice, facts: Facts) -> Listing:
    with surprises_as_usage_errors(path):
        file = DependencyFile(path, projects.origin.text(path), choice, facts, projects)
        if not file.text.strip():
            raise UsageError("is empty, as a failed export leaves it. Write it again.", path)
        listing = _read_by_its_format(file)
        _add_own_projects(listing, file)
        _settle_python(listing)
        file_format = format_of(listing)
        listing.environment = projects.environment
        if file_format.for_uv:
            _add_uv_table(listing, file)
        if file_format.for_uv or not file_format.is_complete:
            _add_uv_sources(listing, projects, listing.active_names if file_format.knows_groups else None)
        if not _is_saved_pins(file):
            _add_installers_settings(listing, file)
        add_unused_parts(listing, file, file_format)
    return listing


def _read_by_its_format(file: DependencyFile) -> Listing:
    for file_format in FORMATS:
        if file_format.read and file_format.recognises(file):
            return file_format.read(file)
    raise AssertionError("the format of requirements.txt recognises any file")


def _is_saved_pins(file: DependencyFile) -> bool:
    """Return whether a gate saved this file. Its pins are then the result of all settings already."""
    return bool(PINS_HEADING.match(file.text))


def _settle_python(listing: Listing) -> None:
    """Take a requirement on `python` as the side's Python, and raise ValueError if that is no specifier."""
    for entry in listing.entries:
        if entry.name == "python" and not listing.python:
            listing.python = without_patch_release(entry.specifier)
    listing.entries = [entry for entry in listing.entries if entry.name != "python"]
    SpecifierSet(listing.python)


def _add_own_projects(listing: Listing, file: DependencyFile) -> None:
    """Add the local projects that the file names, and what they require unless a lock has that already."""
    is_locked = any(entry.role == "locked" for entry in listing.entries)
    followed = set()
    _resolve_paths(listing, file)
    while file.local_projects:
        project = file.local_projects.pop()
        listing.projects.append(project.folder)
        if is_locked or project in followed:
            continue
        followed.add(project)
        choice = InstallChoice(extras=project.extras)
        _merge_project(listing, file.projects.read_project(project.folder, choice, with_defaults=False))
        _resolve_paths(listing, file)


def _merge_project(listing: Listing, project: Listing) -> None:
    listing.entries += project.entries
    listing.active_names |= project.active_names
    listing.installed_parts |= project.installed_parts
    listing.unused_parts |= project.unused_parts
    bounded = {entry.name for entry in project.entries if entry.specifier}
    listing.unused_part_limits += [
        limit for limit in project.unused_part_limits if limit.entry.name in bounded
    ]


def _resolve_paths(listing: Listing, file: DependencyFile) -> None:
    """Turn every path in an entry into a file's URL, or else take the entry out as a local project."""
    reader = RequirementsReader(file.projects.origin, file.projects.here, listing, file.local_projects)
    entries = listing.entries
    listing.entries = []
    for entry in entries:
        if entry.url == WORKSPACE_URL:
            reader.add_entry_with_url(replace(entry, url=str(file.projects.member_folder(entry))))
        elif entry.url and not entry.unnamed:
            reader.add_entry_with_url(entry)
        else:
            listing.entries.append(entry)


def _add_installers_settings(listing: Listing, file: DependencyFile) -> None:
    """Add the settings of each tool that may install this file. For a plain list, that is pip or uv."""
    file_format = format_of(listing)
    origin = file.projects.origin
    here = file.projects.here
    folder = file.path.parent
    is_managed_by_uv = bool(file.projects.uv_table(folder)) or origin.has_file(folder / "uv.lock")
    listing.by_uv = listing.kind == "uv.lock" or (listing.kind == "pyproject" and is_managed_by_uv)
    if file_format.for_uv:
        add_uv_settings(
            listing, origin, here, file.projects.uv_settings_file, is_complete=file_format.is_complete
        )
    # Where `python -m venv` makes the environment, pip fills it.
    if file_format.is_seeded and not listing.by_uv:
        uv_limits = list(listing.imposed_limits)
        add_pip_settings(listing, origin, here, is_complete=file_format.is_complete)
        pip_limits = listing.imposed_limits[len(uv_limits) :]
        _note_disagreement(listing, uv_limits, pip_limits)
    tool = listing.kind.removesuffix(".lock")
    if add_settings := _SETTINGS_OF_TOOLS.get(tool):
        add_settings(listing, origin, folder)


def _note_disagreement(listing: Listing, uv_limits: list[Limit], pip_limits: list[Limit]) -> None:
    """Note pip's constraints as unapplied where uv's say otherwise, since either may install the file."""
    for limit in pip_limits:
        entry = limit.entry
        uv_entries = [uv_limit.entry for uv_limit in uv_limits if uv_limit.entry.name == entry.name]
        uv_bounds = {(uv_entry.specifier, uv_entry.url) for uv_entry in uv_entries}
        if limit.setting and uv_bounds and (entry.specifier, entry.url) not in uv_bounds:
            listing.unapplied.append(UnappliedSetting(limit.setting, Reach.ALL))


def _add_uv_table(listing: Listing, file: DependencyFile) -> None:
    """Put the project's uv settings below those that the file itself gave."""
    settings = dict(file.projects.uv_settings)
    if _is_saved_pins(file):
        settings = without_versions(settings)
    # The file's own constraints are entries, which an upgrade can lift.
    own_names = {
        entry.name for entry in listing.entries if entry.role == "constraint" and entry.path == file.path
    }
    if constraints := settings.get("constraint-dependencies"):
        settings["constraint-dependencies"] = [
            line for line in constraints if requirement_name(line) not in own_names
        ]
    pip_table = settings.get("pip", {}) | listing.uv_settings.get("pip", {})
    listing.uv_settings = settings | listing.uv_settings | {"pip": pip_table}


def _add_uv_sources(listing: Listing, projects: Projects, active: Collection[str] | None) -> None:
    """Put before the entries the indexes that the team's projects name for single packages."""
    folders = list(reversed(listing.projects))
    for folder in (projects.home, *projects.home.parents):
        if projects.origin.has_file(folder / PYPROJECT):
            folders.append(folder)
            break
    sources: list[Entry] = []
    for folder in dict.fromkeys(folders):
        if document := projects.pyproject_in(folder):
            uv_tables = [projects.uv_table(folder)]
            if root := projects.workspace_root(folder):
                uv_tables.insert(0, projects.uv_table(root))
            sources += index_sources(uv_tables, active, document.path)
    listing.entries = sources + listing.entries
