"""pylock.toml, the standard's lock."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.pylock import Pylock, PylockValidationError

from harness.depfiles.listing import Choice, Entry, Listing, chosen, pythons_where
from harness.resolve.package_files import files_of, pylock_url


def read_pylock(data: Mapping[str, Any], path: Path, choice: Choice) -> Listing:
    try:
        lock = Pylock.from_dict(data)
    except PylockValidationError as failure:
        raise ValueError(str(failure)) from None
    extras = frozenset(chosen("extra", choice.extras, lock.extras or (), path))
    groups = frozenset(
        [*chosen("group", choice.groups, lock.dependency_groups or (), path), *(lock.default_groups or ())]
    )
    listing = Listing("pylock", python=str(lock.requires_python or ""))
    for package in lock.packages:
        url, pythons = pylock_url(package), pythons_where(str(package.marker or ""), extras, groups)
        specifier = f"=={package.version}" if package.version and not url else ""
        files = () if package.index or url else files_of(package, path.parent)
        if pythons:
            listing.entries.append(
                Entry(
                    package.name,
                    specifier,
                    (),
                    pythons,
                    "locked",
                    url,
                    path=path,
                    index=package.index,
                    files=files,
                )
            )
    return listing
