"""Holding a side to the very files that its lock or its hashes name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from harness.errors import SetupError, shown
from harness.inputs.dependencies.listing import Entry, File, Listing
from harness.resolve.index import PYPI, Index, explained, version_of
from harness.resolve.settings import IndexSettings, local_path
from harness.sides.indexes import own_indexes
from harness.sides.releases import THREADS, ranked_tags
from harness.threads import in_parallel


def best_file(files: Sequence[File], minor: str) -> File | None:
    """The wheel that an installer would take, or else the source archive."""
    ranks = ranked_tags(minor)

    def rank(file: File) -> int:
        if not file.name.endswith(".whl"):
            return len(ranks)
        return min(ranks.get(tag, len(ranks) + 1) for tag in parse_wheel_filename(file.name)[3])

    return min((file for file in files if rank(file) <= len(ranks)), key=rank, default=None)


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
    return replace(listing, entries=in_parallel(located, listing.entries, THREADS))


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


def loose_files(files: Mapping[str, Sequence[File]], settings: IndexSettings, minor: str) -> dict[str, str]:
    """The URL of each package that may come from one of the side's own folders or lists of links."""
    own = own_indexes(settings)
    places = filter(None, (own.default, *own.indexes, *own.files_links, *dict(own.sources).values()))
    remote = own.no_index or not all(map(local_path, own.files_links))
    if not remote and not any(map(local_path, places)):
        return {}
    return {
        name: file.url + f"#sha256={file.sha256}" * bool(file.sha256)
        for name, offered in files.items()
        if (file := best_file(offered, minor)) and (remote or local_path(file.url))
    }
