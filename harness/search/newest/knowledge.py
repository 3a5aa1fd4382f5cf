"""What the search has learned so far, and the sets that follow from it."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from harness.formats.upgrade import Fault
from harness.search.newest.world import Choices, Versions, World, public_version

# A fault's error and its findings, which tell it from other faults.
FaultKey = tuple[str, frozenset[str]]


@dataclass
class Knowledge:
    """The faults that the search has met, and the packages that it holds back because of them."""

    world: World
    # The packages that may not go to their newest release, each with the version that it is held at.
    holds: dict[str, str] = field(default_factory=dict)
    # By package and version, the faults that a release has whatever is installed beside it.
    own_faults: dict[tuple[str, str], list[Fault]] = field(default_factory=dict)
    # The releases that have those faults by a spot check alone.
    only_spot_checked: set[tuple[str, str]] = field(default_factory=set)
    # By package, the set with the newest release of it that has shown a fault of its own.
    newest_sets_with_own_faults: dict[str, Versions] = field(default_factory=dict)
    # By package, the errors that holding it alone has mended.
    mended_errors: dict[str, set[str]] = field(default_factory=dict)
    faults: dict[FaultKey, Fault] = field(default_factory=dict)
    _sets_that_ran: list[Versions] = field(default_factory=list)
    _faults_by_package: dict[str, dict[FaultKey, Fault]] = field(default_factory=dict)

    def judge(self, versions: Versions, only: Sequence[Fault] | None) -> Sequence[Fault]:
        """Return the set's faults, as `World.judge` does, but run nothing if some are known already."""
        known_faults = [fault for pin in versions.items() for fault in self.own_faults.get(pin, ())]
        if known_faults:
            return known_faults
        if only is not None:
            expected = [fault for fault in only if self.world.expects(versions, fault)]
            if expected or not only:
                return expected
        return self._judge_and_learn(versions, only)

    def judge_wholly(self, versions: Versions, likely: Sequence[Fault]) -> Sequence[Fault]:
        """Judge the set by a whole gate, unless one of the `likely` faults rules it out more quickly."""
        return self.judge(versions, likely) or self.judge(versions, None)

    def mends(self, versions: Versions, fault: Fault) -> bool:
        """Return whether the set is free of the fault."""
        if self.world.expects(versions, fault):
            return False
        # The other faults of its kind are looked for too, so that one run answers for them all.
        same_kind = [earlier for earlier in self.faults.values() if earlier.kind == fault.kind]
        remaining = self._judge_and_learn(versions, [fault, *same_kind])
        return not any(remaining_fault.hides(fault) for remaining_fault in remaining)

    def is_only_expected(self, versions: Versions, faults: Sequence[Fault]) -> bool:
        """Return whether the set has these faults by the catalog's word alone."""
        if versions in self._sets_that_ran:
            return False
        return all(self.world.expects(versions, fault) for fault in faults)

    def add_faults(self, name: str, faults: Iterable[Fault]) -> None:
        """Remember that the package had a part in these faults."""
        faults_of_package = self._faults_by_package.setdefault(name, {})
        for fault in faults:
            faults_of_package[_key(fault)] = fault

    def faults_of(self, *names: str) -> list[Fault]:
        """Return the faults that these packages had a part in."""
        return [fault for name in names for fault in self._faults_by_package.get(name, {}).values()]

    def releases_above(self, name: str, version: str) -> list[str]:
        return [
            later for later in self.world.releases(name) if public_version(later) > public_version(version)
        ]

    def usable_releases(self, name: str, lowest: str | None) -> list[str]:
        """Return the releases from `lowest` up that have no fault of their own."""
        releases: Iterable[str] = self.world.releases(name)
        if lowest:
            releases = [lowest, *self.releases_above(name, lowest)]
        return [version for version in releases if (name, version) not in self.own_faults]

    def limits(self, lowest: Versions, also_limited: Iterable[str] = ()) -> dict[str, Sequence[str]]:
        """Return choices that exclude the faulty releases, and keep the asked packages from going back.

        Those packages, and the `also_limited` ones, stay at or above their versions in `lowest`.
        """
        limited = {*self.world.asked, *also_limited}
        faulty = {name for name, _ in self.own_faults}
        choices: dict[str, Sequence[str]] = {}
        for name in sorted(limited | faulty):
            choices[name] = self.usable_releases(name, lowest.get(name) if name in limited else None)
        return choices

    def resolve(self, choices: Choices, prefer: Versions) -> Versions | None:
        if not all(choices.values()):
            return None
        return self.world.resolve(choices, prefer)

    def newest(self, holds: Versions, lowest: Versions) -> Versions | None:
        """Return the set in which every asked package but the `holds` goes as far as it can."""
        staying = {name: lowest.get(name, version) for name, version in self.world.staying.items()}
        return self.resolve(self.limits(lowest) | exactly(holds), staying)

    def oldest_fitting(self, name: str, choices: Choices, prefer: Versions) -> str | None:
        """Return the package's oldest usable release that fits these choices."""
        usable = self.usable_releases(name, None)

        def fits_up_to(position: int) -> bool:
            return self.resolve({**choices, name: usable[: position + 1]}, prefer) is not None

        position = 0
        if not fits_up_to(0):
            position = bisect_left(range(len(usable)), x=True, key=fits_up_to)
        return usable[position] if position < len(usable) else None

    def _judge_and_learn(self, versions: Versions, only: Sequence[Fault] | None) -> Sequence[Fault]:
        faults = self.world.judge(versions, only)
        self._sets_that_ran.append(versions)
        for fault in faults:
            self.faults.setdefault(_key(fault), fault)
            if fault.owner:
                self._learn_own_fault(fault.owner, versions, fault)
        return faults

    def _learn_own_fault(self, name: str, versions: Versions, fault: Fault) -> None:
        faults_of_release = self.own_faults.setdefault((name, versions[name]), [])
        if fault not in faults_of_release:
            faults_of_release.append(fault)
        newest = self.newest_sets_with_own_faults.setdefault(name, versions)
        if public_version(versions[name]) > public_version(newest[name]):
            self.newest_sets_with_own_faults[name] = versions


def exactly(versions: Versions) -> dict[str, Sequence[str]]:
    """Return the choices that allow only these versions."""
    return {name: [version] for name, version in versions.items()}


def _key(fault: Fault) -> FaultKey:
    return fault.error, fault.findings
