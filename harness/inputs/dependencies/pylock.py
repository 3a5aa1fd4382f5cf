"""pylock.toml, the standard's lock."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.pylock import Package, PackageSdist, PackageWheel, Pylock, PylockValidationError

from harness.inputs.dependencies.listing import (
    Choice,
    Entry,
    File,
    Listing,
    chosen,
    git_url,
    in_subdirectory,
    pythons_where,
)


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


def files_of(package: Package, folder: Path) -> tuple[File, ...]:
    """Its wheels, and then its source archive."""
    if archive := package.archive:
        return (File("", archive.url or "", archive.hashes.get("sha256")),)
    files: list[PackageWheel | PackageSdist] = [
        *(package.wheels or ()),
        *([package.sdist] if package.sdist else []),
    ]
    return tuple(
        File(
            one.filename, one.url or (folder / (one.path or "")).resolve().as_uri(), one.hashes.get("sha256")
        )
        for one in files
    )


def pylock_url(package: Package) -> str | None:
    if vcs := package.vcs:
        return git_url(
            {"git": vcs.url or vcs.path or "", "rev": vcs.commit_id, "subdirectory": vcs.subdirectory or ""}
        )
    if archive := package.archive:
        return in_subdirectory(archive.url or archive.path or "", archive.subdirectory)
    return package.directory.path if package.directory else None
