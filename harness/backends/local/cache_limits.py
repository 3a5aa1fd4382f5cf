"""Keeping the cache within its size, and the disk free, by dropping environments that no cell uses."""

import contextlib
import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from harness.backends.local.installing import drop_originals
from harness.backends.local.manifest import READY, read_manifest
from harness.core.activity import Activity
from harness.core.errors import UsageError
from harness.core.text import gigabytes
from harness.project.fields import size
from harness.resolve.uv import Uv
from harness.system.cache import cache_folder, cache_root, exclusively, kernels_of
from harness.system.threads import check_interrupted

USUAL_LIMIT = 50 * 2**30


@contextmanager
def in_use(environment: Path) -> Iterator[None]:
    """Keeps this run and others from dropping it."""
    with _use_lock(environment) as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        os.utime(lock.fileno())
        yield


class CacheLimits:
    def __init__(self, uv: Uv, activity: Activity) -> None:
        self._uv, self._activity = uv, activity
        self._reserve, self._limit = _size("REPRO_KEEP_FREE", 0), _size("REPRO_CACHE_LIMIT", USUAL_LIMIT)

    def trim(self) -> None:
        """Drops what was used longest ago, until the rest is within the limit."""
        built = {
            marker.parent: read_manifest(marker.parent)
            for marker in cache_folder("environments").glob(f"*/{READY}")
        }
        parts = {folder: manifest.parts for folder, manifest in built.items() if manifest}
        dropped = False
        for folder in sorted(parts, key=_last_use):
            if (
                sum({key: size for one in parts.values() for key, size in one.items()}.values())
                <= self._limit
            ):
                break
            if drop(folder):
                del parts[folder]
                dropped = True
        if dropped:
            drop_unused_bytecode()

    @contextmanager
    def for_one_more(self) -> Iterator[None]:
        """With a reserve, environments are built one at a time, or each would count on the same space."""
        if not self._reserve:
            yield
            return
        with exclusively(cache_root() / "room"):
            self._free_up()
            yield

    def _free_up(self) -> None:
        pruned = False
        while shutil.disk_usage(cache_root()).free < self._reserve:
            check_interrupted()
            built = [marker.parent for marker in cache_folder("environments").glob(f"*/{READY}")]
            if sum(map(drop, built)) or not pruned:
                self._activity.notice(
                    f"Less than {gigabytes(self._reserve)} of disk is free, so idle environments and "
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
        """An environment's files are links to these, so dropping it alone frees nothing."""
        self._uv.run("prune uv's cache", "cache", "prune", "--ci")
        drop_originals()
        drop_unused_bytecode()


def drop_unused_bytecode() -> None:
    for compiled in cache_folder("bytecode").glob("*/*/*"):
        with contextlib.suppress(FileNotFoundError):
            if compiled.stat().st_nlink == 1:
                compiled.unlink()


def drop(environment: Path) -> bool:
    """Unless it is in use."""
    with _use_lock(environment) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        (environment / READY).unlink(missing_ok=True)
        shutil.rmtree(environment, ignore_errors=True)
        shutil.rmtree(kernels_of(environment.name), ignore_errors=True)
        return True


def _use_lock(environment: Path) -> IO[bytes]:
    return environment.with_name(environment.name + ".in-use").open("ab")


def _last_use(environment: Path) -> float:
    with _use_lock(environment) as lock:
        return os.fstat(lock.fileno()).st_mtime


def _size(variable: str, default: int) -> int:
    try:
        return size(os.environ[variable]) if os.environ.get(variable) else default
    except ValueError as failure:
        raise UsageError(f"{variable}: {failure}") from None
