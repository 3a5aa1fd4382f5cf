"""Dividing work between machines. Pure."""

import math
import statistics
from collections.abc import Hashable, Iterable, Mapping, Sequence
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

    `setup` is what a shard pays once, such as a large download or a build, each to its seconds.
    """

    bug: CellKey
    seconds: float
    environments: frozenset[Hashable] = frozenset()
    setup: Mapping[str, float] = field(default_factory=dict)


@dataclass
class Load:
    work: list[Work] = field(default_factory=list)
    setup: dict[str, float] = field(default_factory=dict)
    seconds: float = 0

    def seconds_with(self, other: "Load") -> float:
        shared = sum(seconds for name, seconds in self.setup.items() if name in other.setup)
        return self.seconds + other.seconds - shared

    def take(self, other: "Load") -> None:
        self.seconds = self.seconds_with(other)
        self.work += other.work
        self.setup |= other.setup


def estimates(keys: Iterable[CellKey], earlier: Mapping[CellKey, float]) -> dict[CellKey, float]:
    """A cell without a duration takes the median of its case, or else of all."""
    by_case: dict[str, list[float]] = {}
    for key, seconds in earlier.items():
        by_case.setdefault(key[0], []).append(seconds)
    medians = {case: statistics.median(seconds) for case, seconds in by_case.items()}
    usual = statistics.median(earlier.values()) if earlier else USUAL_SECONDS
    return {key: max(earlier.get(key, medians.get(key[0], usual)), 0.1) for key in keys}


def divide(pools: Mapping[str, Sequence[Work]], count: int | None, limit: int) -> list[tuple[str, Load]]:
    """Each pool (a runner's work) gets shards of its own, at least one. None is left without work."""
    bundles = {pool: _bundles([one for one in work if one.seconds]) for pool, work in pools.items()}
    totals = {pool: _joined(loads).seconds for pool, loads in bundles.items()}
    count = count or sum(max(math.ceil(total / SHARD_SECONDS), 1) for total in totals.values())
    shares = dict.fromkeys(pools, 1)
    for _ in range(min(count, limit) - len(pools)):
        divisible = [pool for pool in pools if shares[pool] < len(bundles[pool])]
        if not divisible:
            break
        shares[max(divisible, key=lambda pool: totals[pool] / shares[pool])] += 1

    shards = []
    for pool, work in pools.items():
        loads = _balanced(bundles[pool], shares[pool])
        # Cells that will not execute take no time, but some shard has to report them.
        for position, idle in enumerate(one for one in work if not one.seconds):
            loads[position % len(loads)].work.append(idle)
        shards += [(pool, load) for load in loads]
    return shards


def unplanned_shard(cells: Sequence[Cell], number: int, count: int) -> list[Cell]:
    """Without pins or durations, so that every machine comes to the same division: a stack stays whole."""
    work = [
        Work(cell.bug.key, 1, frozenset([(cell.stack.name, cell.stack.name == REPORTED and cell.case.name)]))
        for cell in cells
    ]
    shards = divide({"": work}, count, count)
    mine = {one.bug for _, load in shards[number - 1 : number] for one in load.work}
    return [cell for cell in cells if cell.bug.key in mine]


def _bundles(work: Sequence[Work]) -> list[Load]:
    """Work that shares an environment, also by way of other work."""
    users: dict[Hashable, list[int]] = {}
    for position, one in enumerate(work):
        for environment in one.environments:
            users.setdefault(environment, []).append(position)
    bundles, seen = [], set()
    for first in range(len(work)):
        waiting, members = [first], []
        while waiting:
            if (position := waiting.pop()) not in seen:
                seen.add(position)
                members.append(position)
                waiting += [other for one in work[position].environments for other in users.pop(one, [])]
        loads = [_load(work[position]) for position in sorted(members)]
        parts = math.ceil(_joined(loads).seconds / LONGEST_BUNDLE)
        bundles += _balanced(loads, min(parts, len(loads))) if loads else []
    return bundles


def _balanced(bundles: Sequence[Load], count: int) -> list[Load]:
    """Keeping together what shares its costliest setup saves time only if the shards stay even."""
    kin: dict[object, list[Load]] = {}
    for bundle in bundles:
        kin.setdefault(max(bundle.setup, key=bundle.setup.__getitem__, default=id(bundle)), []).append(bundle)
    choices = [[_joined(group) for group in kin.values()]] if count <= len(kin) < len(bundles) else []
    divisions = [_longest_first(choice, count) for choice in (*choices, bundles)]
    return min(divisions, key=lambda loads: max(load.seconds for load in loads))


def _longest_first(bundles: Sequence[Load], count: int) -> list[Load]:
    """Each goes to the shard that it would leave shortest."""
    ordered = sorted(bundles, key=lambda bundle: -bundle.seconds)
    loads = [_joined(ordered[position : position + 1]) for position in range(count)]
    for bundle in ordered[count:]:
        min(loads, key=bundle.seconds_with if bundle.setup else attrgetter("seconds")).take(bundle)
    return loads


def _load(work: Work) -> Load:
    return Load([work], dict(work.setup), work.seconds + sum(work.setup.values()))


def _joined(loads: Iterable[Load]) -> Load:
    whole = Load()
    for load in loads:
        whole.take(load)
    return whole
