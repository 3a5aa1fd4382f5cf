"""What a finished environment says of itself, so that a run need not ask its Python again."""

import csv
import json
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from harness.core.text import digest
from harness.system.files import write_atomically

# Written last and removed first, so that half an environment is never used.
READY = "repro-ready"
# Two threads that each make many short system calls spend most of their time on the interpreter's lock.
_surveying = threading.Lock()


@dataclass(frozen=True)
class Manifest:
    """`parts` has the bytes of each package, under a key that is equal where environments share its files.

    `outline` changes with the interpreter or the top of a package, and `stamps` with a file's size or time.
    An earlier release wrote no `stamps`.
    """

    python: str
    versions: dict[str, str]
    parts: dict[str, int]
    outline: str
    stamps: str | None


def write_manifest(folder: Path, python: str, versions: dict[str, str]) -> Manifest:
    manifest = Manifest(python, versions, _parts(folder), outline(folder), _stamps(folder))
    write_atomically(folder / READY, json.dumps(asdict(manifest)))
    # The file system's clock may be coarse, and whatever is written from now on has to be later.
    for _ in range(300):
        os.utime(folder)
        if folder.stat().st_mtime_ns > (folder / READY).stat().st_mtime_ns:
            break
        time.sleep(0.01)
    return manifest


def read_manifest(folder: Path) -> Manifest | None:
    try:
        stored = json.loads((folder / READY).read_bytes())
        return Manifest(
            stored["python"], stored["versions"], stored["parts"], stored["outline"], stored.get("stamps")
        )
    except (OSError, ValueError, TypeError, KeyError):
        return None


def outline(folder: Path) -> str:
    try:
        return digest(
            [(path.name, path.stat().st_mtime_ns) for path in (folder / "bin/python", *_packages(folder))]
        )
    except OSError:
        return ""


def is_untouched(folder: Path, manifest: Manifest, linked: bool) -> bool:
    """Whether no file of its packages was written, added or removed since it was finished."""
    try:
        finished = (folder / READY).stat().st_mtime_ns
        files = _everything(folder)
        if manifest.stamps not in (None, _stamps(folder)):
            return False
    except OSError:
        return False
    if linked:
        # Each new link moves a file's ctime. An mtime beyond that was set by hand, not by a write.
        return not any(finished < one.st_mtime_ns <= one.st_ctime_ns for one in files)
    return not any(finished < one.st_ctime_ns for one in files)


def _stamps(folder: Path) -> str:
    """For an overwrite that brings an old time with it. Headers and bytecode would treble the cost."""
    files = _everything(folder, without=("include", "__pycache__"))
    return digest(sum(one.st_size for one in files), sum(one.st_mtime_ns for one in files))


def _everything(folder: Path, without: tuple[str, ...] = ()) -> list[os.stat_result]:
    with _surveying:
        return [one for part in (*_packages(folder), *_native(folder)) for one in _survey(part, without)]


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
