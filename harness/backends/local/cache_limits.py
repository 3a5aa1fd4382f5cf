"""Keeping the cache within its size, and the disk free, by dropping environments that no cell uses."""

import contextlib
import fcntl
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from harness.backends.local.installing import drop_originals
from harness.backends.local.manifest import READY, Manifest, read_manifest
from harness.core.activity import Activity
from harness.core.errors import UsageError
from harness.core.text import format_size
from harness.project.fields import size
from harness.resolve.uv import Uv
from harness.system.cache import cache_folder, cache_root, kernel_cache_folder, locking_entry
from harness.system.threads import check_interrupted

USUAL_LIMIT = 50 * 2**30


@contextmanager
def in_use(environment: Path) -> Iterator[None]:
    """Keep this run and others from dropping an environment, and note the time of its use."""
    with _use_lock(environment) as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        os.utime(lock.fileno())
        yield


class CacheLimits:
    """The size that the cache may have, and the reserve of disk that has to stay free."""

    def __init__(self, uv: Uv, activity: Activity) -> None:
        self._uv = uv
        self._activity = activity
        self._reserve = _size_from_variable("REPRO_KEEP_FREE", 0)
        self._limit = _size_from_variable("REPRO_CACHE_LIMIT", USUAL_LIMIT)

    def trim(self) -> None:
        """Drop the environments that were used longest ago, until the rest are within the limit."""
        manifests = {}
        for folder in _built_environments():
            if manifest := read_manifest(folder):
                manifests[folder] = manifest
        dropped_any = False
        for folder in sorted(manifests, key=_last_use):
            if _total_size(manifests.values()) <= self._limit:
                break
            if drop_environment(folder):
                del manifests[folder]
                dropped_any = True
        if dropped_any:
            drop_unused_bytecode()

    @contextmanager
    def room_for_a_build(self) -> Iterator[None]:
        """Free the reserve before a build.

        With a reserve, environments are built one at a time, or each would count on the same space.
        """
        if not self._reserve:
            yield
            return
        with locking_entry(cache_root() / "room"):
            self._free_up_disk()
            yield

    def _free_up_disk(self) -> None:
        pruned = False
        while shutil.disk_usage(cache_root()).free < self._reserve:
            check_interrupted()
            built = _built_environments()
            dropped = [folder for folder in built if drop_environment(folder)]
            if dropped or not pruned:
                self._activity.notice(
                    f"Less than {format_size(self._reserve)} of disk is free, so idle environments and "
                    "uv's downloads are dropped (REPRO_KEEP_FREE)."
                )
                self._prune()
                pruned = True
            elif built:
                time.sleep(0.2)
            else:
                # Nothing more can go. The build may still fit.
                return

    def _prune(self) -> None:
        """Empty the caches that environments link to, without which dropping one frees nothing."""
        self._uv.run("prune uv's cache", "cache", "prune", "--ci")
        drop_originals()
        drop_unused_bytecode()


def _built_environments() -> list[Path]:
    return [marker.parent for marker in cache_folder("environments").glob(f"*/{READY}")]


def _total_size(manifests: Iterable[Manifest]) -> int:
    """Return the bytes that these environments take. A part that several share counts once."""
    sizes: dict[str, int] = {}
    for manifest in manifests:
        sizes |= manifest.parts
    return sum(sizes.values())


def drop_unused_bytecode() -> None:
    """Remove the compiled modules that no environment links to."""
    for compiled in cache_folder("bytecode").glob("*/*/*"):
        with contextlib.suppress(FileNotFoundError):
            if compiled.stat().st_nlink == 1:
                compiled.unlink()


def drop_environment(environment: Path) -> bool:
    """Remove an environment unless it is in use, and return whether it was removed."""
    with _use_lock(environment) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        (environment / READY).unlink(missing_ok=True)
        shutil.rmtree(environment, ignore_errors=True)
        shutil.rmtree(kernel_cache_folder(environment.name), ignore_errors=True)
        return True


def _use_lock(environment: Path) -> IO[bytes]:
    return environment.with_name(environment.name + ".in-use").open("ab")


def _last_use(environment: Path) -> float:
    with _use_lock(environment) as lock:
        return os.fstat(lock.fileno()).st_mtime


def _size_from_variable(variable: str, default: int) -> int:
    text = os.environ.get(variable)
    if not text:
        return default
    try:
        return size(text)
    except ValueError as failure:
        raise UsageError(f"{variable}: {failure}") from None
