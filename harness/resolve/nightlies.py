"""Which families of a request are nightly builds, and of which night."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from harness.core.early_builds import NIGHTLY, SPECIFIERS, asks_for_a_nightly
from harness.core.errors import SetupError
from harness.core.facts import Facts
from harness.core.model import Need
from harness.resolve.pins import Pins
from harness.resolve.stand_ins import stand_ins

# Requirements and constraints to pins.
Compile = Callable[[Iterable[str], Iterable[str]], Pins]


@dataclass
class Nightlies:
    """`specifiers` are all that the request says of versions. `builds` are the nights that are settled."""

    facts: Facts
    specifiers: Mapping[str, str]
    builds: dict[str, str] = field(default_factory=dict)
    unresolved: dict[str, SetupError] = field(default_factory=dict)

    def settle(self, compile_pins: Compile) -> None:
        """Those that are left open are resolved together, since one may require another."""
        asked = {
            name: one for name, one in self.specifiers.items() if self._name(name) and asks_for_a_nightly(one)
        }
        self.builds = {name: pin for name, one in asked.items() if (pin := Need(name, one).pin)}
        if newest := sorted(asked.keys() - self.builds.keys()):
            pins = compile_pins([self._name(name) + asked[name] for name in newest], self.constraints())
            self.builds |= {name: pins[self._name(name)] for name in newest}
        for family in self.facts.families:
            if family.nightly_beside in self.builds and self._is_open(family.name):
                nightly = self._name(family.name)
                try:
                    pins = compile_pins([nightly + SPECIFIERS[NIGHTLY]], self.constraints())
                except SetupError as failure:
                    # The request may not need this package at all, so this is no error yet.
                    self.unresolved[family.name] = failure
                else:
                    self.builds[family.name] = pins[nightly]

    def refuse_fallbacks(self, pins: Pins) -> None:
        """Raise SetupError if a release took the place of a nightly build that did not resolve."""
        for name, failure in self.unresolved.items():
            if name in pins:
                family = self.facts.family(name)
                raise SetupError(
                    f"no {family.nightly} goes with the nightly build of {family.nightly_beside}, "
                    f"and {name} {pins[name]} is not made for it. "
                    f"Try another night, or pin a release of {name}. ({failure})",
                    failure.transcript,
                )

    def constraints(self) -> list[str]:
        if not any(self._name(name) and asks_for_a_nightly(one) for name, one in self.specifiers.items()):
            return []
        bounds = [self._name(name) + one for name, one in self.specifiers.items() if self._is_open(name)]
        wheels = [one for name, at in self.builds.items() for one in stand_ins(self.facts.family(name), at)]
        return [*bounds, *wheels, *(f"{self._name(name)}=={at}" for name, at in self.builds.items())]

    def take_up(self, pins: Pins) -> bool:
        """A nightly that another one requires stands in too. Says whether there was a new one."""
        families = {name: self.facts.family(name, pins[name]) for name in pins}
        more = {
            family.name: pins[name]
            for name, family in families.items()
            if self.builds and name == family.nightly and self._is_open(family.name)
        }
        self.builds |= more
        return bool(more)

    def without_doubles(self, pins: Pins) -> Pins:
        """Where a release was asked for, it stands in for the nightly that another package requires."""
        families = {name: self.facts.family(name, version) for name, version in pins.items()}
        released = {one.name for name, one in families.items() if name != one.nightly} - self.builds.keys()
        doubles = {name for name, one in families.items() if name == one.nightly and one.name in released}
        return {name: version for name, version in pins.items() if name not in doubles}

    def _name(self, family: str) -> str:
        known = self.facts.family(family)
        return known.nightly or "" if known.name == family else ""

    def _is_open(self, name: str) -> bool:
        is_pinned = name in self.builds or Need(name, self.specifiers.get(name, "")).pin
        return bool(self._name(name)) and not is_pinned
