"""The probe of the files whose own check of versions refuses the new side."""

from collections.abc import Sequence

from harness.analysis.names.definitions import Demand
from harness.comparison.comparison import Comparison
from harness.comparison.error import Error
from harness.comparison.evaluation import Evaluation
from harness.comparison.finding import Finding
from harness.core.location import Location
from harness.formats.places import place_text
from harness.probes.interface import Probe
from harness.probes.shared_kinds import FILE


class Demands(Probe):
    """Reports a version check that refuses the new side, unless a run already failed on it."""

    kind = FILE
    follows_up = True

    def compare(self, comparison: Comparison) -> Evaluation:
        demands = comparison.code.library_uses.demands
        if not demands:
            return Evaluation()
        checks = comparison.code.version_checks
        old_side = comparison.prepared(comparison.old)
        new_side = comparison.prepared(comparison.new)
        before = checks.branches(old_side, new_side)
        after = checks.branches(new_side, old_side)
        broken = comparison.evidence.findings_in("introduced")
        findings: list[Finding] = []
        for demand in demands:
            location = demand.location
            if comparison.edit:
                is_newly_unmet = demand.ends_its_module(after) and not _was_unmet(demand, comparison)
            else:
                is_newly_unmet = demand.is_newly_unmet(before, after)
            if not comparison.wants(str(location.path)) or not is_newly_unmet:
                continue
            if not _is_reported(demand, location, [*broken, *findings]):
                findings.append(_finding(demand, location))
        return Evaluation(findings)


def _was_unmet(demand: Demand, comparison: Comparison) -> bool:
    """Return whether a check in the old version of the demand's file may have refused the old side."""
    old_file = comparison.edited_files.before(demand.unit.path)
    old_demands = [old for old in comparison.old_code.library_uses.demands if old.unit.path == old_file]
    return any(comparison.old_branches().possibly(old.is_unmet) for old in old_demands)


def _finding(demand: Demand, location: Location) -> Finding:
    reason = f"{demand.error}: your check at {place_text(location)} refuses the new side"
    error = Error(reason, sort=demand.error.partition(":")[0], says_why=True, printed=demand.error)
    return Finding(
        kind=FILE,
        name=str(location.path),
        category="introduced",
        before="passed",
        after="failed",
        reason=reason,
        error=error,
        locations=[location],
    )


def _is_reported(demand: Demand, location: Location, broken: Sequence[Finding]) -> bool:
    """Return whether the file has a finding already, or something that ran failed in it or with its error."""
    file = str(location.path)
    for finding in broken:
        if finding.name == file:
            return True
        if not finding.kind.runs_code:
            continue
        if any(failing.path == location.path for failing in finding.locations):
            return True
        error = finding.error
        names_the_file = any(file in text for text in (finding.name, error.printed, error.traceback))
        if names_the_file or demand.error in error.printed:
            return True
    return False
