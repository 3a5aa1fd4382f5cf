"""The work of `repro plan`: resolving every cell once, and giving each to a shard."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from harness.backends.local.wheels import wheel_key
from harness.core.dates import now
from harness.core.errors import SetupError, UsageError
from harness.core.facts import PLATFORM, Facts
from harness.core.model import REPORTED, Cell, CellKey, Runner, Skip
from harness.core.selection import Selection
from harness.core.text import digest
from harness.execution.memory import memory_for_scripts, why_too_large
from harness.execution.shards import Load, Work, divide_into_shards, estimate_seconds
from harness.formats.plan import Plan, PlannedCell, PlannedStack, Shard
from harness.formats.results import CellName, case_summaries, cell_name_fields
from harness.resolve.pins import as_requirements
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import RESOLVING_THREADS, Resolver
from harness.system.threads import check_interrupted, in_parallel

# Rough costs, which only have to keep cells that share them on one shard.
LARGE_PACKAGE_SECONDS = 20
BUILD_SECONDS = 300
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
    """Return a plan of `count` shards, or of as many as the work needs, but of no more than `limit`.

    `left_out` are the cells of the runners that `selection` does not name.
    """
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

    keys = [cell.key for cell in cells]
    facts = resolver.facts
    resolutions = dict(zip(keys, in_parallel(resolve, cells, RESOLVING_THREADS), strict=True))
    seconds = estimate_seconds(keys, durations)
    # A bug and its workarounds stay on one shard.
    keys_by_bug: dict[CellKey, list[CellKey]] = {}
    for cell in cells:
        keys_by_bug.setdefault(cell.bug.key, []).append(cell.key)
    work_by_runner: dict[str, list[Work]] = {name: [] for name in runners}
    for bug, members in keys_by_bug.items():
        *_, runner_name = bug
        work_by_runner[runner_name].append(_work_of(bug, members, resolutions, seconds, facts))

    shards = []
    shard_numbers: dict[CellKey, int] = {}
    for number, (runner_name, load) in enumerate(divide_into_shards(work_by_runner, count, limit), 1):
        shard_keys = [key for work in load.work for key in keys_by_bug[work.bug]]
        shard_numbers |= dict.fromkeys(shard_keys, number)
        shards.append(_shard(number, runners[runner_name], load, len(shard_keys)))

    stacks = {cell.stack.name: cell.stack for cell in [*cells, *left_out] if cell.stack.name != REPORTED}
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
        cases=case_summaries([*cells, *left_out]),
        cells=[_planned_cell(key, shard_numbers[key], resolutions[key]) for key in keys],
        not_requested=[CellName(**cell_name_fields(cell.key)) for cell in left_out],
    )
    return plan.with_large_cells_left_to_others().sealed()


def _if_it_fits(cell: Cell, resolved: Resolution | Skip) -> Resolved:
    """Return the resolution, or TooLarge if the cell needs more memory than its runner has."""
    if isinstance(resolved, Skip) or cell.runner.memory is None:
        return resolved
    reason = why_too_large(
        replace(cell, build_memory=resolved.build_memory), memory_for_scripts(cell.runner.memory)
    )
    return TooLarge(reason) if reason else resolved


def _work_of(
    bug: CellKey,
    members: Sequence[CellKey],
    resolutions: Mapping[CellKey, Resolved],
    seconds: Mapping[CellKey, float],
    facts: Facts,
) -> Work:
    """Return what it costs to run a bug with its workarounds, and to set up their environments."""
    run_seconds = []
    environments = set()
    setup_seconds: dict[str, float] = {}
    for key in members:
        resolved = resolutions[key]
        if not isinstance(resolved, Resolution):
            continue
        run_seconds.append(seconds[key])
        python = resolved.request.python.minor
        # An environment without packages has nothing to share.
        if resolved.pins:
            environments.add(" ".join([python, *as_requirements(resolved.pins)]))
        for name, version in resolved.condition_values.items():
            if any(fnmatchcase(name, pattern) for pattern in facts.large):
                setup_seconds[f"{python} {name} {version}"] = LARGE_PACKAGE_SECONDS
        for recipe in resolved.recipes:
            setup_seconds[wheel_key(recipe, resolved)] = BUILD_SECONDS
    return Work(bug, sum(run_seconds), frozenset(environments), setup_seconds)


def _shard(number: int, runner: Runner, load: Load, cell_count: int) -> Shard:
    environments = {str(environment) for work in load.work for environment in work.environments}
    builds = sorted(name for name, cost in load.setup.items() if cost == BUILD_SECONDS)
    return Shard(
        number=number,
        runner=runner.name,
        labels=runner.labels,
        cells=cell_count,
        seconds=round(load.seconds),
        downloads=digest(sorted(environments))[:16],
        builds=digest(builds)[:16] if builds else "",
    )


def _planned_cell(key: CellKey, shard: int, resolved: Resolved) -> PlannedCell:
    names = cell_name_fields(key)
    if isinstance(resolved, Resolution):
        return PlannedCell(**names, shard=shard, pins=resolved.pins, urls=dict(resolved.urls))
    if isinstance(resolved, Skip):
        return PlannedCell(**names, shard=shard, skip=resolved.reason)
    return PlannedCell(**names, shard=shard, error=str(resolved), too_large=isinstance(resolved, TooLarge))
