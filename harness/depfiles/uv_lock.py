"""uv.lock: what `uv sync` would install, as uv itself exports it, and what the team's projects ask for."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import tomli_w

from harness.core.errors import SetupError, UsageError
from harness.core.markers import pythons_where
from harness.depfiles.interface import DependencyFile, Format, Upgrade
from harness.depfiles.listing import Entry, Listing, chosen, parts_of, uv_default_groups
from harness.depfiles.origin import absolute
from harness.depfiles.pip_lines import RequirementsReader, logical_lines
from harness.depfiles.uv_commands import locked_project, uv_commands
from harness.resolve.resolution import File
from harness.resolve.settings import Toml
from harness.resolve.uv import Uv

_LOCAL = ("editable", "virtual", "directory")


def _read(file: DependencyFile) -> Listing:
    path, choice, projects, text = file.path, file.choice, file.projects, file.text
    data = file.data
    local = {one["name"]: one for one in data.get("package", []) if one["name"] and _folder(one) is not None}
    top = [name for name, one in local.items() if _folder(one) == "."]
    members = data.get("manifest", {}).get("members", top or list(local))
    roots = chosen("package", [choice.package], local, path) if choice.package else top or members

    # A workspace without a project of its own keeps its groups in the manifest.
    shared = {} if choice.package else data.get("manifest", {}).get("dependency-groups", {})
    named = [*shared, *(name for root in roots for name in local[root].get("dev-dependencies", {}))]
    home = absolute(_folder(local[roots[0]]) or "", path.parent) if choice.package else path.parent
    usual = uv_default_groups(named, projects.uv_table(home))
    groups = [*chosen("group", choice.groups, named, path), *usual]
    offered = [name for root in roots for name in local[root].get("optional-dependencies", {})]
    extras = chosen("extra", choice.extras, offered, path)

    options = [f"--package={roots[0]}"] if choice.package else ["--all-packages"] * (not top)
    options += [*(f"--extra={name}" for name in extras), *(f"--group={name}" for name in groups)]
    options += [f"--no-emit-package={name}" for name in local]
    exported = _export(
        text, {name: _folder(local[name]) or "" for name in members}, list(shared), options, path, projects.uv
    )
    listing = Listing("uv.lock", python=data.get("requires-python", ""), active={*groups})
    listing.installed_parts = parts_of("group", groups)
    reader = RequirementsReader(projects.origin, listing, [])
    for number, line in logical_lines(exported):
        reader.read_line(line, path, number, "locked")
    registries = _registries(data, path.parent)
    locked: dict[str, list[Toml]] = {}
    for package in data.get("package", []):
        locked.setdefault(package["name"], []).append(package)
    listing.entries = [
        replace(
            _with_files(entry, locked.get(entry.name, [])),
            line=None,
            index=registries.get((entry.name, entry.pin)),
        )
        for entry in listing.entries
        if entry.pythons
    ]
    held = {entry.name for entry in listing.entries}

    waiting, seen = [(name, frozenset(extras)) for name in roots], set()
    wanted = [(one, frozenset[str]()) for group in groups for one in shared.get(group, [])]
    while waiting or wanted:
        while wanted:
            one, active = wanted.pop(0)
            pythons, more = pythons_where(one.get("marker", ""), active), tuple(one.get("extras", ()))
            if pythons and one["name"] in local:
                waiting.append((one["name"], frozenset(more)))
            elif pythons and one["name"] in held:
                listing.entries.append(Entry(one["name"], one.get("specifier", ""), more, pythons, path=path))
        if waiting and (project := waiting.pop(0)) not in seen:
            seen.add(project)
            name, active = project
            listing.active |= active
            listing.installed_parts |= parts_of("extra", active)
            listing.projects.append(absolute(_folder(local[name]) or "", path.parent))
            wanted += [(one, active) for one in _required(local[name], groups if name in roots else [])]
    return listing


def _export(
    text: str, members: Mapping[str, str], groups: Sequence[str], options: Sequence[str], path: Path, uv: Uv
) -> str:
    """In a workspace of its members' names alone, as the lock may be a commit's or lie anywhere.

    As requirements, since for a pylock.toml uv fetches every file whose hash the lock lacks.
    """
    with tempfile.TemporaryDirectory(prefix="repro-") as scratch:
        root = Path(scratch, *"abcd")
        files: dict[str, dict[str, Any]] = {".": {}}
        files |= {folder: {"project": {"name": name, "version": "0"}} for name, folder in members.items()}
        files["."]["tool"] = {"uv": {"workspace": {"members": [one for one in files if one != "."]}}}
        files["."]["dependency-groups"] = {name: [] for name in groups}
        for folder, settings in files.items():
            if not (file := absolute(f"{folder}/pyproject.toml", root)).is_relative_to(scratch):
                raise UsageError(
                    f"has a member in {folder}, too far from it. Give `uv export`'s output.", path
                )
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(tomli_w.dumps(settings), encoding="utf-8")
        (root / "uv.lock").write_text(text, encoding="utf-8")
        arguments = [
            "export",
            "--frozen",
            "--no-default-groups",
            "--no-hashes",
            *options,
            "--quiet",
            "--output-file",
        ]
        try:
            uv.run("export it", *arguments, root / "pins.txt", project=root)
        except SetupError as failure:
            raise UsageError(f"uv {failure}", path) from None
        return (root / "pins.txt").read_text(encoding="utf-8")


def _registries(data: Toml, folder: Path) -> dict[tuple[str, str | None], str | None]:
    """Of each release. Where it is locked from two, the project's sources decide."""
    found: dict[tuple[str, str | None], str | None] = {}
    for one in data.get("package", []):
        if registry := one["source"].get("registry"):
            url = registry if "://" in registry else absolute(registry, folder).as_uri()
            release = (one["name"], one["version"])
            found[release] = url if found.get(release, url) == url else None
    return found


def _with_files(entry: Entry, namesakes: Sequence[Toml]) -> Entry:
    """Return the entry with the files and hashes that the lock has for it."""
    if entry.url:
        packages = [package for package in namesakes if package["source"].keys() & {"url", "path"}]
    else:
        packages = [package for package in namesakes if package.get("version") == entry.pin]
    files = [file for package in packages for file in _files(package)]
    if all(file.hashes for file in files):
        entry = replace(entry, hashes=tuple(value for file in files for value in file.hashes))
    # Where a release is locked from two indexes, a file of either will do.
    return replace(entry, files=tuple(files)) if len(packages) == 1 and not entry.url else entry


def _files(package: Toml) -> Iterator[File]:
    for file in filter(None, [*package.get("wheels", []), package.get("sdist")]):
        place = file.get("url") or file.get("path", "")
        name = file.get("filename") or unquote(urlsplit(place).path.rpartition("/")[2])
        yield File(name, place, (file["hash"],) if file.get("hash") else ())


def _folder(package: Toml) -> str | None:
    return next((package["source"][kind] for kind in _LOCAL if kind in package["source"]), None)


def _required(package: Toml, groups: Sequence[str]) -> Iterator[Toml]:
    """With the bounds that an upgrade has to keep."""
    metadata = package.get("metadata", {})
    yield from metadata.get("requires-dist", package.get("dependencies", []))
    for group in groups:
        yield from metadata.get("requires-dev", {}).get(group, [])


def _commands(upgrade: Upgrade) -> list[str]:
    return uv_commands(upgrade, locked_project(upgrade) or upgrade.file.parent)


FORMAT = Format("uv.lock", lambda file: "version" in file.data, _read, _commands, ("uv.lock",), complete=True)
