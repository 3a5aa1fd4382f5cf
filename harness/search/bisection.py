"""The two searches: along a line of releases or days, and among changed packages. Pure."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from harness.formats.bisect import Answer
from harness.search.oracle import Candidate, Oracle

Names = frozenset[str]


def halvings(count: int) -> int:
    return math.ceil(math.log2(count)) if count > 1 else 0


def boundary(
    line: Sequence[Candidate], oracle: Oracle[Candidate], patience: float = math.inf
) -> tuple[int, int]:
    """The last good position and the first bad one, given that the first is good and the last is bad.

    The two are apart where all between them is untestable, or where `patience` such answers came in a row.
    """
    good, bad, skipped, in_a_row = 0, len(line) - 1, set[int](), 0
    while in_a_row < patience:
        known = [good, *sorted(position for position in skipped if good < position < bad), bad]
        # Untestable releases come in stretches, so the middle of the widest gap is the likeliest to answer.
        start, end = max(pairwise(known), key=lambda gap: gap[1] - gap[0])
        if end - start < 2:
            break
        middle = (start + end) // 2
        answer = oracle.ask(line[middle], halvings(bad - good) - 1)
        in_a_row = in_a_row + 1 if answer == "untestable" else 0
        if answer == "good":
            good = middle
        elif answer == "bad":
            bad = middle
        else:
            skipped.add(middle)
    return good, bad


@dataclass(frozen=True)
class BadSubset:
    """`moved` is bad, and no smaller part of it is. Each culprit comes with a good set that lacks it."""

    moved: Names
    culprits: Mapping[str, Names]


def smallest_set(drags: Mapping[str, Names], oracle: Oracle[Names]) -> BadSubset:
    """Moving none of the packages is good, and moving all is bad.

    `drags` has each changed package, with all that has to move when it does, itself included.
    """
    oracle.answers |= {frozenset(): "good", frozenset(drags): "bad"}

    def closed(units: Iterable[Names]) -> Names:
        return frozenset[str]().union(*(drags[name] for unit in units for name in unit))

    def answer(units: Sequence[Names], left: int) -> Answer:
        return oracle.ask(closed(units), left)

    together: dict[Names, set[str]] = {}
    for name, dragged in drags.items():
        together.setdefault(dragged, set()).add(name)
    # What can move alone goes first, so that no package is blamed for one that it merely drags along.
    rest = [frozenset(together[dragged]) for dragged in sorted(together, key=len)]
    needed: list[Names] = []
    while rest and answer(needed, halvings(len(rest))) != "bad":
        short, long = 0, len(rest)
        while long - short > 1:
            middle = (short + long) // 2
            if answer([*needed, *rest[:middle]], halvings(long - short)) == "bad":
                long = middle
            else:
                short = middle
        needed.append(rest[long - 1])
        rest = rest[: long - 1]

    def others(unit: Names) -> list[Names]:
        return [one for one in needed if one != unit]

    while spare := next((unit for unit in needed if answer(others(unit), len(needed)) == "bad"), None):
        needed.remove(spare)
    # Without one of these the mix is good. Without any other it cannot be tested, which proves nothing.
    proved = {unit: closed(others(unit)) for unit in needed if answer(others(unit), 0) == "good"}
    blamed = proved or dict.fromkeys(needed, frozenset())
    return BadSubset(closed(needed), {name: good for unit, good in blamed.items() for name in sorted(unit)})
