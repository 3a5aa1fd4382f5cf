"""Reports the breaks that scripts and tests met after their first failure, each as a finding of its own."""

from collections.abc import Sequence

from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation
from harness.comparison.finding import Finding, is_reported
from harness.comparison.going_on.later_break import LaterBreak
from harness.formats.gate import Category, FindingRecord
from harness.formats.places import place_text
from harness.probes.interface import Probe
from harness.probes.shared_kinds import LATER


class LaterBreaks(Probe):
    """Names each later break by its line. For a search, it runs the code that met the break once more."""

    kind = LATER
    follows_up = True

    def compare(self, comparison: Comparison) -> Evaluation:
        known: dict[str, LaterBreak] = comparison.workbench.once(LaterBreak, dict)
        if comparison.only is not None:
            categories = {
                name: known[name].look_again(comparison.new) for name in known if comparison.wants(name)
            }
            return Evaluation(
                [_finding_of(name, known[name], categories[name]) for name in sorted(categories)]
            )
        earlier = comparison.evidence.findings_in("introduced")
        findings: dict[str, Finding] = {}
        for later in comparison.evidence.later_breaks:
            finding = _finding_of(place_text(later.locations[0]), later, "introduced")
            if finding.name not in findings and not is_reported(finding, earlier):
                findings[finding.name] = finding
                known[finding.name] = later
        return Evaluation(list(findings.values()))

    def recheck(self, comparison: Comparison, earlier: Sequence[FindingRecord]) -> Evaluation:
        """Find nothing, since the script or the test itself fails there once what came before is mended."""
        return Evaluation()


def _finding_of(name: str, later: LaterBreak, category: Category) -> Finding:
    return Finding(
        LATER,
        name,
        category,
        "passed",
        later.after,
        reason=later.reason,
        error=later.error,
        locations=later.locations,
        log=later.log,
        old_log=later.old_log,
        values=later.values,
        curves=later.curves,
    )
