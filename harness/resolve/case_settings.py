"""The settings for a case whose header names indexes of its own."""

import os
import re
from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from harness.core.case_indexes import CaseIndexes, NamedIndex
from harness.core.model import Case
from harness.resolve.settings import FIRST_INDEX, IndexSettings, local_path, named_index, read_settings
from harness.system.secrecy import expand_variables, register_index_tokens


@cache
def case_settings(header: CaseIndexes, here: Path) -> IndexSettings:
    """Return the project's settings, with the case's indexes before the project's."""
    project = read_settings(header.folder, here)
    general_indexes = [index for index in header.indexes if not index.explicit]
    default = next((_address(index, header) for index in general_indexes if index.default), None)
    first_indexes = [_address(index, header) for index in general_indexes if not index.default]
    if default and project.indexes:
        # uv asks the default last, and so would ask the others before the case's own.
        first_indexes.append(default)
    usual_strategy = FIRST_INDEX if general_indexes else project.strategy
    return replace(
        project,
        default=default or project.default,
        indexes=tuple(dict.fromkeys([*first_indexes, *project.indexes])),
        strategy=header.strategy or usual_strategy,
        from_files=bool(general_indexes),
        files_links=tuple(_location(link, header) for link in header.find_links),
        no_index=header.no_index or project.no_index,
        insecure_hosts=(*project.insecure_hosts, *header.insecure_hosts),
        sources=_sources(header),
    )


def with_sources_of(case: Case, settings: IndexSettings, present: Collection[str]) -> IndexSettings:
    """Return a side's settings with the case's sources, but for the packages that are `present` there."""
    if not case.indexes:
        return settings
    sources = dict(_sources(case.indexes))
    if case.indexes.no_index:
        sources = _linked_packages(case, case.indexes) | sources
    absent_sources = {
        pattern: url
        for pattern, url in sources.items()
        if not any(fnmatchcase(name, pattern) for name in present)
    }
    return replace(settings, sources=tuple((absent_sources | dict(settings.sources)).items()))


def _linked_packages(case: Case, header: CaseIndexes) -> dict[str, str]:
    """Return the first of the find-links that has each package. Only folders are looked into."""
    links = [_location(link, header) for link in header.find_links]
    link_by_package: dict[str, str] = {}
    for link in links:
        folder = local_path(link, header.folder)
        if folder is None:
            continue
        for file in folder.glob("*-*"):
            name = canonicalize_name(re.split(r"-\d", file.name)[0])
            link_by_package.setdefault(name, link)
    if links:
        for need in case.reported.packages:
            link_by_package.setdefault(need.name, links[0])
    return link_by_package


def _sources(header: CaseIndexes) -> tuple[tuple[str, str], ...]:
    addresses = {index.name: _address(index, header) for index in header.indexes}
    return tuple((package, addresses[name]) for package, name in header.sources)


def _address(index: NamedIndex, header: CaseIndexes) -> str:
    """Return the URL of one of the case's indexes, with the credentials that uv's variables give its name."""
    location = _location(index.url, header)
    if location.startswith("file:"):
        return location
    return named_index({"name": index.name, "url": location})


def _location(written: str, header: CaseIndexes) -> str:
    """Return the URL for what a header wrote, which may have variables or be a path from its folder."""
    location = expand_variables(written, os.environ)
    if urlsplit(location).scheme:
        register_index_tokens(location)
        return location
    return (header.folder / location).resolve().as_uri()
