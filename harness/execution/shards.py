"""Divides work between machines. Nothing here reads or runs anything."""

import math
import statistics
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from harness.core.model import REPORTED, Cell, CellKey

USUAL_SECONDS = 30.0
# Without a number of shards, each gets about this much work.
SHARD_SECONDS = 1800
# Past this, one environment's cells are divided after all: GitHub ends a job at 6 hours.
LONGEST_BUNDLE = 3 * 3600


@dataclass(frozen=True)
class Work:
    """A bug and its workarounds on one stack and runner, which always share a shard.

    `setup` maps each thing that a shard pays for once, such as a large download or a build, to its seconds.
    """

    bug: CellKey
    seconds: float
    environments: frozenset[Hashable] = frozenset()
    setup: Mapping[str, float] = field(default_factory=dict)


@dataclass
class Load:
    """Work that runs on one machine. `seconds` counts each part of its setup once."""

    work: list[Work] = field(default_factory=list)
    setup: dict[str, float] = field(default_factory=dict)
    seconds: float = 0

    def seconds_with(self, other: "Load") -> float:
        """Return how long the two loads would take together."""
        shared = sum(seconds for name, seconds in self.setup.items() if name in other.setup)
        return self.seconds + other.seconds - shared

    def take(self, other: "Load") -> None:
        """Add another load's work to this one."""
        self.seconds = self.seconds_with(other)
        self.work += other.work
        self.setup |= other.setup


def estimate_seconds(keys: Iterable[CellKey], earlier: Mapping[CellKey, float]) -> dict[CellKey, float]:
    """Return each cell's seconds. A cell without a duration takes the median of its case, or of all."""
    by_case: dict[str, list[float]] = {}
    for key, seconds in earlier.items():
        by_case.setdefault(key[0], []).append(seconds)
    medians = {case: statistics.median(seconds) for case, seconds in by_case.items()}
    usual = statistics.median(earlier.values()) if earlier else USUAL_SECONDS
    return {key: max(earlier.get(key, medians.get(key[0], usual)), 0.1) for key in keys}


def divide_into_shards(
    pools: Mapping[str, Sequence[Work]], count: int | None, limit: int
) -> list[tuple[str, Load]]:
    """Divide work among `count` shards, or as many as it needs, and return each shard's pool and load.

    A pool is one runner's work, and gets at least one shard of its own. No shard is left without work.
    """
    bundles = {pool: _bundles([work for work in pools[pool] if work.seconds]) for pool in pools}
    shard_counts = _shards_per_pool(bundles, count, limit)
    shards = []
    for pool in pools:
        loads = _balanced(bundles[pool], shard_counts[pool])
        # Cells that will not execute take no time, but some shard has to report them.
        idle_work = [work for work in pools[pool] if not work.seconds]
        for position, work in enumerate(idle_work):
            loads[position % len(loads)].work.append(work)
        shards += [(pool, load) for load in loads]
    return shards


def _shards_per_pool(bundles: Mapping[str, Sequence[Load]], count: int | None, limit: int) -> dict[str, int]:
    """Give each pool one shard, and each further shard to the pool whose shards are then the longest."""
    totals = {pool: _joined(loads).seconds for pool, loads in bundles.items()}
    if not count:
        count = sum(max(math.ceil(total / SHARD_SECONDS), 1) for total in totals.values())
    shard_counts = dict.fromkeys(bundles, 1)
    for _ in range(min(count, limit) - len(bundles)):
        divisible = [pool for pool in bundles if shard_counts[pool] < len(bundles[pool])]
        if not divisible:
            break
        busiest = max(divisible, key=lambda pool: totals[pool] / shard_counts[pool])
        shard_counts[busiest] += 1
    return shard_counts


def unplanned_shard(cells: Sequence[Cell], number: int, count: int) -> list[Cell]:
    """Return the cells of shard `number` out of `count`, with each stack kept whole.

    It uses no pins and no durations, so that every machine comes to the same division.
    """
    all_work = [Work(cell.bug.key, 1, frozenset([_stack_of(cell)])) for cell in cells]
    shards = divide_into_shards({"": all_work}, count, count)
    own_bugs = set()
    # There may be fewer shards than were asked for.
    for _, load in shards[number - 1 : number]:
        own_bugs |= {work.bug for work in load.work}
    return [cell for cell in cells if cell.bug.key in own_bugs]


def _stack_of(cell: Cell) -> Hashable:
    """Return a key for the cell's stack. Each case has a reported stack of its own."""
    if cell.stack.name == REPORTED:
        return REPORTED, cell.case.name
    return cell.stack.name


def _bundles(all_work: Sequence[Work]) -> list[Load]:
    """Join the work that shares an environment into one load, unless that would be too long."""
    bundles = []
    for group in _connected_groups(all_work):
        loads = [_load(work) for work in group]
        parts = math.ceil(_joined(loads).seconds / LONGEST_BUNDLE)
        bundles += _balanced(loads, min(parts, len(loads)))
    return bundles


def _connected_groups(all_work: Sequence[Work]) -> Iterator[list[Work]]:
    """Yield each group of work that shares an environment, also by way of other work."""
    positions_by_environment: dict[Hashable, list[int]] = {}
    for position, work in enumerate(all_work):
        for environment in work.environments:
            positions_by_environment.setdefault(environment, []).append(position)
    grouped = set()
    for first in range(len(all_work)):
        waiting = [first]
        members = []
        while waiting:
            position = waiting.pop()
            if position in grouped:
                continue
            grouped.add(position)
            members.append(position)
            for environment in all_work[position].environments:
                waiting += positions_by_environment.pop(environment, [])
        if members:
            yield [all_work[position] for position in sorted(members)]


def _balanced(bundles: Sequence[Load], count: int) -> list[Load]:
    """Divide bundles among `count` loads, so that the longest load is short.

    Keeping together the bundles that share their costliest setup saves time only if the loads stay even.
    So both ways are tried.
    """
    by_costliest_setup: dict[object, list[Load]] = {}
    for bundle in bundles:
        # A bundle without any setup is a group of its own.
        costliest = max(bundle.setup, key=bundle.setup.__getitem__, default=id(bundle))
        by_costliest_setup.setdefault(costliest, []).append(bundle)
    divisions = []
    if count <= len(by_costliest_setup) < len(bundles):
        groups = [_joined(group) for group in by_costliest_setup.values()]
        divisions.append(_longest_first(groups, count))
    divisions.append(_longest_first(bundles, count))
    return min(divisions, key=lambda loads: max(load.seconds for load in loads))


def _longest_first(bundles: Sequence[Load], count: int) -> list[Load]:
    """Give each bundle, the longest first, to the load that it would leave shortest."""
    ordered = sorted(bundles, key=lambda bundle: -bundle.seconds)
    loads = [_joined(ordered[position : position + 1]) for position in range(count)]
    for bundle in ordered[count:]:
        length = bundle.seconds_with if bundle.setup else attrgetter("seconds")
        shortest = min(loads, key=length)
        shortest.take(bundle)
    return loads


def _load(work: Work) -> Load:
    return Load([work], dict(work.setup), work.seconds + sum(work.setup.values()))


def _joined(loads: Iterable[Load]) -> Load:
    whole = Load()
    for load in loads:
        whole.take(load)
    return whole
