"""The files whose own check of versions refuses the new side."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

from harness.analysis.names.definitions import Demand
from harness.comparison.baseline import Baseline
from harness.core.errors import shown
from harness.formats.gate import ONLY_READ, Finding
from harness.probes.interface import Compared, ComparingProbe, Evaluation, Preparer
from harness.sides.side import Side


@dataclass
class Demands(ComparingProbe):
    """It comes after the probes that run the team's code, which say more about a refusal that they meet."""

    baseline: Baseline
    kind = "file"

    @classmethod
    def for_gate(cls, baseline: Baseline) -> Self:
        return cls(baseline)

    def compare(
        self, candidate: Side, prepare: Preparer, only: Collection[str] | None, found: Evaluation
    ) -> None:
        checks = self.baseline.version_checks()
        if not checks.read.demands:
            return
        old, new = prepare(self.baseline.pair.old), prepare(candidate)
        before, after = checks.branches(old, new), checks.branches(new, old)
        broken = [item.finding for item in found.compared if item.category == "introduced"]
        for demand in checks.read.demands:
            name = shown(demand.unit.path)
            is_wanted = only is None or name in only
            if is_wanted and demand.is_newly_unmet(before, after) and not _is_reported(demand, broken):
                place = demand.unit.place(demand.line)
                reason = f"{demand.error}: your check at {place} refuses the new side"
                finding = Finding(
                    kind=self.kind, name=name, before="passed", after="failed", reason=reason, used_at=[place]
                )
                broken.append(finding)
                found.compared.append(Compared("introduced", finding))


def _is_reported(demand: Demand, broken: Sequence[Finding]) -> bool:
    """Return whether the file has a finding already, or something that ran failed in it or with its error."""
    name = shown(demand.unit.path)
    for finding in broken:
        if finding.kind in ONLY_READ:
            if finding.name == name:
                return True
            continue
        evidence = "\n".join([finding.name, finding.reason, finding.detail or "", *finding.used_at])
        if name in evidence or demand.error in finding.reason:
            return True
    return False
