"""[tool.uv.sources], which says that a requirement comes from a URL, a path, a workspace or an index."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from harness.core.markers import pythons_where
from harness.depfiles.listing import WORKSPACE_URL, Entry, as_list, own_spellings
from harness.depfiles.origin import absolute
from harness.resolve.package_files import git_url, in_subdirectory
from harness.resolve.settings import Toml, named_index


def sources_by_package(uv_table: Toml) -> dict[str, Any]:
    return {canonicalize_name(name): sources for name, sources in uv_table.get("sources", {}).items()}


def with_source_url(entry: Entry, sources: Any, active: Collection[str]) -> Entry:
    """Return the entry with the URL of the first of its sources that applies, if that has one."""
    applicable = _applicable(sources, active)
    if not applicable:
        return entry
    source = applicable[0]
    if source.get("workspace"):
        return replace(entry, url=WORKSPACE_URL, specifier="")
    archive = in_subdirectory(source.get("path") or source.get("url"), source.get("subdirectory"))
    if url := archive or git_url(source):
        return replace(entry, url=url, specifier="")
    return entry


def index_sources(uv_tables: Sequence[Toml], active: Collection[str] | None, path: Path) -> list[Entry]:
    """Return a constraint for each package that these [tool.uv] tables take from a named index.

    The last table counts most. `active` are the installed extras and groups, or None where that is not known.
    """
    indexes = {}
    package_sources = {}
    for table in uv_tables:
        indexes.update({index["name"]: index for index in table.get("index", []) if "name" in index})
        package_sources.update(sources_by_package(table))
    entries = []
    for name, sources in package_sources.items():
        for source in reversed(_applicable(sources, active)):
            if "index" in source:
                (index_name,) = own_spellings("index", [source["index"]], indexes, path)
                address = _index_address(indexes[index_name], path.parent)
                pythons = pythons_where(source.get("marker", ""))
                entries.append(Entry(name, pythons=pythons, role="constraint", index=address))
    return entries


def _index_address(index: Toml, folder: Path) -> str:
    if "://" in index["url"]:
        return named_index(index)
    return absolute(index["url"], folder).as_uri()


def _applicable(sources: Any, active: Collection[str] | None) -> list[Toml]:
    """Return those of a package's sources that hold on this system with the `active` extras and groups."""
    if not sources:
        return []
    return [
        source
        for source in as_list(sources)
        if pythons_where(source.get("marker", "")) and _is_for_an_active_part(source, active)
    ]


def _is_for_an_active_part(source: Toml, active: Collection[str] | None) -> bool:
    part = source.get("extra") or source.get("group")
    if active is None or not part:
        return True
    return canonicalize_name(part) in map(canonicalize_name, active)
