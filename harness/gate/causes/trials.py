"""The new side with some packages at other versions, and whether a cause is gone there."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from harness.comparison.baseline import Baseline
from harness.core.errors import SetupError, UsageError
from harness.core.model import Need
from harness.formats.gate import Finding
from harness.gate.causes.grouping import FindingGroup
from harness.gate.evaluation import evaluate
from harness.probes.interface import Evaluation, Probe
from harness.search.blame import HoldResult
from harness.sides.side import Side
from harness.sides.upgrading import with_workaround

QUICKEST_FIRST = ("file", "api", "import", "case", "model", "test", "script", "check")


class OutOfTime(Exception):
    pass


@dataclass
class Trials:
    """None starts after the `deadline`. One of a probe serves all of the `groups` that need that probe."""

    baseline: Baseline
    probes: Sequence[Probe]
    groups: Sequence[FindingGroup]
    deadline: float
    _sides: dict[object, Side] = field(default_factory=dict)
    _mended: dict[tuple[str, str], set[str]] = field(default_factory=dict)

    def holding(self, group: FindingGroup, names: Sequence[str]) -> HoldResult:
        """Raises OutOfTime."""
        old, new = self.baseline.pair.old.versions, self.baseline.pair.new.versions
        side = self.side([Need(name, f"=={old[name]}") for name in names])
        if not side:
            return HoldResult(mends=False)
        reverted = frozenset(name for name in old if side.versions.get(name) != new.get(name))
        return HoldResult(self.mends(group, side), reverted)

    def side(self, needs: Sequence[Need]) -> Side | None:
        """None where it does not resolve."""
        pair = self.baseline.pair
        try:
            resolution = with_workaround(
                pair.pinner, pair.new.resolution, needs, pair.new.resolution.request.as_of
            )
        except (SetupError, UsageError):
            return None
        made = replace(pair.new, name=f"trial-{len(self._sides) + 1}", resolution=resolution)
        return self._sides.setdefault(tuple(sorted(resolution.pins.items())), made)

    def mends(self, group: FindingGroup, side: Side) -> bool:
        """Raises OutOfTime."""
        kind, own = quickest(group)
        if (side.name, kind) not in self._mended:
            if time.monotonic() > self.deadline:
                raise OutOfTime
            names = {one.name for each in map(quickest, self.groups) if each[0] == kind for one in each[1]}
            self._mended[side.name, kind] = self._passing(side, kind, names)
        return any(one.name in self._mended[side.name, kind] for one in own)

    def _passing(self, side: Side, kind: str, names: set[str]) -> set[str]:
        try:
            found = looked_for(self.baseline, self.probes, side, kind, names)
        except SetupError:
            return set()
        failing = [one.finding for one in found.compared if one.category in ("introduced", "unknown")]
        if found.problems or any(one.name not in names for one in failing):
            return set()
        return names - {one.name for one in failing}


def looked_for(
    baseline: Baseline, probes: Sequence[Probe], side: Side, kind: str, names: Collection[str]
) -> Evaluation:
    """Only these findings. A check may need what the tests wrote, and tests need the team's project."""
    in_folder = any(probe.in_folder for probe in probes if probe.kind == kind)
    needed = [one for one in probes if one.kind == kind or (kind == "check" and one.in_folder)]
    needed = [*(one for one in probes if in_folder and one.supports and one not in needed), *needed]
    try:
        return evaluate(baseline, side, needed, names, confirms=False)
    finally:
        if workspace := baseline.workspace_of(side):
            workspace.discard()


def quickest(group: FindingGroup) -> tuple[str, list[Finding]]:
    kinds = [one.kind for one in group.findings]
    kind = next((one for one in QUICKEST_FIRST if one in kinds), kinds[0])
    return kind, [one for one in group.findings if one.kind == kind]
