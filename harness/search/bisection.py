"""The two searches of `repro bisect`: along a line of releases or days, and among changed packages."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from harness.formats.bisect import Answer
from harness.search.oracle import Candidate, Oracle

Names = frozenset[str]


def _halvings(count: int) -> int:
    """Return how often so many candidates have to be halved until one is left."""
    if count <= 1:
        return 0
    return math.ceil(math.log2(count))


def find_boundary(
    line: Sequence[Candidate], oracle: Oracle[Candidate], patience: float = math.inf
) -> tuple[int, int]:
    """Return the last good position and the first bad one, given that the line starts good and ends bad.

    The two are not neighbours if all between them is untestable, or if `patience` such answers came in a row.
    """
    good = 0
    bad = len(line) - 1
    untestable: set[int] = set()
    untestable_in_a_row = 0
    while untestable_in_a_row < patience:
        between = sorted(position for position in untestable if good < position < bad)
        # Untestable releases come in stretches, so the middle of the widest gap is the likeliest to answer.
        start, end = max(pairwise([good, *between, bad]), key=lambda gap: gap[1] - gap[0])
        if end - start < 2:
            break
        middle = (start + end) // 2
        answer = oracle.ask(line[middle], _halvings(bad - good) - 1)
        if answer == "untestable":
            untestable.add(middle)
            untestable_in_a_row += 1
            continue
        untestable_in_a_row = 0
        if answer == "good":
            good = middle
        else:
            bad = middle
    return good, bad


@dataclass(frozen=True)
class BadSubset:
    """A set of moved packages that is bad, while no smaller part of it is."""

    moved: Names
    # Each package that is to blame, with a good set that lacks it.
    culprits: Mapping[str, Names]


def smallest_bad_set(drags: Mapping[str, Names], oracle: Oracle[Names]) -> BadSubset:
    """Find the fewest packages whose move is bad, given that moving none is good and moving all is bad.

    `drags` has each changed package, with all that has to move when it does, itself included.
    """
    oracle.answers[frozenset()] = "good"
    oracle.answers[frozenset(drags)] = "bad"
    search = _SubsetSearch(drags, oracle)
    needed = search.without_spare_groups(search.bad_groups())
    return BadSubset(search.moved_by(needed), search.culprits_among(needed))


@dataclass(frozen=True)
class _SubsetSearch:
    """The steps of `smallest_set`. They work on groups of packages that can only move together."""

    drags: Mapping[str, Names]
    oracle: Oracle[Names]

    def moved_by(self, groups: Iterable[Names]) -> Names:
        """Return the packages of these groups, with all that they drag along."""
        moved: set[str] = set()
        for group in groups:
            for name in group:
                moved |= self.drags[name]
        return frozenset(moved)

    def bad_groups(self) -> list[Names]:
        """Collect groups, each found by a bisection, until moving them is bad."""
        remaining = self._groups()
        needed: list[Names] = []
        while remaining and self._ask(needed, _halvings(len(remaining))) != "bad":
            length = self._shortest_bad_start(remaining, needed)
            needed.append(remaining[length - 1])
            remaining = remaining[: length - 1]
        return needed

    def without_spare_groups(self, groups: list[Names]) -> list[Names]:
        """Drop each group without which the move is still bad."""
        for group in groups:
            rest = _without(groups, group)
            if self._ask(rest, len(groups)) == "bad":
                return self.without_spare_groups(rest)
        return groups

    def culprits_among(self, groups: list[Names]) -> dict[str, Names]:
        """Return each package that is to blame, with a good set that lacks it."""
        # Without one of these the move is good. Without any other it cannot be tested, which proves nothing.
        good_sets: dict[Names, Names] = {}
        for group in groups:
            rest = _without(groups, group)
            if self._ask(rest, 0) == "good":
                good_sets[group] = self.moved_by(rest)
        if not good_sets:
            good_sets = dict.fromkeys(groups, frozenset())
        return {name: good_set for group, good_set in good_sets.items() for name in sorted(group)}

    def _groups(self) -> list[Names]:
        names_by_dragged: dict[Names, set[str]] = {}
        for name, dragged in self.drags.items():
            names_by_dragged.setdefault(dragged, set()).add(name)
        # What can move alone goes first, so that no package is blamed for one that it merely drags along.
        return [frozenset(names_by_dragged[dragged]) for dragged in sorted(names_by_dragged, key=len)]

    def _shortest_bad_start(self, groups: list[Names], needed: list[Names]) -> int:
        """Return how many of the first groups have to move, beside the `needed` ones, for a bad answer."""
        too_few = 0
        enough = len(groups)
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            if self._ask([*needed, *groups[:middle]], _halvings(enough - too_few)) == "bad":
                enough = middle
            else:
                too_few = middle
        return enough

    def _ask(self, groups: Sequence[Names], questions_left: int) -> Answer:
        return self.oracle.ask(self.moved_by(groups), questions_left)


def _without(groups: Sequence[Names], dropped: Names) -> list[Names]:
    return [group for group in groups if group != dropped]
