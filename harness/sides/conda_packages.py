"""Leaving out the packages that conda brought along, where the Python index does not have them."""

from dataclasses import replace

from harness.depfiles.listing import Listing
from harness.resolve.index import INDEX_THREADS
from harness.sides.releases import Releases
from harness.system.threads import in_parallel


def without_condas_own(listing: Listing, releases: Releases) -> Listing:
    """Return the listing without them. One that the team asked for stays, to be reported as missing."""
    asked = {entry.name for entry in listing.entries if entry.role == "direct"}
    brought = [
        entry
        for entry in listing.entries
        if entry.role == "locked" and entry.name in listing.conda_names and entry.name not in asked
    ]
    is_there = in_parallel(releases.has, brought, INDEX_THREADS)
    lacking = [entry for entry, found in zip(brought, is_there, strict=True) if not found]
    notes = [
        f"Not pinned, as the Python index lacks conda's release: {entry.name} {entry.pin}"
        for entry in lacking
    ]
    kept = [entry for entry in listing.entries if entry not in lacking]
    return replace(listing, entries=kept, notes=[*listing.notes, *notes])
