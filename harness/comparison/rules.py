"""The rules that sort what the two sides gave into a list of the report. They run nothing."""

from dataclasses import dataclass

from harness.comparison.observation import Observation
from harness.comparison.reruns import Flaky, flakiness
from harness.core.verdict import Outcome
from harness.formats.gate import Category


@dataclass(frozen=True)
class Ruling:
    """The list that a pair of observations goes into, if any, and why that may be `unknown`."""

    category: Category | None
    doubt: str = ""

    @property
    def passed_its_rerun(self) -> bool:
        return self.doubt is Flaky.ON_THE_NEW_SIDE


def case_category(before: Outcome, after: Outcome) -> Category | None:
    """Return the list for a known bug, or None if it applies to neither side."""
    if after == "skipped":
        return None if before == "skipped" else "no_longer_tested"
    if {before, after} & {"error", "flaky"} or before == after == "broken":
        return "unknown"
    if after == "clean":
        return "fixed" if before in ("reproduced", "broken") else "unchanged"
    return "remaining" if before == after else "introduced"


def own_category(before: Observation, after: Observation) -> Category | None:
    """Return the list for a test, an import, a model or a check, or None if there is nothing to report."""
    newly_fails = after.state == "failed" and before.state != "failed"
    if not before.counts and not after.counts and not newly_fails:
        return None
    has_no_result = "error" in (before.state, after.state) or (before.state == "failed" and before.hides)
    if has_no_result or own_doubt(before, after):
        return "unknown"
    if before.state == "passed":
        return "unchanged" if after.state == "passed" else "introduced"
    if before.state == "failed":
        return _after_an_old_failure(after)
    if after.state == "failed":
        return "introduced" if after.hides else "unknown"
    return "skipped" if before.state == after.state == "skipped" else None


def own_doubt(before: Observation, after: Observation) -> str:
    """Return why something shows nothing about the upgrade, though it ran on both sides."""
    if before.state != after.state:
        return after.doubt if after.withheld and after.state != "passed" else ""
    if before.state == "passed":
        return after.doubt
    if before.state not in ("failed", "skipped"):
        return ""
    if before.failure != after.failure and not (before.doubt and after.doubt):
        return f"it has another error than the old side's {before.reason!r}, so fix that first"
    return before.doubt or after.doubt


def first_ruling(before: Observation, after: Observation) -> Ruling:
    """Return the ruling that one run of each side gives."""
    return Ruling(own_category(before, after), own_doubt(before, after))


def needs_a_rerun(before: Observation, after: Observation) -> bool:
    """Return whether it is a new failure, which may be flaky, or a new message, which may be random."""
    if own_category(before, after) == "introduced":
        return True
    return _differ_only_in_words(before, after) and not before.doubt and not after.doubt


def ruling_after_reruns(
    before: Observation, after: Observation, old_again: Observation, new_again: Observation
) -> Ruling:
    """Return the ruling that two runs of each side give."""
    if own_category(before, after) != "introduced":
        if _differ_only_in_words(before, old_again):
            return Ruling("remaining")
        return first_ruling(before, after)
    for rerun in (new_again, old_again):
        if rerun.state == "error":
            return Ruling("unknown", f"its rerun gave no result: {rerun.reason}")
    flaky = flakiness(
        new_fails_again=lambda _: own_category(before, new_again) == "introduced",
        old_passes_again=lambda _: old_again.state == before.state,
    )
    return Ruling("unknown", flaky) if flaky else Ruling("introduced")


def _after_an_old_failure(after: Observation) -> Category:
    if after.state == "passed":
        return "fixed"
    return "remaining" if after.state == "failed" else "no_longer_tested"


def _differ_only_in_words(first: Observation, second: Observation) -> bool:
    """Return whether both are failures with one exception at one line, and with other messages."""
    if not first.failure or not second.failure or first.failure == second.failure:
        return False
    return first.failure.kind == second.failure.kind and first.failure.place == second.failure.place
