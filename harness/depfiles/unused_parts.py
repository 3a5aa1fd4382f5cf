"""The extras and groups that a side does not install, and what they mean for an upgrade of its lock."""

import re
from collections.abc import Iterator

from harness.core.errors import UsageError
from harness.depfiles.interface import DependencyFile, Format
from harness.depfiles.listing import Choice, Limit, Listing, parts_of, table_at, uv_default_groups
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
    for document in documents:
        listing.locked_with += _limits(document, listing)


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


def _limits(project: Document, listing: Listing) -> Iterator[Limit]:
    """Yield the bounds of the unused parts. uv locks apart those that conflict with an installed one."""
    apart: set[Part] = set()
    for conflict in table_at(project.data, "tool", "uv").get("conflicts", []):
        parts = {
            part
            for item in conflict
            for kind in item.keys() - {"package"}
            for part in parts_of(kind, [item[kind]])
        }
        if parts & listing.installed_parts:
            apart |= parts
    offered = offered_parts(project.data)
    installed = _reading_of(project, offered & listing.installed_parts).entries
    for kind, name in sorted(offered - listing.installed_parts):
        reading = _reading_of(project, {(kind, name)})
        # A part that includes a conflicting one is locked apart too.
        if reading.installed_parts.isdisjoint(apart - listing.installed_parts):
            for entry in reading.entries:
                if entry.specifier and entry not in installed:
                    yield Limit(entry, f"the {kind} {name}, which is not installed,")
