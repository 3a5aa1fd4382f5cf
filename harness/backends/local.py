"""The `local` backend: a cached virtual environment for each set of pins."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet

from harness import guest
from harness.activity import Activity
from harness.backends.base import Environment, Installed, Job
from harness.backends.host import Host
from harness.backends.wheels import Wheels, wheel_key
from harness.capacity import Capacity, Claim
from harness.errors import SetupError
from harness.facts import PLATFORM
from harness.inputs.pins import Pins, as_requirements
from harness.inspection import Interpreter, inspect
from harness.model import Cell
from harness.process.launch import Ending, Sink
from harness.process.tools import run_tool
from harness.resolve.resolver import Resolved, Resolver, Skip
from harness.storage import SHELVES, cache_root, digest, exclusively, shelf
from harness.threads import Once

# Written last, so that a half-built environment is never used.
READY = "repro-ready"


class LocalBackend:
    name = "local"

    def __init__(self, resolver: Resolver, capacity: Capacity, activity: Activity) -> None:
        self.resolver, self.capacity, self.activity = resolver, capacity, activity
        self.host = Host(activity)
        self.wheels = Wheels(resolver, capacity, activity)
        self.prepared: Once[Installed] = Once()

    def environment(self, cell: Cell) -> Environment | Skip:
        resolved = self.resolver.resolve(cell)
        return resolved if isinstance(resolved, Skip) else _VirtualEnvironment(self, resolved)


@dataclass(frozen=True)
class _VirtualEnvironment:
    backend: LocalBackend
    resolved: Resolved

    def identity(self) -> str:
        facts, base = self.backend.resolver.facts, self._base()
        present = self.resolved.request.present(self.resolved.pins, facts)
        wheels = [wheel_key(recipe, self.resolved, facts) for recipe in facts.recipes_for(present)]
        return digest(str(base.executable), base.version, PLATFORM, self.resolved.pins, wheels)

    def prepare(self) -> Installed:
        return self.backend.prepared.get(self.identity(), self._prepare)

    def execute(self, job: Job, sink: Sink) -> Ending:
        folder = self._folder()
        # Packages are hard links into uv's cache, so one edit would reach every environment.
        shared = [self.backend.resolver.uv.cache, *(cache_root() / name for name in SHELVES)]
        return self.backend.host.execute(
            folder / "bin/python", job, sink, {"VIRTUAL_ENV": str(folder)}, shared
        )

    def _base(self) -> Interpreter:
        return self.backend.resolver.interpreters.provide(self.resolved.request.python)

    def _folder(self) -> Path:
        return shelf("environments") / self.identity()[:20]

    def _prepare(self) -> Installed:
        folder = self._folder()
        with exclusively(folder):
            try:
                if (folder / READY).exists():
                    return self._verify(folder)
            except SetupError:
                (folder / READY).unlink()
            shutil.rmtree(folder, ignore_errors=True)
            try:
                self._build(folder)
                installed = self._verify(folder)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            (folder / READY).touch()
            return installed

    def _build(self, folder: Path) -> None:
        backend, request, pins = self.backend, self.resolved.request, self.resolved.pins
        uv, base = backend.resolver.uv, self._base()
        built = backend.wheels.provide(self.resolved, base.executable)
        plain = as_requirements({name: version for name, version in pins.items() if name not in built})
        with backend.capacity.hold(Claim()), backend.activity.doing("installing", self._description()):
            python = uv.create(folder, base.executable)
            uv.install(python, [*plain, *built.values()], request.as_of)
            run_tool("compile bytecode", [python, "-I", "-B", guest.BYTECODE, shelf("bytecode")], folder, {})

    def _verify(self, folder: Path) -> Installed:
        found = inspect(folder / "bin/python", packages=True)
        if wrong := _differences(self.resolved.pins, found.versions):
            raise SetupError(f"the environment does not hold what was resolved: {', '.join(wrong)}")
        return Installed(found.version, self.backend.resolver.facts.by_family(found.versions))

    def _description(self) -> str:
        versions = self.backend.resolver.facts.by_family(self.resolved.pins)
        named = [f"{need.name} {versions[need.name]}" for need in self.resolved.request.needs]
        return ", ".join([f"Python {self._base().version}", *named])


def _differences(pins: Pins, installed: Pins) -> list[str]:
    return [
        f"{name} is {installed.get(name, 'missing')} instead of {version}"
        for name, version in pins.items()
        if name not in installed or not SpecifierSet(f"=={version}").contains(installed[name], True)
    ]
