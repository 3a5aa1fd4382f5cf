"""Joining the plans that were made on each runner's own machine into one plan."""

import uuid
from collections.abc import Collection, Mapping
from dataclasses import replace

from harness.core.errors import UsageError
from harness.core.model import CellKey
from harness.formats.plan import Plan, PlannedCell, Shard
from harness.formats.results import CellName


def join_plans(parts: Mapping[str, Plan], wanted_runners: Collection[str]) -> Plan:
    """Return one plan with the shards of all parts, which go by the names that messages use.

    A wanted runner that no part is for has no shard, and its cells are reported as not run.
    """
    _check_they_belong_together(parts, wanted_runners)
    plans = list(parts.values())
    shards: list[Shard] = []
    cells: list[PlannedCell] = []
    for plan in plans:
        offset = len(shards)
        shards += [shard.model_copy(update={"number": shard.number + offset}) for shard in plan.shards]
        cells += [cell.model_copy(update={"shard": cell.shard + offset}) for cell in plan.cells]

    runners = [runner for plan in plans for runner in plan.runners]
    platforms = {runner.name: plan.platform_of(runner.name) for plan in plans for runner in plan.runners}
    cells_of_other_runners: dict[CellKey, CellName] = {}
    for plan in plans:
        for cell in (*plan.not_requested, *plan.unplanned):
            if cell.runner not in platforms:
                cells_of_other_runners[cell.key] = cell

    joined = Plan(
        format=1,
        id=uuid.uuid4().hex,
        created=min(plan.created for plan in plans),
        platform=" and ".join(sorted(set(platforms.values()))),
        platforms=platforms,
        facts=plans[0].facts,
        selection=replace(plans[0].selection, runners=tuple(platforms)),
        shard_count=len(shards),
        shards=shards,
        runners=runners,
        stacks={name: stack for plan in plans for name, stack in plan.stacks.items()},
        cases={name: case for plan in plans for name, case in plan.cases.items()},
        cells=cells,
        not_requested=[cell for cell in cells_of_other_runners.values() if cell.runner not in wanted_runners],
        unplanned=[cell for cell in cells_of_other_runners.values() if cell.runner in wanted_runners],
    )
    return joined.with_large_cells_left_to_others().sealed()


def _check_they_belong_together(parts: Mapping[str, Plan], wanted_runners: Collection[str]) -> None:
    first_name, first = next(iter(parts.items()))
    planned_by: dict[str, str] = {}
    for name, plan in parts.items():
        if differences := _differences(first, plan):
            raise UsageError(
                f"{first_name} and {name} differ in {', '.join(differences)}. "
                "Plan each runner from the same commit, with the same options."
            )
        for runner in plan.runners:
            if runner.name not in wanted_runners:
                raise UsageError(f"{name} is for runner {runner.name}, which was not asked for.")
            if planned_by.setdefault(runner.name, name) != name:
                raise UsageError(
                    f"{planned_by[runner.name]} and {name} are both for runner {runner.name}. Remove one."
                )


def _differences(first: Plan, second: Plan) -> list[str]:
    """Name the things in which two plans differ although they have to agree."""
    differences = []
    if first.facts != second.facts:
        differences.append("packages.toml")
    if replace(first.selection, runners=()) != replace(second.selection, runners=()):
        differences.append("what they select")
    for name, case in first.cases.items():
        if second.cases.get(name, case).script != case.script:
            differences.append(f"the case {name}")
    for name, stack in first.stacks.items():
        if second.stacks.get(name, stack) != stack:
            differences.append(f"the stack {name}")
    return differences
