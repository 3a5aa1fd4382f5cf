"""Finds which of the moved packages is to blame for a failure, by holding them back."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

# So many of the likeliest suspects are tried alone, before the search by halves.
TRIED_ALONE = 2


@dataclass(frozen=True)
class HoldResult:
    """The result of holding some packages back."""

    mends: bool
    # The packages that were held, and those that had to go back with them.
    reverted: frozenset[str] = frozenset()


TryHolding = Callable[[Sequence[str]], HoldResult]
# It gives the `reverted` of a hold, without the trial.
Reverting = Callable[[Sequence[str]], frozenset[str]]


def find_culprits(
    suspects: Sequence[str], hold: TryHolding, likely: int = TRIED_ALONE, reverting: Reverting | None = None
) -> list[str]:
    """Return the packages whose holding has mended the failure. The list is empty if no hold mends it.

    `likely` says how many of the first `suspects` are likely to be the cause.
    """
    for name in suspects[: min(likely, TRIED_ALONE)]:
        if hold([name]).mends:
            return [_narrow_down(name, suspects, hold, reverting)]

    culprits: list[str] = []
    while suspects and not (culprits and hold(culprits).mends):
        position = _last_needed_position(suspects, culprits, hold)
        if position == len(suspects):
            return []
        culprits = [*culprits, suspects[position]]
        if len(culprits) == 1 and hold(culprits).mends:
            return [_narrow_down(culprits[0], suspects, hold, reverting)]
        suspects = suspects[:position]
    return culprits


def _last_needed_position(suspects: Sequence[str], culprits: Sequence[str], hold: TryHolding) -> int:
    """Return up to which position the suspects have to be held beside the culprits.

    If holding them all does not mend the failure, return their number.
    """

    def mends_up_to(position: int) -> bool:
        return hold([*culprits, *suspects[: position + 1]]).mends

    return bisect_left(range(len(suspects)), x=True, key=mends_up_to)


def _narrow_down(culprit: str, suspects: Sequence[str], hold: TryHolding, reverting: Reverting | None) -> str:
    """Return a package that went back with the culprit and is enough by itself, or else the culprit."""
    reverted = hold([culprit]).reverted
    dragged_along = [name for name in suspects if name in reverted and name != culprit]
    for name in dragged_along[:TRIED_ALONE]:
        if reverting and not reverting([name]) < reverted:
            continue
        result = hold([name])
        if result.mends and result.reverted < reverted:
            return name
    return culprit
