"""Tries every program's whole order of imports, before a large repository's upgrade may pass."""

from dataclasses import dataclass
from typing import Self

from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation
from harness.probes.imports.probe import Imports
from harness.probes.imports.screening import Screening
from harness.probes.interface import Probe
from harness.probes.shared_kinds import IMPORT

QUESTION = "whether three or more packages clash in the order in which one of your files imports them"


@dataclass(frozen=True)
class WholeOrders(Probe):
    """Finds the clashes that the quicker screening by pairs of packages cannot show."""

    imports: Imports
    kind = IMPORT
    follows_up = True

    @classmethod
    def for_gate(cls, comparison: Comparison) -> Self:
        return cls(Imports.with_the_frameworks(comparison, Screening.ONE_ORDER, Screening.WHOLE_ORDERS))

    def compare(self, comparison: Comparison) -> Evaluation:
        # A search asks for a failure that is known, and `Imports` tries that in its program's own order.
        if comparison.only is not None or not self.imports.takes_more_than(Screening.PAIRS, comparison):
            return Evaluation()
        if comparison.is_blocked_already() and not comparison.takes_its_time:
            return Evaluation(left_out=[QUESTION])
        with comparison.session.activity.step("trying each file's whole order of imports"):
            evaluation = self.imports.compare(comparison)
        reported = comparison.evidence.findings_in("introduced", "unknown")
        known = {finding.name for finding in reported if finding.kind is IMPORT}
        findings = evaluation.findings_in("introduced", "unknown")
        return Evaluation([finding for finding in findings if finding.name not in known])
