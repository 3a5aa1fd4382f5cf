"""The work of `repro run`: selecting the cells, running them, and keeping the reports whole throughout."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.backends.opening import open_backend
from harness.core.activity import Activity
from harness.core.errors import UsageError
from harness.core.model import CURRENT, Cell, CellKey
from harness.core.paths import path_from
from harness.core.selection import Selection
from harness.execution.cells import CellRunner
from harness.execution.memory import memory_for_scripts
from harness.execution.shards import unplanned_shard
from harness.formats.results import (
    CellResult,
    Results,
    idle_request_problems,
    selection_digest,
    unstarted_results,
)
from harness.project.loading import Project, load_project
from harness.reporters.files import REPORT_NAMES
from harness.reporters.ownership import refuse_to_overwrite
from harness.reporters.progress import Progress
from harness.resolve.planned_resolver import PlannedResolver
from harness.resolve.resolver import Resolver
from harness.system.cache import using_cache
from harness.workflows.out_folder import RunReports, last_reports_withheld, read_earlier, writing_to
from harness.workflows.selecting import select_cells


@dataclass(frozen=True)
class RunOptions:
    """The options of `repro run`, each under its own name, and the folder in which they were typed."""

    here: Path
    selection: Selection
    backend: str | None
    matrix: Path | None
    jobs: int | None
    repeat: int
    new_interpreters: bool
    reuse: bool
    failed: bool
    plan: Path | None
    shard: tuple[int, int] | None
    out: Path | None


@dataclass(frozen=True)
class FinishedRun:
    results: Results
    folder: Path
    backend: str
    interrupted: bool


def run(options: RunOptions, progress: Progress) -> FinishedRun:
    """Run the selected cells, and write their reports. An interruption is returned, not raised."""
    # A plan may have been made of cases that were named.
    project = load_project(
        options.matrix, options.selection.cases, here=options.here, for_gate=bool(options.plan)
    )
    folder = project.out_folder(options.out)
    with writing_to(folder, progress):
        return _run_into(folder, project, options, progress)


def _run_into(folder: Path, project: Project, options: RunOptions, progress: Progress) -> FinishedRun:
    last_results = _last_results(folder, options)
    if options.failed and not options.plan and not options.selection.cases:
        # The last run may have named cases of the catalog.
        project = load_project(options.matrix, {result.case for result in last_results}, here=options.here)
    backend_name = _choose_backend(options, last_results)
    with last_reports_withheld(folder):
        resolver, cells, initial_results = _prepare_cells(
            project, options, backend_name, last_results, progress
        )
        reports = RunReports(folder, initial_results, _reusable_results(options, last_results))
    progress.total = len(cells)
    _warn_of_missing_cells(project, cells, options.shard, progress)
    durations = {result.key: result.seconds for result in last_results if result.ran}
    interrupted = False
    try:
        with using_cache(), progress.showing():
            backend = open_backend(backend_name, project, resolver, progress, options.jobs)
            if options.plan:
                backend.capacity.memory = memory_for_scripts(backend.capacity.memory)
            runner = CellRunner(
                backend,
                project.facts,
                progress,
                reports.store,
                progress.finished,
                options.repeat,
                durations,
                forks=not options.new_interpreters,
            )
            runner.run(cells, reports.save_when_due)
    except KeyboardInterrupt:
        interrupted = True
    finally:
        # What one shard does not run of a stack, another may: `repro report` judges that.
        problems = [] if options.shard else idle_request_problems(options.selection, reports.store.results())
        results = reports.close(problems)
    return FinishedRun(results, folder, backend_name, interrupted)


def _choose_backend(options: RunOptions, last_results: Sequence[CellResult]) -> str:
    """Return the name of the backend. Without --backend, --failed goes on with that of the last run."""
    if options.backend:
        return options.backend
    if options.failed:
        for result in last_results:
            if result.backend:
                return result.backend
    return "local"


def _reusable_results(options: RunOptions, last_results: Sequence[CellResult]) -> list[CellResult]:
    """Return the results that this run may take over, where their inputs are unchanged."""
    if options.failed:
        return [result for result in last_results if result.ran and result.status == "pass"]
    if options.reuse:
        return [result for result in last_results if result.ran]
    return []


def _last_results(folder: Path, options: RunOptions) -> list[CellResult]:
    try:
        last_results = read_earlier(folder)
    except UsageError:
        if options.reuse or options.failed:
            raise
        last_results = []
    refuse_to_overwrite(folder, REPORT_NAMES)
    if options.failed and not last_results:
        raise UsageError("holds no results for --failed to go on from. Run without it first.", folder)
    return last_results


def _prepare_cells(
    project: Project,
    options: RunOptions,
    backend: str,
    last_results: Sequence[CellResult],
    activity: Activity,
) -> tuple[Resolver, list[Cell], Results]:
    """Return the resolver, the cells to run, and the run's results before any cell has run."""
    selection = options.selection
    shard = options.shard
    resolver: Resolver
    if options.plan:
        if backend == CURRENT:
            raise UsageError("--plan does not go with --backend current, which installs nothing.")
        planned = PlannedResolver(project, activity, options.here / options.plan)
        resolver = planned
        cells = planned.cells(selection, shard)
        plan_digest = planned.plan.digest
    else:
        resolver = Resolver(project, activity)
        cells = select_cells(project, resolver, selection, backend)
        plan_digest = selection_digest(cells)
        if shard:
            cells = unplanned_shard(cells, *shard)
    if options.failed and selection == Selection():
        last_keys: set[CellKey] = set()
        for result in last_results:
            if result.requested:
                last_keys.update([result.key, result.bug_key])
        cells = [cell for cell in cells if cell.key in last_keys]
    results = unstarted_results(cells, backend)
    if options.matrix:
        results = results.model_copy(
            update={"matrix": path_from(options.here, options.here / options.matrix)}
        )
    if options.plan or shard:
        results = results.model_copy(
            update={
                "plan_digest": plan_digest,
                "planned": bool(options.plan),
                "shard": shard,
                "selection": selection,
            }
        )
    return resolver, cells, results


def _warn_of_missing_cells(
    project: Project, cells: Sequence[Cell], shard: tuple[int, int] | None, activity: Activity
) -> None:
    for case in project.cases:
        if case.runners and not any(runner.name in case.runners for runner in project.runners):
            activity.notice(
                f"{case.name} has no cells: matrix.yaml has no runner {' or '.join(case.runners)}."
            )
    if shard and not cells:
        number, count = shard
        activity.notice(f"Shard {number} is empty: the work does not divide into {count} parts.")
