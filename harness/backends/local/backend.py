"""The `local` backend: a cached virtual environment for each set of pins."""

import json
import math
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path

from harness import guest
from harness.backends.base import Environment, Installed, Job, Opening, WarmInterpreter, check_holds
from harness.backends.host import Host, HostEnvironment
from harness.backends.local.cache_limits import CacheLimits, drop_environment, drop_unused_bytecode, in_use
from harness.backends.local.cuda import install_cuda
from harness.backends.local.installing import PackageInstaller
from harness.backends.local.inventory import Inventory, is_unchanged
from harness.backends.local.manifest import READY, Manifest, read_manifest, write_manifest
from harness.backends.local.wheels import Wheels, wheel_key
from harness.core.activity import Activity
from harness.core.errors import SetupError
from harness.core.evidence import Ending
from harness.core.facts import PLATFORM, Cuda, with_libraries
from harness.core.model import Cell, Skip
from harness.core.text import digest
from harness.guest.gpu_check import FRAMEWORKS
from harness.guest.view_setup import INSTALLER_VARIABLE
from harness.resolve.interpreters import install_from_conda_forge
from harness.resolve.pins import Pins
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import Resolver
from harness.resolve.uv import Uv
from harness.system.cache import cache_folder, cache_root, kernel_cache_folder, locking_entry
from harness.system.capacity import Capacity, Claim
from harness.system.gpus import Gpu
from harness.system.inspection import Interpreter, versions_in
from harness.system.launch import Sink
from harness.system.machine import has_library, usable_cpus, usable_memory
from harness.system.threads import Once, in_parallel
from harness.system.tools import run_tool
from harness.system.view import View

MOST_COMPILERS = 8
# An environment's folder is named by this much of its identity.
NAME_LENGTH = 20
# Otherwise the C library gives the parser's memory back to the kernel after each file, and asks for it again.
COMPILER_VARIABLES = {"MALLOC_TOP_PAD_": str(64 * 2**20)}


class LocalBackend:
    name = "local"

    def __init__(self, resolver: Resolver, activity: Activity, jobs: int | None) -> None:
        self.resolver = resolver
        self.activity = activity
        self.host = Host(activity)
        self.capacity = Capacity(usable_cpus(), usable_memory(), jobs)
        self.installer = PackageInstaller(resolver, activity)
        self.wheels = Wheels(resolver, self.installer, self.capacity, activity)
        self.limits = CacheLimits(resolver.uv, activity)
        self.prepared: Once[Manifest] = Once()
        self.built: set[Path] = set()

    def gpus(self) -> Sequence[Gpu]:
        return self.host.gpus()

    def environment(self, cell: Cell) -> Environment | Skip:
        resolved = self.resolver.resolve(cell)
        return resolved if isinstance(resolved, Skip) else _VirtualEnvironment(self, resolved)

    def environment_for(self, resolved: Resolution, shared: Pins) -> Environment:
        return _VirtualEnvironment(self, resolved)

    def view(self, folder: Path, roots: Sequence[Path], left_out: Collection[Path]) -> View:
        return self.host.view(folder, roots, left_out)

    def isolates(self) -> bool:
        return self.host.isolates()

    def discard_built(self, *, keep_shared: bool, besides: Collection[str] = ()) -> None:
        spared_names = tuple(identity[:NAME_LENGTH] for identity in besides)
        unwanted = [folder for folder in self.built if not folder.name.startswith(spared_names)]
        were_dropped = in_parallel(drop_environment, unwanted, self.capacity.jobs)
        self.built -= set(compress(unwanted, were_dropped))
        if not keep_shared:
            drop_unused_bytecode()


@dataclass(frozen=True)
class _VirtualEnvironment:
    backend: LocalBackend
    resolved: Resolution

    def identity(self) -> str:
        base = self._base_interpreter()
        cuda = self.cuda()
        builds = self.builds()
        wheels = [wheel_key(recipe, self.resolved, builds) for recipe in self.resolved.recipes]
        parts: list[object] = [str(base.executable), base.version, PLATFORM, self.resolved.pins, wheels]
        if cuda:
            parts += [cuda.conda, dict(cuda.links), dict(cuda.env)]
            if cuda.wheels:
                parts.append(cuda.wheels)
        # Each of these is part of the digest only where it is not empty.
        optional_parts = [
            self._missing_libraries(),
            dict(self.resolved.urls),
            self.resolved.origins(),
            builds,
        ]
        parts += [part for part in optional_parts if part]
        return digest(*parts)

    def builds(self) -> dict[str, str]:
        return self.backend.resolver.build_digests(self.resolved)

    def cuda(self) -> Cuda | None:
        return self.resolved.cuda

    def packages(self) -> dict[str, str]:
        return self.resolved.versions

    @contextmanager
    def ready(self) -> Iterator[Installed]:
        folder = self._folder()
        facts = self.backend.resolver.facts
        with in_use(folder):
            # It is prepared once, so that a failure is not repeated for each cell.
            self.backend.prepared.get(folder, self._prepare)
            # The manifest is gone if it was dropped since, or if the check after a job found a change.
            manifest = read_manifest(folder) or self._prepare()
            yield Installed(manifest.python, facts.by_family(manifest.versions))

    def execute(self, job: Job, sink: Sink) -> Ending:
        manifest = read_manifest(self._folder())
        on_the_host = self._on_the_host()
        if job.installs:
            uv = self._uv()
            command, variables = uv.install_command()
            on_the_host = replace(on_the_host, read_only=[cache_root()], writable=[uv.cache])
            job = replace(
                job, variables={**variables, INSTALLER_VARIABLE: json.dumps(command), **job.variables}
            )
        ending = self.backend.host.execute(on_the_host, job, sink)
        self._check_unchanged(manifest)
        return ending

    def can_fork(self) -> bool:
        return self.backend.host.isolates()

    @contextmanager
    def warm(self, job: Job, opening: Opening) -> Iterator[WarmInterpreter]:
        # It outlives the job that starts it, and with that the job's own hold on the environment.
        with in_use(self._folder()):
            manifest = read_manifest(self._folder())
            with self.backend.host.warm(self._on_the_host(), job, opening) as interpreter:

                def execute_and_check(forked_job: Job, sink: Sink) -> Ending:
                    ending = interpreter.execute(forked_job, sink)
                    self._check_unchanged(manifest)
                    return ending

                yield replace(interpreter, execute=execute_and_check)

    def _check_unchanged(self, manifest: Manifest | None) -> None:
        """Raise SetupError unless the files are still those of the build that a job started with."""
        folder = self._folder()
        # Without isolation, the script itself may have written anywhere in its copy of the packages.
        if not manifest or not is_unchanged(folder, manifest.build, thorough=not self._shares_files()):
            # Another manifest is that of another run, which has built it anew meanwhile.
            if read_manifest(folder) == manifest:
                (folder / READY).unlink(missing_ok=True)
            raise SetupError(
                "its environment or interpreter was deleted or written to while it ran; it is built anew"
            )

    def shell(self, job: Job) -> int:
        return self.backend.host.shell(self._on_the_host(), job)

    def _on_the_host(self) -> HostEnvironment:
        folder = self._folder()
        cuda = self.cuda()
        variables = {"VIRTUAL_ENV": str(folder)}
        if cuda:
            variables |= cuda.variables(str(folder / "cuda"))
        if not self._shares_files():
            variables["PYTHONDONTWRITEBYTECODE"] = "1"
        if self._missing_libraries():
            variables = with_libraries(variables, str(folder / "libraries"))

        return HostEnvironment(
            folder / "bin/python",
            variables,
            kernel_cache_folder(folder.name),
            # Packages are hard links into uv's cache, so one edit would reach every environment.
            read_only=[self._uv().cache, cache_root()],
            cuda=folder / "cuda" if cuda else None,
            pinned_cuda=self._pinned_cuda(folder),
        )

    def _pinned_cuda(self, folder: Path) -> list[Path] | None:
        """Return the folders of its wheels' CUDA libraries, or None if it is left to this machine's CUDA."""
        libraries = sorted(self._site_packages(folder).glob("nvidia/*/lib"))
        has_framework = any(framework in self.resolved.versions for framework in FRAMEWORKS)
        if libraries or has_framework or self.cuda():
            return libraries
        return None

    def _uv(self) -> Uv:
        return self.backend.resolver.uv_for(self.resolved.request.indexes)

    def _missing_libraries(self) -> list[str]:
        """Return the conda-forge packages that stand in for the libraries that this system lacks."""
        facts = self.backend.resolver.facts
        libraries = facts.libraries_for(self.resolved.condition_values)
        return sorted({package for library, package in libraries.items() if not has_library(library)})

    def _base_interpreter(self) -> Interpreter:
        return self.backend.resolver.interpreters.provide(self.resolved.request.python)

    def _shares_files(self) -> bool:
        """Return whether its files are hard links that other environments share.

        Without isolation a script can write to its packages, so an environment then has copies of its own.
        """
        return self.backend.host.isolates()

    def _folder(self) -> Path:
        name = self.identity()[:NAME_LENGTH]
        if not self._shares_files():
            name += "-copied"
        return cache_folder("environments") / name

    def _prepare(self) -> Manifest:
        """Build the environment unless the cache has it unchanged, and return its manifest."""
        folder = self._folder()
        with locking_entry(folder):
            manifest = read_manifest(folder)
            if manifest and is_unchanged(folder, manifest.build, thorough=True):
                return manifest
            (folder / READY).unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            try:
                with self.backend.limits.room_for_a_build():
                    inventory = self._build(folder)
                manifest = self._finish(inventory)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            self.backend.built.add(folder)
        self.backend.limits.trim()
        return manifest

    def _build(self, folder: Path) -> Inventory:
        backend = self.backend
        uv = self._uv()
        base = self._base_interpreter()
        wheels = backend.wheels.provide(self.resolved, base.executable)
        requirements = self.resolved.requirements() | {name: str(wheel) for name, wheel in wheels.items()}
        with backend.capacity.hold(Claim()), backend.activity.doing("installing", str(self.resolved)):
            python = uv.create_environment(folder, base.executable)
            copy = not self._shares_files()
            compile_bytecode = partial(self._compile_bytecode, python, folder)
            inventory = backend.installer.install(
                folder, self.resolved, requirements, copy=copy, compile_bytecode=compile_bytecode
            )
            if libraries := self._missing_libraries():
                install_from_conda_forge(
                    ", ".join(libraries), folder / "libraries", libraries, uv.settings.here
                )
            if cuda := self.cuda():
                install_cuda(cuda, folder / "cuda", self._site_packages(folder), uv, python)
        return inventory

    def _compile_bytecode(self, python: Path, folder: Path) -> None:
        workers = min(math.ceil(usable_cpus()), MOST_COMPILERS)
        mode = "link" if self._shares_files() else "copy"
        arguments: list[str | Path] = [python, "-I", "-B", guest.BYTECODE]
        arguments += [cache_folder("bytecode"), str(workers), mode]
        run_tool("compile bytecode", arguments, folder, COMPILER_VARIABLES)

    def _finish(self, inventory: Inventory) -> Manifest:
        versions = versions_in(self._site_packages(inventory.folder))
        check_holds(self.resolved.pins, versions)
        return write_manifest(inventory, self._base_interpreter().version, versions)

    def _site_packages(self, folder: Path) -> Path:
        return folder / f"lib/python{self.resolved.request.python.minor}/site-packages"
