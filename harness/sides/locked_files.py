"""Holding a side to the very files that its lock or its hashes name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from packaging.utils import parse_wheel_filename

from harness.errors import SetupError, shown
from harness.inputs.dependencies.listing import Entry, File, Listing
from harness.resolve.index import Index, explained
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


def with_its_files(listing: Listing, index: Index, minor: str) -> Listing:
    """An entry whose file the side's indexes do not offer is taken by its URL."""

    def located(entry: Entry) -> Entry:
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

    if not any(entry.files for entry in listing.entries):
        return listing
    return replace(listing, entries=in_parallel(located, listing.entries, THREADS))


def check_hashes(entries: Sequence[Entry], files: Mapping[str, Sequence[File]]) -> None:
    """pip installs a pin only from a file that has one of its hashes."""
    for entry in entries:
        digests = {f"sha256:{file.sha256}" for file in files.get(entry.name, ()) if file.sha256}
        asked = {one for one in entry.hashes if one.startswith("sha256:")}
        if asked and digests and digests.isdisjoint(asked):
            where = f"{shown(entry.path)}:{entry.line}" if entry.path else "its file"
            raise SetupError(
                f"No file of {entry.name}{entry.specifier} has one of the hashes at {where}. "
                f"pip would refuse it. The index has {', '.join(sorted(digests)[:3])}."
            )
