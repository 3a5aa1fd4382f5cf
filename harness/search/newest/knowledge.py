"""What a search has learned so far, and the sets that follow from it."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from harness.formats.upgrade import Fault
from harness.search.newest.world import Choices, Versions, World, release


@dataclass
class Knowledge:
    """`holds` are the packages that may not go to their newest, and `owned` the releases that never work.

    `blamed` has the errors that holding one package alone has mended.
    """

    world: World
    holds: dict[str, str] = field(default_factory=dict)
    owned: dict[tuple[str, str], list[Fault]] = field(default_factory=dict)
    blamed: dict[str, set[str]] = field(default_factory=dict)
    faults: dict[tuple[str, frozenset[str]], Fault] = field(default_factory=dict)
    _by_package: dict[str, dict[object, Fault]] = field(default_factory=dict)

    def judge(self, versions: Versions, only: Sequence[Fault] | None) -> Sequence[Fault]:
        known = [fault for pin in versions.items() for fault in self.owned.get(pin, ())]
        known = known or [one for one in only or () if self.world.expects(versions, one)]
        if known or (only is not None and not only):
            return known
        return self._learn(versions, self.world.judge(versions, only))

    def judge_wholly(self, versions: Versions, first: Sequence[Fault]) -> Sequence[Fault]:
        """The faults that are likely come `first`, since they are the quickest way to rule it out."""
        return self.judge(versions, first) or self.judge(versions, None)

    def mends(self, versions: Versions, fault: Fault) -> bool:
        """The other faults of its kind are looked for too, so that one run answers for them all."""
        if self.world.expects(versions, fault):
            return False
        alike = [one for one in self.faults.values() if one.kind == fault.kind]
        found = self._learn(versions, self.world.judge(versions, [fault, *alike]))
        return not any(one.hides(fault) for one in found)

    def note(self, name: str, faults: Iterable[Fault]) -> None:
        self._by_package.setdefault(name, {}).update(((one.error, one.findings), one) for one in faults)

    def faults_of(self, *names: str) -> list[Fault]:
        """Those that these packages had a part in."""
        return [one for name in names for one in self._by_package.get(name, {}).values()]

    def above(self, name: str, version: str) -> list[str]:
        return [one for one in self.world.releases(name) if release(one) > release(version)]

    def usable(self, name: str, lowest: str | None) -> list[str]:
        releases = [lowest, *self.above(name, lowest)] if lowest else self.world.releases(name)
        return [one for one in releases if (name, one) not in self.owned]

    def limits(self, lowest: Versions, besides: Iterable[str] = ()) -> dict[str, Sequence[str]]:
        """Nothing that was asked for goes back below `lowest`, nor do the packages `besides`."""
        watched = {*self.world.asked, *besides}
        names = sorted({*watched, *(name for name, _ in self.owned)})
        return {name: self.usable(name, lowest.get(name) if name in watched else None) for name in names}

    def resolve(self, choices: Choices, prefer: Versions) -> Versions | None:
        return self.world.resolve(choices, prefer) if all(choices.values()) else None

    def newest(self, holds: Versions, lowest: Versions) -> Versions | None:
        """All but the `holds` as far as they go."""
        staying = {name: lowest.get(name, one) for name, one in self.world.staying.items()}
        return self.resolve(self.limits(lowest) | exactly(holds), staying)

    def floor(self, name: str, choices: Choices, prefer: Versions) -> str | None:
        """Its oldest release that fits these choices."""
        usable = self.usable(name, None)

        def fits(count: int) -> bool:
            return self.resolve({**choices, name: usable[: count + 1]}, prefer) is not None

        at = 0 if fits(0) else bisect_left(range(len(usable)), True, key=fits)
        return usable[at] if at < len(usable) else None

    def _learn(self, versions: Versions, found: Sequence[Fault]) -> Sequence[Fault]:
        for fault in found:
            self.faults.setdefault((fault.error, fault.findings), fault)
            if fault.owner and fault not in (
                own := self.owned.setdefault((fault.owner, versions[fault.owner]), [])
            ):
                own.append(fault)
        return found


def exactly(versions: Versions) -> dict[str, Sequence[str]]:
    return {name: [version] for name, version in versions.items()}
