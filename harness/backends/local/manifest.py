"""What a finished environment says of itself, so that a run need not ask its Python again."""

import csv
import json
import os
import uuid
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from harness.backends.local.inventory import Inventory
from harness.system.files import write_atomically

# Written last and removed first, so that half an environment is never used.
READY = "repro-ready"


@dataclass(frozen=True)
class Manifest:
    """The record of a finished environment."""

    python: str
    versions: dict[str, str]
    # The bytes of each package, under a key that is equal where environments share its files.
    parts: dict[str, int]
    # This is unique to each time that the environment is built.
    build: str


def write_manifest(inventory: Inventory, python: str, versions: dict[str, str]) -> Manifest:
    """Mark the environment as finished, with the files that it has now."""
    folder = inventory.folder
    manifest = Manifest(python, versions, _part_sizes(folder), uuid.uuid4().hex)
    inventory.add_new_files()
    inventory.save(manifest.build)
    write_atomically(folder / READY, json.dumps(asdict(manifest)))
    return manifest


def read_manifest(folder: Path) -> Manifest | None:
    """Return an environment's manifest, or None if it is unfinished or its manifest is damaged."""
    try:
        stored = json.loads((folder / READY).read_bytes())
        # One of an earlier release has no build. It is never used, but counts towards the cache's limit.
        return Manifest(stored["python"], stored["versions"], stored["parts"], stored.get("build", ""))
    except (OSError, ValueError, TypeError, KeyError):
        return None


def _native_folders(folder: Path) -> list[Path]:
    return [path for path in (folder / "cuda", folder / "libraries") if path.exists()]


def _part_sizes(folder: Path) -> dict[str, int]:
    parts = {}
    for record in folder.glob("lib/python*/site-packages/*.dist-info/RECORD"):
        key = f"{record.parent.name} {record.with_name('METADATA').stat().st_ino}"
        parts[key] = sum(_recorded_sizes(record))
    for native in _native_folders(folder):
        for linked in (True, False):
            files = [file for file in _file_statuses(native) if (file.st_nlink > 1) == linked]
            key = f"{native.name} {sum(file.st_ino for file in files)}"
            parts[key] = sum(file.st_size for file in files)
    return parts


def _recorded_sizes(record: Path) -> Iterator[int]:
    """Yield the size of each file in a RECORD, which is ten times as quick as asking each file."""
    with record.open(encoding="utf-8", errors="surrogateescape", newline="") as lines:
        for row in filter(None, csv.reader(lines)):
            if row[-1].isdecimal():
                size = int(row[-1])
            else:
                file = record.parent.parent / row[0]
                size = file.stat().st_size if file.is_file() else 0
            if row[0].endswith(".py"):
                # A module counts twice, for its bytecode.
                size *= 2
            yield size


def _file_statuses(folder: Path) -> list[os.stat_result]:
    return [os.lstat(f"{parent}/{name}") for parent, _, names in os.walk(folder) for name in names]
