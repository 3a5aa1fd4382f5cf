"""A break that an earlier failure hid, as the probe that ran the code hands it to the one that reports it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from harness.comparison.error import Error, printed_error
from harness.comparison.going_on.search import GoingOn
from harness.comparison.going_on.stepping import StepLog, SteppedFailure, Stepping
from harness.comparison.session import Session
from harness.comparison.values.wording import Wording
from harness.core.location import Location
from harness.core.text import shortened
from harness.formats.gate import Category, Curve, ValuePair
from harness.formats.places import place_text
from harness.sides.side import Side

# It runs the same program or tests on any side, and gives the same run again when it is asked for it twice.
RunOnASide = Callable[[Side, Stepping], StepLog]


# It says whether a side still has a break: `introduced` if so, `unchanged` if not, and else `unknown`.
LookAgain = Callable[[Side], Category]


@dataclass(frozen=True)
class LaterBreak:
    """A later failure, or a value that differs after the first one. Its texts have no secret."""

    # The state of its line on the new side, and the words for it.
    after: str
    reason: str
    error: Error
    locations: Sequence[Location]
    log: str | None
    old_log: str | None
    look_again: LookAgain
    values: Sequence[ValuePair] = ()
    curves: Sequence[Curve] = ()


def may_step_over(session: Session) -> bool:
    """Return whether code may run past its failures, which it was not written for: it must harm nothing."""
    return session.backend.isolates() and not session.settings.network


@dataclass(frozen=True)
class Retrials:
    """Looks for the failures that came of going on from the `old` side to the `new` one, on other sides."""

    going_on: GoingOn
    run: RunOnASide
    old: Side
    new: Side

    def look_again(self, failure: SteppedFailure, side: Side) -> Category:
        """Return whether a side, with the code of either of the two, still has this failure."""
        statement = failure.statement
        stepping = self.going_on.new_stepping
        if side.source.code_key != self.new.source.code_key:
            if (
                side.source.code_key != self.old.source.code_key
                or statement not in self.going_on.pairs.old_of
            ):
                return "unknown"
            statement = self.going_on.pairs.old_of[statement]
            stepping = replace(self.going_on.skipping_on_the_old_side([]), fatal=stepping.fatal)
        steps = self.run(side, stepping)
        if any(other.statement == statement for other in steps.failures):
            return "introduced"
        return "unchanged" if steps.has_passed(statement, failure.execution) else "unknown"

    def later_breaks(self, wording: Wording) -> list[LaterBreak]:
        """Return the failures that are breaks of their own."""
        masked = wording.secrets.masked
        breaks = []
        for failure in self.going_on.breaks:
            message = shortened(masked(failure.message))
            later = LaterBreak(
                after="failed",
                reason=wording.with_place_and_warnings(message, failure.location),
                error=printed_error(message, masked(failure.frames + failure.message)),
                locations=[failure.location],
                log=self.going_on.new.log,
                old_log=self.going_on.old.log,
                look_again=partial(self.look_again, failure),
            )
            breaks.append(later)
        return breaks


def notes_on(going_on: GoingOn, subject: str) -> list[str]:
    """Return a note on the later failures that may or may not be breaks, if there are any."""
    if not going_on.unchecked:
        return []
    places = shortened(", ".join(dict.fromkeys(map(place_text, going_on.unchecked))))
    return [f"After the first failure of {subject}, these lines fail too, perhaps only for that: {places}"]
