"""The extras and groups that a side does not install, and what they mean for an upgrade of its lock."""

import re
from collections import Counter

from harness.core.errors import UsageError
from harness.depfiles.interface import DependencyFile, Format
from harness.depfiles.listing import Choice, Fork, Limit, Listing, parts_of, table_at, uv_default_groups
from harness.depfiles.projects import PYPROJECT
from harness.depfiles.pyproject import offered_parts, read_pyproject
from harness.project.document import Document

Part = tuple[str, str]


def add_unused_parts(listing: Listing, file: DependencyFile, kind: Format) -> None:
    """Note what a lock's tool has to satisfy beside the side's own requirements."""
    origin = file.projects.origin
    if kind.name not in ("uv.lock", "poetry.lock") and not listing.exported_by_uv:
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
        _add_bounds(listing, document, {name for name, count in versions.items() if count > 1})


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


def _add_bounds(listing: Listing, project: Document, locked_twice: set[str]) -> None:
    """Note the bounds of the unused parts. uv locks apart those that conflict with an installed one."""
    offered = offered_parts(project.data)
    installed = offered & listing.installed_parts
    in_conflict = {part for conflict in _conflicts(project) if conflict & installed for part in conflict}
    required = _reading_of(project, installed).entries
    shared = set(locked_twice)
    for kind, name in sorted(offered - installed):
        reading = _reading_of(project, {(kind, name)})
        own = [entry for entry in reading.entries if entry not in required]
        # A part that includes a conflicting one is locked apart too.
        if reading.installed_parts & (in_conflict - installed):
            shared.update(entry.name for entry in own)
        else:
            source = f"the {kind} {name}, which is not installed,"
            listing.locked_with += [Limit(entry, source) for entry in own if entry.specifier]
    if chosen := sorted(in_conflict & installed):
        kind, name = chosen[0]
        option = "--optional" if kind == "extra" else "--group"
        listing.fork = Fork(project.path.parent, (option, name), frozenset(shared))


def _conflicts(project: Document) -> list[set[Part]]:
    """Return each set of extras and groups of which uv installs only one."""
    conflicts = []
    for items in table_at(project.data, "tool", "uv").get("conflicts", []):
        extras = parts_of("extra", [item["extra"] for item in items if "extra" in item])
        groups = parts_of("group", [item["group"] for item in items if "group" in item])
        conflicts.append(extras | groups)
    return conflicts
