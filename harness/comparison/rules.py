"""What was seen on the two sides, to the list of the report that it goes into. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness.core.verdict import Outcome
from harness.formats.gate import Category

State = Literal["passed", "failed", "skipped", "gone", "error"]


@dataclass(frozen=True)
class Failure:
    """Its exception, the team's line that raised it, and its message without what varies."""

    kind: str
    place: str
    words: str


@dataclass(frozen=True)
class Observation:
    """`error` is not the code's doing. A failure that `hides` others, such as a module that cannot be
    collected, leaves nothing to compare with. `artifact` is what the other side is compared with.
    """

    state: State
    reason: str = ""
    log: str | None = None
    hides: bool = False
    artifact: Path | None = None
    failure: Failure | None = None
    # Why the same state on both sides would settle nothing, and what would.
    doubt: str = ""
    # The doubt is of the gate's own making, so it holds for a failure on one side too.
    withheld: bool = False
    # One that does not count is told only where it breaks.
    counts: bool = True
    address: str | None = None
    used_at: Sequence[str] = ()
    # For a test: what pytest says of its failure.
    detail: str | None = None
    # For a check that runs a test suite: how many of its tests passed.
    tests_passed: int | None = None
    # For an import: the programs in which it fails.
    fails_in: frozenset[int] = frozenset()


GONE = Observation("gone", "it is gone")

FLAKY_ON_THE_NEW_SIDE = "flaky: it failed on the new side, and passed its rerun"


def case_category(before: Outcome, after: Outcome) -> Category | None:
    """None where it applies to neither side."""
    if after == "skipped":
        return None if before == "skipped" else "no_longer_tested"
    if {before, after} & {"error", "flaky"} or before == after == "broken":
        return "unknown"
    if after == "clean":
        return "fixed" if before in ("reproduced", "broken") else "unchanged"
    return "remaining" if before == after else "introduced"


def own_category(before: Observation, after: Observation) -> Category | None:
    """For a test, import, model or check. None where there is nothing to tell."""
    if not (before.counts or after.counts) and (before.state == after.state or after.state != "failed"):
        return None
    if "error" in (before.state, after.state) or (before.state == "failed" and before.hides):
        return "unknown"
    if own_doubt(before, after):
        return "unknown"
    if before.state == "passed":
        return "unchanged" if after.state == "passed" else "introduced"
    if before.state == "failed":
        by_state: dict[State, Category] = {"passed": "fixed", "failed": "remaining"}
        return by_state.get(after.state, "no_longer_tested")
    if after.state == "failed":
        return "introduced" if after.hides else "unknown"
    return "skipped" if before.state == after.state == "skipped" else None


def own_doubt(before: Observation, after: Observation) -> str:
    """Why it shows nothing about the upgrade, though it ran on both sides."""
    if before.state != after.state:
        return after.doubt if after.withheld and after.state != "passed" else ""
    if before.state == "passed":
        return after.doubt
    if before.state not in ("failed", "skipped"):
        return ""
    if before.failure != after.failure and not (before.doubt and after.doubt):
        return f"it has another error than the old side's {before.reason!r}, so fix that first"
    return before.doubt or after.doubt


def needs_a_rerun(before: Observation, after: Observation) -> bool:
    """A new failure may be flaky, and another message may hold a random value."""
    return own_category(before, after) == "introduced" or (
        _words_vary(before, after) and not before.doubt + after.doubt
    )


def after_reruns(
    before: Observation, after: Observation, old_again: Observation, new_again: Observation
) -> tuple[Category | None, str]:
    """Its category, and the doubt about it."""
    category = own_category(before, after)
    if category != "introduced":
        return ("remaining", "") if _words_vary(before, old_again) else (category, own_doubt(before, after))
    doubt = _rerun_doubt(before, old_again, new_again)
    return "unknown" if doubt else category, doubt


def _words_vary(one: Observation, other: Observation) -> bool:
    """Two failures that differ in their messages alone."""
    first, second = one.failure, other.failure
    return bool(
        first and second and first != second and (first.kind, first.place) == (second.kind, second.place)
    )


def _rerun_doubt(first: Observation, before: Observation, after: Observation) -> str:
    """Why a new failure, run again on both sides, does not stand. `first` is the old side's first result."""
    if "error" in (before.state, after.state):
        return f"its rerun gave no result: {after.reason if after.state == 'error' else before.reason}"
    if before.state != first.state:
        return f"flaky: on the old side it {first.state}, and on its rerun it did not"
    return "" if own_category(before, after) == "introduced" else FLAKY_ON_THE_NEW_SIDE
