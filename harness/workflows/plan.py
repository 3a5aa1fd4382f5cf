"""Making a plan: every cell resolved once, and given to a shard."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from harness.backends.local.wheels import wheel_key
from harness.core.dates import now
from harness.core.errors import SetupError, UsageError
from harness.core.facts import PLATFORM, Facts
from harness.core.model import REPORTED, Cell, CellKey, Skip
from harness.core.selection import Selection
from harness.core.text import digest
from harness.execution.memory import room_in, why_too_large
from harness.execution.shards import Work, divide, estimates
from harness.formats.plan import Plan, PlannedCell, PlannedStack, Shard
from harness.formats.results import CellName, names_of, summaries
from harness.resolve.pins import as_requirements
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import RESOLVING_THREADS, Resolver
from harness.system.threads import check_interrupted, in_parallel

# Rough costs, which only have to keep cells that share them on one shard.
LARGE_PACKAGE_SECONDS, BUILD_SECONDS = 20, 300
NOTHING_TO_PLAN = "this selects no cell, so there is nothing to plan"


class TooLarge(SetupError):
    """Stands in for the resolution of a cell that its runner cannot hold."""


Resolved = Resolution | Skip | SetupError


def make_plan(
    cells: Sequence[Cell],
    left_out: Sequence[Cell],
    selection: Selection,
    resolver: Resolver,
    durations: Mapping[CellKey, float],
    count: int | None,
    limit: int,
) -> Plan:
    """`left_out` are the cells of the runners that `selection` does not name."""
    runners = {cell.runner.name: cell.runner for cell in cells}
    if not cells:
        raise SetupError(NOTHING_TO_PLAN)
    if count and count < len(runners):
        raise UsageError(
            f"--shards {count} is too few: a shard has one runner, and there are {len(runners)} "
            f"({', '.join(runners)}). Ask for more, or name some of them with --runner."
        )

    def resolve(cell: Cell) -> Resolved:
        check_interrupted()
        try:
            return _if_it_fits(cell, resolver.resolve(cell))
        except SetupError as failure:
            return failure

    keys, facts = [cell.key for cell in cells], resolver.facts
    resolutions = dict(zip(keys, in_parallel(resolve, cells, RESOLVING_THREADS), strict=True))
    seconds = estimates(keys, durations)
    families: dict[CellKey, list[CellKey]] = {}
    for cell in cells:
        families.setdefault(cell.bug.key, []).append(cell.key)
    pools: dict[str, list[Work]] = {name: [] for name in runners}
    for bug, members in families.items():
        resolved = {key: one for key in members if isinstance(one := resolutions[key], Resolution)}
        pools[bug[3]].append(_work(bug, resolved, seconds, facts))

    shards, numbers = [], dict[CellKey, int]()
    for number, (runner, load) in enumerate(divide(pools, count, limit), 1):
        mine = [key for work in load.work for key in families[work.bug]]
        numbers |= dict.fromkeys(mine, number)
        builds = sorted(name for name, cost in load.setup.items() if cost == BUILD_SECONDS)
        shard = Shard(
            number=number,
            runner=runner,
            labels=runners[runner].labels,
            cells=len(mine),
            seconds=round(load.seconds),
            downloads=digest(sorted({str(one) for work in load.work for one in work.environments}))[:16],
            builds=digest(builds)[:16] if builds else "",
        )
        shards.append(shard)

    stacks = {cell.stack.name: cell.stack for cell in cells if cell.stack.name != REPORTED}
    stacks |= {cell.stack.name: cell.stack for cell in left_out if cell.stack.name != REPORTED}
    plan = Plan(
        format=1,
        id=uuid.uuid4().hex,
        created=now(),
        platform=PLATFORM,
        facts=facts.own_digest,
        selection=selection,
        shard_count=min(count, limit) if count else len(shards),
        shards=shards,
        runners=list(runners.values()),
        stacks={name: PlannedStack.of(stack) for name, stack in stacks.items()},
        cases=summaries([*cells, *left_out]),
        cells=[_planned(key, numbers[key], resolutions[key]) for key in keys],
        not_requested=[CellName(**names_of(cell.key)) for cell in left_out],
    )
    return plan.with_large_cells_left_to_others().sealed()


def _if_it_fits(cell: Cell, resolved: Resolution | Skip) -> Resolved:
    if isinstance(resolved, Skip) or cell.runner.memory is None:
        return resolved
    reason = why_too_large(replace(cell, build_memory=resolved.build_memory), room_in(cell.runner.memory))
    return TooLarge(reason) if reason else resolved


def _work(
    bug: CellKey, cells: Mapping[CellKey, Resolution], seconds: Mapping[CellKey, float], facts: Facts
) -> Work:
    environments, setup = set(), dict[str, float]()
    for resolved in cells.values():
        python, present = resolved.request.python.minor, resolved.present
        # An environment without packages has nothing to share.
        if resolved.pins:
            environments.add(" ".join([python, *as_requirements(resolved.pins)]))
        for name, version in present.items():
            if any(fnmatchcase(name, pattern) for pattern in facts.large):
                setup[f"{python} {name} {version}"] = LARGE_PACKAGE_SECONDS
        for recipe in resolved.recipes:
            setup[wheel_key(recipe, resolved)] = BUILD_SECONDS
    return Work(bug, sum(seconds[key] for key in cells), frozenset(environments), setup)


def _planned(key: CellKey, shard: int, resolution: Resolved) -> PlannedCell:
    return PlannedCell(
        **names_of(key),
        shard=shard,
        pins=resolution.pins if isinstance(resolution, Resolution) else {},
        urls=dict(resolution.urls) if isinstance(resolution, Resolution) else {},
        skip=resolution.reason if isinstance(resolution, Skip) else None,
        error=str(resolution) if isinstance(resolution, SetupError) else None,
        too_large=isinstance(resolution, TooLarge),
    )
