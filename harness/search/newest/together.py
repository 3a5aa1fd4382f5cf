"""Releases that failed alone, and may work when another held package moves with them."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice, product
from math import prod

from harness.formats.upgrade import Fault
from harness.search.newest.knowledge import Knowledge

MOST_TRIED, MOST_RANKED = 16, 100_000
# For each held package, the faults of each later release that was tried.
Failures = Mapping[str, Mapping[str, Sequence[Fault]]]


@dataclass(frozen=True)
class JointMoves:
    """`likeliest` are those whose releases came out closest together. The others are `left_out`."""

    names: Sequence[str]
    likeliest: Sequence[dict[str, str]]
    left_out: int


def joint_moves(known: Knowledge, failures: Failures, at_newest: Sequence[Fault]) -> Iterator[JointMoves]:
    """`at_newest` are the faults of the first set, in which nothing was held."""
    pairs = [pair for pair in combinations(failures, 2) if _are_related(failures, at_newest, *pair)]
    linked: list[set[str]] = []
    for pair in pairs:
        touching = [one for one in linked if one.intersection(pair)]
        linked = [*(one for one in linked if one not in touching), set(pair).union(*touching)]
    for names in (*pairs, *(sorted(one) for one in linked if len(one) > 2)):
        open_ = [_open_releases(known, failures, at_newest, name, names) for name in names]
        ages = [known.world.releases(name) for name in names]

        def spread(chosen: Sequence[str], ages: Sequence[Mapping[str, float]] = ages) -> tuple[float, float]:
            days = [age[one] for age, one in zip(ages, chosen, strict=True)]
            return max(days) - min(days), -max(days)

        best = heapq.nsmallest(MOST_TRIED, islice(product(*open_), MOST_RANKED), key=spread)
        moves = [dict(zip(names, one, strict=True)) for one in best]
        yield JointMoves(names, moves, prod(map(len, open_)) - len(best))


def _are_related(failures: Failures, at_newest: Sequence[Fault], first: str, second: str) -> bool:
    """They fail the same finding, or one names the other, or one fails only beside what is held."""
    faults = {name: [one for some in failures[name].values() for one in some] for name in (first, second)}
    failed = {name: {found for one in faults[name] for found in one.cause.findings} for name in faults}
    failed_anyway = {found for one in at_newest for found in one.cause.findings}
    return bool(
        failed[first] & failed[second]
        or (failed[first] | failed[second]) - failed_anyway
        or any(second in one.mentions for one in faults[first])
        or any(first in one.mentions for one in faults[second])
    )


def _open_releases(
    known: Knowledge, failures: Failures, at_newest: Sequence[Fault], name: str, names: Sequence[str]
) -> list[str]:
    """Not those with a fault that is the package's own, or that it had beside the others' newest too."""
    others = set(names) - {name}
    of_others = {one.error for other in others for some in failures[other].values() for one in some}
    alone = {one.error for one in at_newest}.intersection(known.blamed.get(name, ())) - of_others

    def is_settled(fault: Fault) -> bool:
        return fault.owner == name or (fault.error in alone and not fault.mentions & others)

    return [one for one, faults in failures[name].items() if not any(map(is_settled, faults))]
