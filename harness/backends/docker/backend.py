"""An image for each environment, built from the Dockerfile that `repro render` writes."""

import json
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from harness import guest
from harness.backends.base import Environment, Installed, Job, check_holds
from harness.backends.docker import containers
from harness.backends.docker.builder import ImageBuild, ImageBuilder, index_variables
from harness.backends.docker.cleanup import remove_abandoned_containers
from harness.backends.docker.dockerfile import (
    DOCKERFILE,
    chosen_base,
    hashed_requirements,
    render_image,
    starting_pins,
)
from harness.backends.docker.engine import Engine
from harness.backends.docker.private import private_packages
from harness.backends.docker.shell import open_shell
from harness.core.activity import Activity
from harness.core.errors import SetupError
from harness.core.evidence import Ending
from harness.core.facts import PLATFORM, Cuda
from harness.core.model import Cell, Skip
from harness.core.text import digest
from harness.guest.view_setup import INSTALLER_VARIABLE
from harness.project.loading import Project
from harness.resolve.locks import LOCK_NAME
from harness.resolve.pins import Pins
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import Resolver
from harness.system.capacity import Capacity, Claim
from harness.system.copied_view import copied_view
from harness.system.gpus import Gpu
from harness.system.inspection import parse_inspection
from harness.system.launch import Sink
from harness.system.threads import Once
from harness.system.view import View

INSPECTION_TIMEOUT = 120
INSPECTION_MEMORY = 2**29


class DockerBackend:
    name = "docker"

    def __init__(self, project: Project, resolver: Resolver, activity: Activity, jobs: int | None) -> None:
        self.engine = Engine()
        self.facts = project.facts
        self.resolver = resolver
        self._base = chosen_base(project)
        try:
            self.capacity = Capacity(self.engine.info["NCPU"], self.engine.info["MemTotal"], jobs)
            remove_abandoned_containers(self.engine)
        except SetupError:
            # Each cell that needs the engine reports this as its own `error`.
            self.capacity = Capacity(1, 0, jobs)
        self.builder = ImageBuilder(self.engine, self._base, self.capacity, activity)
        self.prepared: Once[Installed] = Once()
        self._gpus: Once[list[Gpu]] = Once()

    def gpus(self) -> Sequence[Gpu]:
        return self._gpus.get(None, lambda: containers.engine_gpus(self.engine, self.builder.base_id()))

    def environment(self, cell: Cell) -> Environment | Skip:
        resolved = self.resolver.resolve(cell)
        if isinstance(resolved, Skip):
            return resolved
        return self.environment_for(self.resolver.with_files(resolved), self.resolver.shared_pins(cell))

    def environment_for(self, resolved: Resolution, shared: Pins) -> Environment:
        self._check_engine()
        settings = self.resolver.uv_for(resolved.request.indexes).settings
        apart = private_packages(resolved, settings)
        pins = {name: pin for name, pin in resolved.pins.items() if name not in apart.names}
        shared = {name: pin for name, pin in shared.items() if name not in apart.names}
        from_the_index = replace(resolved, pins=pins)
        files = render_image(from_the_index, starting_pins(from_the_index, shared), self._base)
        files[DOCKERFILE] += apart.steps
        # The lock's comments are left out, so that a change to them rebuilds nothing.
        files[LOCK_NAME] = "\n".join(hashed_requirements(pins, resolved.request)) + "\n"
        if origins := resolved.origins():
            # The build does not read this. It makes the same pins of another index another image.
            files["origins.txt"] = digest(origins)
        return _Image(self, resolved, ImageBuild(files, settings, apart))

    def view(self, folder: Path, roots: Sequence[Path], left_out: Collection[Path]) -> View:
        return copied_view(folder, roots, left_out, protected=True)

    def isolates(self) -> bool:
        return True

    def discard_built(self, *, keep_shared: bool, besides: Collection[str] = ()) -> None:
        # An image takes its layers with it, which the next one would mostly share.
        if not keep_shared:
            self.builder.discard_built(besides)

    def _check_engine(self) -> None:
        info = self.engine.info
        # Podman names it as Go does.
        machine = {"amd64": "x86_64", "arm64": "aarch64"}.get(info["Architecture"], info["Architecture"])
        platform = f"{info['OSType']}-{machine}"
        if platform != PLATFORM:
            raise SetupError(
                f"the engine runs {platform}, and the pins are for {PLATFORM}. Run from {platform}."
            )
        if not info.get("MemoryLimit", True):
            raise SetupError(
                "the engine cannot limit memory. Enable its memory cgroup, or use --backend local."
            )


@dataclass(frozen=True)
class _Image:
    backend: DockerBackend
    resolved: Resolution
    build: ImageBuild

    def identity(self) -> str:
        return self.backend.builder.tag(self.build.files)

    def builds(self) -> dict[str, str]:
        return self.backend.resolver.build_digests(self.resolved)

    def cuda(self) -> Cuda | None:
        return self.resolved.cuda

    def packages(self) -> dict[str, str]:
        return self.resolved.versions

    def ready(self) -> AbstractContextManager[Installed]:
        return nullcontext(self.backend.prepared.get(self.identity(), self._prepare))

    def execute(self, job: Job, sink: Sink) -> Ending:
        if job.installs:
            installer = {
                INSTALLER_VARIABLE: json.dumps(["uv", "pip", "install"]),
                **index_variables(self.build.settings),
            }
            job = replace(job, variables={**installer, **job.variables})
        return containers.execute(self.backend.engine, self.identity(), job, sink)

    def shell(self, job: Job) -> int:
        return open_shell(self.backend.engine, self.identity(), job)

    def _prepare(self) -> Installed:
        """Build the image unless the engine has it, and check what it holds."""
        backend = self.backend
        claim = Claim()
        if self.resolved.recipes:
            claim = Claim(backend.capacity.cpus, max(recipe.memory for recipe in self.resolved.recipes))
        backend.builder.provide(self.build, str(self.resolved), claim)

        script = guest.INSPECTION.read_bytes()
        inspection = Job("inspection", script, INSPECTION_TIMEOUT, INSPECTION_MEMORY, ("packages",))
        output = bytearray()
        self.execute(inspection, output.extend)
        interpreter = parse_inspection(output.decode(errors="replace"), f"the image {self.identity()}")
        check_holds(self.resolved.pins, interpreter.versions)
        return Installed(interpreter.version, backend.facts.by_family(interpreter.versions))
