"""The packages that conda brought along, where the Python index does not have them under that name."""

import re
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.depfiles.listing import Listing
from harness.resolve.index import INDEX_THREADS
from harness.sides.releases import Releases
from harness.sides.side import Side
from harness.system.threads import in_parallel

# What conda's packagers add to a name that is taken, or to a package that they split.
_AFFIXES = re.compile(r"^(?:python|py)-|-(?:python|base|core)$")


def without_condas_own(listing: Listing, releases: Releases) -> Listing:
    """Return the listing without the packages that conda brought along and the index lacks.

    One that the team asked for stays, to be reported as missing.

    Where the index has the same release under the plain name, that is pinned if another package needs it.
    So a stranger's package of that name is never installed.
    """
    direct = {entry.name for entry in listing.entries if entry.role == "direct"}
    brought = [
        entry
        for entry in listing.entries
        if entry.role == "locked" and entry.name in listing.conda_names and entry.name not in direct
    ]
    answers = in_parallel(releases.has, brought, INDEX_THREADS)
    lacking = [entry for entry, is_on_the_index in zip(brought, answers, strict=True) if not is_on_the_index]
    listing = replace(
        listing,
        entries=[entry for entry in listing.entries if entry not in lacking],
        notes=list(listing.notes),
        left_out=dict(listing.left_out),
        conda_names=dict(listing.conda_names),
    )
    locked = {entry.name for entry in listing.entries if entry.role == "locked"}
    for entry in lacking:
        conda_name = listing.conda_names[entry.name]
        listing.left_out[conda_name] = entry.pin or ""
        renamed = replace(entry, name=_plain_name(conda_name), role="constraint")
        if renamed.name not in (entry.name, *locked) and releases.has(renamed):
            listing.entries.append(renamed)
            listing.conda_names[renamed.name] = conda_name
            listing.notes.append(f"Pinned under the index's name, where it is needed: {renamed.name}")
        else:
            listing.notes.append(
                f"Not pinned, as the Python index lacks conda's release: {entry.name} {entry.pin}"
            )
    return listing


def lacks_condas_release(side: Side, conda_name: str) -> bool:
    """Return whether the side's file has this package of conda's, and the side does not have its version."""
    listing = side.declared.listing
    if conda_name not in listing.left_out:
        return False
    if conda_name not in listing.conda_names.values():
        return True
    installed = side.versions.get(_plain_name(conda_name))
    condas_release = SpecifierSet(f"=={listing.left_out[conda_name]}")
    return not installed or not condas_release.contains(installed, prereleases=True)


def _plain_name(conda_name: str) -> str:
    return _AFFIXES.sub("", canonicalize_name(conda_name))
