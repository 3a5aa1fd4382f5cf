"""The `repro plan` command."""

from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import click
from rich.console import Console

from harness.cli.plan_output import matrix_of_runners, matrix_of_shards, summary_lines
from harness.cli.shared_options import out_option, selection_options
from harness.core.activity import Activity
from harness.core.errors import ExitCode, NewerFormat, SetupError, UsageError, shown, suggestion
from harness.core.model import CURRENT, CellKey, Runner
from harness.core.selection import Selection
from harness.formats.joined_plan import join_plans
from harness.formats.plan import PLAN_NAME, Plan, read_plan
from harness.formats.results import MAX_SHARDS, RESULTS_NAME, read_results
from harness.project.loading import Project, load_project
from harness.reporters.ownership import refuse_to_overwrite
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console, say
from harness.resolve.resolver import Resolver
from harness.system.cache import using_cache
from harness.system.files import write_atomically
from harness.system.machine import usable_memory
from harness.workflows.out_folder import write_errors_as_bad_usage, writing_to
from harness.workflows.plan import NOTHING_TO_PLAN, make_plan
from harness.workflows.selecting import select_cells

MAX_GITHUB_JOBS = 256


@click.command("plan", epilog="Example: repro plan --shards 4 --runner cpu --out plan")
@selection_options
@click.option(
    "--shards",
    type=click.IntRange(1, MAX_SHARDS),
    metavar="N",
    help="Default: one for each half hour of work.",
)
@click.option(
    "--format", "output_format", type=click.Choice(["github"]), help="Print the matrix of a GitHub job."
)
@click.option(
    "--baseline",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Earlier results, whose durations balance the shards. Default: those in --out, or the last run's.",
)
@click.option("--here", is_flag=True, help="This machine is one of the runner's: plan for its memory.")
@click.option(
    "--join",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Make one plan of those in DIR's folders, each made on its runner's machine.",
)
@click.option("--list-runners", is_flag=True, help="Only print the runners that have cells, as JSON.")
@out_option
def command(
    *,
    selection: Selection,
    backend: str | None,
    matrix: Path | None,
    shards: int | None,
    output_format: str | None,
    baseline: Path | None,
    here: bool,
    join: Path | None,
    list_runners: bool,
    out: Path | None,
) -> ExitCode:
    """Resolve every cell once, and divide the cells into shards for `repro run --plan`."""
    if backend == CURRENT:
        raise UsageError("--backend current has nothing to plan: its one stack is what is installed.")
    if list_runners and (shards or output_format or baseline or here or join or out):
        raise UsageError("--list-runners makes no plan, so it takes only the options that select cells.")
    if join and (shards or baseline or here or selection != Selection(runners=selection.runners)):
        raise UsageError("--join takes the plans as they are. Only --runner, --format and --out go with it.")
    project = load_project(matrix, selection.cases, here=Path.cwd())
    console = make_console(stderr=True)
    progress = Progress(console)
    if list_runners:
        click.echo(matrix_of_runners(_runners_with_cells(project, selection, backend, progress)))
        return ExitCode.OK

    folder = project.out_folder(out)
    if join and folder.resolve().is_relative_to(join.resolve()):
        raise UsageError("--out lies among the plans that are joined. Choose another.")
    if here:
        project = _with_free_memory(project, selection)
    limit = _shard_limit(shards, output_format, progress)
    with writing_to(folder, progress):
        refuse_to_overwrite(folder, [PLAN_NAME])
        # If planning fails, last night's plan must not be run as tonight's.
        with write_errors_as_bad_usage(folder):
            (folder / PLAN_NAME).unlink(missing_ok=True)
        if join:
            plan = _join_plans_in(join, _chosen_runners(project, selection), output_format)
        else:
            durations = _earlier_durations(baseline, [folder, project.out_folder(None)], progress)
            plan = _plan_selection(project, selection, backend, durations, shards, limit, progress)
        write_atomically(folder / PLAN_NAME, plan.text())

    _print_plan(console, plan, folder)
    if output_format:
        click.echo(matrix_of_shards(plan))
    return ExitCode.OK


def _print_plan(console: Console, plan: Plan, folder: Path) -> None:
    for line in summary_lines(plan):
        say(console, line)
    path = shown(folder / PLAN_NAME)
    say(console, f"Plan: {path}. Run each shard with --plan and --shard I/{plan.shard_count}.")


def _chosen_runners(project: Project, selection: Selection) -> list[str]:
    """Return the names of the runners that --runner matches, or of all runners without it."""
    names = [runner.name for runner in project.runners]
    patterns = selection.runners or ("*",)
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise UsageError(f"no runner {pattern!r} in matrix.yaml. {suggestion(pattern, names)}")
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]


def _shard_limit(shards: int | None, output_format: str | None, activity: Activity) -> int:
    """Return the most shards that the plan may have, with a notice if more were asked for."""
    limit = MAX_GITHUB_JOBS if output_format or not shards else MAX_SHARDS
    if shards and shards > limit:
        activity.notice(f"GitHub runs at most {limit} jobs of a matrix, so the plan has no more shards.")
    return limit


def _runners_with_cells(
    project: Project, selection: Selection, backend: str | None, progress: Progress
) -> list[Runner]:
    with using_cache(), progress.showing():
        cells = select_cells(project, Resolver(project, progress), selection, backend)
    if not cells:
        raise SetupError(NOTHING_TO_PLAN)
    return list(dict.fromkeys(cell.runner for cell in cells))


def _with_free_memory(project: Project, selection: Selection) -> Project:
    """Return the project with this machine's free memory as the runner's, unless matrix.yaml gives that."""
    names = _chosen_runners(project, selection)
    if len(names) > 1:
        raise UsageError(f"--here is for one runner. Name it with --runner: {', '.join(names)}.")
    runners = []
    for runner in project.runners:
        if runner.name in names and runner.memory is None:
            runners.append(replace(runner, memory=usable_memory()))
        else:
            runners.append(runner)
    return replace(project, runners=tuple(runners))


def _plan_selection(
    project: Project,
    selection: Selection,
    backend: str | None,
    durations: dict[CellKey, float],
    shards: int | None,
    limit: int,
    progress: Progress,
) -> Plan:
    """Make a plan of the selected cells, which also lists those of the runners that were not chosen."""
    resolver = Resolver(project, progress)
    chosen = _chosen_runners(project, selection)
    other_runners = tuple(runner.name for runner in project.runners if runner.name not in chosen)
    with using_cache(), progress.showing():
        cells = select_cells(project, resolver, selection, backend)
        left_out = []
        if other_runners:
            left_out = select_cells(project, resolver, replace(selection, runners=other_runners), backend)
        return make_plan(cells, left_out, selection, resolver, durations, shards, limit)


def _join_plans_in(folder: Path, runners: list[str], output_format: str | None) -> Plan:
    # GitHub unpacks a single artifact without a folder of its own.
    paths = sorted([*folder.glob(PLAN_NAME), *folder.glob(f"*/{PLAN_NAME}")])
    if not paths:
        raise SetupError(f"there is no {PLAN_NAME} in {shown(folder)} or its folders, so nothing is joined")
    plan = join_plans({shown(path): read_plan(path) for path in paths}, runners)
    if output_format and len(plan.shards) > MAX_GITHUB_JOBS:
        raise UsageError(
            f"the plans have {len(plan.shards)} shards, and GitHub runs at most {MAX_GITHUB_JOBS} jobs "
            "of a matrix. Plan each runner with fewer --shards."
        )
    return plan


def _earlier_durations(
    baseline: Path | None, defaults: list[Path], activity: Activity
) -> dict[CellKey, float]:
    """Return how long each cell took in the baseline, or else in the first of `defaults` that has results.

    Durations only balance the shards, so a plan can do without them.
    """
    sources = [baseline] if baseline else defaults
    for source in sources:
        path = source if source.is_file() else source / RESULTS_NAME
        if not baseline and not path.exists():
            continue
        try:
            cells = read_results(path, "The shards are balanced without its durations.").cells
        except NewerFormat:
            raise
        except UsageError as failure:
            activity.notice(str(failure))
        else:
            return {cell.key: cell.seconds for cell in cells if cell.ran}
    return {}
