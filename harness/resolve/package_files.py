"""The files and addresses that packages come from, and the choice among a release's files."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from packaging import tags
from packaging.pylock import Package, PackageSdist, PackageWheel
from packaging.utils import BuildTag, parse_wheel_filename

from harness.resolve.index import own_indexes
from harness.resolve.resolution import PackageFile
from harness.resolve.settings import IndexSettings, is_local


def git_url(source: Mapping[str, str]) -> str | None:
    """Return the `git+` URL for a table with the key `git`, as most tools write one, or else None."""
    if "git" not in source:
        return None
    # git also takes user@host:path, which is no URL.
    url = "git+" + re.sub(r"^(\w+@[\w.-]+):", r"ssh://\1/", source["git"].removeprefix("git+"))
    if revision := source.get("rev") or source.get("ref") or source.get("tag") or source.get("branch"):
        url += f"@{revision}"
    if subdirectory := source.get("subdirectory"):
        url += f"#subdirectory={subdirectory}"
    return url


def source_url(source: Mapping[str, Any]) -> str | None:
    """Return the URL or path for a table with one of the keys `git`, `path` and `url`, or else None."""
    archive = source.get("path") or source.get("url")
    return git_url(source) or in_subdirectory(archive, source.get("subdirectory"))


def in_subdirectory(url: str | None, folder: str | None) -> str | None:
    """Return the URL with the folder in which its project is, unless it names one already."""
    if not url or not folder or "subdirectory=" in url:
        return url
    separator = "&" if "#" in url else "#"
    return f"{url}{separator}subdirectory={folder}"


def files_of(package: Package, folder: Path) -> tuple[PackageFile, ...]:
    """Return the wheels and then the source archive of a package in a pylock.toml in this folder."""
    if archive := package.archive:
        return (PackageFile("", archive.url or "", _hash_values(archive.hashes)),)
    distributions: list[PackageWheel | PackageSdist] = list(package.wheels or ())
    if package.sdist:
        distributions.append(package.sdist)
    files = []
    for distribution in distributions:
        url = distribution.url or (folder / (distribution.path or "")).resolve().as_uri()
        files.append(PackageFile(distribution.filename, url, _hash_values(distribution.hashes)))
    return tuple(files)


def hashes_of(files: Iterable[PackageFile]) -> tuple[str, ...]:
    """Return the hashes of all these files."""
    hashes: list[str] = []
    for file in files:
        hashes += file.hashes
    return tuple(hashes)


def _hash_values(hashes: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(f"{algorithm}:{digest}".lower() for algorithm, digest in hashes.items())


def pylock_url(package: Package) -> str | None:
    """Return the URL or path of a package in a pylock.toml, or None if it comes from an index."""
    if vcs := package.vcs:
        repository = vcs.url or vcs.path or ""
        return git_url({"git": repository, "rev": vcs.commit_id, "subdirectory": vcs.subdirectory or ""})
    if archive := package.archive:
        return in_subdirectory(archive.url or archive.path or "", archive.subdirectory)
    if package.directory:
        return package.directory.path
    return None


@cache
def ranked_tags(minor: str) -> dict[tags.Tag, int]:
    """Return the rank of each wheel tag that this Python accepts here. The best has the lowest."""
    version = tuple(map(int, minor.split(".")))
    interpreter = "cp" + minor.replace(".", "")
    abi = "cp37m" if minor == "3.7" else interpreter
    best_first = dict.fromkeys(
        [*tags.cpython_tags(version, [abi]), *tags.compatible_tags(version, interpreter)]
    )
    return {tag: rank for rank, tag in enumerate(best_first)}


def best_file(files: Sequence[PackageFile], minor: str) -> PackageFile | None:
    """Return the wheel that an installer would take, or else the source archive."""
    ranks = ranked_tags(minor)
    rank_of_an_archive = len(ranks)
    rank_of_a_misfit = rank_of_an_archive + 1

    def rank(file: PackageFile) -> int:
        if not file.name.endswith(".whl"):
            return rank_of_an_archive
        _, _, _, wheel_tags = parse_wheel_filename(file.name)
        return min(ranks.get(tag, rank_of_a_misfit) for tag in wheel_tags)

    fitting = [file for file in files if rank(file) != rank_of_a_misfit]
    # Of equally good wheels, the one with the highest build tag wins.
    fitting.sort(key=_build_tag, reverse=True)
    return min(fitting, key=rank, default=None)


def _build_tag(file: PackageFile) -> BuildTag:
    if not file.name.endswith(".whl"):
        return ()
    _, _, build_tag, _ = parse_wheel_filename(file.name)
    return build_tag


def loose_files(
    files: Mapping[str, Sequence[PackageFile]], settings: IndexSettings, minor: str
) -> dict[str, str]:
    """Return the URL of each package that may come from one of the side's own folders or lists of links."""
    own = own_indexes(settings)
    places = filter(None, (own.default, *own.indexes, *own.files_links, *dict(own.sources).values()))
    any_url_may_be_loose = own.no_index or not all(map(is_local, own.files_links))
    if not any_url_may_be_loose and not any(map(is_local, places)):
        return {}
    urls = {}
    for name, offered_files in files.items():
        file = best_file(offered_files, minor)
        if file and (any_url_may_be_loose or is_local(file.url)):
            urls[name] = file.url
            if file.sha256:
                urls[name] += f"#sha256={file.sha256}"
    return urls
