"""What is known about particular packages: their flavours, missing pins, build recipes and CUDA."""

import platform
import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.core.conditions import Condition, Present, all_hold, release_fits
from harness.core.early_builds import nightly_build_date
from harness.core.model import Constraint, Need

PLATFORM = f"{sys.platform}-{platform.machine()}"
# The folder inside an environment's CUDA folder into which a [[cuda]] entry's wheels are installed.
CUDA_WHEELS = "wheels"
# The tags under which Ray publishes its nightly wheels, for `{platform}` in the URL of one.
WHEEL_PLATFORMS = {
    "linux-x86_64": "manylinux2014_x86_64",
    "linux-aarch64": "manylinux2014_aarch64",
    "darwin-arm64": "macosx_12_0_arm64",
}


@dataclass(frozen=True)
class Flavour:
    """One build of a family. If it is `behind_own_name`, the family's own package only requires it."""

    install: Need
    # None stands for both kinds of runner.
    gpu: bool | None
    when: Condition = ()
    platform: str | None = None
    behind_own_name: bool = False

    def own_clauses(self, family: str) -> Condition:
        """Return the part of `when` that is about the family's own version."""
        return tuple(clause for clause in self.when if clause.name == family)


@dataclass(frozen=True)
class Family:
    """A group of distributions that are builds of one package, such as tensorflow and tensorflow-cpu.

    Its `extras` choose hardware, so they are the runner's to add. Its nightly builds are in the distribution
    `nightly`, or replace the wheel at `nightly_url`. They are taken unasked beside those of the family
    `nightly_beside`.
    """

    name: str
    members: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    flavours: tuple[Flavour, ...] = ()
    nightly: str | None = None
    nightly_url: str | None = None
    nightly_versions: str = ""
    nightly_beside: str | None = None

    def flavour(self, present: Present, *, gpu: bool) -> Need:
        """Return the build to install, with the versions for which it is the right one."""
        released = self._released_flavour(present, gpu=gpu)
        if self.nightly and nightly_build_date(present.get(self.name, "")):
            return Need(self.nightly, "", released.extras)
        return released

    def distributions(self, present: Present, *, gpu: bool) -> set[str]:
        """Return the names of the family that an environment may hold."""
        names = {self.flavour(present, gpu=gpu).name}
        fitting = self._fitting_flavour(present, gpu=gpu)
        if fitting and fitting.behind_own_name and fitting.install.name in names:
            names.add(self.name)
        return names

    def is_settled_by(self, version: str, *, gpu: bool) -> bool:
        """Return whether this version of the family is enough to name the one package to install."""
        if any(flavour.when != flavour.own_clauses(self.name) for flavour in self._flavours_here(gpu=gpu)):
            return False
        return len(self.distributions({self.name: version}, gpu=gpu)) == 1

    def only_build_of(self, version: str) -> str | None:
        """Return the member that has this release here, if the family's own name does not have it."""
        flavour = self._fitting_flavour({self.name: version}, gpu=False)
        if flavour and flavour.platform and flavour.gpu is None and not flavour.behind_own_name:
            return flavour.install.name
        return None

    def preferring(self, extras: Collection[str]) -> "Family":
        """Return the family with the GPU builds that one of these extras chooses ahead of the others."""
        chosen = [
            replace(flavour, when=flavour.own_clauses(self.name))
            for flavour in self.flavours
            if flavour.gpu and set(flavour.install.extras).intersection(extras)
        ]
        return replace(self, flavours=(*chosen, *self.flavours))

    def _flavours_here(self, *, gpu: bool) -> list[Flavour]:
        """Return the flavours for this platform and this kind of runner."""
        return [
            flavour
            for flavour in self.flavours
            if flavour.gpu in (None, gpu) and flavour.platform in (None, PLATFORM)
        ]

    def _fitting_flavour(self, present: Present, *, gpu: bool) -> Flavour | None:
        for flavour in self._flavours_here(gpu=gpu):
            if all_hold(flavour.when, present):
                return flavour
        return None

    def _released_flavour(self, present: Present, *, gpu: bool) -> Need:
        flavour = self._fitting_flavour(present, gpu=gpu)
        if flavour is None:
            return Need(self.name)
        versions = ",".join(clause.wanted for clause in flavour.own_clauses(self.name))
        return replace(flavour.install, specifier=versions)


@dataclass(frozen=True)
class Recipe:
    """A recipe for compiling a package beside the others of its environment."""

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
    wheels: tuple[str, ...] = ()

    def supports_card(self, compute_capability: str | None) -> bool:
        """Return whether this CUDA supports a card. A card or a limit that is not known counts as yes."""
        if self.newest_card is None or compute_capability is None:
            return True
        return release_fits(compute_capability, f"<={self.newest_card}")

    def link_globs(self, folder: str, packages: str) -> dict[str, str]:
        """Map each folder of links to a glob of the files that are linked into it.

        `folder` is the environment's CUDA folder, and `packages` is where its Python packages are.
        """
        return {
            f"{folder}/{name}": pattern.replace("{cuda}", folder).replace("{packages}", packages)
            for name, pattern in self.links.items()
        }

    def variables(self, folder: str) -> dict[str, str]:
        """Return the environment variables that make a process use the CUDA in this folder."""
        variables = {}
        if self.conda or self.links:
            variables["LD_LIBRARY_PATH"] = f"{folder}/lib"
        for name, value in self.env.items():
            variables[name] = value.replace("{cuda}", folder)
        return variables


@dataclass(frozen=True)
class ApiFacts:
    """Facts about the names that libraries offer. docs/packages.md explains each field."""

    aliases: Mapping[str, str] = field(default_factory=dict)
    switches: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    harmless: tuple[str, ...] = ()
    computing: tuple[str, ...] = ()
    returns: Mapping[str, list[str]] = field(default_factory=dict)
    validators: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Facts:
    """The built-in packages.toml, joined with the project's own.

    `own_digest` covers what the project added.
    """

    families: tuple[Family, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    recipes: tuple[Recipe, ...] = ()
    cuda: tuple[Cuda, ...] = ()
    large: tuple[str, ...] = ()
    libraries: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    frameworks: tuple[str, ...] = ()
    foreign: tuple[str, ...] = ()
    only_on: Mapping[str, str] = field(default_factory=dict)
    conda_names: Mapping[str, str] = field(default_factory=dict)
    conda_native: tuple[str, ...] = ()
    api: ApiFacts = ApiFacts()
    modules: Mapping[str, str] = field(default_factory=dict)
    own_digest: str = ""

    def family(self, distribution: str, version: str | None = None) -> Family:
        """Return the family of a distribution. One that belongs to none is a family by itself.

        So is a nightly distribution at a `version` outside its family's `nightly_versions`.
        """
        if distribution not in self._known_families:
            self._known_families[distribution] = self._family_with_member(canonicalize_name(distribution))
        family = self._known_families[distribution]
        if version and family.nightly and canonicalize_name(distribution) == family.nightly:
            nightly_versions = SpecifierSet(family.nightly_versions)
            if not nightly_versions.contains(version, prereleases=True):
                return Family(family.nightly)
        return family

    @cached_property
    def _known_families(self) -> dict[str, Family]:
        """The families that were looked up so far. Checking the catalog's locks asks a million times."""
        return {}

    def _family_with_member(self, name: str) -> Family:
        for family in self.families:
            if name in (family.name, family.nightly, *family.members):
                return family
        return Family(name)

    def for_hardware_of(self, needs: Iterable[Need]) -> "Facts":
        """Return the facts with the GPU builds that these requirements name ahead of the others."""
        chosen = [self.family(need.name).preferring(need.hardware) for need in needs if need.hardware]
        return replace(self, families=(*chosen, *self.families))

    def package_of(self, dotted: str) -> str:
        """Guess the package that a dotted name comes from, for when no environment is at hand to ask."""
        for module, package in self.modules.items():
            if f"{dotted}.".startswith(f"{module}."):
                return self.family(package).name
        top_module = dotted.partition(".")[0]
        return self.family(top_module.lstrip("_")).name

    def is_foreign(self, distribution: str) -> bool:
        """Return whether the distribution exists only on other systems than this one."""
        elsewhere = [name for name, system in self.only_on.items() if not fnmatchcase(PLATFORM, system)]
        return any(fnmatchcase(distribution, pattern) for pattern in (*self.foreign, *elsewhere))

    def by_family(self, versions: Mapping[str, str]) -> dict[str, str]:
        """Return the versions under the names of their families, sorted by name."""
        return dict(sorted((self.family(name, version).name, version) for name, version in versions.items()))

    def libraries_for(self, present: Present) -> dict[str, str]:
        """Map each shared library that these packages need to the conda-forge package that has it."""
        if not PLATFORM.startswith("linux-"):
            return {}
        tables = [table for name, table in self.libraries.items() if name in present]
        return {library: package for table in tables for library, package in table.items()}

    def cuda_for(self, present: Present) -> Cuda | None:
        return next((cuda for cuda in self.cuda if all_hold(cuda.when, present)), None)

    def recipes_for(self, present: Present) -> tuple[Recipe, ...]:
        """Return the first recipe that fits, for each package that has one."""
        chosen: dict[str, Recipe] = {}
        for recipe in self.recipes:
            if recipe.name in present and all_hold(recipe.when, present):
                chosen.setdefault(recipe.name, recipe)
        return tuple(chosen.values())


def with_libraries(variables: Mapping[str, str], folder: str) -> dict[str, str]:
    """Return the variables with the folder's `lib` at the end of LD_LIBRARY_PATH."""
    library_path = f"{folder}/lib"
    if earlier_path := variables.get("LD_LIBRARY_PATH"):
        library_path = f"{earlier_path}:{library_path}"
    return {**variables, "LD_LIBRARY_PATH": library_path}
