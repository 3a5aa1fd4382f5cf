"""Wheels and source archives on this machine, which can be rebuilt at any time under the same version."""

import contextlib
from pathlib import Path

from packaging.utils import InvalidWheelFilename
from packaging.version import Version

from harness.resolve.index import Index, version_of
from harness.resolve.package_files import best_file
from harness.resolve.resolution import PackageFile
from harness.resolve.settings import IndexSettings, local_path
from harness.system.digests import file_digest


def archive_digests(
    settings: IndexSettings, minor: str, name: str, version: str, url: str | None
) -> list[str]:
    """Return the digests of the files on this machine that a release may be installed from."""
    return sorted({file_digest(path) for path in archive_paths(settings, minor, name, version, url)})


def archive_paths(
    settings: IndexSettings, minor: str, name: str, version: str, url: str | None
) -> list[Path]:
    """Return the files on this machine that a release may be installed from."""
    urls = [url] if url else _local_urls(settings, minor, name, Version(version))
    paths = [local_path(address, settings.here) for address in urls]
    return [path for path in paths if path and path.is_file()]


def last_changes(settings: IndexSettings) -> list[int]:
    """Return when each of this machine's folders of packages last gained, lost or changed a file."""
    changes = []
    places = [local_path(location, settings.here) for location in settings.local_places()]
    for place in filter(None, places):
        folder = place.parent if place.is_file() else place
        paths = [folder, *folder.glob("*"), *folder.glob("*/*")]
        changes.append(max(map(_last_change, paths)))
    return changes


def _last_change(path: Path) -> int:
    # A copy or a reproducible build may keep the modification time, but not that of the inode.
    try:
        return path.stat().st_ctime_ns
    except OSError:
        return 0


def _local_urls(settings: IndexSettings, minor: str, name: str, version: Version) -> list[str]:
    """Return the URLs of this release's files on this machine that fit this Python."""
    urls = []
    for file in Index(settings).local_files(name):
        file_version = version_of(file)
        # An installer takes 2.0+cpu for 2.0.
        if file_version and version in (file_version, Version(file_version.public)):
            with contextlib.suppress(InvalidWheelFilename):
                if best_file([PackageFile(file.filename, file.url, ())], minor):
                    urls.append(file.url)
    return urls
