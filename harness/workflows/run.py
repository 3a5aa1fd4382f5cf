"""`repro run`: select the cells, run them, and keep the reports whole at every moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.backends.choose import open_backend
from harness.core.activity import Activity
from harness.core.errors import UsageError
from harness.core.model import CURRENT, Cell
from harness.core.selection import Selection
from harness.execution.cells import CellRunner
from harness.execution.memory import room_in
from harness.execution.shards import unplanned_shard
from harness.formats.results import CellResult, Results, idle_requests, selection_digest, unstarted
from harness.project.loading import Project, load_project
from harness.reporters.files import REPORT_NAMES
from harness.reporters.ownership import refuse_to_overwrite
from harness.reporters.progress import Progress
from harness.resolve.planned import PlannedResolver
from harness.resolve.resolver import Resolver
from harness.system.cache import using_cache
from harness.workflows.out_folder import RunReports, last_reports_withheld, read_earlier, writing_to
from harness.workflows.selecting import select_cells


@dataclass(frozen=True)
class RunOptions:
    """Each is the option of the same name."""

    selection: Selection
    backend: str | None
    matrix: Path | None
    jobs: int | None
    repeat: int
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
    # A plan may have been made of cases that were named.
    project = load_project(options.matrix, options.selection.cases, for_gate=bool(options.plan))
    folder = project.out_folder(options.out)
    with writing_to(folder, progress):
        return _run_into(folder, project, options, progress)


def _run_into(folder: Path, project: Project, options: RunOptions, progress: Progress) -> FinishedRun:
    selection, shard, failed = options.selection, options.shard, options.failed
    last = _last_results(folder, options)
    if failed and not options.plan and not selection.cases:
        # The last run may have named cases of the catalog.
        project = load_project(options.matrix, {result.case for result in last})
    backend = options.backend or next((cell.backend for cell in last if failed and cell.backend), "local")
    with last_reports_withheld(folder):
        resolver, cells, start = _cells(project, options, backend, last, progress)
        reusable = [one for one in last if one.ran and (one.status == "pass" if failed else options.reuse)]
        reports, interrupted = RunReports(folder, start, reusable), False
    progress.total = len(cells)
    _tell_what_has_no_cells(project, cells, shard, progress)
    durations = {cell.key: cell.seconds for cell in last if cell.ran}
    try:
        with using_cache(), progress.showing():
            chosen = open_backend(backend, project, resolver, progress, options.jobs)
            if options.plan:
                chosen.capacity.memory = room_in(chosen.capacity.memory)
            runner = CellRunner(
                chosen, project.facts, progress, reports.store, progress.finished, options.repeat, durations
            )
            runner.perform(cells, reports.save_when_due)
    except KeyboardInterrupt:
        interrupted = True
    finally:
        # What one shard does not run of a stack, another may: `repro report` judges that.
        results = reports.close([] if shard else idle_requests(selection, reports.store.results()))
    return FinishedRun(results, folder, backend, interrupted)


def _last_results(folder: Path, options: RunOptions) -> list[CellResult]:
    try:
        last = read_earlier(folder)
    except UsageError:
        if options.reuse or options.failed:
            raise
        last = []
    refuse_to_overwrite(folder, REPORT_NAMES)
    if options.failed and not last:
        raise UsageError("holds no results for --failed to go on from. Run without it first.", folder)
    return last


def _cells(
    project: Project, options: RunOptions, backend: str, last: Sequence[CellResult], activity: Activity
) -> tuple[Resolver, list[Cell], Results]:
    """With what resolves them, and their results before any has run."""
    selection, shard = options.selection, options.shard
    resolver: Resolver
    if options.plan:
        if backend == CURRENT:
            raise UsageError("--plan does not go with --backend current, which installs nothing.")
        resolver = planned = PlannedResolver(project, activity, options.plan)
        cells, whole = planned.cells(selection, shard), planned.plan.digest
    else:
        resolver = Resolver(project, activity)
        cells = select_cells(project, resolver, selection, backend)
        cells, whole = unplanned_shard(cells, *shard) if shard else cells, selection_digest(cells)
    if options.failed and selection == Selection():
        keys = {key for result in last if result.requested for key in (result.key, result.bug_key)}
        cells = [cell for cell in cells if cell.key in keys]
    start = unstarted(cells, backend)
    if options.plan or shard:
        part = {"plan_digest": whole, "planned": bool(options.plan), "shard": shard, "selection": selection}
        start = start.model_copy(update=part)
    return resolver, cells, start


def _tell_what_has_no_cells(
    project: Project, cells: Sequence[Cell], shard: tuple[int, int] | None, activity: Activity
) -> None:
    for case in project.cases:
        if case.runners and not any(runner.name in case.runners for runner in project.runners):
            activity.notice(
                f"{case.name} has no cells: matrix.yaml has no runner {' or '.join(case.runners)}."
            )
    if shard and not cells:
        activity.notice(f"Shard {shard[0]} is empty: the work does not divide into {shard[1]} parts.")
