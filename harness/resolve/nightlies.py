"""Which families of a request are nightly builds, and of which night."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from harness.core.early_builds import NIGHTLY, SPECIFIER_BY_WORD, asks_for_a_nightly
from harness.core.errors import SetupError
from harness.core.facts import Facts
from harness.core.model import Need
from harness.resolve.pins import Pins
from harness.resolve.stand_ins import stand_ins

# A function that resolves requirements, within constraints, to pins.
Compile = Callable[[Iterable[str], Iterable[str]], Pins]


@dataclass
class Nightlies:
    """The nightly builds of one resolution, as far as they are settled."""

    facts: Facts
    # All that the request says of each family's version.
    specifiers: Mapping[str, str]
    # The version of each family whose night is settled.
    builds: dict[str, str] = field(default_factory=dict)
    # The families whose nightly build should go with another one's, but did not resolve.
    unresolved: dict[str, SetupError] = field(default_factory=dict)

    def settle(self, compile_pins: Compile) -> None:
        """Choose a night for each family that is asked for as a nightly, and for those that go with them."""
        requested = self._requested()
        self.builds = {}
        for name, specifier in requested.items():
            if pin := Need(name, specifier).pin:
                self.builds[name] = pin
        # Those that are left open are resolved together, since one may require another.
        if open_names := sorted(requested.keys() - self.builds.keys()):
            requirements = [self._nightly_name(name) + requested[name] for name in open_names]
            pins = compile_pins(requirements, self.constraints())
            self.builds |= {name: pins[self._nightly_name(name)] for name in open_names}
        for family in self.facts.families:
            if family.nightly_beside in self.builds and self._is_open(family.name):
                self._settle_companion(family.name, compile_pins)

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
        """Return the constraints that keep uv to the settled nights, and let them stand in for releases."""
        if not self._requested():
            return []
        constraints = []
        for name, specifier in self.specifiers.items():
            if self._is_open(name):
                constraints.append(self._nightly_name(name) + specifier)
        for name, version in self.builds.items():
            constraints += stand_ins(self.facts.family(name), version)
        for name, version in self.builds.items():
            constraints.append(f"{self._nightly_name(name)}=={version}")
        return constraints

    def adopt_required_builds(self, pins: Pins) -> bool:
        """Let each nightly build that another one requires stand in too. Return whether any is new."""
        if not self.builds:
            return False
        new_builds = {}
        for name, version in pins.items():
            family = self.facts.family(name, version)
            if name == family.nightly and self._is_open(family.name):
                new_builds[family.name] = version
        self.builds |= new_builds
        return bool(new_builds)

    def without_doubles(self, pins: Pins) -> Pins:
        """Drop each nightly build that a package requires where the family's release was asked for."""
        families = {name: self.facts.family(name, version) for name, version in pins.items()}
        released = {family.name for name, family in families.items() if name != family.nightly}
        released -= self.builds.keys()
        doubles = {
            name for name, family in families.items() if name == family.nightly and family.name in released
        }
        return {name: version for name, version in pins.items() if name not in doubles}

    def _requested(self) -> dict[str, str]:
        """Return the specifier of each family that is asked for as a nightly build."""
        return {
            name: specifier
            for name, specifier in self.specifiers.items()
            if self._nightly_name(name) and asks_for_a_nightly(specifier)
        }

    def _settle_companion(self, name: str, compile_pins: Compile) -> None:
        nightly = self._nightly_name(name)
        try:
            pins = compile_pins([nightly + SPECIFIER_BY_WORD[NIGHTLY]], self.constraints())
        except SetupError as failure:
            # The request may not need this package at all, so this is no error yet.
            self.unresolved[name] = failure
        else:
            self.builds[name] = pins[nightly]

    def _nightly_name(self, name: str) -> str:
        """Return the distribution of a family's nightly builds, or an empty text if there is none."""
        family = self.facts.family(name)
        if family.name == name and family.nightly:
            return family.nightly
        return ""

    def _is_open(self, name: str) -> bool:
        """Return whether the family has nightly builds, and neither a night nor a release is fixed for it."""
        is_pinned = name in self.builds or Need(name, self.specifiers.get(name, "")).pin
        return bool(self._nightly_name(name)) and not is_pinned
