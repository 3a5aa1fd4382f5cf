"""A break that an earlier failure hid, as the probe that ran the code hands it to the one that reports it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from harness.comparison.error import Error, printed_error
from harness.comparison.going_on.search import GoingOn
from harness.comparison.going_on.stepping import StepLog, Stepping
from harness.comparison.session import Session
from harness.comparison.values.wording import Wording
from harness.core.location import Location
from harness.core.text import shortened
from harness.formats.gate import Curve, ValuePair
from harness.formats.places import place_text
from harness.guest.watch.step_events import StatementId
from harness.sides.side import Side

# It runs the same program or tests on any side.
RunOnASide = Callable[[Side, Stepping], StepLog]


class Retrial(NamedTuple):
    """How to see whether a side still has a break."""

    run: RunOnASide
    stepping: Stepping
    statement: StatementId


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
    values: Sequence[ValuePair] = ()
    curves: Sequence[Curve] = ()
    # By the key of a side's code.
    retrials: Mapping[object, Retrial] = field(default_factory=dict)


def may_go_on(session: Session) -> bool:
    """Return whether code may run past its failures, which it was not written for: it must harm nothing."""
    return session.backend.isolates() and not session.settings.network


def later_breaks_of(
    going_on: GoingOn, run: RunOnASide, old: Side, new: Side, wording: Wording
) -> list[LaterBreak]:
    """Return the breaks that were found between these two sides."""
    masked = wording.secrets.masked
    on_old_code = replace(going_on.skipping_on_the_old_side([]), fatal=going_on.new_stepping.fatal)
    breaks = []
    for failure in going_on.breaks:
        message = shortened(masked(failure.message))
        retrials: dict[object, Retrial] = {
            old.source.code_key: Retrial(run, on_old_code, going_on.pairs.old_of[failure.statement]),
            new.source.code_key: Retrial(run, going_on.new_stepping, failure.statement),
        }
        later = LaterBreak(
            after="failed",
            reason=wording.with_place_and_warnings(message, failure.location),
            error=printed_error(message, masked(failure.frames + failure.message)),
            locations=[failure.location],
            log=going_on.new.log,
            old_log=going_on.old.log,
            retrials=retrials,
        )
        breaks.append(later)
    return breaks


def notes_on(going_on: GoingOn, subject: str) -> list[str]:
    """Return a note on the later failures that may or may not be breaks, if there are any."""
    if not going_on.unchecked:
        return []
    places = shortened(", ".join(dict.fromkeys(map(place_text, going_on.unchecked))))
    return [f"After the first failure of {subject}, these lines fail too, perhaps only for that: {places}"]
