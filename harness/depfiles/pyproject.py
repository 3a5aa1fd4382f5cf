"""pyproject.toml, by the standard's tables and by uv's, Poetry's and PDM's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from packaging.utils import canonicalize_name

from harness.depfiles.listing import (
    Entry,
    InstallChoice,
    Listing,
    OptionalPart,
    entry_of,
    lenient_requirement,
    own_spellings,
    parts_of,
    table_at,
    uv_default_groups,
)
from harness.depfiles.pdm import add_pdm
from harness.depfiles.poetry import add_poetry, with_included_groups
from harness.depfiles.uv_sources import sources_by_package, with_source_url
from harness.project.document import Document, KeyPath
from harness.resolve.settings import Toml


def states_dependencies(pyproject: Toml) -> bool:
    """Return whether the file lists the requirements. Otherwise only the build backend knows them."""
    is_dynamic = "project" not in pyproject or "dependencies" in pyproject["project"].get("dynamic", [])
    return not is_dynamic or "dependencies" in table_at(pyproject, "tool", "poetry")


def read_pyproject(document: Document, choice: InstallChoice, *, with_defaults: bool = True) -> Listing:
    """Return what the file asks for with the chosen extras and groups.

    `with_defaults` adds the groups that its tool installs unasked. An entry's `url` may be a path, from the
    file's folder.
    """
    pyproject = document.data
    kind = _kind(pyproject)
    listing = Listing(kind, python=table_at(pyproject, "project").get("requires-python", ""))
    extras = own_spellings("extra", choice.extras, _extra_names(pyproject), document.path)
    groups = groups_of(document, choice, kind, with_defaults=with_defaults)

    list_keys = _installed_lists(extras, groups)
    entries = _read_lists(document, list_keys)
    listing.active_names = {*extras, *groups}
    listing.installed_parts = parts_of("extra", extras) | parts_of("group", groups)
    # The first list is the project's own. Reading has added those that the others bring along.
    for keys in list_keys[1:]:
        name = str(keys[-1])
        listing.active_names.add(name)
        if keys[0] == "project":
            listing.installed_parts |= parts_of("extra", [name])
        elif keys[0] == "dependency-groups":
            listing.installed_parts |= parts_of("group", [name])
    listing.unused_parts = offered_parts(pyproject) - listing.installed_parts

    sources = sources_by_package(table_at(pyproject, "tool", "uv"))
    listing.entries += [
        with_source_url(entry, sources.get(entry.name), listing.active_names) for entry in entries
    ]
    constraints = _read_lists(document, [("tool", "uv", "constraint-dependencies")])
    listing.entries += [replace(entry, role="constraint") for entry in constraints]
    if table_at(pyproject, "tool", "poetry"):
        add_poetry(document, listing, extras, groups)
    add_pdm(table_at(pyproject, "tool", "pdm"), listing)
    return listing


def _kind(pyproject: Toml) -> str:
    """Return the name of the format, which depends on the tool that installs the project."""
    poetry = table_at(pyproject, "tool", "poetry")
    uv = table_at(pyproject, "tool", "uv")
    pdm = table_at(pyproject, "tool", "pdm")
    # Poetry or PDM may be no more than the build backend of a project that uv installs.
    if poetry and (not uv or poetry.keys() & {"dependencies", "dev-dependencies", "group", "source"}):
        return "poetry"
    if pdm.keys() - {"build", "version"} and not uv:
        return "pdm"
    return "pyproject"


def _installed_lists(extras: Sequence[str], groups: Sequence[str]) -> list[KeyPath]:
    """Return the keys of each list of requirements that is installed with these extras and groups."""
    list_keys: list[KeyPath] = [("project", "dependencies")]
    list_keys += [("project", "optional-dependencies", extra) for extra in extras]
    list_keys += [("dependency-groups", group) for group in groups]
    list_keys += [("tool", "pdm", "dev-dependencies", group) for group in groups]
    if "dev" in groups:
        list_keys.append(("tool", "uv", "dev-dependencies"))
    return list_keys


def groups_of(document: Document, choice: InstallChoice, kind: str, *, with_defaults: bool) -> list[str]:
    """Return the chosen groups, and `with_defaults` also those that the project's tool installs unasked."""
    poetry = table_at(document.data, "tool", "poetry")
    offered_groups = _group_names(document.data)
    if not with_defaults:
        defaults = []
    elif kind in ("poetry", "pdm"):
        defaults = [name for name in offered_groups if not table_at(poetry, "group", name).get("optional")]
    else:
        defaults = uv_default_groups(offered_groups, table_at(document.data, "tool", "uv"))
    chosen_groups = own_spellings("group", choice.groups, offered_groups, document.path)
    return with_included_groups(poetry, [*chosen_groups, *defaults])


def offered_parts(pyproject: Toml) -> set[OptionalPart]:
    """Return all of a project's extras and groups."""
    return parts_of("extra", _extra_names(pyproject)) | parts_of("group", _group_names(pyproject))


def _extra_names(pyproject: Toml) -> list[str]:
    return [
        *table_at(pyproject, "project", "optional-dependencies"),
        *table_at(pyproject, "tool", "poetry", "extras"),
    ]


def _group_names(pyproject: Toml) -> list[str]:
    poetry = table_at(pyproject, "tool", "poetry")
    names = [
        *table_at(pyproject, "dependency-groups"),
        *table_at(poetry, "group"),
        *table_at(pyproject, "tool", "pdm", "dev-dependencies"),
    ]
    if "dev-dependencies" in table_at(pyproject, "tool", "uv") or "dev-dependencies" in poetry:
        names.append("dev")
    return names


def _read_lists(document: Document, list_keys: list[KeyPath]) -> list[Entry]:
    """Return the requirements in the lists with these keys.

    A list may include a group, or name the project's own extras. Those join `list_keys`, and are read too.
    """
    pyproject = document.data
    project = pyproject.get("project", {})
    entries = []
    for list_number, keys in enumerate(list_keys):
        if keys in list_keys[:list_number]:
            continue
        for position, written in enumerate(table_at(pyproject, *map(str, keys))):
            if isinstance(written, dict):
                (group,) = own_spellings(
                    "group", [written["include-group"]], pyproject["dependency-groups"], document.path
                )
                list_keys.append(("dependency-groups", group))
                continue
            entry = _entry_at(document, (*keys, position), written)
            if entry.name == canonicalize_name(project.get("name", "")):
                offered_extras = project.get("optional-dependencies", {})
                for extra in own_spellings("extra", entry.extras, offered_extras, document.path):
                    list_keys.append(("project", "optional-dependencies", extra))
            else:
                entries.append(entry)
    return entries


def _entry_at(document: Document, keys: KeyPath, text: str) -> Entry:
    try:
        requirement = lenient_requirement(_as_standard(text))
        return entry_of(requirement, document.path, document.line(keys))
    except ValueError:
        raise document.error(keys, f"{text!r} is not a requirement") from None


def _as_standard(requirement: str) -> str:
    """Rewrite PDM's local project, `-e file:///${PROJECT_ROOT}/lib#egg=lib`, as `lib @ file:lib`."""
    text = requirement.removeprefix("-e ").replace("file:///${PROJECT_ROOT}/", "file:")
    return re.sub(r"^(\S+)#egg=([\w.-]+(?:\[.*\])?)$", r"\2 @ \1", text)


def standard_requirements(pyproject: Toml, listing: Listing) -> Iterator[tuple[str, list[str]]]:
    """Yield each requirement that the side installs, with the options that name its table to `uv add`."""
    lists: list[tuple[list[Any], list[str]]] = [(table_at(pyproject, "project").get("dependencies", []), [])]
    for name, requirements in table_at(pyproject, "project", "optional-dependencies").items():
        if listing.installs("extra", name):
            lists.append((requirements, ["--optional", name]))
    for name, requirements in table_at(pyproject, "dependency-groups").items():
        if listing.installs("group", name):
            lists.append((requirements, ["--group", name]))
    if listing.installs("group", "dev"):
        lists.append((table_at(pyproject, "tool", "uv").get("dev-dependencies", []), ["--dev"]))
    for requirements, table_options in lists:
        for requirement in requirements:
            # A group may also have tables, which include other groups.
            if isinstance(requirement, str):
                yield requirement, table_options
