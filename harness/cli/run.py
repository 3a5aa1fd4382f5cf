"""repro run"""

import re
import sys
from pathlib import Path

import click

from harness.backends.choose import open_backend
from harness.cli.program import program
from harness.cli.selection import jobs_option, out_option, selection_options
from harness.core.errors import ExitCode, UsageError
from harness.core.model import CURRENT
from harness.core.selection import Selection
from harness.execution.cells import Run
from harness.execution.placement import Executor
from harness.execution.shards import unplanned_shard
from harness.formats.results import MAX_SHARDS, by_key, idle_requests, selection_digest, unstarted
from harness.project.loading import load_project
from harness.reporters.files import REPORT_NAMES
from harness.reporters.ownership import refuse_to_overwrite
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console, print_report, print_verdict
from harness.resolve.planned import PlannedResolver
from harness.resolve.resolver import Resolver
from harness.system.cache import using_cache
from harness.workflows.out_folder import Store, claim, last_reports_withheld, read_earlier
from harness.workflows.selecting import select_cells


def _shard(_: click.Context, __: click.Parameter, typed: str | None) -> tuple[int, int] | None:
    if typed is None:
        return None
    found = re.fullmatch(r"\s*(\d{1,5})\s*/\s*(\d{1,5})\s*", typed)
    if not found or not 1 <= int(found[1]) <= int(found[2]) <= MAX_SHARDS:
        raise click.BadParameter(f"{typed!r} is not a shard such as 2/4. Shards count from 1.")
    return int(found[1]), int(found[2])


@click.command("run", epilog="Example: repro run perreplica_conversion --stack reported")
@selection_options
@jobs_option
@click.option("--repeat", type=click.IntRange(1), default=1, metavar="N", help="Run each script N times.")
@click.option("--reuse", is_flag=True, help="Keep the results in --out whose inputs are unchanged.")
@click.option("--failed", is_flag=True, help="Rerun what did not pass in --out, and reuse the rest.")
@click.option(
    "--plan", type=click.Path(path_type=Path), metavar="FILE", help="Take cells and pins from `repro plan`."
)
@click.option("--shard", metavar="I/N", callback=_shard, help="Run the I-th of N parts, counting from 1.")
@out_option
def command(
    selection: Selection,
    backend: str | None,
    matrix: Path | None,
    jobs: int | None,
    repeat: int,
    reuse: bool,
    failed: bool,
    plan: Path | None,
    shard: tuple[int, int] | None,
    out: Path | None,
) -> ExitCode:
    """Run cases on their stacks. Default: all of them."""
    # A plan may have been made of cases that were named.
    project, console = load_project(matrix, selection.cases, for_gate=bool(plan)), make_console()
    folder = out.absolute() if out else project.root / "reports"
    progress = Progress(console)

    claim(folder)
    try:
        last = read_earlier(folder)
    except UsageError:
        if reuse or failed:
            raise
        last = []
    refuse_to_overwrite(folder, REPORT_NAMES)
    earlier, durations = (
        last if reuse or failed else [],
        {cell.key: cell.seconds for cell in last if cell.ran},
    )
    if failed and not earlier:
        raise UsageError("holds no results for --failed to go on from. Run without it first.", folder)
    if failed and not plan and not selection.cases:
        # The last run may have named cases of the catalog.
        project = load_project(matrix, {result.case for result in earlier})
    backend = backend or (failed and next(filter(None, (cell.backend for cell in earlier)), None)) or "local"
    with last_reports_withheld(folder):
        resolver: Resolver
        if plan:
            if backend == CURRENT:
                raise UsageError("--plan does not go with --backend current, which installs nothing.")
            resolver = planned = PlannedResolver(project, progress, plan)
            cells, whole = planned.cells(selection, shard), planned.plan.digest
        else:
            resolver = Resolver(project, progress)
            cells = select_cells(project, resolver, selection, backend)
            cells, whole = unplanned_shard(cells, *shard) if shard else cells, selection_digest(cells)
        if failed and selection == Selection():
            asked = [result for result in earlier if result.requested]
            keys = {result.key for result in asked} | {result.bug_key for result in asked}
            cells = [cell for cell in cells if cell.key in keys]
        reusable = [result for result in earlier if result.ran and (result.status == "pass" or not failed)]

        start = unstarted(cells, backend)
        if plan or shard:
            part = {"plan_digest": whole, "planned": bool(plan), "shard": shard, "selection": selection}
            start = start.model_copy(update=part)
        store, interrupted = Store(folder, start, reusable), False
    progress.total = len(cells)
    for case in project.cases:
        if case.runners and not any(runner.name in case.runners for runner in project.runners):
            progress.notice(
                f"{case.name} has no cells: matrix.yaml has no runner {' or '.join(case.runners)}."
            )
    if shard and not cells:
        progress.notice(f"Shard {shard[0]} is empty: the work does not divide into {shard[1]} parts.")
    try:
        with using_cache(), progress.showing():
            chosen = open_backend(backend, project, resolver, progress, jobs)
            executor = Executor(project.facts, chosen.capacity, progress)
            Run(chosen, executor, store, progress.finished, by_key(reusable), repeat, durations).perform(
                cells
            )
    except KeyboardInterrupt:
        interrupted = True
    finally:
        # What one shard does not run of a stack, another may: `repro report` judges that.
        results = store.close([] if shard else idle_requests(selection, store.results().cells))

    code = ExitCode.INTERRUPTED if interrupted else results.exit_code
    options = {"--matrix": matrix, "--plan": plan, "--out": out, "--backend": backend != "local" and backend}
    options["--repeat"] = repeat > 1 and str(repeat)
    given = [word for name, value in options.items() if value for word in (name, str(value))]
    again = [*program(), "run", *given]
    whole_command = [*program(), *(word for word in sys.argv[1:] if word != "--failed")]
    resume = [*(whole_command if shard else again), "--failed"]
    print_report(console, results, folder, again, resume)
    print_verdict(console, results, folder, code)
    return code
