"""The few pins and the date that bring back what a script had in the active environment."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from harness.core.case_indexes import CaseIndexes
from harness.core.errors import UsageError
from harness.core.facts import Facts
from harness.core.markers import in_force
from harness.core.model import Need, Python, Runner
from harness.depfiles.listing import Entry
from harness.project.fields import needs
from harness.resolve.request import Request
from harness.resolve.resolver import Resolver
from harness.resolve.settings import local_path
from harness.sides.releases import Releases
from harness.system.inspection import Distribution, Interpreter


@dataclass(frozen=True)
class Active:
    """The active environment, with its packages under the names of their families."""

    interpreter: Interpreter
    facts: Facts

    @property
    def python(self) -> Python:
        return Python(".".join(self.interpreter.version.split(".")[:2]))

    @property
    def packages(self) -> dict[str, Distribution]:
        return {self.facts.family(name).name: one for name, one in self.interpreter.installed.items()}

    def providers(self, modules: Iterable[str]) -> list[str]:
        tops = {module.partition(".")[0] for module in modules}
        return sorted(name for name, one in self.packages.items() if tops.intersection(one.modules))

    def pin(self, name: str) -> Need:
        one = self.packages[name]
        if one.url and (not (place := local_path(one.url.partition("#")[0])) or place.is_dir()):
            remedy = "Install a release of it, or copy the code that is needed into the script."
            raise UsageError(
                f"{name} was installed from a folder or a URL, which a case cannot name. {remedy}"
            )
        return Need(name, f"=={Version(one.version).public}")

    def optional_parts(self, name: str) -> set[str]:
        """What its extras add, for each extra that is installed whole."""
        declared, minor = self._requirements(name), self.python.minor
        extras = {word for need in declared for word in need.marker.split('"') if "extra" in need.marker}
        plain = {need.name for need in in_force(declared, minor)}
        parts = [
            {need.name for need in in_force(declared, minor, extra)} - plain
            for extra in extras.difference(self.facts.family(name).extras)
        ]
        return {one for part in parts if part <= self.packages.keys() for one in part}

    def with_optional_parts(self, roots: Collection[str]) -> set[str]:
        return {*roots, *(part for name in roots for part in self.optional_parts(name))}

    def releases_for(self, roots: Collection[str]) -> dict[str, str]:
        """Return the version of each distribution that these packages bring along, under its own name."""
        needed = self.closure(self.with_optional_parts(roots))
        return {
            name: distribution.version
            for name, distribution in self.interpreter.installed.items()
            if self.facts.family(name).name in needed
        }

    def closure(self, roots: Iterable[str]) -> set[str]:
        found, waiting = set[str](), list(roots)
        while waiting:
            if (name := waiting.pop()) in self.packages and name not in found:
                found.add(name)
                waiting += [need.name for need in in_force(self._requirements(name), self.python.minor)]
        return found

    def _requirements(self, name: str) -> tuple[Need, ...]:
        parsed = []
        for line in self.packages[name].requires:
            try:
                parsed.append(Requirement(line))
            except InvalidRequirement:
                continue
        return needs(parsed, self.facts)


@dataclass(frozen=True)
class Pinned:
    """What a case's header says of its packages. The `indexes` still have their credentials."""

    needs: list[Need]
    as_of: str | None
    indexes: CaseIndexes | None


def pins_for(
    roots: Collection[str], active: Active, resolver: Resolver, indexes: CaseIndexes | None
) -> Pinned:
    """Pin the `roots`, and whatever else would differ on the day of the newest package."""
    roots = active.with_optional_parts(roots)
    wanted: Mapping[str, Need] = {name: active.pin(name) for name in active.closure(roots)}
    empty = Request(active.python, active.facts, (), None, Runner("cpu")).with_indexes_of(indexes)
    entries = [Entry(name, need.specifier) for name, need in wanted.items()]
    as_of = Releases(resolver.index_for(empty.indexes), active.facts).newest_upload(entries)
    # uv ties only a package that is asked for to its source, and would first look for another elsewhere.
    pinned = roots | {name for name in wanted if empty.indexes and empty.indexes.source_of(name)}
    while True:
        request = replace(empty, needs=tuple(wanted[name] for name in sorted(pinned)), as_of=as_of)
        found = active.facts.by_family(resolver.solved(request, "the script's packages"))
        differing = {name for name, need in wanted.items() if name in found and found[name] != need.pin}
        if differing <= pinned:
            return Pinned(list(request.needs), as_of, indexes)
        pinned |= differing
