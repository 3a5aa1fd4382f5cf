"""Holding a side to the very files that its lock or its hashes name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from packaging.version import Version

from harness.core.errors import SetupError, shown
from harness.depfiles.listing import Entry, Listing
from harness.resolve.index import INDEX_THREADS, PYPI, Index, explained, own_indexes, version_of
from harness.resolve.package_files import best_file
from harness.resolve.resolution import File
from harness.resolve.settings import IndexSettings
from harness.system.threads import in_parallel


def with_its_files(listing: Listing, settings: IndexSettings, minor: str) -> Listing:
    """An entry whose file the side's indexes do not offer is taken by its URL.

    Of several indexes, one that has a file with an entry's hash becomes its source.
    """
    index, own = Index(settings), own_indexes(settings)
    usual = (*own.indexes, settings.default or PYPI)
    places = {url: Index(settings.only(url)) for url in (*usual, *listing.other_indexes)}

    def sourced(entry: Entry) -> Entry:
        fits = {}
        for url, place in places.items():
            with explained(f"list the releases of {entry.name}"):
                files = [
                    one for one in place.files(entry.name) if version_of(one) == Version(entry.pin or "")
                ]
            if digests := {f"sha256:{one.digests['sha256']}" for one in files if "sha256" in one.digests}:
                fits[url] = not digests.isdisjoint(entry.hashes)
        right = next((url for url in fits if fits[url]), None)
        return entry if right in usual and all(fits.values()) else replace(entry, index=right)

    def located(entry: Entry) -> Entry:
        if len(places) > 1 and entry.hashes and entry.pin and minor in entry.pythons:
            return entry if entry.index or settings.source_of(entry.name) else sourced(entry)
        file = best_file(entry.files, minor) if minor in entry.pythons else None
        if file is None:
            return entry
        with explained(f"list the releases of {entry.name}"):
            offered = [
                one.digests.get("sha256") for one in index.files(entry.name) if one.filename == file.name
            ]
        if any(digest in (None, file.sha256) or not file.sha256 for digest in offered):
            return entry
        return replace(entry, specifier="", url=file.url + (f"#sha256={file.sha256}" if file.sha256 else ""))

    if not any(entry.files or entry.hashes for entry in listing.entries):
        return listing
    return replace(listing, entries=in_parallel(located, listing.entries, INDEX_THREADS))


def check_hashes(entries: Sequence[Entry], files: Mapping[str, Sequence[File]]) -> None:
    """pip installs a pin only from a file that has one of its hashes."""
    for entry in entries:
        digests = {f"sha256:{file.sha256}" for file in files.get(entry.name, ()) if file.sha256}
        asked = {one for one in entry.hashes if one.startswith("sha256:")}
        if asked and digests and digests.isdisjoint(asked):
            where = shown(entry.path) + f":{entry.line}" * bool(entry.line) if entry.path else "its file"
            raise SetupError(
                f"No file of {entry.name}{entry.specifier} has one of the hashes at {where}. "
                f"Your installer would refuse it. There is {', '.join(sorted(digests)[:3])}."
            )
