"""The results of several runs as one, with all that is missing, doubled or foreign named. Pure."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from harness.core.dates import now
from harness.core.model import BUG, REPORTED, CellKey, label
from harness.core.stack_names import stack_versions
from harness.core.text import counted, digest
from harness.formats.plan import Plan
from harness.formats.results import NOT_RUN, CellName, CellResult, Results, idle_requests, names_of

NOT_REQUESTED = "not requested: not run, because the plan left this runner out"
_WORST_FIRST = ("fail", "error", "pass", "skip")


@dataclass(frozen=True)
class Merged:
    """`origins` names, for each cell that has a result, the part that it came from."""

    results: Results
    origins: Mapping[CellKey, str]


def merge(parts: Sequence[tuple[str, Results]], unreadable: Sequence[str], plan: Plan | None) -> Merged:
    """`parts` are named for the messages. `unreadable` says what became of the others."""
    own, problems = _without_foreign(parts, plan)
    problems, runs = [*unreadable, *problems], [results for _, results in own]
    found: dict[CellKey, list[tuple[str, CellResult]]] = {}
    for name, results in own:
        for cell in results.cells:
            found.setdefault(cell.key, []).append((name, cell))
    problems += _doubles(found)
    chosen = {
        key: min(copies, key=lambda copy: _WORST_FIRST.index(copy[1].status)) for key, copies in found.items()
    }
    cells = {key: _distrusted(cell) if len(found[key]) > 1 else cell for key, (_, cell) in chosen.items()}

    if plan:
        known = {cell.key for cell in (*plan.cells, *plan.unplanned, *plan.not_requested)}
        strays = Counter(chosen[key][0] for key in cells if key not in known)
        problems += [
            f"{name} holds {counted(n, 'cell')} that the plan does not." for name, n in strays.items()
        ]
        merged = _as_planned(cells, plan)
        problems += _unplanned_runners(plan)
        problems += _gaps(merged, cells.keys(), plan)
        problems += idle_requests(plan.selection, merged)
    else:
        merged = list(cells.values())
        problems += _absent_shards(runs)
        problems += [idle for run in runs if run.selection for idle in idle_requests(run.selection, merged)]
    problems += [problem for run in runs for problem in run.problems]

    # A report that is only made again keeps its comparison.
    kept = runs[0] if len(runs) == 1 and len(runs[0].cells) == len(merged) else Results(format=1, cells=[])
    digests = {results.plan_digest for results in runs}
    whole = Results(
        format=1,
        run_id=runs[0].run_id if len(runs) == 1 else digest(sorted(one.run_id for one in runs))[:32],
        plan_digest=plan.digest if plan else digests.pop() if len(digests) == 1 else "",
        started=plan.created if plan else min((one.started for one in runs), default=now()),
        planned=plan is not None or kept.planned,
        nights=kept.nights,
        changes=kept.changes,
        problems=list(dict.fromkeys(problems)),
        cases=plan.cases if plan else {name: case for one in runs for name, case in one.cases.items()},
        cells=merged,
    )
    return Merged(whole, {key: name for key, (name, _) in chosen.items()})


def _without_foreign(
    parts: Sequence[tuple[str, Results]], plan: Plan | None
) -> tuple[list[tuple[str, Results]], list[str]]:
    """Without a plan, any whole runs go together, but shards only with those of the commonest plan."""
    sharded = Counter(results.plan_digest for _, results in parts if results.shard)
    wanted = plan.digest if plan else sharded.most_common(1)[0][0] if sharded else None
    own, problems = [], []
    for name, results in parts:
        if wanted in (None, results.plan_digest):
            own.append((name, results))
        else:
            problems.append(f"{name} is from another plan (run at {results.started}), and was left out.")
    return own, problems


def _doubles(found: Mapping[CellKey, Sequence[tuple[str, CellResult]]]) -> list[str]:
    doubled: dict[tuple[str, ...], list[CellKey]] = {}
    for key, copies in found.items():
        if len(copies) > 1:
            doubled.setdefault(tuple(name for name, _ in copies), []).append(key)
    return [
        f"Doubled: {' and '.join(names)} hold the same {counted(len(keys), 'cell')}, "
        f"such as {label(keys[0])}."
        for names, keys in doubled.items()
    ]


def _distrusted(cell: CellResult) -> CellResult:
    if cell.status != "pass":
        return cell
    return cell.model_copy(update={"status": "error", "reason": "doubled: it has more than one result"})


def _as_planned(cells: Mapping[CellKey, CellResult], plan: Plan) -> list[CellResult]:
    def without_result(cell: CellName, requested: bool) -> CellResult:
        stack = plan.stacks.get(cell.stack)
        return CellResult(
            **names_of(cell.key),
            backend="",
            outcome="error" if requested else "skipped",
            expected="clean" if cell.variant != BUG else "reproduced" if cell.stack == REPORTED else None,
            status="error" if requested else "skip",
            reason=NOT_RUN if requested else NOT_REQUESTED,
            group=stack.group if stack else cell.stack,
            stack_versions=stack_versions(stack.named(cell.stack)) if stack else (),
            simulated=plan.cases[cell.case].simulated is not None,
            requested=requested,
            early_warning=bool(stack and stack.early_warning),
        )

    planned = [
        (cells.get(cell.key) or without_result(cell, True)).model_copy(update={"shard": cell.shard})
        for cell in plan.cells
    ]
    unplanned = [without_result(cell, True) for cell in plan.unplanned]
    return [*planned, *unplanned, *(without_result(cell, False) for cell in plan.not_requested)]


def _unplanned_runners(plan: Plan) -> list[str]:
    counts = Counter(cell.runner for cell in plan.unplanned)
    return [
        f"The plan of runner {runner} is missing: no result for its {counted(count, 'cell')}."
        for runner, count in counts.items()
    ]


def _gaps(cells: Sequence[CellResult], reported: Iterable[CellKey], plan: Plan) -> list[str]:
    present = set(reported)
    heard = {cell.shard for cell in cells if cell.key in present}
    unfinished = Counter(cell.shard for cell in cells if not cell.finished)
    return [
        f"Shard {shard.number} ({shard.runner}) "
        + ("did not finish" if shard.number in heard else "is missing")
        + f": no result for {unfinished[shard.number]:,} of its {counted(shard.cells, 'cell')}."
        for shard in plan.shards
        if unfinished[shard.number]
    ]


def _absent_shards(runs: Iterable[Results]) -> list[str]:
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
