"""Finds the later breaks, and tells them from the failures that only follow from an earlier one.

The new side steps over each statement that fails, and takes the old side's data in place of its result. What
fails after that is a break only if the old side, made to skip the same earlier statements, gets through it.
"""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from harness.analysis.edits.edit import SourceEdit
from harness.comparison.error import printed_error
from harness.comparison.going_on.statement_pairs import StatementPairs
from harness.comparison.going_on.stepping import (
    SAVING,
    RunStepping,
    SeenClass,
    StepLog,
    SteppedFailure,
    Stepping,
    location_of_statement,
)
from harness.core.location import Location
from harness.guest.watch.step_events import StatementId

# The new side runs again to go on inside a `with`, a `try` or a function that a library calls.
MOST_NEW_RUNS = 5
# The old side's checks get these seconds, and this many times as long as one of its runs.
SPARE_SECONDS = 120
TIME_FACTOR = 3


class _NoPartner(Exception):
    """Raised when the old side cannot skip a statement, since only the edited code has it."""


@dataclass
class GoingOn:
    """What came of going on."""

    # The old side's run with nothing stepped over, and the new side's last run with how it was made.
    old: StepLog
    new: StepLog
    new_stepping: Stepping
    pairs: StatementPairs
    breaks: list[SteppedFailure] = field(default_factory=list)
    # The lines of the failures that the old side has too, once it skips the same statements.
    followers: set[Location] = field(default_factory=set)
    # The lines of those that could not be told either way.
    unchecked: list[Location] = field(default_factory=list)

    def skipping_on_the_old_side(self, failures: Sequence[SteppedFailure]) -> Stepping:
        """Return the stepping in which the old side skips these, and gets the values that the new one got."""
        if any(failure.statement not in self.pairs.old_of for failure in failures):
            raise _NoPartner
        skips = tuple((self.pairs.old_of[failure.statement], failure.execution) for failure in failures)
        carried = tuple((old, old) for _, old in self._carried_without_loss())
        return replace(self.new_stepping, fatal=frozenset(), skips=skips, carried=carried)

    def skipping_all_failures(self) -> tuple[Stepping, Stepping] | None:
        """Return a stepping for each side, old and new, in which both leave out just the same."""
        if not self.new.failures:
            return None
        with contextlib.suppress(_NoPartner):
            skips = tuple((failure.statement, failure.execution) for failure in self.new.failures)
            new = replace(self.new_stepping, skips=skips, carried=tuple(self._carried_without_loss()))
            return self.skipping_on_the_old_side(self.new.failures), new
        return None

    def classes_on_unpassed_lines(self) -> list[SeenClass]:
        """Return the classes that the old side has shown in the statements that the new one did not pass."""
        seen = []
        for new, old in self.pairs.old_of.items():
            if old in self.pairs.unedited and self.old.has_passed(old) and not self.new.has_passed(new):
                for found in self.old.classes.get(old, ()):
                    line = new.line + (found.location.line or 0) - old.line
                    seen.append(found._replace(location=replace(location_of_statement(new), line=line)))
        return seen

    def _carried_without_loss(self) -> Iterator[tuple[StatementId, StatementId]]:
        return ((new, old) for new, old in self.new_stepping.carried if new not in self.new.lost)


def go_on(
    run_old: RunStepping,
    run_new: RunStepping,
    stops: Collection[Location],
    edit: SourceEdit,
    *,
    may_step: bool,
) -> GoingOn:
    """Return what lies beyond the new side's failures at the lines `stops`.

    Unless it `may_step` over them, that is only what the old side's run shows of the later lines.
    """
    old = run_old(SAVING)
    pairs = StatementPairs(old.began, edit)
    # An edited statement may be meant to give another sort of value.
    usable = old.saved & pairs.unedited
    carried = tuple((new, saved) for new, saved in pairs.old_of.items() if saved in usable)
    stepping = Stepping(
        goes_on=may_step,
        fatal=frozenset(stops),
        values=old.values,
        carried=carried,
        usual_seconds=old.seconds,
    )
    new = run_new(stepping)
    for _ in range(MOST_NEW_RUNS - 1):
        inner_lines = {failure.location for failure in new.failures if failure.came_from_inside}
        if inner_lines <= stepping.fatal:
            break
        stepping = replace(stepping, fatal=stepping.fatal | inner_lines)
        new = run_new(stepping)
    going_on = GoingOn(old, new, stepping, pairs)
    _sort_failures(going_on, run_old, stops)
    return going_on


def _sort_failures(going_on: GoingOn, run_old: RunStepping, stops: Collection[Location]) -> None:
    """Put each later failure among the breaks, the followers or the unchecked."""
    failures = going_on.new.failures
    seconds_left = SPARE_SECONDS + TIME_FACTOR * going_on.old.seconds
    named = set(stops)
    check = going_on.old
    for index, failure in enumerate(failures):
        old_statement = going_on.pairs.old_of.get(failure.statement)
        # A failed check says only that a value differs, and it may be a random one.
        if failure.location in named or not printed_error(failure.message).says_why:
            continue
        # What fails with fewer statements skipped needs no run with more.
        if old_statement is None or check.has_raised(old_statement, failure.execution):
            going_on.followers.add(failure.location)
            continue
        try:
            skipping = going_on.skipping_on_the_old_side(failures[:index])
        except _NoPartner:
            skipping = None
        if skipping is None or seconds_left < 0:
            going_on.unchecked.append(failure.location)
            continue

        check = run_old(skipping)
        seconds_left -= check.seconds
        if check.has_passed(old_statement, failure.execution):
            going_on.breaks.append(failure)
            named.add(failure.location)
        elif check.is_cut_short:
            going_on.unchecked.append(failure.location)
        else:
            going_on.followers.add(failure.location)
