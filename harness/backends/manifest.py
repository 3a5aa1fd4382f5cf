"""What a finished environment says of itself, so that a run need not ask its Python again."""

import json
import os
import threading
from dataclasses import asdict, dataclass
from pathlib import Path

from harness.storage import digest, write_atomically

# Written last and removed first, so that half an environment is never used.
READY = "repro-ready"
# Two threads that each make many short system calls spend most of their time on the interpreter's lock.
_surveying = threading.Lock()


@dataclass(frozen=True)
class Manifest:
    """`parts` has the bytes of each package, under a key that is equal where environments share its files.

    `outline` changes with the interpreter or the top of a package, and `contents` with any file.
    """

    python: str
    versions: dict[str, str]
    parts: dict[str, int]
    outline: str
    contents: str


def write_manifest(folder: Path, python: str, versions: dict[str, str]) -> Manifest:
    with _surveying:
        parts, contents = _surveyed(folder)
    manifest = Manifest(python, versions, parts, outline(folder), contents)
    write_atomically(folder / READY, json.dumps(asdict(manifest)))
    return manifest


def read_manifest(folder: Path) -> Manifest | None:
    try:
        return Manifest(**json.loads((folder / READY).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def outline(folder: Path) -> str:
    try:
        return digest(
            [(path.name, path.stat().st_mtime_ns) for path in (folder / "bin/python", *_packages(folder))]
        )
    except OSError:
        return ""


def contents(folder: Path) -> str:
    try:
        with _surveying:
            return _surveyed(folder)[1]
    except OSError:
        return ""


def _packages(folder: Path) -> list[Path]:
    return sorted(folder.glob("lib/python*/site-packages/*"))


def _surveyed(folder: Path) -> tuple[dict[str, int], str]:
    parts, written = {}, 0
    for part in (
        *_packages(folder),
        *(path for path in folder.iterdir() if path.name in ("cuda", "libraries")),
    ):
        files = _files(str(part)) if part.is_dir() else [part.lstat()]
        for some in ([one for one in files if one.st_nlink > 1], [one for one in files if one.st_nlink == 1]):
            parts[f"{part.name} {sum(one.st_ino for one in some)}"] = sum(one.st_size for one in some)
        written += sum(one.st_mtime_ns for one in files)
    return parts, digest(sum(parts.values()), written)


def _files(folder: str, parent: int | None = None) -> list[os.stat_result]:
    """By descriptor, which spares the kernel a walk down the whole path for each of 17,000 files."""
    found, handle = [], os.open(folder, os.O_RDONLY | os.O_DIRECTORY, dir_fd=parent)
    try:
        for entry in list(os.scandir(handle)):
            if entry.is_dir(follow_symlinks=False):
                found += _files(entry.name, handle)
            else:
                found.append(entry.stat(follow_symlinks=False))
    finally:
        os.close(handle)
    return found
