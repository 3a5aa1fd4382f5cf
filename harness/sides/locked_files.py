"""Finding the very files that a side's lock or its hashes name, before the side is resolved."""

from dataclasses import replace

from packaging.version import Version

from harness.depfiles.listing import Entry, Listing
from harness.resolve.index import INDEX_THREADS, PYPI, Index, explained, own_indexes, version_of
from harness.resolve.package_files import best_file
from harness.resolve.settings import IndexSettings
from harness.system.threads import in_parallel


def with_its_files(listing: Listing, settings: IndexSettings, minor: str) -> Listing:
    """An entry whose file the side's indexes do not offer is taken by its URL.

    Of several indexes, one that has a file with an entry's hash becomes its source.
    """
    index, own = Index(settings), own_indexes(settings)
    usual = (*own.indexes, settings.default or PYPI)
    places = {url: Index(settings.only(url)) for url in (*usual, *listing.other_indexes)}
    # A lock that names no index of its own has no package that could be mistaken for a stranger's.
    has_a_choice = len(places) > 1 and bool(listing.hashed or listing.indexes or listing.other_indexes)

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
        if has_a_choice and entry.hashes and entry.pin and minor in entry.pythons:
            return entry if entry.index or settings.source_of(entry.name) else sourced(entry)
        if listing.kind != "pylock" or entry.index or minor not in entry.pythons:
            return entry
        file = best_file(entry.files, minor)
        if file is None:
            return entry
        with explained(f"list the releases of {entry.name}"):
            namesakes = [offered for offered in index.files(entry.name) if offered.filename == file.name]
        for offered in namesakes:
            # At the same URL it is the same file, and another hash is the lock's fault.
            if (
                offered.url == file.url
                or not file.sha256
                or offered.digests.get("sha256") in (None, file.sha256)
            ):
                return entry
        return replace(entry, specifier="", url=file.url + (f"#sha256={file.sha256}" if file.sha256 else ""))

    if not any(entry.files or entry.hashes for entry in listing.entries):
        return listing
    return replace(listing, entries=in_parallel(located, listing.entries, INDEX_THREADS))
