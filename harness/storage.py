"""The cache folder, and writing files that other processes may be reading."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import filelock
import platformdirs

from harness.threads import check_interrupted

Shelf = Literal["environments", "bytecode", "pythons", "wheels"]
SHELVES: tuple[Shelf, ...] = ("environments", "bytecode", "pythons", "wheels")


def cache_root() -> Path:
    moved = os.environ.get("REPRO_CACHE_DIR")
    return (Path(moved).expanduser() if moved else platformdirs.user_cache_path("repro-matrix")).resolve()


def shelf(name: Shelf) -> Path:
    folder = cache_root() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def write_atomically(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        draft.write_text(text, encoding="utf-8", errors="replace")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def exclusively(entry: Path) -> Iterator[None]:
    """Keeps other threads and runs off one cache entry."""
    lock = filelock.FileLock(entry.with_name(entry.name + ".lock"))
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except filelock.Timeout:
            check_interrupted()
    try:
        yield
    finally:
        lock.release()
