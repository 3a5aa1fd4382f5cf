"""pixi's manifest, which is pixi.toml or pyproject.toml, with the lock beside it."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.core.errors import UsageError, shown
from harness.core.markers import pythons_where
from harness.core.text import shortened
from harness.depfiles.conda import add_conda_package
from harness.depfiles.interface import DependencyFile, Format, Upgrade, command_in
from harness.depfiles.listing import Choice, Entry, Listing, chosen, lenient_requirement, table_at
from harness.depfiles.origin import absolute
from harness.depfiles.pixi_lock import (
    LOCK_NAME,
    PixiEnvironment,
    add_lock,
    conda_platform,
    locked_environment,
    parse_lock,
)
from harness.depfiles.pixi_settings import add_pixi_settings
from harness.depfiles.pixi_staleness import StaleLock, Wanted, differences
from harness.depfiles.projects import PYPROJECT, understood
from harness.depfiles.pyproject import read_pyproject
from harness.project.document import Document
from harness.project.toml_document import parse_toml
from harness.resolve.package_files import git_url, in_subdirectory

_TARGETS = ("unix", conda_platform().partition("-")[0], conda_platform())


def _keys(document: Document) -> tuple[str, ...] | None:
    """Where its tables are, if it has any."""
    if "pixi" in table_at(document.data, "tool"):
        return ("tool", "pixi")
    return (
        ()
        if document.path.name == "pixi.toml" or "channels" in table_at(document.data, "workspace")
        else None
    )


def _read(file: DependencyFile) -> Listing:
    """Read the manifest and the lock, whichever of them is named. Either may be missing."""
    origin, manifest = file.projects.origin, _manifest(file)
    lock_path = file.path.with_name(LOCK_NAME) if manifest and manifest is file.toml else file.path
    if not origin.has(lock_path):
        assert manifest
        return _read_manifest(manifest, file)[0]
    lock = parse_lock(origin.text(lock_path), lock_path)
    listing, wanted = _read_manifest(manifest, file) if manifest else (Listing("pixi"), None)
    environments = _environments(manifest) if manifest else {}
    with understood(lock_path):
        locked = locked_environment(lock, _environment(file, environments), lock_path)
        if wanted:
            _refuse_if_stale(wanted, locked, lock_path, file)
        add_lock(listing, locked, lock_path, file.facts)
    listing.files.append(lock_path)
    return listing


def _refuse_if_stale(wanted: Wanted, locked: PixiEnvironment, path: Path, file: DependencyFile) -> None:
    """Refuse a lock that pixi would write anew, since only its solver can tell what it would choose."""
    if found := differences(wanted, locked, file.facts):
        commit = file.projects.origin.commit
        where = f" in the commit {commit[:12]}" if commit else ""
        remedy = "Name a commit whose lock is up to date." if commit else "Run `pixi lock`, and try again."
        raise StaleLock(
            f"{shown(path)}{where} does not fit its manifest, so pixi would lock again: "
            f"{shortened('; '.join(found), 400)}. {remedy}"
        )


def _is_a_lock(file: DependencyFile) -> bool:
    return file.path.name == LOCK_NAME or bool(re.search(r"(?ms)^version: \d+$.*^environments:", file.text))


def _manifest(file: DependencyFile) -> Document | None:
    if not _is_a_lock(file):
        return file.toml
    for name in ("pixi.toml", "pyproject.toml") if file.path.name == LOCK_NAME else ():
        if file.projects.origin.has(path := file.path.with_name(name)):
            document = file.projects.document(path)
            if _keys(document) is not None:
                return document
    return None


def _environments(manifest: Document) -> dict[str, list[str]]:
    """Return the features of each environment."""
    tables = table_at(manifest.data, *(_keys(manifest) or ()), "environments")
    return {
        name: table if isinstance(table, list) else table.get("features", [])
        for name, table in tables.items()
    }


def _environment(file: DependencyFile, environments: Mapping[str, list[str]]) -> str:
    """Return the lock's environment for what was chosen: its own name, or just the features that it has."""
    wanted = set(map(canonicalize_name, (*file.choice.groups, *file.choice.extras)))
    if len(wanted) == 1 and (not environments or wanted <= set(map(canonicalize_name, environments))):
        return wanted.pop()
    wanted.update(map(canonicalize_name, environments.get("default", [])))
    for name, features in {"default": [], **environments}.items():
        if wanted == set(map(canonicalize_name, features)):
            return name
    names = ", ".join({"default": [], **environments})
    raise UsageError(
        f"has no environment with just those features. Name one with --group: {names}.", file.path
    )


def _read_manifest(document: Document, file: DependencyFile) -> tuple[Listing, Wanted]:
    """Read the default environment, or the environments and features that are named as groups."""
    keys, choice, facts = _keys(document) or (), file.choice, file.facts
    pixi, path = table_at(document.data, *keys), document.path
    environments = _environments(document)
    standard = table_at(document.data, "dependency-groups")
    named = chosen("group", choice.groups, [*environments, *pixi.get("feature", {}), *standard], path)
    used = [name for name in named if name in environments] or ["default"]
    features = [feature for name in used for feature in environments.get(name, [])]
    features += [name for name in named if name not in environments]
    tables = {name: table for name in used if isinstance(table := table_at(pixi, "environments", name), dict)}
    has_the_default = not all(tables.get(name, {}).get("no-default-feature") for name in used)

    listing = Listing("pixi")
    if keys:
        optional = table_at(document.data, "project", "optional-dependencies")
        extras = (*choice.extras, *(name for name in features if name in optional))
        listing = read_pyproject(
            document, Choice(None, tuple(name for name in features if name in standard), extras), False
        )
        listing.kind = "pixi"
        listing.projects.append(path.parent)
        if not has_the_default:
            shared = read_pyproject(document, Choice(), False).entries
            listing.entries = [entry for entry in listing.entries if entry not in shared]
    listing.files.append(path)
    bases = [keys] if has_the_default else []
    bases += [(*keys, "feature", name) for name in features]
    # An environment may also list packages itself.
    bases += [(*keys, "environments", name) for name in tables]
    from_the_index = [entry for entry in listing.entries if entry.role == "direct"]
    for place, name, spec in _requirements(document, bases, "dependencies"):
        add_conda_package(
            f"{name} {spec.get('version', '*')} {spec.get('build', '')}",
            path,
            document.line(place),
            listing,
            facts,
        )
    for place, name, spec in _requirements(document, bases, "pypi-dependencies"):
        url = git_url(spec) or in_subdirectory(spec.get("path") or spec.get("url"), spec.get("subdirectory"))
        entry = Entry(
            name=canonicalize_name(name),
            specifier=str(SpecifierSet(spec.get("version", "").removeprefix("*"))),
            extras=tuple(spec.get("extras", ())),
            pythons=pythons_where(spec.get("env-markers", "")),
            url=url,
            path=path,
            line=document.line(place),
            index=spec.get("index"),
        )
        listing.entries.append(entry)
        from_the_index.append(entry)
    add_pixi_settings(listing, document, pixi, [table_at(document.data, *base) for base in bases])
    return listing, _wanted(document, bases, from_the_index, file)


def _wanted(
    document: Document, bases: list[tuple[str, ...]], pypi: list[Entry], file: DependencyFile
) -> Wanted:
    """Return all that the lock has to satisfy for the tables at `bases`."""

    def specs(*kinds: str) -> list[tuple[str, Any]]:
        return [
            (name.lower(), spec) for kind in kinds for _, name, spec in _requirements(document, bases, kind)
        ]

    keys = _keys(document) or ()
    conda = specs("dependencies", "host-dependencies", "build-dependencies")
    python = table_at(document.data, "project").get("requires-python")
    if keys and python and "python" not in dict(conda):
        # To conda, ==3.11 is one release.
        conda.append(("python", {"version": re.sub(r"^==(3\.\d+)$", r"\1.*", python.replace(" ", ""))}))
    places = [(*keys, "workspace"), (*keys, "project"), *bases]
    options = [(*place, "pypi-options") for place in places]
    overrides = {
        str(canonicalize_name(name)): spec.get("version", "").removeprefix("*")
        for _, name, spec in _requirements(document, options, "dependency-overrides")
    }
    local_requirements = partial(_local_requirements, file)
    tables = [table_at(document.data, *place) for place in places]
    listed = [channel for table in tables for channel in table.get("channels", [])]
    channels = [channel if isinstance(channel, str) else channel["channel"] for channel in listed]
    # A feature's index replaces the workspace's, and further indexes add up.
    settings = [table.get("pypi-options", {}) for table in tables]
    indexes = [table["index-url"] for table in settings if "index-url" in table][-1:]
    indexes += [url for table in settings for url in table.get("extra-index-urls", [])]
    return Wanted(
        conda,
        specs("constraints"),
        pypi,
        overrides,
        bool(specs("dev")),
        local_requirements,
        channels,
        indexes,
    )


def _local_requirements(file: DependencyFile, place: str) -> list[str] | None:
    """Return what the project at a place in the lock requires, if its pyproject.toml spells that out."""
    if "://" in place:
        return None
    path = absolute(place, file.path.parent) / PYPROJECT
    if not file.projects.origin.has(path):
        return None
    project = table_at(file.projects.document(path).data, "project")
    if not project or {"dependencies", "optional-dependencies"}.intersection(project.get("dynamic", [])):
        return None
    lines = list(project.get("dependencies", []))
    for extra, texts in project.get("optional-dependencies", {}).items():
        for requirement in map(lenient_requirement, texts):
            condition = f" and ({requirement.marker})" if requirement.marker else ""
            requirement.marker = Marker(f"extra == '{extra}'{condition}")
            lines.append(str(requirement))
    return lines


def _requirements(
    document: Document, bases: list[tuple[str, ...]], kind: str
) -> Iterator[tuple[tuple[str, ...], str, Any]]:
    """Yield the place, name and table of each requirement. A target's replaces the general one."""
    for base in bases:
        tables = [(*base, kind), *((*base, "target", target, kind) for target in _TARGETS)]
        found: Mapping[str, Any] = {
            name: ((*table, name), name, _as_a_table(document, name, value))
            for table in tables
            for name, value in table_at(document.data, *table).items()
        }
        yield from found.values()


def _as_a_table(document: Document, name: str, value: Any) -> Any:
    """Return a requirement's table, with what it inherits from the workspace's."""
    if isinstance(value, str):
        return {"version": value}
    if value.get("workspace"):
        shared = table_at(document.data, *(_keys(document) or ()), "workspace", "dependencies", name)
        return {**({"version": shared} if isinstance(shared, str) else shared), **value}
    return value


def _commands(upgrade: Upgrade) -> list[str]:
    """Return a `pixi add` for each table that has a requirement to change."""
    commands: dict[tuple[str, ...], list[str]] = {}
    for entry, need in upgrade.edits.items():
        if entry.role == "direct" and entry.path and entry.line:
            name, options = _place_of(entry.path, entry.line, upgrade)
            # conda has names of its own, such as pytorch, and no extras.
            written = replace(need, name=name, extras=()) if name else need
            commands.setdefault(tuple(options), []).append(str(written))
    for need in upgrade.added:
        if name := upgrade.listing.conda_names.get(need.name):
            commands.setdefault((), []).append(name + need.specifier)
        else:
            commands.setdefault(("--pypi",), []).append(str(need))
    folder = upgrade.file.parent
    return [command_in(folder, ["pixi", "add", *options, *needs]) for options, needs in commands.items()]


def _place_of(manifest: Path, line: int, upgrade: Upgrade) -> tuple[str | None, list[str]]:
    """Return the name of this line's package if it is conda's, and the options that name its table."""
    document = parse_toml(upgrade.origin.text(manifest), manifest)
    places = [list(map(str, keys)) for keys, number in document.lines.items() if number == line]
    keys = max(places, key=len, default=[])
    options = []
    for before, name in itertools.pairwise(keys):
        if before in ("feature", "optional-dependencies", "dependency-groups"):
            options += ["--feature", name]
        elif before == "target":
            options += ["--platform", name]
        elif before == "dependencies" and keys[0] != "project":
            return name, options
    return None, ["--pypi", *options]


FORMATS = (
    Format(
        LOCK_NAME,
        _is_a_lock,
        _read,
        _commands,
        (LOCK_NAME,),
        relock="pixi lock",
        complete=True,
        for_uv=False,
    ),
    Format(
        "pixi",
        lambda file: bool(file.toml and _keys(file.toml) is not None),
        _read,
        _commands,
        ("pixi.toml",),
        for_uv=False,
    ),
)
