"""Finds where a side's packages come from, and writes the lines that say so in a new case's header."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from packaging.version import Version

from harness.core.case_indexes import CaseIndexes, NamedIndex
from harness.core.errors import UsageError
from harness.resolve.index import PYPI, Index, explaining_index_errors, own_indexes, version_of
from harness.resolve.resolution import Resolution
from harness.resolve.settings import IndexSettings, local_path, variable_part
from harness.resolve.uv_files import is_flat
from harness.system.secrecy import MASK, redacted, without_user
from harness.system.source_files import repository_of


class Origins:
    """The indexes and folders that a side's files name, beyond the settings of this machine.

    `urls` has the address of each of the side's packages that comes from no index.
    """

    def __init__(self, settings: IndexSettings, urls: Mapping[str, str]) -> None:
        self._settings = settings
        self._own = own_indexes(settings)
        wheels = {name: local_path(url.partition("#")[0], settings.here) for name, url in urls.items()}
        self._wheel_folders = {name: wheel.parent.as_uri() for name, wheel in wheels.items() if wheel}

    @classmethod
    def of(cls, side: Resolution) -> Self:
        assert side.request.indexes
        return cls(side.request.indexes, side.urls)

    def has_any(self, versions: Mapping[str, str]) -> bool:
        """Return whether one of these releases comes from a place of the side's own."""
        return any(self._place_of(name, version) for name, version in versions.items())

    def check_can_be_written(self) -> None:
        """Raise UsageError if a header could not lead to the same packages without holding a secret."""
        own = self._own
        urls = [own.default, *own.indexes, *own.files_links, *dict(own.sources).values()]
        for url in filter(None, urls):
            if MASK in _without_secrets(url):
                raise UsageError(
                    f"a case has to name the index {redacted(url)}, whose address holds a secret. "
                    "In your dependency file, write that part as ${NAME}, and set the variable."
                )
        if own.default and self._is_flat(own.default):
            raise UsageError(
                f"a case cannot have the list of files {redacted(own.default)} as its default index. "
                "Name it with --find-links and --no-index in a requirements file, and give that."
            )

    def for_case(self, versions: Mapping[str, str], folder: Path) -> CaseIndexes | None:
        """Return the indexes of a case in that folder, with the credentials. None if it needs none.

        Each of these packages that one of the side's own places has is tied to that place. Another release
        or a later date then cannot bring in a stranger's package of the same name.
        """
        own = self._own
        general = [url for url in own.indexes if not self._is_flat(url)]
        links = list(filter(self._is_flat, own.indexes))
        links += map(self._with_full_path, own.files_links)
        sources: dict[str, str] = {}
        if own.no_index:
            # No stranger's package can come in then, and uv would not look into a source.
            links += [self._wheel_folders[name] for name in versions if name in self._wheel_folders]
        else:
            sources.update(own.sources)
            for name, version in sorted(versions.items()):
                if place := self._place_of(name, version):
                    sources[name] = self._with_full_path(place)

        indexes: dict[str, NamedIndex] = {}
        for url in filter(None, (*general, own.default, *sources.values())):
            if url not in indexes:
                name = _name_for(url, [index.name for index in indexes.values()])
                is_default = url == own.default
                is_explicit = url not in general and not is_default
                indexes[url] = NamedIndex(name, url, is_explicit, is_default)
        if not indexes and not links and not own.no_index:
            return None
        return CaseIndexes(
            folder,
            tuple(indexes.values()),
            tuple(dict.fromkeys(links)),
            own.no_index,
            own.strategy if general else None,
            own.insecure_hosts,
            tuple((package, indexes[url].name) for package, url in sources.items()),
        )

    def with_sources_for(self, side: Resolution, case: CaseIndexes) -> Resolution:
        """Return the side, with its own source for each package that the case ties to one.

        The environments between the two then take each version from where it is.
        """
        settings = self._settings
        sources = dict(settings.sources)
        for name, _ in case.sources:
            if name in side.pins and not settings.no_index:
                sources[name] = self._place_of(name, side.pins[name]) or settings.default or PYPI
        indexes = replace(settings, sources=tuple(sources.items()))
        return replace(side, request=replace(side.request, indexes=indexes))

    def _with_full_path(self, place: str) -> str:
        """Return a URL as it is, and a path in full. In a header, a path would start in the case's folder."""
        if urlsplit(place).scheme:
            return place
        return os.path.join(self._settings.here, os.path.expanduser(place))

    def _is_flat(self, index: str) -> bool:
        return is_flat(index, self._settings.here)

    def _place_of(self, name: str, version: str) -> str | None:
        """Return the first of the side's own indexes and folders that has this release."""
        own = self._own
        if name in self._wheel_folders:
            return self._wheel_folders[name]
        if self._settings.source_of(name):
            return own.source_of(name)
        # An address of links that does not end in .html would be taken for an index.
        places = [link for link in own.files_links if self._is_flat(link)]
        if not own.no_index:
            places += own.indexes
            if own.default:
                places.append(own.default)
        return next((place for place in places if _has_release(self._settings, place, name, version)), None)


def _has_release(settings: IndexSettings, place: str, name: str, version: str) -> bool:
    with explaining_index_errors(f"list the releases of {name}"):
        files = Index(replace(settings.with_only_index(place), no_index=False)).files(name)
    return Version(version) in map(version_of, files)


def _name_for(url: str, taken: list[str]) -> str:
    """Return a name after its host, so that the variables of one host's credentials never reach another."""
    host = urlsplit(redacted(url)).hostname or "folder"
    stem = re.sub(r"[^a-z0-9]+", "-", host.lower()).strip("-")
    names = [stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2))]
    return next(name for name in names if name not in taken)


def header_lines(indexes: CaseIndexes) -> list[str]:
    """Return the lines of [tool.uv] for these indexes, without their credentials."""
    lines = []
    if indexes.no_index:
        lines.append("no-index = true")
    if indexes.find_links:
        links = [_as_written(link, indexes.folder) for link in indexes.find_links]
        lines.append(f"find-links = {_toml(links)}")
    if indexes.strategy:
        lines.append(f"index-strategy = {_toml(indexes.strategy)}")
    if indexes.insecure_hosts:
        lines.append(f"allow-insecure-host = {_toml(list(indexes.insecure_hosts))}")
    for index in indexes.indexes:
        lines += ["", *_index_table(index, indexes.folder)]
    if indexes.sources:
        lines += ["", "[tool.uv.sources]"]
        lines += [f"{_toml(package)} = {{ index = {_toml(name)} }}" for package, name in indexes.sources]
    return lines


def _index_table(index: NamedIndex, folder: Path) -> list[str]:
    lines = [
        "[[tool.uv.index]]",
        f"name = {_toml(index.name)}",
        f"url = {_toml(_as_written(index.url, folder))}",
    ]
    if index.explicit:
        lines.append("explicit = true")
    if index.default:
        lines.append("default = true")
    if is_flat(index.url, folder):
        lines.append('format = "flat"')
    return lines


def notes_on(indexes: CaseIndexes) -> list[str]:
    """Return what the user has to know in order to run the case later, or on another machine."""
    notes = []
    names = {index.url: index.name for index in indexes.indexes}
    for url in dict.fromkeys([*names, *indexes.find_links]):
        written = _as_written(url, indexes.folder)
        if os.path.isabs(written):
            notes.append(f"The case takes packages from {written}, which another machine may not have.")
        elif redacted(url) != _without_secrets(url):
            remedy = "Put them into your .netrc"
            if url in names:
                prefix = f"UV_INDEX_{variable_part(names[url])}"
                remedy += f", or set {prefix}_USERNAME and {prefix}_PASSWORD"
            notes.append(f"The case does not hold your credentials for {written}. {remedy}.")
    return notes


def _as_written(url: str, folder: Path) -> str:
    """Return the address for a header in that folder. One within the project is found in any checkout."""
    path = local_path(url, folder)
    if path is None:
        return _without_secrets(url)
    path = path.resolve()
    repository = repository_of(folder.resolve().parent)
    if path.is_relative_to(repository):
        return os.path.relpath(path, folder.resolve())
    return str(path)


def _without_secrets(url: str) -> str:
    """Return the address with `${NAME}` for what came from a variable, and without any other login."""
    masked = redacted(url)
    return without_user(masked) if f"{MASK}@" in masked else masked


def _toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)
