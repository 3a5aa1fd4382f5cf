"""Which findings have one root cause. It goes by their errors and locations, and runs nothing."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from harness.analysis.names.value_operations import with_alias_replaced
from harness.comparison.comparison import Comparison
from harness.comparison.error import Error
from harness.comparison.finding import Finding, accepting_pattern
from harness.core.cache_paths import without_cache_paths
from harness.core.conditions import PYTHON, any_holds
from harness.core.location import Location
from harness.core.model import Case, Runner
from harness.core.patterns import match_spans
from harness.gate.advice.wording import without_failed_advice
from harness.gate.causes.traits import error_traits, line_traits
from harness.probes.known_bugs.probe import team_code_of
from harness.sides.side import Side

_ABSOLUTE_PATH = re.compile(r"[\s='\"]/\w+/")


@dataclass(frozen=True)
class FindingGroup:
    """The findings of one cause. The first says most about it."""

    findings: Sequence[Finding]
    # The known bug whose error it is.
    case: Case | None = None
    # Why the team accepts its findings, if it does.
    accepted: str | None = None
    # Whether a run has shown that the edit brings it about, or no run could tell the edit from the packages.
    is_the_edits: bool = False
    may_be_the_edits: bool = False
    # For a cause that is the edit's: the lines that may bring it about.
    edited_lines: Sequence[Location] = ()

    @property
    def error(self) -> Error:
        return self.findings[0].error

    @property
    def reason(self) -> str:
        """The words in which a report states the cause."""
        first = self.findings[0]
        if first.kind.reason_is_an_account or not first.error.text:
            return without_cache_paths(first.reason)
        error = first.error
        if first.kind.is_known_bug and _ABSOLUTE_PATH.search(error.text):
            # That path is the known bug's own, and means nothing to the team.
            own = [finding.error for finding in self.findings if not finding.kind.is_known_bug]
            error = next((other for other in own if other.sort == error.sort), error)
        tried = [replacement for finding in self.findings for replacement in finding.replacements]
        return without_failed_advice(error.text, tried)

    @property
    def locations(self) -> list[Location]:
        """The lines of its findings. Those seen to fail come before those that only meet a known bug."""
        findings = sorted(self.findings, key=lambda finding: finding.kind.is_known_bug)
        lines = (location.whole_line() for finding in findings for location in finding.locations)
        # An exception is best read where it is raised, and a failed check where its value comes from.
        if self.error.says_why:
            return list(dict.fromkeys([*lines, *self.edited_lines]))
        return list(dict.fromkeys([*self.edited_lines, *lines]))

    @property
    def missing(self) -> str | None:
        """The dotted name that is no longer there."""
        return next((finding.error.missing for finding in self.findings if finding.error.missing), None)

    def joined_with(self, other: "FindingGroup") -> "FindingGroup":
        """Return one cause with the findings and the edited lines of both."""
        findings = sorted([*self.findings, *other.findings], key=_rank)
        return replace(self, findings=findings, edited_lines=[*self.edited_lines, *other.edited_lines])

    def quickest(self) -> list[Finding]:
        """Return its findings of the one kind that is quickest to look for again."""
        kind = min((finding.kind for finding in self.findings), key=lambda kind: kind.cost)
        return [finding for finding in self.findings if finding.kind == kind]


def groups_of(
    findings: Sequence[Finding],
    cases: Sequence[Case] = (),
    accepted: Mapping[str, str] = {},
    aliases: Mapping[str, str] = {},
) -> list[FindingGroup]:
    """Return the causes, the largest first. Those that are `accepted` stay apart, and come last.

    Findings go together if they have one error, miss one name under any of its `aliases`, have one exception
    at one line, or have the error of one of the cases.
    """
    bugs = _known_bugs(findings, cases)
    reasons = [_why_accepted(finding, accepted) for finding in findings]
    traits: list[list[Hashable]] = []
    for finding, bug, reason, lines in zip(findings, bugs, reasons, line_traits(findings), strict=True):
        own_traits = [*error_traits(finding, aliases), *lines]
        if bug:
            own_traits.append(("known bug", bug.name))
        is_accepted = reason is not None
        traits.append([(trait, is_accepted) for trait in own_traits])

    groups = []
    for indexes in _linked(traits):
        indexes.sort(key=lambda index: _rank(findings[index]))
        if findings[indexes[0]].kind.is_known_bug:
            # The team's own values say more than the check in a bug's script.
            indexes.sort(key=lambda index: findings[index].after != "differs")
        case = next(filter(None, (bugs[index] for index in indexes)), None)
        groups.append(FindingGroup([findings[index] for index in indexes], case, reasons[indexes[0]]))
    return sorted(groups, key=lambda group: (group.accepted is not None, -len(group.findings)))


def groups_with_known_bugs(findings: Sequence[Finding], comparison: Comparison) -> list[FindingGroup]:
    """Return the groups of these findings, each with the known bug whose error it is, if any."""
    session = comparison.session
    names = {finding.name for finding in findings if finding.after == "reproduced"}
    reproduced = [case for case in session.cases if case.name in names]
    others = [case for case in session.cases if case.name not in names]
    expected = [case for case in others if is_expected(case, comparison.new, session.runner)]
    # A constructor may refuse a keyword in the words in which a saved model that has it is refused.
    calls = [finding for finding in findings if finding.library_name and not finding.library_name.is_imported]
    for case in {bug.name: bug for bug in _known_bugs(calls, expected) if bug}.values():
        if not team_code_of(comparison).exposure(case).certainty:
            expected.remove(case)
    groups = groups_of(findings, [*reproduced, *expected], session.settings.accept, session.facts.api.aliases)
    return [
        replace(group, case=group.case or _bug_of_an_ignored_keyword(group, comparison)) for group in groups
    ]


def _bug_of_an_ignored_keyword(group: FindingGroup, comparison: Comparison) -> Case | None:
    """Return the old side's known bug that explains why it ignored a keyword that the new side refuses."""
    session = comparison.session
    for ignored in (
        tried for finding in group.findings for tried in finding.replacements if tried.was_ignored
    ):
        name = with_alias_replaced(ignored.name, session.facts.api.aliases)
        for case in session.cases:
            rules = case.use_rule.walk() if case.use_rule else ()
            patterns = [
                pattern for rule in rules if ignored.keyword in rule.arguments for pattern in rule.names
            ]
            is_about_it = any(fnmatchcase(name, pattern) for pattern in patterns)
            if is_about_it and is_expected(case, comparison.old, session.runner):
                return case
    return None


def is_expected(case: Case, side: Side, runner: Runner) -> bool:
    """Return whether the case's header says that this side has its bug."""
    present = {**side.versions, PYTHON: side.python, "runner": runner.name}
    return not case.simulated and any_holds(case.for_packages(present).affected, present)


def _why_accepted(finding: Finding, accepted: Mapping[str, str]) -> str | None:
    pattern = accepting_pattern(finding.kind, finding.name, accepted)
    return finding.accepted if pattern is None else accepted[pattern]


def _linked(traits: Sequence[Sequence[Hashable]]) -> list[list[int]]:
    """Return the indexes in sets that are linked by shared traits, directly or through others."""
    leaders = list(range(len(traits)))

    def leader_of(index: int) -> int:
        while leaders[index] != index:
            index = leaders[index]
        return index

    first_with: dict[Hashable, int] = {}
    for index, own_traits in enumerate(traits):
        for trait in own_traits:
            first = first_with.setdefault(trait, index)
            earlier, later = sorted([leader_of(index), leader_of(first)])
            leaders[later] = earlier
    members: dict[int, list[int]] = {}
    for index in range(len(traits)):
        members.setdefault(leader_of(index), []).append(index)
    return list(members.values())


def _known_bugs(findings: Sequence[Finding], cases: Sequence[Case]) -> list[Case | None]:
    """Return for each finding the case that it is, or whose signature its error has."""
    by_name = {case.name: case for case in cases}
    by_error = {
        error: _case_with_signature(error, cases) for error in {finding.error for finding in findings}
    }
    bugs = []
    for finding in findings:
        if finding.after == "reproduced":
            bugs.append(by_name.get(finding.name))
        else:
            bugs.append(by_error[finding.error])
    return bugs


def _case_with_signature(error: Error, cases: Sequence[Case]) -> Case | None:
    # A signature may ask for a frame of the traceback.
    output = f"{error.traceback}\n{error.printed}"
    for case in cases:
        if any(match_spans(pattern, output) for pattern in case.signature.patterns):
            return case
    return None


def _rank(finding: Finding) -> tuple[bool, int, bool]:
    """Return a key that puts first what explains most. A case that only dies of another's bug is last."""
    return finding.after == "broken", finding.kind.rank, finding.after == "gone"
