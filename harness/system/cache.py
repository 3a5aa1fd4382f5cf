"""The cache folder, which any number of runs share."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal, get_args

import filelock
import platformdirs

from harness.core.errors import SetupError
from harness.system.threads import check_interrupted

CachePart = Literal[
    "environments", "bytecode", "pythons", "wheels", "originals", "conda", "images", "results", "kernels"
]
CACHE_PARTS: tuple[CachePart, ...] = get_args(CachePart)


def cache_root() -> Path:
    """A folder of our own even below REPRO_CACHE_DIR, so that `repro clean` removes nothing of the user's."""
    moved = os.environ.get("REPRO_CACHE_DIR")
    parent = Path(moved).expanduser() if moved else platformdirs.user_cache_path("repro-matrix")
    return parent.resolve() / "repro-v1"


@contextmanager
def using_cache(alone: bool = False) -> Iterator[None]:
    """Any number of runs at once, or one clean-up `alone`, which does not wait for them."""
    with ExitStack() as held:
        try:
            cache_root().mkdir(parents=True, exist_ok=True)
            lock = held.enter_context((cache_root() / "in-use").open("ab"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        except BlockingIOError:
            raise SetupError(
                "a run is using the cache, so nothing was removed. Try again after it."
            ) from None
        except OSError:
            # Whatever needs an unusable cache will say so itself.
            pass
        yield


def cache_folder(name: CachePart) -> Path:
    folder = cache_root() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def kernels_of(environment_name: str) -> Path:
    """Return the folder for the GPU kernels that are compiled for an environment. It may not exist yet."""
    return cache_root() / "kernels" / environment_name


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


def empty_cache() -> int:
    """Returns the bytes freed. A file that is also linked from uv's cache frees none."""
    freed = 0
    for name in CACHE_PARTS:
        for folder, _, files in os.walk(cache_root() / name):
            for path in (Path(folder, file) for file in files):
                status = path.lstat()
                path.unlink()
                freed += status.st_blocks * 512 if status.st_nlink == 1 else 0
        shutil.rmtree(cache_root() / name, ignore_errors=True)
    return freed
