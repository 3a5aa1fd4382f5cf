"""Packages that are compiled by a recipe, once for each set of packages that they link against.

uv's and pip's own caches ignore which TensorFlow a Horovod was built against, and hand out the wrong wheel.
"""

import math
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from harness.backends.local.installing import PackageInstaller
from harness.core.activity import Activity
from harness.core.facts import PLATFORM, Recipe
from harness.core.text import digest
from harness.resolve.pins import as_requirements
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import Resolver
from harness.system.cache import cache_folder, locking_entry
from harness.system.capacity import Capacity, Claim
from harness.system.machine import usable_cpus
from harness.system.threads import Once


def wheel_key(recipe: Recipe, resolved: Resolution, builds: Mapping[str, str] = {}) -> str:
    """Return the name under which the wheel is cached. `builds` are as the resolver gives them."""
    facts = resolved.request.facts
    against = {name: pin for name, pin in resolved.pins.items() if facts.family(name).name in recipe.against}
    steps = (list(map(str, recipe.requires)), dict(recipe.env), dict(recipe.files))
    own_builds = [builds[name] for name in (recipe.name, *against) if name in builds]
    key = digest(resolved.request.python.minor, PLATFORM, against, steps, *resolved.origins(), *own_builds)
    return f"{recipe.name}-{resolved.pins[recipe.name]}-{key[:16]}"


class Wheels:
    """Builds the wheels of recipes, and keeps them in the cache."""

    def __init__(
        self, resolver: Resolver, installer: PackageInstaller, capacity: Capacity, activity: Activity
    ) -> None:
        self._resolver = resolver
        self._capacity = capacity
        self._activity = activity
        self._installer = installer
        self._wheels: Once[Path] = Once()

    def provide(self, resolved: Resolution, python: Path) -> dict[str, Path]:
        """Return the wheel of each package that has a recipe, building those that are not cached."""
        return {recipe.name: self._wheel(recipe, resolved, python) for recipe in resolved.recipes}

    def _wheel(self, recipe: Recipe, resolved: Resolution, python: Path) -> Path:
        folder = cache_folder("wheels") / wheel_key(recipe, resolved, self._resolver.build_digests(resolved))

        def cached_or_built() -> Path:
            with locking_entry(folder):
                if not any(folder.glob("*.whl")):
                    shutil.rmtree(folder, ignore_errors=True)
                    with tempfile.TemporaryDirectory(prefix="build-", dir=folder.parent) as scratch:
                        self._build(recipe, resolved, python, Path(scratch)).rename(folder)
                return next(folder.glob("*.whl"))

        return self._wheels.get(folder, cached_or_built)

    def _build(self, recipe: Recipe, resolved: Resolution, base: Path, scratch: Path) -> Path:
        """Build a recipe's wheel below `scratch`, and return the folder that has it."""
        indexes = resolved.request.indexes
        uv = self._resolver.uv_for(indexes)
        version = resolved.pins[recipe.name]
        present = resolved.condition_values
        against = "".join(f" against {name} {present[name]}" for name in recipe.against if name in present)
        subject = f"{recipe.name} {version}{against}"
        cpus = math.ceil(usable_cpus())
        with self._capacity.hold(Claim(cpus, recipe.memory)), self._activity.doing("building", subject):
            python = self._make_build_environment(recipe, resolved, base, scratch / "environment")
            source = self._resolver.index_for(indexes).source_archive(recipe.name, version, scratch)

            files = scratch / "files"
            for name, content in recipe.files.items():
                (files / name).parent.mkdir(parents=True, exist_ok=True)
                (files / name).write_text(content, encoding="utf-8")
            variables = {"PATH": os.pathsep.join([str(python.parent), *os.get_exec_path()])}
            for name, value in recipe.env.items():
                variables[name] = value.replace("{files}", str(files)).replace("{cpus}", str(cpus))
            options = ["--wheel", "--no-build-isolation", "--python", str(python)]
            uv.run(f"build {subject}", "build", *options, "-o", scratch / "out", source, variables=variables)
        return scratch / "out"

    def _make_build_environment(self, recipe: Recipe, resolved: Resolution, base: Path, folder: Path) -> Path:
        """Install the other packages and the recipe's tools in `folder`, and return its Python."""
        uv = self._resolver.uv_for(resolved.request.indexes)
        other_pins = {name: pin for name, pin in resolved.pins.items() if name != recipe.name}
        requirements = {name: line for name, line in resolved.requirements().items() if name in other_pins}
        tools = uv.compile(base, map(str, recipe.requires), as_requirements(other_pins), resolved.build_date)
        python = uv.create_environment(folder, base)
        requirements |= {name: f"{name}=={tools[name]}" for name in tools.keys() - other_pins.keys()}
        self._installer.install(folder, resolved, requirements)
        return python
