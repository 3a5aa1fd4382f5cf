"""Which of the packages that moved is to blame for a failure, found by holding them back. Pure."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

# So many of the likeliest are tried alone, before the search by halves.
TRIED_ALONE = 2


@dataclass(frozen=True)
class HoldResult:
    """What holding packages back did. `reverted` also has those that had to go back with them."""

    mends: bool
    reverted: frozenset[str] = frozenset()


def to_blame(
    suspects: Sequence[str], hold: Callable[[Sequence[str]], HoldResult], likely: int = TRIED_ALONE
) -> list[str]:
    """`suspects` start with those that are `likely`. Holding back what it gives has mended the failure."""
    for name in suspects[: min(likely, TRIED_ALONE)]:
        if hold([name]).mends:
            return [_narrowed(name, suspects, hold)]
    found: list[str] = []
    while suspects and not (found and hold(found).mends):
        last = bisect_left(
            range(len(suspects)), True, key=lambda at: hold([*found, *suspects[: at + 1]]).mends
        )
        if last == len(suspects):
            return []
        found, left, suspects = [*found, suspects[last]], suspects, suspects[:last]
        if len(found) == 1 and hold(found).mends:
            return [_narrowed(found[0], left, hold)]
    return found


def _narrowed(name: str, suspects: Sequence[str], hold: Callable[[Sequence[str]], HoldResult]) -> str:
    """A package that went back with it may be enough by itself."""
    reverted = hold([name]).reverted
    others = [one for one in suspects if one in reverted and one != name][:TRIED_ALONE]
    return next((one for one in others if (held := hold([one])).mends and held.reverted < reverted), name)
