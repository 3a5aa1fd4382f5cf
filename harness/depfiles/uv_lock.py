"""uv.lock: what `uv sync` would install, as uv itself exports it, and what the team's projects ask for."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import tomli_w

from harness.core.errors import SetupError, UsageError
from harness.core.markers import pythons_where
from harness.depfiles.interface import DependencyFile, Format, Upgrade
from harness.depfiles.listing import Entry, Listing, own_spellings, parts_of, uv_default_groups
from harness.depfiles.origin import absolute, as_url
from harness.depfiles.requirements_reader import RequirementsReader, logical_lines
from harness.depfiles.uv_commands import locked_project, uv_commands
from harness.resolve.package_files import hashes_of
from harness.resolve.resolution import PackageFile
from harness.resolve.settings import Toml

_LOCAL_SOURCE_KINDS = ("editable", "virtual", "directory")


@dataclass(frozen=True)
class _SyncScope:
    """The projects, groups and extras of a lock that `uv sync` would install."""

    # The lock's table of each of the team's own projects, by its name.
    local_packages: dict[str, Toml]
    # The names of the workspace's members.
    members: list[str]
    # The names of the projects that are installed for their own sake.
    roots: list[str]
    # The groups of a workspace that has no project of its own, which the lock keeps in its manifest.
    workspace_groups: Toml
    groups: list[str]
    extras: list[str]
    # The options that name the roots to `uv export`.
    root_options: list[str]

    def folder_of(self, name: str) -> str:
        """Return the folder of one of the team's projects, from that of the lock."""
        return _local_folder(self.local_packages[name]) or ""


def _recognises(file: DependencyFile) -> bool:
    return "version" in file.data


def _read(file: DependencyFile) -> Listing:
    scope = _scope_of(file)
    listing = Listing("uv.lock", python=file.data.get("requires-python", ""), active_names=set(scope.groups))
    listing.installed_parts = parts_of("group", scope.groups)
    _add_locked_entries(listing, file, _export(file, scope))
    _add_direct_entries(listing, scope, file.path)
    return listing


def _scope_of(file: DependencyFile) -> _SyncScope:
    path = file.path
    choice = file.choice
    manifest = file.data.get("manifest", {})
    local_packages = {
        package["name"]: package
        for package in file.data.get("package", [])
        if package["name"] and _local_folder(package) is not None
    }
    top_projects = [name for name, package in local_packages.items() if _local_folder(package) == "."]
    members = manifest.get("members", top_projects or list(local_packages))
    if choice.package:
        roots = own_spellings("package", [choice.package], local_packages, path)
        root_options = [f"--package={roots[0]}"]
        workspace_groups = {}
        home = absolute(_local_folder(local_packages[roots[0]]) or "", path.parent)
    else:
        roots = top_projects or members
        root_options = [] if top_projects else ["--all-packages"]
        workspace_groups = manifest.get("dependency-groups", {})
        home = path.parent

    offered_groups = list(workspace_groups)
    offered_extras: list[str] = []
    for root in roots:
        offered_groups += local_packages[root].get("dev-dependencies", {})
        offered_extras += local_packages[root].get("optional-dependencies", {})
    groups = own_spellings("group", choice.groups, offered_groups, path)
    groups += uv_default_groups(offered_groups, file.projects.uv_table(home))
    extras = own_spellings("extra", choice.extras, offered_extras, path)
    return _SyncScope(local_packages, members, roots, workspace_groups, groups, extras, root_options)


def _add_locked_entries(listing: Listing, file: DependencyFile, exported: str) -> None:
    """Add the exported pins, each with the index, files and hashes that the lock has for it."""
    reader = RequirementsReader(file.projects.origin, file.projects.here, listing, [])
    for number, line in logical_lines(exported):
        reader.read_line(line, file.path, number, "locked")
    indexes = _index_by_release(file.data, file.path.parent)
    packages_by_name: dict[str, list[Toml]] = {}
    for package in file.data.get("package", []):
        packages_by_name.setdefault(package["name"], []).append(package)
    entries = []
    for entry in listing.entries:
        if entry.pythons:
            with_files = _with_files(entry, packages_by_name.get(entry.name, []))
            # The export's lines are none of the lock's.
            entries.append(replace(with_files, line=None, index=indexes.get((entry.name, entry.pin))))
    listing.entries = entries


def _add_direct_entries(listing: Listing, scope: _SyncScope, path: Path) -> None:
    """Add the team's projects and what they ask for, and follow their requirements on each other."""
    locked_names = {entry.name for entry in listing.entries}
    # Each project with the extras that are asked of it. The list grows while it is read.
    queue = [(name, frozenset(scope.extras)) for name in scope.roots]

    def add_requirement(requirement: Toml, active_extras: frozenset[str]) -> None:
        pythons = pythons_where(requirement.get("marker", ""), active_extras)
        if not pythons:
            return
        name = requirement["name"]
        extras = tuple(requirement.get("extras", ()))
        if name in scope.local_packages:
            queue.append((name, frozenset(extras)))
        elif name in locked_names:
            listing.entries.append(Entry(name, requirement.get("specifier", ""), extras, pythons, path=path))

    for group in scope.groups:
        for requirement in scope.workspace_groups.get(group, []):
            add_requirement(requirement, frozenset())
    followed = set()
    for project, project_extras in queue:
        if (project, project_extras) in followed:
            continue
        followed.add((project, project_extras))
        listing.active_names |= project_extras
        listing.installed_parts |= parts_of("extra", project_extras)
        listing.projects.append(absolute(scope.folder_of(project), path.parent))
        groups = scope.groups if project in scope.roots else []
        for requirement in _requirements_of(scope.local_packages[project], groups):
            add_requirement(requirement, project_extras)


def _export(file: DependencyFile, scope: _SyncScope) -> str:
    """Return what `uv export` writes for the lock.

    It runs in a workspace that has only the members' names, as the lock may be a commit's or lie anywhere.
    It writes requirements, since for a pylock.toml uv fetches every file whose hash the lock lacks.
    """
    arguments = ["export", "--frozen", "--no-default-groups", "--no-hashes", *scope.root_options]
    arguments += [f"--extra={name}" for name in scope.extras]
    arguments += [f"--group={name}" for name in scope.groups]
    arguments += [f"--no-emit-package={name}" for name in scope.local_packages]
    with tempfile.TemporaryDirectory(prefix="repro-") as scratch:
        # These levels leave room for members such as ../lib.
        root = Path(scratch, "a/b/c/d")
        for folder, pyproject in _bare_pyprojects(scope).items():
            path = absolute(f"{folder}/pyproject.toml", root)
            if not path.is_relative_to(scratch):
                raise UsageError(
                    f"has a member in {folder}, too far from it. Give `uv export`'s output.", file.path
                )
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(tomli_w.dumps(pyproject), encoding="utf-8")
        (root / "uv.lock").write_text(file.text, encoding="utf-8")
        output = root / "pins.txt"
        try:
            file.projects.uv.run("export it", *arguments, "--quiet", "--output-file", output, project=root)
        except SetupError as failure:
            raise UsageError(f"uv {failure}", file.path) from None
        return output.read_text(encoding="utf-8")


def _bare_pyprojects(scope: _SyncScope) -> dict[str, dict[str, Any]]:
    """Return, for each folder of the workspace, the least pyproject.toml with which uv exports the lock."""
    pyprojects: dict[str, dict[str, Any]] = {".": {}}
    for name in scope.members:
        pyprojects[scope.folder_of(name)] = {"project": {"name": name, "version": "0"}}
    member_folders = [folder for folder in pyprojects if folder != "."]
    pyprojects["."]["tool"] = {"uv": {"workspace": {"members": member_folders}}}
    pyprojects["."]["dependency-groups"] = {name: [] for name in scope.workspace_groups}
    return pyprojects


def _index_by_release(lock: Toml, folder: Path) -> dict[tuple[str, str | None], str | None]:
    """Return the index of each name and version. With two it is None, and the project's sources decide."""
    indexes: dict[tuple[str, str | None], str | None] = {}
    for package in lock.get("package", []):
        if registry := package["source"].get("registry"):
            url = as_url(registry, folder)
            release = (package["name"], package["version"])
            if indexes.setdefault(release, url) != url:
                indexes[release] = None
    return indexes


def _with_files(entry: Entry, namesakes: Sequence[Toml]) -> Entry:
    """Return the entry with the files and hashes that the lock has for it."""
    if entry.url:
        packages = [package for package in namesakes if package["source"].keys() & {"url", "path"}]
    else:
        packages = [package for package in namesakes if package.get("version") == entry.pin]
    files: list[PackageFile] = []
    for package in packages:
        files += _files(package)
    if all(file.hashes for file in files):
        entry = replace(entry, hashes=hashes_of(files))
    # Where a release is locked from two indexes, a file of either will do.
    if len(packages) == 1 and not entry.url:
        entry = replace(entry, files=tuple(files))
    return entry


def _files(package: Toml) -> Iterator[PackageFile]:
    for file in filter(None, [*package.get("wheels", []), package.get("sdist")]):
        location = file.get("url") or file.get("path", "")
        name = file.get("filename") or unquote(urlsplit(location).path.rpartition("/")[2])
        hashes = (file["hash"],) if file.get("hash") else ()
        yield PackageFile(name, location, hashes)


def _local_folder(package: Toml) -> str | None:
    """Return the folder of a package that is one of the team's projects, or None for any other."""
    source = package["source"]
    return next((source[kind] for kind in _LOCAL_SOURCE_KINDS if kind in source), None)


def _requirements_of(package: Toml, groups: Sequence[str]) -> Iterator[Toml]:
    """Yield what a project and these groups of it require, with the bounds that an upgrade has to keep."""
    metadata = package.get("metadata", {})
    yield from metadata.get("requires-dist", package.get("dependencies", []))
    for group in groups:
        yield from metadata.get("requires-dev", {}).get(group, [])


def _commands(upgrade: Upgrade) -> list[str]:
    return uv_commands(upgrade, locked_project(upgrade) or upgrade.file.parent)


FORMAT = Format(
    "uv.lock",
    recognises=_recognises,
    read=_read,
    commands=_commands,
    usual_files=("uv.lock",),
    is_complete=True,
)
