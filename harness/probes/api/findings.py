"""Turning the two sides' answers into findings, and into a count of what was checked. It runs nothing."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Literal

from harness.analysis.names.conditions import Branches
from harness.analysis.names.definitions import UntypedCall, Use
from harness.analysis.names.reading import steps_of_use
from harness.analysis.names.value_operations import display_name, is_version
from harness.analysis.names.values import (
    Assignment,
    Attribute,
    Call,
    Either,
    Entered,
    LibraryValue,
    Starred,
    Unfilled,
)
from harness.comparison.error import printed_error
from harness.comparison.finding import Finding, LibraryName
from harness.core.cache_paths import without_cache_paths
from harness.core.location import Location
from harness.core.text import counted, shortened
from harness.formats.gate import Category, FindingRecord, UncheckedUse, UseCounts
from harness.formats.kinds import Kind
from harness.formats.places import place_text
from harness.probes.api.parameters import (
    dropped_keywords,
    position_change,
)
from harness.probes.api.replacements import hints_about, replacement_in
from harness.probes.api.transcripts import AnsweredStep, Answers, AskedUse

MOST_REASONS = 4
SWALLOWED = (
    "A handler for every exception hides this failure. Check that the code may skip the rest of its block."
)
ABSORBED = "It takes any keyword now, so it may refuse this one later, or ignore it. Check its documentation."
OUTSIDE_DATA = "Data that lacks this field is refused now. Check where the model's data comes from."
# It writes the logs of the finding with this name, and returns the old side's and the new side's.
WriteLogs = Callable[[str, Sequence[AskedUse]], tuple[str | None, str]]
_WhyUnchecked = Literal["guarded", "unresolved", "untyped"]


def _count_lines(findings: Sequence[FindingRecord]) -> str:
    places = {place for finding in findings for place in finding.used_at}
    if places:
        return f"{counted(len(places), 'line')} of your code"
    return "your calls into libraries"


API = Kind(
    "api",
    "call",
    cost=20,
    rank=30,
    runs_code=False,
    separators=(".",),
    fails_at_each_location=True,
    merges_in_reports=False,
    count=_count_lines,
)


class _Checked(IntEnum):
    """How far a use could be checked. Where several programs run it, the least counts."""

    GUARDED = 0
    UNRESOLVED = 1
    FULLY = 2


@dataclass
class _Draft:
    """The finding of one name in one list, while the uses are gone through. Its dicts are ordered sets."""

    possible: str | None
    locations: dict[Location, None] = field(default_factory=dict)
    # Each message, with the first location that gave it.
    messages: dict[str, Location] = field(default_factory=dict)
    replacements: dict[str, None] = field(default_factory=dict)
    asked_uses: list[AskedUse] = field(default_factory=list)

    def reason(self) -> str:
        if len(self.messages) == 1:
            return next(iter(self.messages))
        parts = [f"{message} ({place_text(location)})" for message, location in self.messages.items()]
        if len(parts) > MOST_REASONS:
            parts[MOST_REASONS:] = ["…"]
        return "; ".join(parts)

    def state_after(self, category: Category) -> str:
        if category == "deprecated":
            return "warns"
        if self.possible not in (None, SWALLOWED):
            return "unsure"
        return "failed"


@dataclass
class UseJudge:
    """Judges one use after another.

    The old side takes the branches `before`, and the new side those `after`.
    """

    before: Branches
    after: Branches
    # The attributes that the team's code gives to libraries itself.
    assigned: Collection[Assignment]
    strict: bool
    # Where the sources differ, it says whether the old code did not have this step's failure.
    came_with_the_edit: Callable[[Use, LibraryValue], bool] | None = None
    # Where the sources differ, it says whether the old code has this very call.
    was_in_the_old_code: Callable[[Use], bool] = lambda use: True
    _drafts: dict[tuple[Category, str], _Draft] = field(default_factory=dict)
    _counts: Counter[_Checked] = field(default_factory=Counter)
    _unchecked: dict[tuple[_WhyUnchecked, str], list[Location]] = field(default_factory=dict)

    def judge(self, use: Use, programs: Iterable[Callable[[LibraryValue], Answers]]) -> None:
        """Judge a use. Each of `programs` gives the answers under the variables of a program that runs it."""
        least_checked = min(self._judge_in_one_program(use, answers_to) for answers_to in programs)
        if isinstance(use.value, Entered | Unfilled):
            # No name or call in the code stands for these.
            return
        self._counts[least_checked] += 1
        if least_checked != _Checked.FULLY:
            why: _WhyUnchecked = "guarded" if least_checked == _Checked.GUARDED else "unresolved"
            name = display_name(use.value).removesuffix("()")
            self._unchecked.setdefault((why, name), []).append(use.location)

    def counts(self, untyped: Sequence[UntypedCall]) -> UseCounts:
        """Return how many of the judged uses were checked. `untyped` calls could not be judged at all."""
        locations = dict(self._unchecked)
        for call in sorted(untyped, key=lambda call: (call.unit.path, call.unit.cell or 0, call.line)):
            locations.setdefault(("untyped", f".{call.method}"), []).append(call.unit.location(call.line))
        unchecked = [
            UncheckedUse(name=name, why=why, used_at=list(dict.fromkeys(map(place_text, places))))
            for (why, name), places in locations.items()
        ]
        guarded = self._counts[_Checked.GUARDED]
        return UseCounts(
            checked=self._counts[_Checked.FULLY],
            not_checked=guarded + self._counts[_Checked.UNRESOLVED],
            guarded=guarded,
            untyped=len(untyped),
            unchecked=unchecked,
        )

    def findings(self, masked: Callable[[str], str], write_logs: WriteLogs) -> list[Finding]:
        """Return the findings of all uses that were judged, with secrets `masked` in their texts."""
        findings = []
        for (category, name), draft in self._drafts.items():
            reason = masked(draft.reason())
            error = printed_error(masked("\n".join(draft.messages)))
            if len(draft.messages) > 1:
                error = replace(error, text=without_cache_paths(reason))
            old_log, log = write_logs(name, draft.asked_uses)
            finding = Finding(
                kind=API,
                name=name,
                category=category,
                before="passed",
                after=draft.state_after(category),
                reason=reason,
                error=error,
                locations=list(draft.locations),
                library_name=LibraryName(name, is_imported=False),
                replacement=masked(" ".join(draft.replacements)) or None,
                possible=draft.possible,
                log=log,
                old_log=old_log,
            )
            findings.append(finding)
        return findings

    def _judge_in_one_program(self, use: Use, answers_to: Callable[[LibraryValue], Answers]) -> _Checked:
        steps = [AnsweredStep(value, *answers_to(value)) for value in steps_of_use(use)]
        if not self.after.surely(use.guard.condition):
            return _Checked.GUARDED
        has_a_failure = any("failed" in (step.old.state, step.new.state) for step in steps)
        # What the old side would make of a line says nothing if it never gets there.
        is_new_code = has_a_failure and (
            use.is_reached(self.before) is False or self._is_the_edits(use, steps)
        )
        for step in steps:
            if step.new.state == "failed":
                if step.old.state == "passed" or (is_new_code and _is_certain(step)):
                    return self._judge_failure(use, step, steps)
                return _Checked.UNRESOLVED
            if step.old.state == "failed" and not is_new_code:
                return _Checked.UNRESOLVED
        return self._judge_working_use(use, steps)

    def _is_the_edits(self, use: Use, steps: Sequence[AnsweredStep]) -> bool:
        """Return whether the old packages' failure to take a use says nothing about the old code."""
        if self.came_with_the_edit is None:
            return False
        failing = next((step for step in steps if step.new.state == "failed"), None)
        if failing is None:
            return True
        if all(step.old.state == "passed" for step in steps[: steps.index(failing) + 1]):
            # It is a new failure in any case.
            return False
        return self.came_with_the_edit(use, failing.value)

    def _judge_failure(self, use: Use, step: AnsweredStep, steps: Sequence[AnsweredStep]) -> _Checked:
        protection = use.protection_from(step.new.kinds, self.after)
        is_patched = isinstance(step.value, Attribute) and any(
            assignment.may_give(step.value) for assignment in self.assigned
        )
        if protection == "guarded" or is_patched:
            return _Checked.GUARDED
        hints = hints_about(step.value, step.old, step.new, [any_step.old for any_step in steps])
        possible = None if protection == "none" else SWALLOWED
        if isinstance(step.value, Unfilled) and not step.value.is_sure:
            possible = OUTSIDE_DATA
        self._note("introduced", AskedUse(use, step), step.new.message, hints, possible)
        return _Checked.FULLY

    def _judge_working_use(self, use: Use, steps: Sequence[AnsweredStep]) -> _Checked:
        """Note a new warning, and arguments that the new side takes in another way."""
        warning_steps = [step for step in steps if step.new.warned]
        value, old, new = steps[-1]
        absorbed = []
        if isinstance(value, Call) and old.state == "passed":
            absorbed = dropped_keywords(value.arguments, old, new)
            change = position_change(value.arguments, old, new)
            if change and self._is_meant_for_both_sides(use, value):
                self._note("introduced", AskedUse(use, steps[-1]), *change)
        if (warning_steps or absorbed) and not use.is_reached(self.after):
            return _Checked.GUARDED
        if warning_steps and not any(step.old.warned for step in steps):
            first = warning_steps[0]
            warning = first.new.warned
            self._note("deprecated", AskedUse(use, first), warning, [warning], None)
        if absorbed:
            message = f"It no longer has a parameter {absorbed[0]!r}."
            hint = old.keyword_hints.get(absorbed[0], "")
            self._note("introduced", AskedUse(use, steps[-1]), message, [hint], ABSORBED)
        if new.state == "passed" and not new.absorbed:
            return _Checked.FULLY
        return _Checked.UNRESOLVED

    def _is_meant_for_both_sides(self, use: Use, call: Call) -> bool:
        """Return false for a call that may have been written for the new side's parameters."""
        is_chosen = isinstance(call.start, Either) and bool(call.start.conditions)
        if is_chosen or any(map(is_version, call.arguments.positional)):
            return False
        if not (use.is_reached(self.before) and use.is_reached(self.after)):
            return False
        return use.protection_from(["TypeError"], self.after) != "guarded" and self.was_in_the_old_code(use)

    def _note(
        self,
        category: Category,
        asked: AskedUse,
        message: str,
        hints: Sequence[str],
        possible: str | None,
    ) -> None:
        """Add a use to the draft of this name's finding. With `possible`, it blocks only if strict."""
        if possible and not self.strict:
            category = "unrelated"
        use, step = asked
        draft = self._drafts.setdefault((category, step.old.name or step.new.name), _Draft(possible))
        draft.asked_uses.append(asked)
        draft.locations[use.location] = None
        if not possible:
            draft.possible = None
        message = shortened(message)
        if message not in draft.messages:
            draft.messages[message] = use.location
            if replacement := replacement_in(hints):
                draft.replacements[replacement] = None


def _is_certain(step: AnsweredStep) -> bool:
    """Return whether a failure stands without the old side's proof that the question was the right one.

    A constructor may fail for what the probe lacks, a bare name may be IPython's, and an instance may be of
    a subclass.
    """
    value = step.value
    if step.new.is_inferred:
        return False
    if isinstance(value, Call):
        return "TypeError" in step.new.kinds
    if isinstance(value, Starred):
        return False
    return bool(value.names) or (isinstance(value, Attribute) and isinstance(value.base, Call | Entered))
