"""Accepts the whole cause of a finding, as `--accept cause-of:NAME` asks."""

from dataclasses import replace

from harness.comparison.evaluation import Evaluation
from harness.formats.gate import CAUSE_OF
from harness.gate.candidates import Gate
from harness.gate.causes.edit_or_package import whole_causes
from harness.sides.side import Side


def with_causes_accepted(evaluation: Evaluation, gate: Gate, new: Side) -> Evaluation:
    """Return a whole gate's evaluation, in which the findings of each accepted cause have its reason."""
    accepted = gate.workbench.session.settings.accept
    broken = evaluation.findings_in("introduced")
    if not any(CAUSE_OF + finding.name in accepted for finding in broken):
        return evaluation
    reasons = {}
    for group in whole_causes(gate, new, broken):
        patterns = [CAUSE_OF + finding.name for finding in group.findings]
        if reason := next(filter(None, map(accepted.get, patterns)), None):
            reasons.update({id(finding): reason for finding in group.findings})
    findings = [replace(finding, accepted=reasons.get(id(finding))) for finding in evaluation.findings]
    return replace(evaluation, findings=findings)
