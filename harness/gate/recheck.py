"""Looking again at only the findings that blocked, as --failed does."""

from collections.abc import Sequence
from dataclasses import replace

from harness.comparison.finding import Finding
from harness.formats.gate import FindingRecord
from harness.gate.advice.advising import with_earlier_advice
from harness.gate.candidates import Gate
from harness.gate.evaluate import pytest_of
from harness.sides.side import Side


def still_broken(gate: Gate, new: Side, earlier: Sequence[FindingRecord]) -> list[Finding]:
    """Return those of the earlier findings that are seen to fail again. Raises SetupError.

    That none does proves nothing: a finding may be gone, or its probe may need a whole gate to tell.
    """
    comparison = replace(gate.beside(new), pytest=pytest_of(gate.probes))
    findings: list[Finding] = []
    for probe in sorted(gate.probes, key=lambda probe: probe.kind.cost):
        # Several probes may have one kind.
        found = {finding.name for finding in findings if finding.kind == probe.kind}
        records = [
            record for record in earlier if record.kind == probe.kind.name and record.name not in found
        ]
        if not records:
            continue
        wanted = replace(comparison, only={record.name for record in records})
        with comparison.session.activity.step("running what blocked"):
            findings += probe.recheck(wanted, records).findings_in("introduced")
    return with_earlier_advice(findings, earlier)
