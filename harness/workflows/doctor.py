"""Whether this machine can run this project, point by point."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from harness.backends.docker.engine import Engine
from harness.core.activity import Activity
from harness.core.errors import SetupError, shown
from harness.core.pythons import choose_python
from harness.core.text import counted, gigabytes
from harness.project.loading import Project
from harness.resolve.resolver import Resolver
from harness.system.cache import cache_folder, cache_root
from harness.system.confinement import isolation_refusal
from harness.system.gpus import MODULE_HELPER, UNIFIED_MEMORY_DEVICE, find_gpus, has_unified_memory_module
from harness.system.machine import usable_cpus, usable_memory
from harness.workflows.lock import lock_changes

Level = Literal["ok", "warning", "problem"]
Answers = Iterator[tuple[Level, str]]
COMFORTABLE_DISK = 20 * 2**30


@dataclass(frozen=True)
class DoctorCheck:
    topic: str
    level: Level
    text: str


def check_up(project: Project) -> Iterator[DoctorCheck]:
    resolver = Resolver(project, Activity(), locked_only=True)
    topics: dict[str, Callable[[Project, Resolver], Answers]] = {
        "project": _project,
        "machine": _machine,
        "gpu": _gpu_driver,
        "isolation": _isolation,
        "cache": _cache,
        "uv": _uv,
        "index": _index,
        "python": _pythons,
        "compiler": _compiler,
        "locks": _locks,
        "docker": _docker,
    }
    for topic, ask in topics.items():
        try:
            yield from (DoctorCheck(topic, level, text) for level, text in ask(project, resolver))
        except (SetupError, OSError) as failure:
            yield DoctorCheck(topic, "problem", str(failure))


def _project(project: Project, resolver: Resolver) -> Answers:
    where = "the built-in catalog" if project.borrowed else shown(project.matrix)
    contents = f"{counted(len(project.cases), 'case')}, {counted(len(project.groups), 'stack group')}"
    yield "ok" if project.cases else "warning", f"{where}: {contents}"


def _machine(project: Project, resolver: Resolver) -> Answers:
    memory, gpus = usable_memory(), find_gpus()
    names = ", ".join(f"{gpu.name} (driver {gpu.driver})" for gpu in gpus) or "no GPU"
    yield "ok", f"{usable_cpus():g} CPUs, {gigabytes(memory)} of memory free, {names}"
    for case in project.cases:
        if case.memory > memory:
            yield "warning", f"{case.name} asks for {gigabytes(case.memory)}, and may be killed for memory"
    for runner in project.runners:
        if runner.gpus > len(gpus):
            yield (
                "warning",
                f"runner {runner.name} needs {counted(runner.gpus, 'GPU')}, so its cells are skipped",
            )


def _gpu_driver(project: Project, resolver: Resolver) -> Answers:
    if not find_gpus():
        return
    missing = f"nvidia_uvm is not loaded (there is no {UNIFIED_MEMORY_DEVICE})"
    if has_unified_memory_module():
        yield "ok", "nvidia_uvm is loaded. `repro prove-gpu` tries the card."
    elif shutil.which(MODULE_HELPER):
        yield "warning", f"{missing}. A run has {MODULE_HELPER} load it."
    else:
        remedy = f"Install {MODULE_HELPER}, or run any CUDA program as root once after each boot."
        yield "problem", f"{missing}, and an isolated script cannot load it. {remedy}"


def _isolation(project: Project, resolver: Resolver) -> Answers:
    if refusal := isolation_refusal():
        remedy = "On Ubuntu 24.04: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
        yield (
            "warning",
            f"refused ({refusal}), so scripts can reach the network. Allow user namespaces. {remedy}",
        )
    else:
        yield "ok", "each cell has loopback as its only network, and its own processes"


def _cache(project: Project, resolver: Resolver) -> Answers:
    tempfile.TemporaryFile(dir=cache_folder("environments")).close()
    free = shutil.disk_usage(cache_root()).free
    yield "ok", f"{cache_root()}, {gigabytes(free)} free"
    if free < COMFORTABLE_DISK:
        yield (
            "warning",
            "each TensorFlow takes about 1.5 GB. REPRO_CACHE_DIR and UV_CACHE_DIR move the caches.",
        )


def _uv(project: Project, resolver: Resolver) -> Answers:
    yield "ok", f"{resolver.uv.run('start uv', '--version').strip()}, cache in {resolver.uv.cache}"


def _index(project: Project, resolver: Resolver) -> Answers:
    names = [need.name for case in project.cases for need in case.reported.packages]
    name = next(iter(names), "pip")
    if not resolver.index.releases(name, None):
        raise SetupError(f"it has no release of {name}. Check the index settings of uv and pip.")
    try:
        resolver.index.releases(name, "9999-01-01T00:00:00Z")
    except SetupError as failure:
        yield "warning", str(failure)
    else:
        yield "ok", "it answers, with upload times"


def _pythons(project: Project, resolver: Resolver) -> Answers:
    wanted = {case.reported.python for case in project.cases}
    for group in project.groups:
        wanted.update(
            map(choose_python, group.python.choices if isinstance(group.python.choices, tuple) else ())
        )
    for python in sorted(wanted, key=lambda one: (len(one.minor), str(one))):
        found = resolver.interpreters.find(python)
        yield (
            "ok",
            f"{found.version} at {found.executable}" if found else f"{python} is fetched when first needed",
        )


def _compiler(project: Project, resolver: Resolver) -> Answers:
    if missing := [program for program in ("cc", "c++", "make") if not shutil.which(program)]:
        yield (
            "warning",
            f"no {', '.join(missing)}: Horovod and old packages cannot be built. Install build-essential.",
        )
    else:
        yield "ok", "cc, c++ and make are there"


def _locks(project: Project, resolver: Resolver) -> Answers:
    changes = lock_changes(project, resolver)
    if changes.stale:
        yield "warning", "some are missing or stale, so runs resolve by themselves. Run `repro lock`."
    else:
        yield "ok", f"up to date: {counted(len(changes.environments), 'environment')}"


def _docker(project: Project, resolver: Resolver) -> Answers:
    try:
        info = Engine().info
    except SetupError as failure:
        yield "warning", str(failure)
    else:
        yield "ok", f"engine {info['ServerVersion']}: {info['NCPU']} CPUs, {gigabytes(info['MemTotal'])}"
