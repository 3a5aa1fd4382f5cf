"""Reports the breaks that scripts and tests met after their first failure, each as a finding of its own."""

from collections.abc import Sequence
from dataclasses import replace

from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation
from harness.comparison.finding import Finding
from harness.comparison.going_on.later_break import LaterBreak
from harness.comparison.going_on.stepping import StepLog
from harness.formats.gate import Category, FindingRecord
from harness.formats.kinds import Kind
from harness.formats.places import place_text
from harness.probes.interface import Probe

LATER = Kind(
    "later",
    "later line",
    cost=75,
    rank=75,
    separators=(":", ","),
    reason_is_an_account=True,
    merges_in_reports=False,
)


class LaterBreaks(Probe):
    """Names each later break by its line. For a search, it runs the code that met the break once more."""

    kind = LATER
    follows_up = True

    def compare(self, comparison: Comparison) -> Evaluation:
        known: dict[str, LaterBreak] = comparison.workbench.once(LaterBreak, dict)
        if comparison.only is not None:
            return _look_again(comparison, {name: known[name] for name in comparison.only})
        found: dict[str, LaterBreak] = {}
        for later in comparison.evidence.later_breaks:
            found.setdefault(place_text(later.locations[0]), later)
        known.update(found)
        return Evaluation([_finding_of(name, later) for name, later in found.items()])

    def recheck(self, comparison: Comparison, earlier: Sequence[FindingRecord]) -> Evaluation:
        """Find nothing, since the script or the test itself fails there once what came before is mended."""
        return Evaluation()


def _finding_of(name: str, later: LaterBreak) -> Finding:
    return Finding(
        LATER,
        name,
        "introduced",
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


def _look_again(comparison: Comparison, breaks: dict[str, LaterBreak]) -> Evaluation:
    """Return whether each break is there on the comparison's new side. One run serves a whole program."""
    runs: dict[object, StepLog] = {}
    findings = []
    for name, later in breaks.items():
        category: Category = "unknown"
        if retrial := later.retrials.get(comparison.new.source.code_key):
            key = (retrial.run, retrial.stepping)
            if key not in runs:
                runs[key] = retrial.run(comparison.new, retrial.stepping)
            if runs[key].has_passed(retrial.statement):
                category = "unchanged"
            elif any(failure.statement == retrial.statement for failure in runs[key].failures):
                category = "introduced"
        findings.append(replace(_finding_of(name, later), category=category))
    return Evaluation(findings)
