"""What a finished environment says of itself, so that a run need not ask its Python again."""

import csv
import json
import os
import threading
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from harness.core.text import digest
from harness.system.files import write_atomically

# Written last and removed first, so that half an environment is never used.
READY = "repro-ready"
# Headers and bytecode would treble the cost.
_NOT_SURVEYED = ("include", "__pycache__")
# Two threads that each make many short system calls spend most of their time on the interpreter's lock.
_surveying = threading.Lock()


@dataclass(frozen=True)
class Manifest:
    """`parts` has the bytes of each package, under a key that is equal where environments share its files.

    `outline` digests the times of the interpreter and of each package's top, and `stamps` those of all files.
    """

    python: str
    versions: dict[str, str]
    parts: dict[str, int]
    outline: str
    stamps: str

    def describes(self, folder: Path, every_file: bool) -> bool:
        """Whether nothing was written, added or removed since it was finished."""
        try:
            return self.outline == _outline(folder) and (not every_file or self.stamps == _stamps(folder))
        except OSError:
            return False


def write_manifest(folder: Path, python: str, versions: dict[str, str]) -> Manifest:
    manifest = Manifest(python, versions, _parts(folder), _outline(folder), _stamps(folder))
    write_atomically(folder / READY, json.dumps(asdict(manifest)))
    return manifest


def read_manifest(folder: Path) -> Manifest | None:
    try:
        return Manifest(**json.loads((folder / READY).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _outline(folder: Path) -> str:
    return digest(
        [(path.name, path.stat().st_mtime_ns) for path in (folder / "bin/python", *_packages(folder))]
    )


def _stamps(folder: Path) -> str:
    with _surveying:
        files = [
            one for part in (*_packages(folder), *_native(folder)) for one in _survey(part, _NOT_SURVEYED)
        ]
    return digest(sum(one.st_size for one in files), sum(one.st_mtime_ns for one in files))


def _packages(folder: Path) -> list[Path]:
    return sorted(folder.glob("lib/python*/site-packages/*"))


def _native(folder: Path) -> list[Path]:
    return [path for path in (folder / "cuda", folder / "libraries") if path.exists()]


def _parts(folder: Path) -> dict[str, int]:
    parts = {}
    for record in folder.glob("lib/python*/site-packages/*.dist-info/RECORD"):
        key = f"{record.parent.name} {record.with_name('METADATA').stat().st_ino}"
        parts[key] = sum(_recorded_sizes(record))
    for native in _native(folder):
        for linked in (True, False):
            files = [one for one in _survey(native) if (one.st_nlink > 1) == linked]
            parts[f"{native.name} {sum(one.st_ino for one in files)}"] = sum(one.st_size for one in files)
    return parts


def _recorded_sizes(record: Path) -> Iterator[int]:
    """Ten times as quick as asking each file. A module counts twice, for its bytecode."""
    with record.open(encoding="utf-8", errors="surrogateescape", newline="") as lines:
        for row in filter(None, csv.reader(lines)):
            if row[-1].isdecimal():
                size = int(row[-1])
            else:
                file = record.parent.parent / row[0]
                size = file.stat().st_size if file.is_file() else 0
            yield size * 2 if row[0].endswith(".py") else size


def _survey(path: Path, without: tuple[str, ...] = ()) -> list[os.stat_result]:
    return [path.lstat(), *(_below(str(path), without) if path.is_dir() else ())]


def _below(folder: str, without: tuple[str, ...], parent: int | None = None) -> list[os.stat_result]:
    """By descriptor, which spares the kernel a walk down the whole path for each of 17,000 files."""
    found, handle = [], os.open(folder, os.O_RDONLY | os.O_DIRECTORY, dir_fd=parent)
    try:
        for entry in list(os.scandir(handle)):
            found.append(entry.stat(follow_symlinks=False))
            if entry.is_dir(follow_symlinks=False) and entry.name not in without:
                found += _below(entry.name, without, handle)
    finally:
        os.close(handle)
    return found
