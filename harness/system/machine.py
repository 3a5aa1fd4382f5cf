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
    """Return how many CPUs this process may use, within its affinity and its cgroups' quotas."""
    cpus: float = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cpus = len(os.sched_getaffinity(0))
    for setting in _cgroup_settings("", "cpu.max"):
        quota, _, period = setting.partition(" ")
        if quota.isdigit():
            cpus = min(cpus, int(quota) / int(period))
    return max(1, cpus)


def usable_memory() -> int:
    """Return how many bytes of memory are available, within the limits of this process's cgroups."""
    settings = [*_cgroup_settings("", "memory.max"), *_cgroup_settings("memory", "memory.limit_in_bytes")]
    limits = [int(setting) for setting in settings if setting.isdigit()]
    return min([psutil.virtual_memory().available, *limits])


@functools.cache
def has_library(name: str) -> bool:
    """Return whether this machine can load the shared library of this name."""
    try:
        ctypes.CDLL(name)
    except OSError:
        return False
    return True


def _cgroup_settings(controller: str, name: str) -> Iterator[str]:
    """Yield a setting's value in this process's cgroup, and in each one that encloses it.

    A container's limits do not show in the machine's totals.
    """
    try:
        memberships = Path("/proc/self/cgroup").read_text("utf-8", "surrogateescape").splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, group = membership.split(":", 2)
        if controllers != controller:
            continue
        for folder in (Path(group), *Path(group).parents):
            setting_file = CGROUPS / controller / folder.relative_to("/") / name
            with contextlib.suppress(OSError):
                yield setting_file.read_text("utf-8").strip()
