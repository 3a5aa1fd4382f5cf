"""What is asked of the resolver, and whether given pins answer it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from packaging.specifiers import SpecifierSet

from harness.core.case_indexes import CaseIndexes
from harness.core.conditions import PYTHON, RUNNER, all_hold
from harness.core.facts import PLATFORM, Facts
from harness.core.markers import in_force
from harness.core.model import REPORTED, Cell, Constraint, Need, Python, Runner
from harness.core.text import digest
from harness.resolve.case_settings import case_settings
from harness.resolve.pins import Pins
from harness.resolve.settings import IndexSettings


@dataclass(frozen=True)
class Request:
    """What a stack, a side or a step of a search asks for. A cell sets the first six fields alone.

    Names are those of families, but for `prefer` and `wheels_only`, which are of distributions.
    `held` versions hold whatever the date, for a package that is needed at all. `forced` are specifiers
    that hold against other packages' metadata too. `undated` packages have no upload times in their index.
    `indexes` replace the project's. Where they are a case's, `case_indexes` has them as it wrote them.
    `hashes` are those that a team's file accepts, under a Python and an exact requirement. So they say
    nothing of another release, another flavour or another Python's wheels.
    """

    python: Python
    facts: Facts
    needs: tuple[Need, ...]
    as_of: str | None
    runner: Runner
    constraints: tuple[Constraint, ...] = ()
    held: Mapping[str, str] = field(default_factory=dict)
    bounds: Mapping[str, str] = field(default_factory=dict)
    forced: Mapping[str, str] = field(default_factory=dict)
    urls: tuple[str, ...] = ()
    prefer: Mapping[str, str] = field(default_factory=dict)
    wheels_only: frozenset[str] = frozenset()
    indexes: IndexSettings | None = None
    undated: frozenset[str] = frozenset()
    case_indexes: CaseIndexes | None = None
    hashes: Mapping[tuple[str, str], tuple[str, ...]] = field(default_factory=dict)

    def with_indexes_of(self, own: CaseIndexes | None) -> "Request":
        """Return it with the indexes that a case's header names, if there are any."""
        return replace(self, indexes=case_settings(own), case_indexes=own) if own else self

    def hashes_of(self, requirement: str) -> tuple[str, ...]:
        """Return the hashes that the file of this exact requirement may have. Without any, all will do."""
        return self.hashes.get((self.python.minor, requirement), ())

    def digest(self) -> str:
        """Of what the user wrote for a cell. The harness's own facts are checked against the pins instead
        (see `objection`), so that a new release of it outdates only the locks that it really changes."""
        constraints = [(list(map(str, one.when)), list(map(str, one.require))) for one in self.constraints]
        runner, needs = (self.runner.name, self.runner.gpus > 0), list(map(str, self.needs))
        parts = [str(self.python), needs, self.as_of, runner, constraints, PLATFORM, self.facts.own_digest]
        if self.case_indexes:
            parts.append(self.case_indexes.as_written())
        return digest(*parts)

    def present(self, pins: Pins) -> dict[str, str]:
        return {**self.facts.by_family(pins), PYTHON: self.python.minor, RUNNER: self.runner.name}

    def forgotten(self, pins: Pins) -> list[Need]:
        """What the constraints ask for, given these pins. An exact version outranks packages.toml."""
        present, typed = self.present(pins), {need.name: need.pin for need in self.needs if need.pin}

        def due(constraints: Iterable[Constraint]) -> list[Need]:
            return [need for one in constraints if all_hold(one.when, present) for need in one.require]

        common = [need for need in due(self.facts.constraints) if need.name not in typed]
        return in_force([*common, *due(self.constraints)], self.python.minor)

    def objection(self, pins: Pins) -> str | None:
        present = self.present(pins)
        if unmet := first_unmet((*self.needs, *self.forgotten(pins)), present):
            return f"it does not satisfy {unmet}"
        for name, version in pins.items():
            family = self.facts.family(name, version)
            if name not in family.distributions(self.runner.gpus > 0, present):
                flavour = family.flavour(self.runner.gpus > 0, present)
                return f"it has {name} where the runner takes {flavour.name}"
        return None


def stack_request(cell: Cell, facts: Facts, with_extras: bool = True) -> Request:
    """The stack alone, with the extras that the case asks for: what `applies` is judged on."""
    own = {need.name for need in cell.stack.packages}
    extras = [need for need in _unversioned(cell) if with_extras and need.name in own]
    request = _request(cell, facts, [*cell.stack.packages, *extras])
    # The case's indexes may lack the packages of a stack that is about something else.
    sourced = [pattern for pattern, _ in cell.case.indexes.sources] if cell.case.indexes else []
    shared = [name for name in own if any(fnmatchcase(name, pattern) for pattern in sourced)]
    if shared or own.intersection(need.name for need in cell.case.reported.packages):
        return request.with_indexes_of(cell.case.indexes)
    return request


def cell_request(cell: Cell, facts: Facts) -> Request:
    added = [] if cell.stack.name == REPORTED else _unversioned(cell)
    workaround = in_force(cell.variant.dependencies, cell.stack.python.minor)
    overridden = {need.name for need in workaround if need.specifier}
    packages = [
        replace(need, specifier="") if need.name in overridden else need for need in cell.stack.packages
    ]
    request = _request(cell, facts, [*packages, *added, *workaround]).with_indexes_of(cell.case.indexes)
    return replace(request, constraints=cell.case.constraints)


def first_unmet(needs: Iterable[Need], versions: Mapping[str, str]) -> Need | None:
    for need in needs:
        version = versions.get(need.name)
        if version is None or not SpecifierSet(need.specifier).contains(version, prereleases=True):
            return need
    return None


def _unversioned(cell: Cell) -> list[Need]:
    return [replace(need, specifier="") for need in cell.case.reported.packages]


def _request(cell: Cell, facts: Facts, needs: Iterable[Need]) -> Request:
    merged: dict[str, Need] = {}
    for need in in_force(needs, cell.stack.python.minor):
        earlier = merged.get(need.name, Need(need.name))
        bounds = {bound for one in (earlier, need) for bound in one.specifier.split(",") if bound}
        extras = tuple(sorted({*earlier.extras, *need.extras}))
        url = "" if bounds else need.url or earlier.url
        merged[need.name] = Need(need.name, ",".join(sorted(bounds)), extras, url=url)
    return Request(cell.stack.python, facts, tuple(sorted(merged.values())), cell.stack.as_of, cell.runner)
