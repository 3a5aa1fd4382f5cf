"""The extras and groups that a side does not install, and what they mean for an upgrade."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import UsageError
from harness.depfiles.interface import DependencyFile, Format
from harness.depfiles.listing import (
    Entry,
    InstallChoice,
    Limit,
    Listing,
    OptionalPart,
    UvFork,
    bounds_of_unused,
    parts_of,
    table_at,
    uv_default_groups,
)
from harness.depfiles.pyproject import offered_parts, read_pyproject, states_dependencies
from harness.project.document import Document


class _UnusedPart(NamedTuple):
    """An extra or group that is not installed, and the requirements that only it adds."""

    part: OptionalPart
    entries: list[Entry]
    # Whether uv locks it apart from the installed parts, since it conflicts with one of them.
    is_locked_apart: bool


def add_unused_parts(listing: Listing, file: DependencyFile, file_format: Format) -> None:
    """Note what has to stay satisfied beside the side's own requirements."""
    # Such a lock is solved for all extras and groups together.
    is_a_joint_lock = file_format.name in ("uv.lock", "poetry.lock") or listing.exported_by_uv
    if not is_a_joint_lock:
        for project in _pyprojects_in(listing.projects, file):
            _add_bounds_without_a_joint_lock(listing, project)
        return
    projects = _pyprojects_in([file.path.parent, file.projects.home, *listing.projects], file)
    for project in projects:
        if listing.exported_by_uv:
            listing.installed_parts |= _exported_parts(file.text, project)
        # A lock has a group's included groups within it.
        installed = offered_parts(project.data) & listing.installed_parts
        listing.installed_parts |= _read_with_parts(project, installed).installed_parts
    version_counts = Counter(package["name"] for package in file.data.get("package", []))
    locked_twice = {name for name, count in version_counts.items() if count > 1}
    for project in projects:
        listing.unused_part_limits += _limits_of(listing, project)
        _add_fork(listing, project, locked_twice)


def _pyprojects_in(folders: list[Path], file: DependencyFile) -> list[Document]:
    documents = [file.projects.pyproject_in(folder) for folder in dict.fromkeys(folders)]
    return [document for document in documents if document]


def _add_bounds_without_a_joint_lock(listing: Listing, project: Document) -> None:
    """Note the bounds that an upgrade of this project's file could make impossible to meet."""
    if not states_dependencies(project.data):
        return
    limits = _limits_of(listing, project)
    always_required = _read_with_parts(project, set()).entries
    if listing.kind not in ("pyproject", "poetry", "pdm", "pdm.lock"):
        # The side is another file, and the project's own changes only where it has a bound.
        bounded = {entry.name for entry in always_required if entry.specifier}
        limits = [limit for limit in limits if limit.entry.name in bounded]
    elif not listing.by_uv and listing.kind != "poetry":
        # With other installers, two extras need not go together.
        only_in_parts = {entry.name for entry in listing.entries if entry.role == "direct"}
        only_in_parts -= {entry.name for entry in always_required}
        limits = [limit for limit in limits if limit.entry.name not in only_in_parts]
    listing.unused_part_limits += limits


def _exported_parts(text: str, project: Document) -> set[OptionalPart]:
    """Return what the `uv export` in a file's first lines chose."""
    command = re.findall(r"uv export.*", text)[0]
    offered = offered_parts(project.data)
    groups = [name for kind, name in offered if kind == "group"]

    def values_of(option: str) -> list[str]:
        return re.findall(rf"--{option}[ =](\S+)", command)

    parts = parts_of("extra", values_of("extra")) | parts_of(
        "group", [*values_of("group"), *values_of("only-group")]
    )
    parts |= {part for part in offered if f"--all-{part.kind}s" in command}
    if not re.search("--no-default-groups|--only-group", command):
        parts |= parts_of("group", uv_default_groups(groups, table_at(project.data, "tool", "uv")))
    refused = parts_of("extra", values_of("no-extra")) | parts_of("group", values_of("no-group"))
    if "--no-dev" in command:
        refused.add(OptionalPart("group", "dev"))
    return parts - refused


def _read_with_parts(project: Document, parts: set[OptionalPart]) -> Listing:
    """Return the project's requirements with just these extras and groups."""
    groups = tuple(name for kind, name in parts if kind == "group")
    extras = tuple(name for kind, name in parts if kind == "extra")
    try:
        return read_pyproject(project, InstallChoice(groups=groups, extras=extras), with_defaults=False)
    except UsageError:
        # The lock is what is installed, whatever has become of the project's file.
        return Listing("pyproject")


def _limits_of(listing: Listing, project: Document) -> list[Limit]:
    """Return the bounds of the unused parts. One that uv locks apart still has to fit the project's pins."""
    pinned = {entry.name for entry in _read_with_parts(project, set()).entries if entry.pin}
    limits = []
    for unused in _unused_parts(listing, project):
        entries = unused.entries
        if unused.is_locked_apart:
            entries = [entry for entry in entries if entry.name in pinned]
        limits += bounds_of_unused(unused.part.kind, unused.part.name, entries)
    return limits


def _add_fork(listing: Listing, project: Document, locked_twice: set[str]) -> None:
    """Note the installed part that uv locks apart from an unused one, if there is one."""
    installed = offered_parts(project.data) & listing.installed_parts
    forked_parts = _in_conflict(project, installed) & installed
    if not forked_parts:
        return
    shared_packages = set(locked_twice)
    for unused in _unused_parts(listing, project):
        if unused.is_locked_apart:
            shared_packages.update(entry.name for entry in unused.entries)
    part = min(forked_parts)
    option = "--optional" if part.kind == "extra" else "--group"
    listing.fork = UvFork(project.path.parent, (option, part.name), frozenset(shared_packages))


def _unused_parts(listing: Listing, project: Document) -> Iterator[_UnusedPart]:
    offered = offered_parts(project.data)
    installed = offered & listing.installed_parts
    conflicting = _in_conflict(project, installed) - installed
    installed_entries = _read_with_parts(project, installed).entries
    for part in sorted(offered - installed):
        with_this_part = _read_with_parts(project, {part})
        own_entries = [entry for entry in with_this_part.entries if entry not in installed_entries]
        # A part that includes a conflicting one is locked apart too.
        yield _UnusedPart(
            part, own_entries, is_locked_apart=bool(with_this_part.installed_parts & conflicting)
        )


def _in_conflict(project: Document, installed: set[OptionalPart]) -> set[OptionalPart]:
    """Return all members of the conflicts that an installed part is in."""
    parts = set()
    for conflict in _conflicts(project):
        if conflict & installed:
            parts |= conflict
    return parts


def _conflicts(project: Document) -> list[set[OptionalPart]]:
    """Return each set of extras and groups of which uv installs only one."""
    conflicts = []
    for members in table_at(project.data, "tool", "uv").get("conflicts", []):
        extras = parts_of("extra", [member["extra"] for member in members if "extra" in member])
        groups = parts_of("group", [member["group"] for member in members if "group" in member])
        conflicts.append(extras | groups)
    return conflicts
