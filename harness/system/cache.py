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
    """Return the cache's folder.

    It is a subfolder even of REPRO_CACHE_DIR, so that `repro clean` removes nothing of the user's.
    """
    chosen = os.environ.get("REPRO_CACHE_DIR")
    parent = Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("repro-matrix")
    return parent.resolve() / "repro-v1"


@contextmanager
def using_cache(*, alone: bool = False) -> Iterator[None]:
    """Hold the cache's lock, which any number of runs can share.

    A clean-up asks for it `alone`. It does not wait for the runs, but gets a SetupError.
    """
    lock_mode = fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH
    with ExitStack() as stack:
        try:
            cache_root().mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context((cache_root() / "in-use").open("ab"))
            fcntl.flock(lock, lock_mode)
        except BlockingIOError:
            raise SetupError(
                "a run is using the cache, so nothing was removed. Try again after it."
            ) from None
        except OSError:
            # Whatever needs an unusable cache will say so itself.
            pass
        yield


def cache_folder(name: CachePart) -> Path:
    """Return the folder of one part of the cache, and make it if it is missing."""
    folder = cache_root() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def kernel_cache_folder(environment_name: str) -> Path:
    """Return the folder for the GPU kernels that are compiled for an environment. It may not exist yet."""
    return cache_root() / "kernels" / environment_name


@contextmanager
def locking_entry(entry: Path) -> Iterator[None]:
    """Keep other threads and runs away from one cache entry."""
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
    """Remove every part of the cache, and return the number of bytes freed."""
    freed = 0
    for part in CACHE_PARTS:
        for folder, _, names in os.walk(cache_root() / part):
            for name in names:
                path = Path(folder, name)
                status = path.lstat()
                path.unlink()
                # A file that is also linked from uv's cache frees nothing.
                if status.st_nlink == 1:
                    freed += status.st_blocks * 512
        shutil.rmtree(cache_root() / part, ignore_errors=True)
    return freed
