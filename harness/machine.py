"""What this machine has to offer: CPUs, memory and GPUs."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from harness.errors import SetupError
from harness.process.tools import run_tool

CGROUPS = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Gpu:
    """`id` is its index in PCI bus order: old Ray cannot read a UUID."""

    id: str
    name: str


def usable_cpus() -> float:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [words for words in map(str.split, _cgroup_settings("", "cpu.max")) if words[0].isdigit()]
    return max(1, min([cpus, *(int(quota) / int(period) for quota, period in quotas)]))


def usable_memory() -> int:
    limits = [*_cgroup_settings("", "memory.max"), *_cgroup_settings("memory", "memory.limit_in_bytes")]
    return min([psutil.virtual_memory().available, *(int(limit) for limit in limits if limit.isdigit())])


def find_gpus() -> list[Gpu]:
    program = shutil.which("nvidia-smi")
    if program is None:
        return []
    query = [program, "--query-gpu=index,uuid,name", "--format=csv,noheader"]
    try:
        rows = [
            line.split(", ", 2)
            for line in run_tool("list GPUs", query, Path("/"), os.environ, 60).splitlines()
        ]
    except SetupError:
        return []
    allowed = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [
        Gpu(row[0], row[2])
        for row in rows
        if len(row) == 3 and (allowed is None or set(row[:2]) & set(allowed.split(",")))
    ]


def _cgroup_settings(controller: str, name: str) -> Iterator[str]:
    """A container's limits do not show in the machine's totals. Each enclosing group may have one."""
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers == controller:
                for folder in (Path(group), *Path(group).parents):
                    with contextlib.suppress(OSError):
                        yield (CGROUPS / controller / folder.relative_to("/") / name).read_text().strip()
