"""What a cell asks the resolver for, and whether given pins answer it. Pure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet

from harness.core.conditions import PYTHON, RUNNER, all_hold
from harness.core.facts import PLATFORM, Facts
from harness.core.model import REPORTED, Cell, Constraint, Need, Python, Runner
from harness.core.text import digest
from harness.resolve.pins import Pins


@dataclass(frozen=True)
class Request:
    python: Python
    needs: tuple[Need, ...]
    as_of: str | None
    runner: Runner
    constraints: tuple[Constraint, ...] = ()

    def digest(self, facts: Facts) -> str:
        """Of what the user wrote. The harness's own facts are checked against the pins instead (see
        `objection`), so that a new release of it outdates only the locks that it really changes."""
        constraints = [(list(map(str, one.when)), list(map(str, one.require))) for one in self.constraints]
        runner = (self.runner.name, self.runner.gpus > 0)
        needs = list(map(str, self.needs))
        return digest(str(self.python), needs, self.as_of, runner, constraints, PLATFORM, facts.own_digest)

    def present(self, pins: Pins, facts: Facts) -> dict[str, str]:
        return {**facts.by_family(pins), PYTHON: self.python.minor, RUNNER: self.runner.name}

    def forgotten(self, pins: Pins, facts: Facts) -> list[Need]:
        """What the constraints ask for, given these pins. An exact version outranks packages.toml."""
        present, typed = self.present(pins, facts), {need.name: need.pin for need in self.needs if need.pin}

        def due(constraints: Iterable[Constraint]) -> list[Need]:
            return [need for one in constraints if all_hold(one.when, present) for need in one.require]

        common = [need for need in due(facts.constraints) if need.name not in typed]
        return in_force([*common, *due(self.constraints)], self.python.minor)

    def objection(self, pins: Pins, facts: Facts) -> str | None:
        present = self.present(pins, facts)
        if unmet := first_unmet((*self.needs, *self.forgotten(pins, facts)), present):
            return f"it does not satisfy {unmet}"
        for name in pins:
            if name != (flavour := facts.family(name).flavour(self.runner.gpus > 0, present).name):
                return f"it has {name} where the runner takes {flavour}"
        return None


def stack_request(cell: Cell, with_extras: bool = True) -> Request:
    """The stack alone, with the extras that the case asks for: what `applies` is judged on."""
    own = {need.name for need in cell.stack.packages}
    extras = [need for need in _unversioned(cell) if with_extras and need.name in own]
    return _request(cell, [*cell.stack.packages, *extras])


def cell_request(cell: Cell) -> Request:
    added = [] if cell.stack.name == REPORTED else _unversioned(cell)
    workaround = in_force(cell.variant.dependencies, cell.stack.python.minor)
    overridden = {need.name for need in workaround if need.specifier}
    packages = [
        replace(need, specifier="") if need.name in overridden else need for need in cell.stack.packages
    ]
    return replace(_request(cell, [*packages, *added, *workaround]), constraints=cell.case.constraints)


def in_force(needs: Iterable[Need], python: str, extra: str = "") -> list[Need]:
    """Those whose markers hold here, without the markers."""
    digits = [*python.split("."), "0"]
    environment = {
        "python_version": ".".join(digits[:2]),
        "python_full_version": ".".join(digits[:3]),
        "extra": extra,
    }
    return [
        replace(need, marker="")
        for need in needs
        if not need.marker or Marker(need.marker).evaluate(environment)
    ]


def first_unmet(needs: Iterable[Need], versions: Mapping[str, str]) -> Need | None:
    for need in needs:
        version = versions.get(need.name)
        if version is None or not SpecifierSet(need.specifier).contains(version, prereleases=True):
            return need
    return None


def _unversioned(cell: Cell) -> list[Need]:
    return [replace(need, specifier="") for need in cell.case.reported.packages]


def _request(cell: Cell, needs: Iterable[Need]) -> Request:
    merged: dict[str, Need] = {}
    for need in in_force(needs, cell.stack.python.minor):
        earlier = merged.get(need.name, Need(need.name))
        bounds = {bound for one in (earlier, need) for bound in one.specifier.split(",") if bound}
        extras = tuple(sorted({*earlier.extras, *need.extras}))
        merged[need.name] = Need(need.name, ",".join(sorted(bounds)), extras)
    return Request(cell.stack.python, tuple(sorted(merged.values())), cell.stack.as_of, cell.runner)
