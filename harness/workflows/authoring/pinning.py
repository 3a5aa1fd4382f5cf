"""Finds the few pins and the date that bring back what a script had in the active environment."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from harness.core.case_indexes import CaseIndexes
from harness.core.errors import UsageError
from harness.core.facts import Facts
from harness.core.markers import needs_in_force
from harness.core.model import Need, Python, Runner
from harness.depfiles.listing import Entry
from harness.project.fields import needs
from harness.resolve.request import Request
from harness.resolve.resolver import Resolver
from harness.resolve.settings import path_of_file_url
from harness.sides.releases import Releases
from harness.system.inspection import Distribution, Interpreter


@dataclass(frozen=True)
class ActiveEnvironment:
    """The active environment, with its packages under the names of their families."""

    interpreter: Interpreter
    facts: Facts

    @property
    def python(self) -> Python:
        return Python(".".join(self.interpreter.version.split(".")[:2]))

    @cached_property
    def packages(self) -> dict[str, Distribution]:
        return {self.facts.family(name).name: package for name, package in self.interpreter.installed.items()}

    def providers(self, modules: Iterable[str]) -> list[str]:
        """Return the packages that hold these modules, which are given by their dotted names."""
        packages = self.packages
        wanted = set(modules)
        providers: set[str] = set()
        for module in wanted:
            top = module.partition(".")[0]
            sharing = [name for name, package in packages.items() if top in package.modules]
            # Many packages have a part of a namespace such as `google`.
            holding = [name for name in sharing if _holds(packages[name], module)]
            has_a_wanted_submodule = any(name.startswith(f"{module}.") for name in wanted)
            if holding or has_a_wanted_submodule:
                providers.update(holding)
            else:
                providers.update(sharing)
        return sorted(providers)

    def can_be_pinned(self, name: str) -> bool:
        """Return whether the package came from an index or from a file here, and not from a folder or URL."""
        url = self.packages[name].url
        if not url:
            return True
        place = path_of_file_url(url.partition("#")[0])
        return place is not None and not place.is_dir()

    def pin(self, name: str) -> Need:
        """Return the pin of the installed version. Raise UsageError if a case cannot name it."""
        if not self.can_be_pinned(name):
            remedy = "Install a release of it, or copy the code that is needed into the script."
            raise UsageError(
                f"{name} was installed from a folder or a URL, which a case cannot name. {remedy}"
            )
        return Need(name, f"=={Version(self.packages[name].version).public}")

    def releases_for(self, roots: Collection[str]) -> dict[str, str]:
        """Return the version of each distribution that these packages bring along, under its own name."""
        needed = self.closure(roots)
        return {
            name: distribution.version
            for name, distribution in self.interpreter.installed.items()
            if self.facts.family(name).name in needed
        }

    def closure(self, roots: Iterable[str]) -> set[str]:
        """Return the installed packages among these, with all that they require."""
        reached: set[str] = set()
        waiting = list(roots)
        while waiting:
            name = waiting.pop()
            if name in self.packages and name not in reached:
                reached.add(name)
                waiting += [need.name for need in needs_in_force(self._requirements(name), self.python.minor)]
        return reached

    def _requirements(self, name: str) -> tuple[Need, ...]:
        parsed = []
        for line in self.packages[name].requires:
            try:
                parsed.append(Requirement(line))
            except InvalidRequirement:
                continue
        return needs(parsed, self.facts)


def _holds(package: Distribution, module: str) -> bool:
    return any(f"{module}.".startswith(f"{own}.") for own in package.own_modules)


@dataclass(frozen=True)
class CasePins:
    """The packages, the date and the indexes in a case's header. The indexes still have their credentials."""

    needs: list[Need]
    as_of: str | None
    indexes: CaseIndexes | None


def pins_for(
    roots: Collection[str], active: ActiveEnvironment, resolver: Resolver, indexes: CaseIndexes | None
) -> CasePins:
    """Pin the `roots`. Their dependencies follow from the day of the newest upload among them all."""
    wanted = {name: active.pin(name) for name in active.closure(roots)}
    base_request = _empty_request(active, indexes, resolver.here)
    entries = [Entry(name, need.specifier) for name, need in wanted.items()]
    as_of = Releases(resolver.index_for(base_request.indexes), active.facts).newest_upload(entries)
    # uv ties only a package that is asked for to its source, and would first look for another elsewhere.
    pinned = set(roots)
    if base_request.indexes:
        pinned.update(name for name in wanted if base_request.indexes.source_of(name))
    return CasePins([wanted[name] for name in sorted(pinned)], as_of, indexes)


def drifting_from(pins: CasePins, active: ActiveEnvironment, resolver: Resolver) -> set[str]:
    """Return the dependencies that would get another version than the active one, unless they are pinned."""
    roots = {need.name for need in pins.needs}
    wanted = {name: active.pin(name) for name in active.closure(roots)}
    base_request = _empty_request(active, pins.indexes, resolver.here)
    drifting: set[str] = set()
    while True:
        request = replace(
            base_request, needs=tuple(wanted[name] for name in sorted(roots | drifting)), as_of=pins.as_of
        )
        resolved = active.facts.by_family(resolver.solve_from_index(request, "the script's packages"))
        differing = {name for name, need in wanted.items() if name in resolved and resolved[name] != need.pin}
        if differing <= roots | drifting:
            return drifting
        drifting |= differing - roots


def _empty_request(active: ActiveEnvironment, indexes: CaseIndexes | None, here: Path) -> Request:
    return Request(active.python, active.facts, (), None, Runner("cpu")).with_indexes_of(indexes, here)
