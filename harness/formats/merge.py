"""Merging the results of several runs, and naming all that is missing, doubled or from another plan."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from harness.core.dates import now
from harness.core.model import CellKey, cell_label
from harness.core.stack_names import stack_versions
from harness.core.text import counted, digest
from harness.formats.plan import Plan
from harness.formats.results import (
    NOT_RUN,
    CellName,
    CellResult,
    Results,
    cell_name_fields,
    expectation_by_name,
    idle_request_problems,
)

NOT_REQUESTED = "not requested: not run, because the plan left this runner out"
_WORST_FIRST = ("fail", "error", "pass", "skip")


@dataclass(frozen=True)
class Merged:
    """The merged results. `origins` names, for each cell that has a result, the part that it came from."""

    results: Results
    origins: Mapping[CellKey, str]


class _PartResult(NamedTuple):
    """A cell's result, and the name of the part that holds it."""

    part: str
    cell: CellResult


def merge(parts: Sequence[tuple[str, Results]], unreadable: Sequence[str], plan: Plan | None) -> Merged:
    """Merge the parts of a run into one set of results, and check them against the plan if there is one.

    Each part comes with its name for messages. `unreadable` has a message for each that could not be read.
    """
    own_parts, foreign_problems = _without_foreign(parts, plan)
    runs = [results for _, results in own_parts]
    results_by_key = _results_by_key(own_parts)
    problems = [*unreadable, *foreign_problems, *_doubled_problems(results_by_key)]

    origins: dict[CellKey, str] = {}
    reported_cells: dict[CellKey, CellResult] = {}
    for key, copies in results_by_key.items():
        worst = min(copies, key=lambda copy: _WORST_FIRST.index(copy.cell.status))
        origins[key] = worst.part
        reported_cells[key] = worst.cell
        if len(copies) > 1:
            reported_cells[key] = _marked_as_doubled(worst.cell)

    if plan:
        cells = _as_planned(reported_cells, plan)
        problems += _stray_cell_problems(origins, plan)
        problems += _unplanned_runner_problems(plan)
        problems += _planned_shard_problems(cells, reported_cells.keys(), plan)
        problems += idle_request_problems(plan.selection, cells)
    else:
        cells = list(reported_cells.values())
        problems += _unplanned_shard_problems(runs)
        for run in runs:
            if run.selection:
                problems += idle_request_problems(run.selection, cells)
    for run in runs:
        problems += run.problems
    return Merged(_whole_results(runs, cells, problems, plan), origins)


def _results_by_key(parts: Iterable[tuple[str, Results]]) -> dict[CellKey, list[_PartResult]]:
    results_by_key: dict[CellKey, list[_PartResult]] = {}
    for name, results in parts:
        for cell in results.cells:
            results_by_key.setdefault(cell.key, []).append(_PartResult(name, cell))
    return results_by_key


def _whole_results(
    runs: Sequence[Results], cells: list[CellResult], problems: Iterable[str], plan: Plan | None
) -> Results:
    """Return the merged cells and problems, with the fields that describe the run as a whole."""
    whole = Results(format=1, cells=cells, problems=list(dict.fromkeys(problems)))
    if len(runs) == 1:
        whole.run_id = runs[0].run_id
    else:
        whole.run_id = digest(sorted(run.run_id for run in runs))[:32]

    whole.matrix = next((run.matrix for run in runs), None)

    # A report that is only made again keeps its comparison.
    if len(runs) == 1 and len(runs[0].cells) == len(cells):
        whole.planned = runs[0].planned
        whole.nights = list(runs[0].nights)
        whole.changes = list(runs[0].changes)

    if plan:
        whole.planned = True
        whole.plan_digest = plan.digest
        whole.started = plan.created
        whole.cases = dict(plan.cases)
    else:
        plan_digests = {run.plan_digest for run in runs}
        if len(plan_digests) == 1:
            whole.plan_digest = plan_digests.pop()
        whole.started = min((run.started for run in runs), default=now())
        whole.cases = {name: case for run in runs for name, case in run.cases.items()}
    return whole


def _without_foreign(
    parts: Sequence[tuple[str, Results]], plan: Plan | None
) -> tuple[list[tuple[str, Results]], list[str]]:
    """Return the parts that belong together, and a problem for each of the others.

    Without a plan, any whole runs go together, but shards only with those of the commonest plan.
    """
    shards_by_plan = Counter(results.plan_digest for _, results in parts if results.shard)
    wanted_digest = None
    if plan:
        wanted_digest = plan.digest
    elif shards_by_plan:
        wanted_digest = max(shards_by_plan, key=lambda plan_digest: shards_by_plan[plan_digest])
    own_parts = []
    problems = []
    for name, results in parts:
        if wanted_digest in (None, results.plan_digest):
            own_parts.append((name, results))
        else:
            problems.append(f"{name} is from another plan (run at {results.started}), and was left out.")
    return own_parts, problems


def _doubled_problems(results_by_key: Mapping[CellKey, Sequence[_PartResult]]) -> list[str]:
    doubled: dict[tuple[str, ...], list[CellKey]] = {}
    for key, copies in results_by_key.items():
        if len(copies) > 1:
            doubled.setdefault(tuple(copy.part for copy in copies), []).append(key)
    return [
        f"Doubled: {' and '.join(names)} hold the same {counted(len(keys), 'cell')}, "
        f"such as {cell_label(keys[0])}."
        for names, keys in doubled.items()
    ]


def _marked_as_doubled(cell: CellResult) -> CellResult:
    """Return the cell as an error if it passed, since a doubled pass cannot be trusted."""
    if cell.status != "pass":
        return cell
    return cell.model_copy(update={"status": "error", "reason": "doubled: it has more than one result"})


def _as_planned(reported_cells: Mapping[CellKey, CellResult], plan: Plan) -> list[CellResult]:
    """Return a result for each cell of the plan, in the plan's order."""
    cells = []
    for planned_cell in plan.cells:
        result = reported_cells.get(planned_cell.key) or _not_run(planned_cell, plan)
        cells.append(result.model_copy(update={"shard": planned_cell.shard}))
    cells += [_not_run(cell, plan) for cell in plan.unplanned]
    cells += [_not_requested(cell, plan) for cell in plan.not_requested]
    return cells


def _not_run(cell: CellName, plan: Plan) -> CellResult:
    result = CellResult(
        **cell_name_fields(cell.key),
        backend="",
        outcome="error",
        expected=expectation_by_name(cell.variant, cell.stack),
        status="error",
        reason=NOT_RUN,
        group=cell.stack,
        simulated=plan.cases[cell.case].simulated is not None,
    )
    stack = plan.stacks.get(cell.stack)
    if stack is None:
        return result
    about_the_stack = {
        "group": stack.group,
        "stack_versions": stack_versions(stack.to_stack(cell.stack)),
        "early_warning": stack.early_warning,
    }
    return result.model_copy(update=about_the_stack)


def _not_requested(cell: CellName, plan: Plan) -> CellResult:
    skipped = {"outcome": "skipped", "status": "skip", "reason": NOT_REQUESTED, "requested": False}
    return _not_run(cell, plan).model_copy(update=skipped)


def _stray_cell_problems(origins: Mapping[CellKey, str], plan: Plan) -> list[str]:
    known = {cell.key for cell in (*plan.cells, *plan.unplanned, *plan.not_requested)}
    strays = Counter(part for key, part in origins.items() if key not in known)
    return [
        f"{part} holds {counted(count, 'cell')} that the plan does not." for part, count in strays.items()
    ]


def _unplanned_runner_problems(plan: Plan) -> list[str]:
    counts = Counter(cell.runner for cell in plan.unplanned)
    return [
        f"The plan of runner {runner} is missing: no result for its {counted(count, 'cell')}."
        for runner, count in counts.items()
    ]


def _planned_shard_problems(
    cells: Sequence[CellResult], reported: Iterable[CellKey], plan: Plan
) -> list[str]:
    """Return a problem for each shard of the plan that is missing or did not finish."""
    reported_keys = set(reported)
    reporting_shards = {cell.shard for cell in cells if cell.key in reported_keys}
    unfinished = Counter(cell.shard for cell in cells if not cell.finished)
    problems = []
    for shard in plan.shards:
        if not unfinished[shard.number]:
            continue
        state = "did not finish" if shard.number in reporting_shards else "is missing"
        problems.append(
            f"Shard {shard.number} ({shard.runner}) {state}: "
            f"no result for {unfinished[shard.number]:,} of its {counted(shard.cells, 'cell')}."
        )
    return problems


def _unplanned_shard_problems(runs: Iterable[Results]) -> list[str]:
    """Return a problem for each missing or unfinished shard, going by the shards' own numbers."""
    shards = {results.shard: results for results in runs if results.shard}
    problems = [
        f"Shard {number}/{count} did not finish."
        for (number, count), results in shards.items()
        if not all(cell.finished for cell in results.cells)
    ]
    for count in sorted({count for _, count in shards}):
        absent = [number for number in range(1, count + 1) if (number, count) not in shards]
        problems += [f"Shard {number}/{count} is missing." for number in absent]
    return problems
