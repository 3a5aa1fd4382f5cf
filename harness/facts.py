"""What is known about particular packages: their flavours, missing pins and build recipes."""

import platform
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name

from harness.conditions import Condition, Present, all_hold
from harness.model import Constraint, Need

PLATFORM = f"{sys.platform}-{platform.machine()}"


@dataclass(frozen=True)
class Flavour:
    install: Need
    gpu: bool
    when: Condition = ()
    platform: str | None = None


@dataclass(frozen=True)
class Family:
    """Distributions that are one package. Its `extras` choose hardware, so they are the runner's to add."""

    name: str
    members: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    flavours: tuple[Flavour, ...] = ()

    def flavour(self, gpu: bool, present: Present) -> Need:
        for flavour in self.flavours:
            if (
                flavour.gpu == gpu
                and flavour.platform in (None, PLATFORM)
                and all_hold(flavour.when, present)
            ):
                return flavour.install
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
class Facts:
    """`own_digest` covers what the project added."""

    families: tuple[Family, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    recipes: tuple[Recipe, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    own_digest: str = ""

    def family(self, distribution: str) -> Family:
        name = canonicalize_name(distribution)
        return next((one for one in self.families if name in (one.name, *one.members)), Family(name))

    def by_family(self, versions: Mapping[str, str]) -> dict[str, str]:
        return dict(sorted((self.family(name).name, version) for name, version in versions.items()))

    def recipes_for(self, present: Present) -> tuple[Recipe, ...]:
        """The first recipe that fits, for each package that has one."""
        chosen: dict[str, Recipe] = {}
        for recipe in self.recipes:
            if recipe.name in present and all_hold(recipe.when, present):
                chosen.setdefault(recipe.name, recipe)
        return tuple(chosen.values())
