"""The work of `repro doctor`: checking, topic by topic, whether this machine can run this project."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from harness.backends.docker.engine import Engine
from harness.core.activity import Activity
from harness.core.errors import SetupError, shown
from harness.core.pythons import choose_python
from harness.core.text import counted, format_size
from harness.project.loading import Project
from harness.resolve.resolver import Resolver
from harness.system.cache import cache_folder, cache_root
from harness.system.confinement import isolation_refusal
from harness.system.gpus import MODULE_HELPER, UNIFIED_MEMORY_DEVICE, find_gpus, has_unified_memory_module
from harness.system.machine import usable_cpus, usable_memory
from harness.workflows.lock import lock_changes

Level = Literal["ok", "warning", "problem"]
Findings = Iterator[tuple[Level, str]]
COMFORTABLE_DISK_BYTES = 20 * 2**30


@dataclass(frozen=True)
class DoctorCheck:
    """One line of the result. A problem would stop a run, and a warning would not."""

    topic: str
    level: Level
    text: str


def check_machine(project: Project) -> Iterator[DoctorCheck]:
    """Yield the result of each check. One that raises is a problem, and the others still run."""
    resolver = Resolver(project, Activity(), locked_only=True)
    checks: dict[str, Callable[[Project, Resolver], Findings]] = {
        "project": _check_project,
        "machine": _check_hardware,
        "gpu": _check_gpu_driver,
        "isolation": _check_isolation,
        "cache": _check_cache,
        "uv": _check_uv,
        "index": _check_index,
        "python": _check_pythons,
        "compiler": _check_compiler,
        "locks": _check_locks,
        "docker": _check_docker,
    }
    for topic, check in checks.items():
        try:
            for level, text in check(project, resolver):
                yield DoctorCheck(topic, level, text)
        except (SetupError, OSError) as failure:
            yield DoctorCheck(topic, "problem", str(failure))


def _check_project(project: Project, resolver: Resolver) -> Findings:
    where = "the built-in catalog" if project.borrowed else shown(project.matrix)
    contents = f"{counted(len(project.cases), 'case')}, {counted(len(project.groups), 'stack group')}"
    level: Level = "ok" if project.cases else "warning"
    yield level, f"{where}: {contents}"


def _check_hardware(project: Project, resolver: Resolver) -> Findings:
    memory = usable_memory()
    gpus = find_gpus()
    names = ", ".join(f"{gpu.name} (driver {gpu.driver})" for gpu in gpus) or "no GPU"
    yield "ok", f"{usable_cpus():g} CPUs, {format_size(memory)} of memory free, {names}"
    for case in project.cases:
        if case.memory > memory:
            yield "warning", f"{case.name} asks for {format_size(case.memory)}, and may be killed for memory"
    for runner in project.runners:
        if runner.gpus > len(gpus):
            yield (
                "warning",
                f"runner {runner.name} needs {counted(runner.gpus, 'GPU')}, so its cells are skipped",
            )


def _check_gpu_driver(project: Project, resolver: Resolver) -> Findings:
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


def _check_isolation(project: Project, resolver: Resolver) -> Findings:
    if refusal := isolation_refusal():
        remedy = "On Ubuntu 24.04: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
        yield (
            "warning",
            f"refused ({refusal}), so scripts can reach the network. Allow user namespaces. {remedy}",
        )
    else:
        yield "ok", "each cell has loopback as its only network, and its own processes"


def _check_cache(project: Project, resolver: Resolver) -> Findings:
    tempfile.TemporaryFile(dir=cache_folder("environments")).close()
    free = shutil.disk_usage(cache_root()).free
    yield "ok", f"{cache_root()}, {format_size(free)} free"
    if free < COMFORTABLE_DISK_BYTES:
        yield (
            "warning",
            "each TensorFlow takes about 1.5 GB. REPRO_CACHE_DIR and UV_CACHE_DIR move the caches.",
        )


def _check_uv(project: Project, resolver: Resolver) -> Findings:
    yield "ok", f"{resolver.uv.run('start uv', '--version').strip()}, cache in {resolver.uv.cache}"


def _check_index(project: Project, resolver: Resolver) -> Findings:
    names = [need.name for case in project.cases for need in case.reported.packages]
    name = names[0] if names else "pip"
    if not resolver.index.releases(name, None):
        raise SetupError(f"it has no release of {name}. Check the index settings of uv and pip.")
    try:
        resolver.index.releases(name, "9999-01-01T00:00:00Z")
    except SetupError as failure:
        yield "warning", str(failure)
    else:
        yield "ok", "it answers, with upload times"


def _check_pythons(project: Project, resolver: Resolver) -> Findings:
    wanted = {case.reported.python for case in project.cases}
    for group in project.groups:
        if isinstance(group.python.choices, tuple):
            wanted.update(map(choose_python, group.python.choices))
    # By length first, so that 3.9 comes before 3.10.
    for python in sorted(wanted, key=lambda python: (len(python.minor), str(python))):
        interpreter = resolver.interpreters.find(python)
        if interpreter:
            yield "ok", f"{interpreter.version} at {interpreter.executable}"
        else:
            yield "ok", f"{python} is fetched when first needed"


def _check_compiler(project: Project, resolver: Resolver) -> Findings:
    missing = [program for program in ("cc", "c++", "make") if not shutil.which(program)]
    if missing:
        yield (
            "warning",
            f"no {', '.join(missing)}: Horovod and old packages cannot be built. Install build-essential.",
        )
    else:
        yield "ok", "cc, c++ and make are there"


def _check_locks(project: Project, resolver: Resolver) -> Findings:
    changes = lock_changes(project, resolver)
    if changes.stale:
        yield "warning", "some are missing or stale, so runs resolve by themselves. Run `repro lock`."
    else:
        yield "ok", f"up to date: {counted(len(changes.environments), 'environment')}"


def _check_docker(project: Project, resolver: Resolver) -> Findings:
    try:
        info = Engine().info
    except SetupError as failure:
        yield "warning", str(failure)
    else:
        yield "ok", f"engine {info['ServerVersion']}: {info['NCPU']} CPUs, {format_size(info['MemTotal'])}"
