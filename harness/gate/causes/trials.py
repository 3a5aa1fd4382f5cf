"""The new side with some packages at other versions, and whether a cause is gone there."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from harness.comparison.settings import Settings
from harness.core.errors import SetupError, UsageError
from harness.core.model import Need
from harness.gate.candidates import Gate, Wanted, try_candidate
from harness.gate.causes.grouping import FindingGroup
from harness.project.fields import needs
from harness.search.blame import HoldResult
from harness.sides.pair import Pair
from harness.sides.side import Side
from harness.sides.upgrading import upgraded_side, with_workaround


@dataclass
class Trials:
    """Tries variations of the pair's new side.

    One run of a probe serves all `groups` that need that probe.
    """

    gate: Gate
    pair: Pair
    groups: Sequence[FindingGroup]
    _sides: dict[object, Side] = field(default_factory=dict)
    # By the names of a side and of a kind, the findings that pass there.
    _passing: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    # The sides that further options of the gate make, by those options.
    _by_options: dict[object, Side | None] = field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        return self.gate.workbench.session.settings

    @property
    def upgrades(self) -> Sequence[Need]:
        """The requirements that --upgrade names."""
        return needs(self.settings.upgrade, self.pair.old.required.facts)

    def side_by_options(self, upgrade: Sequence[Need], hold: Sequence[str] = ()) -> Side | None:
        """Return the new side of this gate with more of --upgrade and --hold, or None if it has none."""
        key = (tuple(upgrade), tuple(hold))
        if key not in self._by_options:
            old = self.pair.old
            request = self.pair.new.resolution.request
            upgrades = [*self.upgrades, *upgrade]
            holds = [*self.settings.question(old.required.facts, "", None).hold, *hold]
            try:
                side = upgraded_side(old, upgrades, holds, request.python, request.as_of, self.pair.pinner)
            except (SetupError, UsageError):
                side = None
            self._by_options[key] = side
        return self._by_options[key]

    def holding(self, group: FindingGroup, names: Sequence[str]) -> HoldResult:
        """Return what holding these packages at their old versions does to a cause."""
        side = self._side_holding(names)
        if not side:
            return HoldResult(mends=False)
        return HoldResult(self.mends(group, side), self.reverted_with(names))

    def reverted_with(self, names: Sequence[str]) -> frozenset[str]:
        """Return the packages that leave their new versions when these are held. Nothing is built for it."""
        new = self.pair.new
        held = (self._side_holding(names) or new).versions
        return frozenset(name for name in self.pair.old.versions if held.get(name) != new.versions.get(name))

    def _side_holding(self, names: Sequence[str]) -> Side | None:
        return self.side_with([Need(name, f"=={self.pair.old.versions[name]}") for name in names])

    def side_with(self, requirements: Sequence[Need]) -> Side | None:
        """Return the new side with these requirements, or None if they do not resolve."""
        new = self.pair.new
        try:
            resolution = with_workaround(
                self.pair.pinner, new.resolution, requirements, new.resolution.request.as_of
            )
        except (SetupError, UsageError):
            return None
        side = replace(new, name=f"trial-{len(self._sides) + 1}", resolution=resolution)
        return self._sides.setdefault(tuple(sorted(resolution.pins.items())), side)

    def mends(self, group: FindingGroup, side: Side) -> bool:
        """Return whether the cause is gone on this side."""
        findings = group.quickest()
        kind = findings[0].kind
        key = (side.name, kind.name)
        if key not in self._passing:
            names = {
                finding.name
                for any_group in self.groups
                for finding in any_group.quickest()
                if finding.kind == kind
            }
            wanted = Wanted(kind.name, names, needs_the_side_built=not kind.is_known_bug)
            self._passing[key] = try_candidate(self.gate, side, wanted).passing(names)
        return any(finding.name in self._passing[key] for finding in findings)
