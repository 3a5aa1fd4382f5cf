"""Tells whether a cause is the edit's or a package's, by trying each source on the other side's packages."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from harness.analysis.edits.changes import Change
from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation
from harness.comparison.finding import Finding
from harness.core.location import Location
from harness.gate.candidates import CandidateResult, Gate, Wanted, try_candidate
from harness.gate.causes.edited_code import changes_behind
from harness.gate.causes.grouping import FindingGroup, groups_with_known_bugs
from harness.sides.side import Side

MOST_EDITED_LINES = 10


def whole_causes(
    gate: Gate, new: Side, broken: Sequence[Finding], *, may_run: bool = True
) -> list[FindingGroup]:
    """Return the causes of these findings. Those that one edit brings about are one cause, and say so.

    Unless it `may_run` trials, a cause that only they could place says that it may be the edit's.
    """
    comparison = gate.beside(new)
    groups = groups_with_known_bugs(broken, comparison)
    if not comparison.edit:
        return groups
    trials = _SourceTrials(gate, comparison, broken)
    causes = [trials.with_its_origin(group, may_run=may_run) for group in groups]
    changes = {
        index: changes_behind(cause.locations, comparison)
        for index, cause in enumerate(causes)
        if cause.is_the_edits
    }
    by_key: dict[Hashable, FindingGroup] = {}
    for index, cause in enumerate(causes):
        if index not in changes:
            by_key[index] = cause
            continue
        with_lines = replace(cause, edited_lines=_lines_of(changes[index], comparison))
        key = (_shared_changes(changes[index], changes.values()) or index, cause.accepted)
        by_key[key] = by_key[key].joined_with(with_lines) if key in by_key else with_lines
    return list(by_key.values())


def _shared_changes(own: Sequence[Change], of_all_causes: Iterable[Sequence[Change]]) -> frozenset[Change]:
    """Return the changes by which a cause joins others.

    A failing test leads only to a function. If just one cause is known at a line of that, it is that cause.
    """
    changes = frozenset(own)
    is_in_one_function = len({change.anchor.scope for change in own}) == 1 and bool(own[0].anchor.scope.name)
    narrower = {frozenset(other) for other in of_all_causes if other and frozenset(other) < changes}
    return narrower.pop() if is_in_one_function and len(narrower) == 1 else changes


def with_searches_that_work(evaluation: Evaluation, gate: Gate, new: Side) -> Evaluation:
    """Return a whole gate's evaluation, whose findings suggest no bisection or reduction that would fail.

    Both run the new code alone, and so need it to pass on the old packages.
    """
    comparison = gate.beside(new)
    broken = evaluation.findings_in("introduced")
    searchable = _searchable(evaluation)
    if not searchable or not comparison.edit:
        return evaluation
    trials = _SourceTrials(gate, comparison, broken)
    hopeless = [finding for finding in searchable if not trials.passes_on_the_old_packages(finding)]
    return _without_searches_for(hopeless, evaluation)


def without_searches(evaluation: Evaluation) -> Evaluation:
    """Return the evaluation without the bisections and reductions that an edit may spoil."""
    return _without_searches_for(_searchable(evaluation), evaluation)


def _searchable(evaluation: Evaluation) -> list[Finding]:
    broken = evaluation.findings_in("introduced")
    return [finding for finding in broken if finding.bisection and not finding.kind.is_known_bug]


def _without_searches_for(hopeless: Sequence[Finding], evaluation: Evaluation) -> Evaluation:
    identities = set(map(id, hopeless))
    findings = [
        replace(finding, bisection=(), script=None) if id(finding) in identities else finding
        for finding in evaluation.findings
    ]
    return replace(evaluation, findings=findings)


def _lines_of(changes: Sequence[Change], comparison: Comparison) -> list[Location]:
    """Return the lines of these changes. Where no name leads to any, the whole edit is what is known."""
    edit = comparison.edit
    lines = [change.location for change in changes or edit.changes]
    if not changes:
        lines += [Location(file) for file in edit.files if all(line.path != file for line in lines)]
    return list(dict.fromkeys(lines))[:MOST_EDITED_LINES]


class _SourceTrials:
    """Runs the new source on the old packages, and the old source on the new. One run serves a whole kind."""

    def __init__(self, gate: Gate, comparison: Comparison, broken: Sequence[Finding]) -> None:
        self._gate = gate
        self._comparison = comparison
        self._broken = broken
        old = comparison.old
        new = comparison.new
        self._edit_alone = replace(
            old,
            name="edit",
            description="the old packages with the new code",
            source=replace(new.source, dependency_files=old.source.dependency_files),
        )
        self._packages_alone = replace(
            new,
            name=f"unedited-{new.name}",
            description="the new packages with the old code",
            source=replace(old.source, dependency_files=new.source.dependency_files),
        )

    def with_its_origin(self, group: FindingGroup, *, may_run: bool) -> FindingGroup:
        """Return the cause, marked as the edit's or as one that may be, unless it is a package's."""
        own = [finding for finding in group.findings if not finding.kind.is_known_bug]
        if not own:
            # A bug that both sides have can only come in by code that now meets it.
            return replace(
                group, is_the_edits=all(bug.before == "reproduced" == bug.after for bug in group.findings)
            )
        if self._differ_only_in_source():
            return replace(group, is_the_edits=True)
        if not may_run:
            return replace(group, may_be_the_edits=True)

        finding = min(own, key=lambda finding: finding.kind.cost)
        with_the_edit = self._try(self._edit_alone, finding)
        if any(
            _is_the_same_break(finding, other) for other in with_the_edit.evaluation.findings_in("introduced")
        ):
            if self._do_the_packages_add_to_it(group):
                return replace(group, may_be_the_edits=True)
            return replace(group, is_the_edits=True)
        is_edited = [self._comparison.edit.change_at(location) is not None for location in group.locations]
        if _passes(finding, with_the_edit):
            # An edited line may run only on the new packages, as behind a check of their version.
            if not any(is_edited[:1]) or not finding.kind.runs_code or self._breaks_unedited(finding):
                return group
            return replace(group, may_be_the_edits=True)
        return self._judged_by_the_old_code(group, finding, is_on_an_edited_line=any(is_edited))

    def _judged_by_the_old_code(
        self, group: FindingGroup, finding: Finding, *, is_on_an_edited_line: bool
    ) -> FindingGroup:
        """Return the cause with its origin, given that the new code does not run on the old packages."""
        if not is_on_an_edited_line and group.error.is_about_a_name:
            return group
        if finding.kind.runs_code:
            observed = self._try(self._packages_alone, finding).evaluation.observed.get(finding.name)
            if (
                observed
                and observed.state == "passed"
                and _passes(finding, self._try(self._packages_alone, finding))
            ):
                return replace(group, is_the_edits=True)
            if not is_on_an_edited_line and self._breaks_unedited(finding):
                return group
        return replace(group, may_be_the_edits=True)

    def _breaks_unedited(self, finding: Finding) -> bool:
        """Return whether the old code breaks on the new packages as the new code does."""
        new_location = self._comparison.edit.new_location
        for other in self._try(self._packages_alone, finding).evaluation.findings_in("introduced"):
            moved = [new_location(location) or location for location in other.locations]
            if _is_the_same_break(finding, replace(other, locations=moved)):
                return True
        return False

    def passes_on_the_old_packages(self, finding: Finding) -> bool:
        return not self._differ_only_in_source() and _passes(finding, self._try(self._edit_alone, finding))

    def _differ_only_in_source(self) -> bool:
        old = self._comparison.old
        new = self._comparison.new
        return (old.python, old.resolution.pins, old.env) == (new.python, new.resolution.pins, new.env)

    def _do_the_packages_add_to_it(self, group: FindingGroup) -> bool:
        """Return whether the new code's values differ between the packages, which --accept would hide."""
        gate = replace(self._gate, old=self._edit_alone)
        new = replace(self._comparison.new, name=f"{self._comparison.new.name}-again")
        differing = [finding for finding in group.findings if finding.after == "differs"]
        return any(finding.name in _broken_in(self._try(new, finding, gate)) for finding in differing)

    def _try(self, side: Side, finding: Finding, gate: Gate | None = None) -> CandidateResult:
        kind = finding.kind
        names = frozenset(other.name for other in self._broken if other.kind == kind)
        workbench = self._gate.workbench
        with workbench.session.activity.step(f"trying {side.words}"):
            return workbench.once(
                ("source trial", side.key, kind.name, names),
                lambda: try_candidate(gate or self._gate, side, Wanted(kind.name, names)),
            )


def _broken_in(result: CandidateResult) -> set[str]:
    return {finding.name for finding in result.evaluation.findings_in("introduced")}


def _passes(finding: Finding, result: CandidateResult) -> bool:
    failing = result.evaluation.findings_in("introduced", "unknown", "remaining")
    if result.failure or result.evaluation.problems:
        return False
    # A file of tests that cannot be imported fails under its own name, and takes its tests with it.
    return not any(
        other.name == finding.name or finding.name.startswith(f"{other.name}::") for other in failing
    )


def _is_the_same_break(finding: Finding, other: Finding) -> bool:
    """Return whether two findings fail at one place in one way. Releases word a message as they like."""
    if (other.name, other.after, other.error.sort) != (finding.name, finding.after, finding.error.sort):
        return False
    lines = [location.whole_line() for location in finding.locations[:1]]
    other_lines = [location.whole_line() for location in other.locations[:1]]
    if lines != other_lines or other.error.missing != finding.error.missing:
        return False
    return bool(lines) or other.error.text == finding.error.text
