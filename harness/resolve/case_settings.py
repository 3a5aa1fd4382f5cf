"""The settings for a case whose header names indexes of its own."""

import os
import re
from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from harness.core.case_indexes import CaseIndexes, NamedIndex
from harness.core.model import Case
from harness.resolve.settings import FIRST_INDEX, IndexSettings, local_path, named_index, read_settings
from harness.system.secrecy import expanded, note_index


@cache
def case_settings(own: CaseIndexes) -> IndexSettings:
    """Return the project's settings, with the case's indexes before the project's."""
    project = read_settings(own.folder)
    general = [index for index in own.indexes if not index.explicit]
    default = next((_address(index, own) for index in general if index.default), None)
    first = [_address(index, own) for index in general if not index.default]
    if default and project.indexes:
        # uv asks the default last, and so would ask the others before the case's own.
        first.append(default)
    return replace(
        project,
        default=default or project.default,
        indexes=tuple(dict.fromkeys([*first, *project.indexes])),
        strategy=own.strategy or (FIRST_INDEX if general else project.strategy),
        from_files=bool(general),
        files_links=tuple(_location(link, own) for link in own.find_links),
        no_index=own.no_index or project.no_index,
        insecure_hosts=(*project.insecure_hosts, *own.insecure_hosts),
        sources=_sources(own),
    )


def with_sources_of(case: Case, settings: IndexSettings, present: Collection[str]) -> IndexSettings:
    """Return a side's settings with the case's sources, but for the packages that are `present` there."""
    if not case.indexes:
        return settings
    sources = dict(_sources(case.indexes))
    if case.indexes.no_index:
        sources = _linked_packages(case, case.indexes) | sources
    lacking = {
        pattern: url
        for pattern, url in sources.items()
        if not any(fnmatchcase(name, pattern) for name in present)
    }
    return replace(settings, sources=tuple((lacking | dict(settings.sources)).items()))


def _linked_packages(case: Case, own: CaseIndexes) -> dict[str, str]:
    """Return the first of the find-links that has each package. Only folders are looked into."""
    links = [_location(link, own) for link in own.find_links]
    found: dict[str, str] = {}
    for link in links:
        folder = local_path(link)
        for file in folder.glob("*-*") if folder else ():
            found.setdefault(canonicalize_name(re.split(r"-\d", file.name)[0]), link)
    for need in case.reported.packages if links else ():
        found.setdefault(need.name, links[0])
    return found


def _sources(own: CaseIndexes) -> tuple[tuple[str, str], ...]:
    addresses = {index.name: _address(index, own) for index in own.indexes}
    return tuple((package, addresses[name]) for package, name in own.sources)


def _address(index: NamedIndex, own: CaseIndexes) -> str:
    location = _location(index.url, own)
    if location.startswith("file:"):
        return location
    return named_index({"name": index.name, "url": location})


def _location(written: str, own: CaseIndexes) -> str:
    location = expanded(written, os.environ)
    if urlsplit(location).scheme:
        note_index(location)
        return location
    return (own.folder / location).resolve().as_uri()
