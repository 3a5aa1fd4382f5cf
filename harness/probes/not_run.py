"""The probe of what nothing ran: a call may keep its name and its arguments, and still fail."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Coverage, Evaluation
from harness.comparison.finding import Finding
from harness.comparison.moved_calls import MovedCall, moves_beyond_a_patch
from harness.comparison.prepared_side import with_their_requirements
from harness.comparison.settings import Option, Settings
from harness.core.errors import format_paths
from harness.formats.gate import UNRUN, UnrunCall
from harness.formats.kinds import Kind
from harness.formats.places import place_text
from harness.probes.interface import Probe
from harness.probes.shared_kinds import CHECK
from harness.probes.suggestions import suggestions

CALL = Kind(
    "call",
    "call",
    cost=90,
    rank=90,
    runs_code=False,
    needs_a_whole_gate=True,
    separators=(".", "("),
    merges_in_reports=False,
)
# The calls with one name into the same packages.
CallsByName = dict[tuple[str, tuple[str, ...]], list[MovedCall]]


class NotRunSettings(Settings):
    require_run: Annotated[
        bool, Option(None, "Give no `allowed` unless each of your calls into changed packages ran.")
    ] = False


class NotRun(Probe):
    """Reports the team's calls into changed packages that no script, test or check ran."""

    kind = CALL
    settings_class = NotRunSettings
    follows_up = True

    def compare(self, comparison: Comparison) -> Evaluation:
        evidence = comparison.evidence
        unrun = comparison.moved_calls().not_run(set(evidence.exercised.lines))
        calls_by_name = _by_name(unrun)
        findings = []
        if withheld := comparison.session.workspaces.withheld:
            findings.append(_withheld_files(withheld))
        code_ran = any(finding.kind.runs_code for finding in (*evidence.findings, *findings))

        coverage = replace(_coverage_of_packages(comparison, unrun), not_run=_records(calls_by_name))
        if coverage.unproved or not code_ran:
            coverage = replace(coverage, suggested=suggestions(comparison, unrun))

        problems = []
        if comparison.session.settings.of(NotRunSettings).require_run:
            if code_ran:
                findings += [
                    finding for finding in _findings(calls_by_name) if comparison.wants(finding.name)
                ]
            else:
                problems.append("None of your code was run, and --require-run asks for that.")
        return Evaluation(findings, problems=problems, coverage=coverage)


def _coverage_of_packages(comparison: Comparison, unrun: Sequence[MovedCall]) -> Coverage:
    """Return the changed packages that nothing exercised, and those that the verdict has to wait for."""
    before = comparison.old.versions
    after = comparison.new.versions
    # Comparing a model makes the call with which the team's code loads it.
    loader_suffixes = tuple(f".{name}" for name in comparison.evidence.exercised.functions)
    still_unrun = {id(call) for call in unrun if not f".{call.name}".endswith(loader_suffixes)}
    called: set[str] = set()
    tried: set[str] = set()
    for call in comparison.moved_calls().calls:
        called.update(call.packages)
        if id(call) not in still_unrun:
            tried.update(call.packages)
    untried = called - tried

    new_side = comparison.prepared(comparison.new)
    exercised: set[str] = set()
    if tried:
        exercised = with_their_requirements(tried, new_side.requirements()) - untried
    changed = {name for name in after if before.get(name) != after[name]}
    moving_far = {name for name in called if moves_beyond_a_patch(before.get(name), after.get(name))}
    has_to_wait = moving_far.isdisjoint(tried) and not comparison.session.settings.no_run
    unproved = []
    if has_to_wait:
        unproved = sorted(moving_far)
    return Coverage(untried=sorted(untried), unexercised=sorted(changed - exercised), unproved=unproved)


def _by_name(calls: Sequence[MovedCall]) -> CallsByName:
    by_name: CallsByName = {}
    for call in calls:
        by_name.setdefault((call.name, tuple(call.packages)), []).append(call)
    return by_name


def _records(calls_by_name: CallsByName) -> list[UnrunCall]:
    records = []
    for (name, packages), calls in calls_by_name.items():
        places = dict.fromkeys(place_text(call.location) for call in calls)
        records.append(UnrunCall(name=name, packages=list(packages), used_at=list(places)))
    return records


def _findings(calls_by_name: CallsByName) -> list[Finding]:
    findings = []
    for (name, packages), calls in calls_by_name.items():
        reason = f"it calls into {' and '.join(packages)}, and no script, test or check ran it"
        locations = [call.location for call in calls]
        finding = Finding(
            kind=CALL,
            name=name,
            category="unknown",
            before=UNRUN,
            after=UNRUN,
            reason=reason,
            locations=locations,
        )
        findings.append(finding)
    return findings


def _withheld_files(withheld: Collection[Path]) -> Finding:
    reason = (
        f"your code ran without {format_paths(sorted(withheld))}, which is too large to copy, and which this "
        "system cannot protect from being written. Use --backend docker, or --accept this if nothing reads it"
    )
    return Finding(
        kind=CHECK, name="withheld-files", category="unknown", before=UNRUN, after=UNRUN, reason=reason
    )
