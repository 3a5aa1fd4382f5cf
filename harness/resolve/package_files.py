"""The files and addresses that packages come from, and the choice among a release's files."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from packaging import tags
from packaging.pylock import Package, PackageSdist, PackageWheel
from packaging.utils import BuildTag, parse_wheel_filename

from harness.resolve.index import own_indexes
from harness.resolve.resolution import File
from harness.resolve.settings import IndexSettings, local_path


def git_url(source: Mapping[str, str]) -> str | None:
    if "git" not in source:
        return None
    revision = next(filter(None, map(source.get, ("rev", "ref", "tag", "branch"))), None)
    address = re.sub(r"^(\w+@[\w.-]+):", r"ssh://\1/", source["git"].removeprefix("git+"))
    folder = f"#subdirectory={source['subdirectory']}" if source.get("subdirectory") else ""
    return f"git+{address}{f'@{revision}' if revision else ''}{folder}"


def in_subdirectory(url: str | None, folder: str | None) -> str | None:
    if not url or not folder or "subdirectory=" in url:
        return url
    return f"{url}{'&' if '#' in url else '#'}subdirectory={folder}"


def files_of(package: Package, folder: Path) -> tuple[File, ...]:
    """Its wheels, and then its source archive."""
    if archive := package.archive:
        return (File("", archive.url or "", _spelled(archive.hashes)),)
    files: list[PackageWheel | PackageSdist] = [
        *(package.wheels or ()),
        *([package.sdist] if package.sdist else []),
    ]
    return tuple(
        File(
            file.filename, file.url or (folder / (file.path or "")).resolve().as_uri(), _spelled(file.hashes)
        )
        for file in files
    )


def _spelled(hashes: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(f"{algorithm}:{digest}".lower() for algorithm, digest in hashes.items())


def pylock_url(package: Package) -> str | None:
    if vcs := package.vcs:
        return git_url(
            {"git": vcs.url or vcs.path or "", "rev": vcs.commit_id, "subdirectory": vcs.subdirectory or ""}
        )
    if archive := package.archive:
        return in_subdirectory(archive.url or archive.path or "", archive.subdirectory)
    return package.directory.path if package.directory else None


@cache
def ranked_tags(minor: str) -> dict[tags.Tag, int]:
    """The best has the lowest rank."""
    version, name = tuple(map(int, minor.split("."))), "cp" + minor.replace(".", "")
    abi = name + "m" * (minor == "3.7")
    ranked = dict.fromkeys([*tags.cpython_tags(version, [abi]), *tags.compatible_tags(version, name)])
    return {tag: rank for rank, tag in enumerate(ranked)}


def best_file(files: Sequence[File], minor: str) -> File | None:
    """The wheel that an installer would take, or else the source archive."""
    ranks = ranked_tags(minor)

    def rank(file: File) -> int:
        if not file.name.endswith(".whl"):
            return len(ranks)
        return min(ranks.get(tag, len(ranks) + 1) for tag in parse_wheel_filename(file.name)[3])

    def build_tag(file: File) -> BuildTag:
        return parse_wheel_filename(file.name)[2] if file.name.endswith(".whl") else ()

    fitting = [file for file in files if rank(file) <= len(ranks)]
    return min(sorted(fitting, key=build_tag, reverse=True), key=rank, default=None)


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
