"""Finds releases that failed alone, and may work when another held package moves with them."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice, product
from math import prod

from harness.formats.upgrade import Fault
from harness.search.newest.knowledge import Knowledge

# Of the combinations of some packages' releases, so many are ranked, and so many of the best are tried.
MOST_RANKED = 100_000
MOST_TRIED = 16
# For each held package, the faults of each later release that was tried.
FaultsByRelease = Mapping[str, Mapping[str, Sequence[Fault]]]


@dataclass(frozen=True)
class JointMoves:
    """The combinations of releases that are worth trying for some related packages."""

    names: Sequence[str]
    # The combinations whose releases came out closest together.
    likeliest: Sequence[dict[str, str]]
    # How many other combinations there are.
    left_out: int


def joint_moves(
    known: Knowledge, failures: FaultsByRelease, faults_at_newest: Sequence[Fault]
) -> Iterator[JointMoves]:
    """Yield the moves for each pair of related packages, and then for each larger group of them.

    `faults_at_newest` are those of the first set, in which nothing was held.
    """
    pairs = [pair for pair in combinations(failures, 2) if _are_related(failures, faults_at_newest, *pair)]
    larger_groups = [sorted(group) for group in _linked_groups(pairs) if len(group) > 2]
    for names in (*pairs, *larger_groups):
        releases = [_hopeful_releases(known, failures, faults_at_newest, name, names) for name in names]
        yield _ranked_moves(known, names, releases)


def _linked_groups(pairs: Sequence[tuple[str, str]]) -> list[set[str]]:
    """Merge the pairs that share a package."""
    groups: list[set[str]] = []
    for pair in pairs:
        touching = [group for group in groups if group.intersection(pair)]
        groups = [group for group in groups if group not in touching]
        groups.append(set(pair).union(*touching))
    return groups


def _ranked_moves(known: Knowledge, names: Sequence[str], releases: Sequence[Sequence[str]]) -> JointMoves:
    dates_by_package = [known.world.releases(name) for name in names]

    def closest_and_newest_first(versions: Sequence[str]) -> tuple[float, float]:
        days = [dates[version] for dates, version in zip(dates_by_package, versions, strict=True)]
        return max(days) - min(days), -max(days)

    best = heapq.nsmallest(MOST_TRIED, islice(product(*releases), MOST_RANKED), key=closest_and_newest_first)
    moves = [dict(zip(names, versions, strict=True)) for versions in best]
    return JointMoves(names, moves, left_out=prod(map(len, releases)) - len(best))


def _are_related(
    failures: FaultsByRelease, faults_at_newest: Sequence[Fault], first: str, second: str
) -> bool:
    """Return whether moving the two packages together may mend what each fails alone."""
    first_faults = _all_faults(failures, first)
    second_faults = _all_faults(failures, second)
    first_findings = _findings(first_faults)
    second_findings = _findings(second_faults)
    if first_findings & second_findings:
        return True
    # One of them fails only beside what is held.
    if (first_findings | second_findings) - _findings(faults_at_newest):
        return True
    if any(second in fault.mentions for fault in first_faults):
        return True
    return any(first in fault.mentions for fault in second_faults)


def _hopeful_releases(
    known: Knowledge,
    failures: FaultsByRelease,
    faults_at_newest: Sequence[Fault],
    name: str,
    group: Sequence[str],
) -> list[str]:
    """Return the package's failed releases that a move of its partners may mend.

    No move mends a fault that is the package's own, or that it had beside the partners' newest releases too.
    """
    partners = set(group) - {name}
    partners_errors = {fault.error for partner in partners for fault in _all_faults(failures, partner)}
    errors_at_newest = {fault.error for fault in faults_at_newest}
    lasting_errors = errors_at_newest.intersection(known.mended_errors.get(name, ())) - partners_errors

    def is_hopeless(fault: Fault) -> bool:
        if fault.owner == name:
            return True
        return fault.error in lasting_errors and not fault.mentions & partners

    return [version for version, faults in failures[name].items() if not any(map(is_hopeless, faults))]


def _all_faults(failures: FaultsByRelease, name: str) -> list[Fault]:
    return [fault for faults in failures[name].values() for fault in faults]


def _findings(faults: Sequence[Fault]) -> set[str]:
    return {finding for fault in faults for finding in fault.cause.findings}
