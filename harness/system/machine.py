"""What this machine has to offer: CPUs, memory and shared libraries."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

CGROUPS = Path("/sys/fs/cgroup")


def usable_cpus() -> float:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [words for words in map(str.split, _cgroup_settings("", "cpu.max")) if words[0].isdigit()]
    return max(1, min([cpus, *(int(quota) / int(period) for quota, period in quotas)]))


def usable_memory() -> int:
    limits = [*_cgroup_settings("", "memory.max"), *_cgroup_settings("memory", "memory.limit_in_bytes")]
    return min([psutil.virtual_memory().available, *(int(limit) for limit in limits if limit.isdigit())])


@functools.cache
def has_library(name: str) -> bool:
    try:
        ctypes.CDLL(name)
    except OSError:
        return False
    return True


def _cgroup_settings(controller: str, name: str) -> Iterator[str]:
    """A container's limits do not show in the machine's totals. Each enclosing group may have one."""
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text("utf-8", "surrogateescape").splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers == controller:
                for folder in (Path(group), *Path(group).parents):
                    with contextlib.suppress(OSError):
                        yield (
                            (CGROUPS / controller / folder.relative_to("/") / name).read_text("utf-8").strip()
                        )
