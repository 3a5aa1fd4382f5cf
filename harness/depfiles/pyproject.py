"""pyproject.toml, by the standard's tables and by uv's, Poetry's and PDM's."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from harness.core.markers import pythons_where
from harness.depfiles.listing import (
    Choice,
    Entry,
    Listing,
    chosen,
    entry_of,
    lenient_requirement,
    parts_of,
    table_at,
    uv_default_groups,
)
from harness.depfiles.origin import absolute
from harness.depfiles.pdm import add_pdm
from harness.depfiles.poetry import add_poetry, with_included
from harness.project.document import Document, KeyPath
from harness.resolve.package_files import git_url, in_subdirectory
from harness.resolve.settings import named_index


def states_dependencies(data: Mapping[str, Any]) -> bool:
    """Otherwise only its build backend knows them."""
    dynamic = "project" not in data or "dependencies" in data["project"].get("dynamic", [])
    return not dynamic or "dependencies" in table_at(data, "tool", "poetry")


def read_pyproject(document: Document, choice: Choice, with_defaults: bool = True) -> Listing:
    """An entry's `url` may be a path, from the file's folder."""
    data, path = document.data, document.path
    project, tools = data.get("project", {}), data.get("tool", {})
    poetry, uv, pdm = (tools.get(name, {}) for name in ("poetry", "uv", "pdm"))
    # Poetry may be no more than the build backend of a project that uv installs.
    by_poetry = poetry and (not uv or poetry.keys() & {"dependencies", "dev-dependencies", "group", "source"})
    kind = "poetry" if by_poetry else "pdm" if pdm.keys() - {"build", "version"} and not uv else "pyproject"
    listing = Listing(kind, python=project.get("requires-python", ""))
    extras = chosen(
        "extra", choice.extras, [*project.get("optional-dependencies", {}), *poetry.get("extras", {})], path
    )
    wanted = groups_of(document, choice, with_defaults, kind)

    lists: list[KeyPath] = [("project", "dependencies")]
    lists += [("project", "optional-dependencies", extra) for extra in extras]
    lists += [
        (*table, group)
        for table in (("dependency-groups",), ("tool", "pdm", "dev-dependencies"))
        for group in wanted
    ]
    lists += [("tool", "uv", "dev-dependencies")] * ("dev" in wanted)
    sources = {canonicalize_name(name): source for name, source in uv.get("sources", {}).items()}
    entries = list(_standard(document, lists))
    listing.active = {*extras, *wanted, *(str(keys[-1]) for keys in lists[1:])}
    listing.installed_parts = parts_of("extra", extras) | parts_of("group", wanted)
    for keys in lists[1:]:
        if keys[0] in ("project", "dependency-groups"):
            listing.installed_parts |= parts_of("extra" if keys[0] == "project" else "group", [str(keys[-1])])
    listing.unused_parts = offered_parts(data) - listing.installed_parts
    listing.entries += [
        _sourced(entry, sources.get(canonicalize_name(entry.name)), listing.active) for entry in entries
    ]
    bounds = _standard(document, [("tool", "uv", "constraint-dependencies")])
    listing.entries += [replace(entry, role="constraint") for entry in bounds]
    if poetry:
        add_poetry(document, listing, extras, wanted)
    add_pdm(pdm, listing)
    return listing


def groups_of(document: Document, choice: Choice, with_defaults: bool, kind: str) -> list[str]:
    """Those that were chosen, and those that the project's tool installs unasked."""
    poetry, named = table_at(document.data, "tool", "poetry"), _group_names(document.data)
    if not with_defaults:
        defaults = []
    elif kind in ("poetry", "pdm"):
        defaults = [name for name in named if not table_at(poetry, "group", name).get("optional")]
    else:
        defaults = uv_default_groups(named, table_at(document.data, "tool", "uv"))
    return with_included(poetry, [*chosen("group", choice.groups, named, document.path), *defaults])


def offered_parts(data: Mapping[str, Any]) -> set[tuple[str, str]]:
    """Return all of a project's extras and groups."""
    extras = [
        *table_at(data, "project", "optional-dependencies"),
        *table_at(data, "tool", "poetry", "extras"),
    ]
    return parts_of("extra", extras) | parts_of("group", _group_names(data))


def _group_names(data: Mapping[str, Any]) -> list[str]:
    poetry, uv, pdm = (table_at(data, "tool", name) for name in ("poetry", "uv", "pdm"))
    named = [*data.get("dependency-groups", {}), *poetry.get("group", {}), *pdm.get("dev-dependencies", {})]
    if "dev-dependencies" in uv or "dev-dependencies" in poetry:
        named.append("dev")
    return named


def index_sources(
    tables: Sequence[Mapping[str, Any]], active: Collection[str] | None, path: Path
) -> list[Entry]:
    """What these [tool.uv] tables take from named indexes; the last one counts. `active` are the extras and
    groups that are installed, or None where that is not known.
    """
    indexes = {
        index["name"]: index for table in tables for index in table.get("index", []) if "name" in index
    }
    sources = {
        canonicalize_name(name): one for table in tables for name, one in table.get("sources", {}).items()
    }
    entries = []
    for name, source in sources.items():
        for one in reversed([one for one in _applying(source, active) if "index" in one]):
            (index,) = chosen("index", [one["index"]], indexes, path)
            url = indexes[index]["url"]
            address = named_index(indexes[index]) if "://" in url else absolute(url, path.parent).as_uri()
            entries.append(
                Entry(name, pythons=pythons_where(one.get("marker", "")), role="constraint", index=address)
            )
    return entries


def _applying(source: Any, active: Collection[str] | None) -> list[Any]:
    each = source if isinstance(source, list) else [source] if source else []
    chosen_ones = {None, *map(canonicalize_name, active or ())}
    return [
        one
        for one in each
        if pythons_where(one.get("marker", ""))
        and (
            active is None
            or (canonicalize_name(one.get("extra") or one.get("group") or "") or None) in chosen_ones
        )
    ]


def _standard(document: Document, lists: list[KeyPath]) -> Iterator[Entry]:
    """Adds to `lists` the groups that a group includes, and the project's own extras that it names."""
    data = document.data
    project = data.get("project", {})
    for position, keys in enumerate(lists):
        if keys in lists[:position]:
            continue
        for index, item in enumerate(table_at(data, *map(str, keys))):
            if isinstance(item, dict):
                (group,) = chosen("group", [item["include-group"]], data["dependency-groups"], document.path)
                lists.append(("dependency-groups", group))
                continue
            try:
                entry = entry_of(
                    lenient_requirement(_as_standard(item)), document.path, document.line((*keys, index))
                )
            except ValueError:
                raise document.error((*keys, index), f"{item!r} is not a requirement") from None
            if entry.name == canonicalize_name(project.get("name", "")):
                own = chosen("extra", entry.extras, project.get("optional-dependencies", {}), document.path)
                lists += [("project", "optional-dependencies", extra) for extra in own]
            else:
                yield entry


def _sourced(entry: Entry, source: Any, active: Collection[str]) -> Entry:
    """With the URL that [tool.uv.sources] gives it. A member of the workspace has the URL `workspace:`."""
    for one in _applying(source, active)[:1]:
        archive = in_subdirectory(one.get("path") or one.get("url"), one.get("subdirectory"))
        url = "workspace:" if one.get("workspace") else archive or git_url(one)
        return replace(entry, url=url, specifier="") if url else entry
    return entry


def _as_standard(requirement: str) -> str:
    """PDM writes a local project as `-e file:///${PROJECT_ROOT}/lib#egg=lib`."""
    text = requirement.removeprefix("-e ").replace("file:///${PROJECT_ROOT}/", "file:")
    return re.sub(r"^(\S+)#egg=([\w.-]+(?:\[.*\])?)$", r"\2 @ \1", text)


def standard_requirements(data: Mapping[str, Any], listing: Listing) -> Iterator[tuple[str, list[str]]]:
    """Yield each requirement that the side installs, with the options that name its table."""
    lists = [(table_at(data, "project").get("dependencies", []), list[str]())]
    for name, texts in table_at(data, "project", "optional-dependencies").items():
        if listing.installs("extra", name):
            lists.append((texts, ["--optional", name]))
    for name, texts in table_at(data, "dependency-groups").items():
        if listing.installs("group", name):
            lists.append((texts, ["--group", name]))
    if listing.installs("group", "dev"):
        lists.append((table_at(data, "tool", "uv").get("dev-dependencies", []), ["--dev"]))
    return ((text, table) for texts, table in lists for text in texts if isinstance(text, str))
