"""What is known about particular packages: their flavours, missing pins, build recipes and CUDA."""

import platform
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.core.conditions import Condition, Present, all_hold, release_fits
from harness.core.early_builds import night_of
from harness.core.model import Constraint, Need

PLATFORM = f"{sys.platform}-{platform.machine()}"


@dataclass(frozen=True)
class Flavour:
    install: Need
    gpu: bool
    when: Condition = ()
    platform: str | None = None


@dataclass(frozen=True)
class Family:
    """Distributions that are one package. Its `extras` choose hardware, so they are the runner's to add.

    Its nightly builds are in the distribution `nightly`, or replace the wheel at `nightly_url`.
    They are taken unasked beside those of the family `nightly_beside`.
    """

    name: str
    members: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    flavours: tuple[Flavour, ...] = ()
    nightly: str | None = None
    nightly_url: str | None = None
    nightly_versions: str = ""
    nightly_beside: str | None = None

    def flavour(self, gpu: bool, present: Present) -> Need:
        """With the versions for which it is the right one."""
        released = self._released_flavour(gpu, present)
        if self.nightly and night_of(present.get(self.name, "")):
            return Need(self.nightly, "", released.extras)
        return released

    def _released_flavour(self, gpu: bool, present: Present) -> Need:
        for flavour in self.flavours:
            if (
                flavour.gpu == gpu
                and flavour.platform in (None, PLATFORM)
                and all_hold(flavour.when, present)
            ):
                own = ",".join(clause.wanted for clause in flavour.when if clause.name == self.name)
                return replace(flavour.install, specifier=own)
        return Need(self.name)


@dataclass(frozen=True)
class Recipe:
    """How to compile a package beside the others of its environment."""

    name: str
    against: tuple[str, ...] = ()
    requires: tuple[Need, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    memory: int = 2**31
    when: Condition = ()


@dataclass(frozen=True)
class Cuda:
    """The CUDA that an environment uses on a GPU runner, and what its wheels do not bring of it."""

    version: str
    when: Condition = ()
    newest_card: str | None = None
    conda: tuple[str, ...] = ()
    links: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)

    def drives(self, compute_capability: str | None) -> bool:
        if self.newest_card is None or compute_capability is None:
            return True
        return release_fits(compute_capability, f"<={self.newest_card}")

    def linked(self, folder: str, packages: str) -> dict[str, str]:
        """Folders, each to a glob of the files that are linked into it."""
        return {
            f"{folder}/{name}": pattern.replace("{cuda}", folder).replace("{packages}", packages)
            for name, pattern in self.links.items()
        }

    def variables(self, folder: str) -> dict[str, str]:
        libraries = {"LD_LIBRARY_PATH": f"{folder}/lib"} if self.conda or self.links else {}
        return libraries | {name: value.replace("{cuda}", folder) for name, value in self.env.items()}


@dataclass(frozen=True)
class ApiFacts:
    """About libraries' names. docs/packages.md explains each field."""

    aliases: Mapping[str, str] = field(default_factory=dict)
    switches: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    harmless: tuple[str, ...] = ()
    returns: Mapping[str, list[str]] = field(default_factory=dict)
    validators: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Facts:
    """`own_digest` covers what the project added."""

    families: tuple[Family, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    recipes: tuple[Recipe, ...] = ()
    cuda: tuple[Cuda, ...] = ()
    large: tuple[str, ...] = ()
    libraries: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    frameworks: tuple[str, ...] = ()
    foreign: tuple[str, ...] = ()
    conda_names: Mapping[str, str] = field(default_factory=dict)
    conda_native: tuple[str, ...] = ()
    api: ApiFacts = ApiFacts()
    modules: Mapping[str, str] = field(default_factory=dict)
    own_digest: str = ""

    def family(self, distribution: str, version: str | None = None) -> Family:
        """A `version` outside `nightly_versions` is of a package of its own."""
        name = canonicalize_name(distribution)
        family = self._family(name)
        is_apart = (
            name == family.nightly
            and version
            and not SpecifierSet(family.nightly_versions).contains(version, True)
        )
        return Family(name) if is_apart else family

    def _family(self, name: str) -> Family:
        return next(
            (one for one in self.families if name in (one.name, one.nightly, *one.members)), Family(name)
        )

    def package_of(self, dotted: str) -> str:
        """For when no environment is at hand to ask."""
        known = (package for module, package in self.modules.items() if f"{dotted}.".startswith(f"{module}."))
        return self.family(next(known, dotted.partition(".")[0].lstrip("_"))).name

    def is_foreign(self, distribution: str) -> bool:
        return any(fnmatchcase(distribution, pattern) for pattern in self.foreign)

    def by_family(self, versions: Mapping[str, str]) -> dict[str, str]:
        return dict(sorted((self.family(name, version).name, version) for name, version in versions.items()))

    def libraries_for(self, present: Present) -> dict[str, str]:
        """Shared libraries, each to the conda-forge package that has it."""
        tables = [table for name, table in self.libraries.items() if name in present]
        return {library: package for table in tables for library, package in table.items()}

    def cuda_for(self, present: Present) -> Cuda | None:
        return next((cuda for cuda in self.cuda if all_hold(cuda.when, present)), None)

    def recipes_for(self, present: Present) -> tuple[Recipe, ...]:
        """The first recipe that fits, for each package that has one."""
        chosen: dict[str, Recipe] = {}
        for recipe in self.recipes:
            if recipe.name in present and all_hold(recipe.when, present):
                chosen.setdefault(recipe.name, recipe)
        return tuple(chosen.values())


def with_libraries(variables: Mapping[str, str], folder: str) -> dict[str, str]:
    path = filter(None, [variables.get("LD_LIBRARY_PATH"), f"{folder}/lib"])
    return {**variables, "LD_LIBRARY_PATH": ":".join(path)}
