"""The extras and groups that a side does not install, and what they mean for an upgrade."""

import re
from collections import Counter
from collections.abc import Iterator

from harness.core.errors import UsageError
from harness.depfiles.interface import DependencyFile, Format
from harness.depfiles.listing import (
    Choice,
    Entry,
    Fork,
    Limit,
    Listing,
    bounds_of_unused,
    parts_of,
    table_at,
    uv_default_groups,
)
from harness.depfiles.projects import PYPROJECT
from harness.depfiles.pyproject import offered_parts, read_pyproject, states_dependencies
from harness.project.document import Document

Part = tuple[str, str]


def add_unused_parts(listing: Listing, file: DependencyFile, kind: Format) -> None:
    """Note what has to stay satisfied beside the side's own requirements."""
    origin = file.projects.origin
    is_a_joint_lock = kind.name in ("uv.lock", "poetry.lock") or listing.exported_by_uv
    if not is_a_joint_lock:
        for folder in dict.fromkeys(listing.projects):
            if origin.has(folder / PYPROJECT):
                _add_bounds_without_a_joint_lock(listing, file.projects.document(folder / PYPROJECT))
        return
    folders = [file.path.parent, file.projects.home, *listing.projects]
    paths = [folder / PYPROJECT for folder in dict.fromkeys(folders) if origin.has(folder / PYPROJECT)]
    documents = list(map(file.projects.document, paths))
    for document in documents:
        if listing.exported_by_uv:
            listing.installed_parts |= _exported_parts(file.text, document)
        # A lock has a group's included groups within it.
        offered = offered_parts(document.data)
        listing.installed_parts |= _reading_of(document, offered & listing.installed_parts).installed_parts
    versions = Counter(package["name"] for package in file.data.get("package", []))
    for document in documents:
        listing.locked_with += _limits_of(listing, document)
        _add_fork(listing, document, {name for name, count in versions.items() if count > 1})


def _add_bounds_without_a_joint_lock(listing: Listing, project: Document) -> None:
    """Note the bounds that an upgrade of this project's file could make impossible to meet."""
    if not states_dependencies(project.data):
        return
    limits = _limits_of(listing, project)
    always = _reading_of(project, set()).entries
    if listing.kind not in ("pyproject", "poetry", "pdm", "pdm.lock"):
        # The side is another file, and the project's own changes only where it has a bound.
        bounded = {entry.name for entry in always if entry.specifier}
        limits = [limit for limit in limits if limit.entry.name in bounded]
    elif not listing.by_uv and listing.kind != "poetry":
        # With other installers, two extras need not go together.
        only_in_parts = {entry.name for entry in listing.entries if entry.role == "direct"}
        only_in_parts -= {entry.name for entry in always}
        limits = [limit for limit in limits if limit.entry.name not in only_in_parts]
    listing.locked_with += limits


def _exported_parts(text: str, project: Document) -> set[Part]:
    """Return what the `uv export` in a file's first lines chose."""
    command = re.findall(r"uv export.*", text)[0]
    offered = offered_parts(project.data)
    groups = [name for kind, name in offered if kind == "group"]

    def named(option: str) -> list[str]:
        return re.findall(rf"--{option}[ =](\S+)", command)

    parts = parts_of("extra", named("extra")) | parts_of("group", [*named("group"), *named("only-group")])
    parts |= {part for part in offered if f"--all-{part[0]}s" in command}
    if not re.search("--no-default-groups|--only-group", command):
        parts |= parts_of("group", uv_default_groups(groups, table_at(project.data, "tool", "uv")))
    refused = parts_of("extra", named("no-extra")) | parts_of("group", named("no-group"))
    if "--no-dev" in command:
        refused.add(("group", "dev"))
    return parts - refused


def _reading_of(project: Document, parts: set[Part]) -> Listing:
    """Return the project's requirements with just these extras and groups."""
    groups = tuple(name for kind, name in parts if kind == "group")
    extras = tuple(name for kind, name in parts if kind == "extra")
    try:
        return read_pyproject(project, Choice(None, groups, extras), with_defaults=False)
    except UsageError:
        # The lock is what is installed, whatever has become of the project's file.
        return Listing("pyproject")


def _limits_of(listing: Listing, project: Document) -> list[Limit]:
    """Return the bounds of the unused parts. One that uv locks apart still has to fit the project's pins."""
    pinned = {entry.name for entry in _reading_of(project, set()).entries if entry.pin}
    limits = []
    for (kind, name), own, is_apart in _unused(listing, project):
        limits += bounds_of_unused(
            kind, name, [entry for entry in own if not is_apart or entry.name in pinned]
        )
    return limits


def _add_fork(listing: Listing, project: Document, locked_twice: set[str]) -> None:
    """Note the installed part that uv locks apart from an unused one, if there is one."""
    installed = offered_parts(project.data) & listing.installed_parts
    if chosen := sorted(_in_conflict(project, installed) & installed):
        shared = {entry.name for _, own, is_apart in _unused(listing, project) if is_apart for entry in own}
        kind, name = chosen[0]
        option = "--optional" if kind == "extra" else "--group"
        listing.fork = Fork(project.path.parent, (option, name), frozenset(shared | locked_twice))


def _unused(listing: Listing, project: Document) -> Iterator[tuple[Part, list[Entry], bool]]:
    """Yield each unused part, its own requirements, and whether uv locks it apart from the installed ones."""
    offered = offered_parts(project.data)
    installed = offered & listing.installed_parts
    apart = _in_conflict(project, installed) - installed
    required = _reading_of(project, installed).entries
    for part in sorted(offered - installed):
        reading = _reading_of(project, {part})
        own = [entry for entry in reading.entries if entry not in required]
        # A part that includes a conflicting one is locked apart too.
        yield part, own, bool(reading.installed_parts & apart)


def _in_conflict(project: Document, installed: set[Part]) -> set[Part]:
    return {part for conflict in _conflicts(project) if conflict & installed for part in conflict}


def _conflicts(project: Document) -> list[set[Part]]:
    """Return each set of extras and groups of which uv installs only one."""
    conflicts = []
    for items in table_at(project.data, "tool", "uv").get("conflicts", []):
        extras = parts_of("extra", [item["extra"] for item in items if "extra" in item])
        groups = parts_of("group", [item["group"] for item in items if "group" in item])
        conflicts.append(extras | groups)
    return conflicts
