"""What is asked of the resolver, and whether given pins answer it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.specifiers import SpecifierSet

from harness.core.case_indexes import CaseIndexes
from harness.core.conditions import PYTHON, RUNNER, all_hold
from harness.core.facts import PLATFORM, Facts
from harness.core.markers import needs_in_force
from harness.core.model import REPORTED, Case, Cell, Constraint, Need, Python, Runner
from harness.core.text import digest
from harness.resolve.case_settings import case_settings
from harness.resolve.pins import Pins
from harness.resolve.settings import IndexSettings


@dataclass(frozen=True)
class Request:
    """The packages that a stack, a side or a step of a search asks for.

    A cell sets the first six fields alone. Names are those of families, but for `prefer` and `wheels_only`,
    which are of distributions.
    """

    python: Python
    facts: Facts
    needs: tuple[Need, ...]
    as_of: str | None
    runner: Runner
    constraints: tuple[Constraint, ...] = ()
    # Versions that hold whatever the date, for a package that is needed at all.
    held: Mapping[str, str] = field(default_factory=dict)
    # Specifiers for a package that is needed at all.
    bounds: Mapping[str, str] = field(default_factory=dict)
    # Specifiers that hold against other packages' metadata too.
    forced: Mapping[str, str] = field(default_factory=dict)
    # Requirements that name a URL.
    urls: tuple[str, ...] = ()
    # Versions that uv takes where nothing speaks against them.
    prefer: Mapping[str, str] = field(default_factory=dict)
    wheels_only: frozenset[str] = frozenset()
    # Settings that replace the project's.
    indexes: IndexSettings | None = None
    # The packages that have no upload times in their index.
    undated: frozenset[str] = frozenset()
    # Where `indexes` are a case's, this has them as the case wrote them.
    case_indexes: CaseIndexes | None = None
    # The hashes that a team's file accepts, under a Python and an exact requirement. So they say nothing
    # of another release, another flavour or another Python's wheels.
    hashes: Mapping[tuple[str, str], tuple[str, ...]] = field(default_factory=dict)

    def with_indexes_of(self, header: CaseIndexes | None, here: Path) -> "Request":
        """Return the request with the indexes that a case's header names, if there are any."""
        if not header:
            return self
        return replace(self, indexes=case_settings(header, here), case_indexes=header)

    def hashes_of(self, requirement: str) -> tuple[str, ...]:
        """Return the hashes that the file of this exact requirement may have. Without any, all will do."""
        return self.hashes.get((self.python.minor, requirement), ())

    def digest(self) -> str:
        """Return the digest of what the user wrote for a cell, under which locks and plans keep its pins.

        The harness's own facts are checked against the pins instead (see `objection`), so that a new release
        of the harness outdates only the locks that it really changes.
        """
        needs = list(map(str, self.needs))
        runner = (self.runner.name, self.runner.gpus > 0)
        constraints = [
            (list(map(str, constraint.when)), list(map(str, constraint.require)))
            for constraint in self.constraints
        ]
        parts = [str(self.python), needs, self.as_of, runner, constraints, PLATFORM, self.facts.own_digest]
        if self.case_indexes:
            parts.append(self.case_indexes.as_written())
        return digest(*parts)

    def condition_values(self, pins: Pins) -> dict[str, str]:
        """Return what conditions are judged on: each family's version, the Python and the runner."""
        return {**self.facts.by_family(pins), PYTHON: self.python.minor, RUNNER: self.runner.name}

    def forgotten(self, pins: Pins) -> list[Need]:
        """Return what the constraints ask for, given these pins. An exact version outranks packages.toml."""
        present = self.condition_values(pins)
        pinned_names = {need.name for need in self.needs if need.pin}
        from_facts = [
            need for need in _required_by(self.facts.constraints, present) if need.name not in pinned_names
        ]
        return needs_in_force([*from_facts, *_required_by(self.constraints, present)], self.python.minor)

    def objection(self, pins: Pins) -> str | None:
        """Say why these pins do not answer the request, or return None if they do."""
        present = self.condition_values(pins)
        if unmet := first_unmet((*self.needs, *self.forgotten(pins)), present):
            return f"it does not satisfy {unmet}"
        for name, version in pins.items():
            family = self.facts.family(name, version)
            if name not in family.distributions(present, gpu=self.runner.gpus > 0):
                flavour = family.flavour(present, gpu=self.runner.gpus > 0)
                return f"it has {name} where the runner takes {flavour.name}"
        return None


def stack_request(cell: Cell, facts: Facts, here: Path, *, with_extras: bool = True) -> Request:
    """Return the request for the cell's stack alone, on which a case's `applies` is judged.

    `with_extras` adds the extras that the case asks of the stack's packages.
    """
    stack_names = {need.name for need in cell.stack.packages}
    needs = list(cell.stack.packages)
    if with_extras:
        needs += [need for need in _unversioned_case_needs(cell) if need.name in stack_names]
    request = _merged_request(cell, facts, needs)
    # The case's indexes may lack the packages of a stack that is about something else.
    if _is_about_any(cell.case, stack_names):
        return request.with_indexes_of(cell.case.indexes, here)
    return request


def cell_request(cell: Cell, facts: Facts, here: Path) -> Request:
    """Return the request for a cell: its stack, what its case adds, and what its workaround changes."""
    workaround = needs_in_force(cell.variant.dependencies, cell.stack.python.minor)
    overridden = {need.name for need in workaround if need.specifier}
    needs = [replace(need, specifier="") if need.name in overridden else need for need in cell.stack.packages]
    if cell.stack.name != REPORTED:
        needs += _unversioned_case_needs(cell)
    request = _merged_request(cell, facts, [*needs, *workaround]).with_indexes_of(cell.case.indexes, here)
    return replace(request, constraints=cell.case.constraints)


def first_unmet(needs: Iterable[Need], versions: Mapping[str, str]) -> Need | None:
    """Return the first need that these versions do not satisfy, if there is one."""
    for need in needs:
        version = versions.get(need.name)
        if version is None or not SpecifierSet(need.specifier).contains(version, prereleases=True):
            return need
    return None


def _required_by(constraints: Iterable[Constraint], present: Mapping[str, str]) -> list[Need]:
    """Return the needs of those constraints whose conditions hold."""
    needs: list[Need] = []
    for constraint in constraints:
        if all_hold(constraint.when, present):
            needs += constraint.require
    return needs


def _is_about_any(case: Case, names: set[str]) -> bool:
    """Return whether the case asks for one of these packages, or names a source for it."""
    if any(need.name in names for need in case.reported.packages):
        return True
    if not case.indexes:
        return False
    return any(fnmatchcase(name, pattern) for pattern, _ in case.indexes.sources for name in names)


def _unversioned_case_needs(cell: Cell) -> list[Need]:
    return [replace(need, specifier="") for need in cell.case.reported.packages]


def _merged_request(cell: Cell, facts: Facts, needs: Iterable[Need]) -> Request:
    """Return a request for these needs on the cell's stack, with the needs of each package joined."""
    merged: dict[str, Need] = {}
    for need in needs_in_force(needs, cell.stack.python.minor):
        earlier = merged.get(need.name, Need(need.name))
        bounds = {*earlier.specifier.split(","), *need.specifier.split(",")} - {""}
        extras = tuple(sorted({*earlier.extras, *need.extras}))
        # A version that is asked for outranks a wheel's URL.
        url = "" if bounds else (need.url or earlier.url)
        merged[need.name] = Need(need.name, ",".join(sorted(bounds)), extras, url=url)
    return Request(cell.stack.python, facts, tuple(sorted(merged.values())), cell.stack.as_of, cell.runner)
