"""Compares the known bugs that the team's code can meet, and goes by their headers for the others."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

from pydantic import Field

from harness.analysis.exposure.team_code import Exposure, TeamCode
from harness.comparison.comparison import Comparison
from harness.comparison.error import printed_error
from harness.comparison.evaluation import Evaluation, merged
from harness.comparison.finding import Finding, KnownBug
from harness.comparison.settings import Option, Settings
from harness.core.conditions import PYTHON, RUNNER
from harness.core.errors import SetupError
from harness.core.model import Case, Variant
from harness.core.use_rules import Certainty
from harness.formats.gate import UNRUN, Category, Workaround
from harness.formats.kinds import Kind
from harness.formats.results import CellResult, moves
from harness.probes.interface import Probe
from harness.probes.known_bugs.runs import CaseRuns

CASE = Kind(
    "case",
    "known bug",
    cost=40,
    rank=10,
    runs_code=False,
    is_known_bug=True,
    merges_in_reports=False,
    unchanged_as="names",
    state_words={
        "clean": ("absent", "absent"),
        "reproduced": ("present", "present"),
        "broken": ("failed in another way", "fails in another way"),
        "skipped": ("did not apply", "does not apply"),
    },
)
TO_CHECK = "Compare these lines with the bug's script."
NOT_RUN = "not run, since your code cannot meet it; its header expects it on the new side. --strict runs it."
NO_SOURCE = (
    "None of your code was found, so every new known bug blocks. Name your code's folder with --source."
)


class CaseSettings(Settings):
    repeat: Annotated[int, Field(ge=1), Option("N", "Run each case N times.")] = 1


@dataclass(frozen=True)
class KnownBugs(Probe):
    """Runs the `cases`. It follows up, since a model that agrees on both sides rules some bugs out."""

    cases: Sequence[Case]
    kind = CASE
    subject = "the known bugs"
    settings_class = CaseSettings
    follows_up = True

    @classmethod
    def for_gate(cls, comparison: Comparison) -> Self:
        # This removes the last gate's logs of cases, which must not stay if this gate stops early.
        _runs(comparison)
        runner = comparison.session.runner.name
        real = [case for case in comparison.session.cases if not case.simulated]
        return cls([case for case in real if not case.runners or runner in case.runners])

    def head_start(self, comparison: Comparison) -> None:
        """Run the cases beside the imports, unless the comparison of a model may still rule some out."""
        if "model" not in comparison.session.settings.asked_to_run():
            # `compare` meets the same failure, and raises it.
            with contextlib.suppress(SetupError):
                self._run_those_it_can_meet(comparison)

    def compare(self, comparison: Comparison) -> Evaluation:
        cases = [case for case in self.cases if comparison.wants(case.name)]
        exposures = self._run_those_it_can_meet(comparison)
        runs = _runs(comparison)
        evaluations = []
        for case in cases:
            if case.name not in exposures:
                evaluations.append(_by_its_header(case, comparison))
            elif runs.is_absent_unasked(case, comparison.new):
                evaluations.append(_absent(case, comparison))
            elif category := runs.category(case, comparison.new):
                category = _across_the_edit(case, category, exposures[case.name], comparison)
                evaluations.append(_by_its_runs(case, category, exposures[case.name], comparison))
            else:
                evaluations.append(Evaluation(not_applicable=[case.name]))
        return merged(evaluations)

    def _run_those_it_can_meet(self, comparison: Comparison) -> dict[str, Exposure]:
        """Run the wanted cases that the code can meet, and return how it meets each of them."""
        runs_all = comparison.session.settings.strict or not comparison.code.source.units
        cases = [case for case in self.cases if comparison.wants(case.name)]
        if not runs_all:
            cases = [case for case in cases if not _is_about_other_packages(case, comparison)]
        # Only the models that agree can make the answer differ from that of the head start.
        agreed = frozenset(comparison.evidence.exercised.models)
        key = (Exposure, comparison.new.key, tuple(case.name for case in cases), agreed)
        exposures = comparison.workbench.once(key, lambda: _exposures_of(cases, comparison))
        to_run = [case for case in cases if runs_all or exposures[case.name].certainty]
        _runs(comparison).run(to_run, comparison.new)
        return {case.name: exposures[case.name] for case in to_run}


def _is_about_other_packages(case: Case, comparison: Comparison) -> bool:
    """Return whether neither side has any package that the case applies to, so that no code can meet it."""
    packages = {clause.name for clause in case.applies} - {PYTHON, RUNNER}
    sides = (comparison.old, comparison.new)
    return bool(packages) and all(packages.isdisjoint(side.resolution.condition_values) for side in sides)


def _exposures_of(cases: Sequence[Case], comparison: Comparison) -> dict[str, Exposure]:
    team_code = team_code_of(comparison)
    return {case.name: team_code.exposure(case) for case in cases}


def bugs_that_come_in(evaluation: Evaluation, comparison: Comparison) -> list[Case]:
    """Return the cases that have workarounds, and that ran and showed a change for the worse."""
    ran = {finding.name for finding in evaluation.findings if finding.kind == CASE and finding.after != UNRUN}
    cases = [case for case in comparison.session.cases if case.name in ran and case.variants[1:]]
    return [case for case in cases if _runs(comparison).category(case, comparison.new) == "introduced"]


def with_tried_workarounds(evaluation: Evaluation, comparison: Comparison) -> Evaluation:
    """Run the workarounds of the bugs that come in, and return the evaluation with how each has fared."""
    cases = {case.name: case for case in bugs_that_come_in(evaluation, comparison)}
    if not cases:
        return evaluation
    _runs(comparison).run_workarounds(list(cases.values()), comparison.new)
    findings = []
    for finding in evaluation.findings:
        if finding.kind == CASE and finding.name in cases:
            known_bug = _finding(cases[finding.name], finding.category, comparison).known_bug
            findings.append(replace(finding, known_bug=known_bug))
        else:
            findings.append(finding)
    return replace(evaluation, findings=findings)


def _runs(comparison: Comparison) -> CaseRuns:
    session = comparison.session
    additions = comparison.workbench.additions
    assert additions, "a bisection runs its case by itself"
    repeats = session.settings.of(CaseSettings).repeat
    return comparison.workbench.once(CaseRuns, lambda: CaseRuns(session, additions.pair, repeats))


def team_code_of(comparison: Comparison) -> TeamCode:
    """Return the new side's code, ready to be matched against the rules of known bugs."""
    code = comparison.code
    return TeamCode(
        code.source,
        code.import_graph,
        code.library_uses,
        comparison.session.facts.api,
        variables=dict(comparison.new.env),
        installed=comparison.new.versions,
        agreed=comparison.evidence.exercised.models,
        branches=comparison.new_branches(),
    )


def _old_team_code(comparison: Comparison) -> TeamCode:
    code = comparison.old_code
    return TeamCode(
        code.source,
        code.import_graph,
        code.library_uses,
        comparison.session.facts.api,
        variables=dict(comparison.old.env),
        installed=comparison.old.versions,
        agreed=comparison.evidence.exercised.models,
        branches=comparison.old_branches(),
    )


def _across_the_edit(case: Case, category: Category, exposure: Exposure, comparison: Comparison) -> Category:
    """Return the list for a case. If only the edited code meets its bug, the new side alone decides."""
    if category in ("introduced", "unchanged") or not exposure.lines or not comparison.edit:
        return category
    _, after = _runs(comparison).results(case, comparison.new)
    if after.outcome not in ("clean", "reproduced") or _old_team_code(comparison).exposure(case).certainty:
        return category
    return "introduced" if after.outcome == "reproduced" else "unchanged"


def _by_its_header(case: Case, comparison: Comparison) -> Evaluation:
    """Return what there is to say of a case that the team's code cannot meet, and that was not run."""
    runs = _runs(comparison)
    before = runs.expected(case, comparison.old)
    after = runs.expected(case, comparison.new)
    if after == "reproduced" and before != "reproduced":
        known_bug = KnownBug(case.title, case.source)
        finding = Finding(
            kind=CASE,
            name=case.name,
            category="unrelated",
            before=UNRUN,
            after=UNRUN,
            reason=NOT_RUN,
            known_bug=known_bug,
        )
        return Evaluation([finding])
    if before or after:
        return Evaluation(not_met=[case.name])
    return Evaluation(not_applicable=[case.name])


def _absent(case: Case, comparison: Comparison) -> Evaluation:
    """Return the finding of a case that ran on the new side alone, and was clean there."""
    result = _runs(comparison).result_of(case, comparison.new)
    assert result
    finding = Finding(
        kind=CASE,
        name=case.name,
        category="unchanged",
        before=UNRUN,
        after=result.outcome,
        log=result.log,
        known_bug=_known_bug(case, result, comparison),
    )
    return Evaluation([finding])


def _by_its_runs(case: Case, category: Category, exposure: Exposure, comparison: Comparison) -> Evaluation:
    """Return the finding of a case that ran. A new bug blocks only if the team's code surely meets it."""
    finding = _finding(case, category, comparison)
    if category != "unchanged":
        masked = comparison.session.secrets.masked
        quoted = {line.location: masked(line.code) for line in exposure.lines}
        finding = replace(finding, locations=list(quoted), quoted=quoted)
    if category != "introduced":
        return Evaluation([finding])
    if not comparison.code.source.units:
        return Evaluation([finding], notes=[NO_SOURCE])
    if exposure.certainty == Certainty.MAYBE:
        finding = replace(finding, possible=case.to_check or TO_CHECK)
    if exposure.certainty != Certainty.YES and not comparison.session.settings.strict:
        finding = replace(finding, category="unrelated")
    return Evaluation([finding])


def _finding(case: Case, category: Category, comparison: Comparison) -> Finding:
    runs = _runs(comparison)
    before, after = runs.results(case, comparison.new)
    explaining = _explaining(before, after)
    message = "" if explaining.outcome == "clean" else explaining.reason
    reason = message
    if explaining is before:
        reason = f"on the old side: {message}"
    bisection = [case.name]
    if after.outcome == "broken":
        bisection.append("--broken")
    return Finding(
        kind=CASE,
        name=case.name,
        category=category,
        before=before.outcome,
        after=after.outcome,
        reason=reason,
        error=printed_error(message),
        log=explaining.log,
        old_log=before.log,
        known_bug=_known_bug(case, after, comparison),
        bisection=bisection,
    )


def _known_bug(case: Case, after: CellResult, comparison: Comparison) -> KnownBug:
    """Return the bug with its workarounds that have run, and the packages that it added to the new side."""
    new = comparison.new
    workarounds = []
    for variant in case.variants[1:]:
        result = _runs(comparison).result_of(case, new, variant)
        if result and result.outcome != "skipped":
            workarounds.append(_workaround(variant, result, after))
    added = {name: version for name, version in after.packages.items() if name not in new.versions}
    return KnownBug(case.title, case.source, workarounds, added)


def _explaining(before: CellResult, after: CellResult) -> CellResult:
    """Return the result that has something to explain: the new side's, unless only the old one has."""
    if after.outcome == "skipped":
        return after
    is_fixed = after.outcome == "clean" and before.outcome in ("reproduced", "broken")
    if is_fixed or before.outcome in ("error", "flaky"):
        return before
    return after


def _workaround(variant: Variant, result: CellResult, bug: CellResult) -> Workaround:
    proved = result.outcome == "clean" and bug.outcome == "reproduced"
    if proved:
        reason = "exited 0 where the bug reproduced"
    elif result.outcome == "clean":
        reason = "exited 0, but beside it the script failed in another way than this bug"
    else:
        reason = f"{result.outcome}: {result.reason}"
    package_moves = []
    if result.packages:
        package_moves = moves(bug.packages, result.packages)
    return Workaround(
        name=variant.name,
        summary=variant.summary,
        proved=proved,
        reason=reason,
        moves=package_moves,
        env=dict(variant.env),
    )
