"""repro plan"""

from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import click

from harness.cli.plan_output import account, matrix_of_runners, matrix_of_shards
from harness.cli.selection import out_option, selection_options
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
from harness.workflows.out_folder import writable, writing_to
from harness.workflows.plan import NOTHING_TO_PLAN, make_plan
from harness.workflows.selecting import select_cells

GITHUB_JOBS = 256


@click.command("plan", epilog="Example: repro plan --shards 4 --runner cpu --out plan")
@selection_options
@click.option(
    "--shards",
    type=click.IntRange(1, MAX_SHARDS),
    metavar="N",
    help="Default: one for each half hour of work.",
)
@click.option("--format", "form", type=click.Choice(["github"]), help="Print the matrix of a GitHub job.")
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
    selection: Selection,
    backend: str | None,
    matrix: Path | None,
    shards: int | None,
    form: str | None,
    baseline: Path | None,
    here: bool,
    join: Path | None,
    list_runners: bool,
    out: Path | None,
) -> ExitCode:
    """Resolve every cell once, and divide the cells into shards for `repro run --plan`."""
    if backend == CURRENT:
        raise UsageError("--backend current has nothing to plan: its one stack is what is installed.")
    if list_runners and (shards or form or baseline or here or join or out):
        raise UsageError("--list-runners makes no plan, so it takes only the options that select cells.")
    if join and (shards or baseline or here or selection != Selection(runners=selection.runners)):
        raise UsageError("--join takes the plans as they are. Only --runner, --format and --out go with it.")
    project = load_project(matrix, selection.cases)
    console = make_console(stderr=True)
    progress = Progress(console)
    if list_runners:
        click.echo(matrix_of_runners(_runners_with_cells(project, selection, backend, progress)))
        return ExitCode.OK

    folder = project.out_folder(out)
    if join and folder.resolve().is_relative_to(join.resolve()):
        raise UsageError("--out lies among the plans that are joined. Choose another.")
    if here:
        project = _with_this_machine(project, selection)
    limit = GITHUB_JOBS if form or not shards else MAX_SHARDS
    if shards and shards > limit:
        progress.notice(f"GitHub runs at most {limit} jobs of a matrix, so the plan has no more shards.")
    with writing_to(folder, progress):
        refuse_to_overwrite(folder, [PLAN_NAME])
        # If planning fails, last night's plan must not be run as tonight's.
        with writable(folder):
            (folder / PLAN_NAME).unlink(missing_ok=True)
        if join:
            plan = _joined(join, _chosen_runners(project, selection), form)
        else:
            earlier = [baseline] if baseline else [folder, project.out_folder(None)]
            durations = _durations(earlier, baseline, progress)
            plan = _resolved(project, selection, backend, durations, shards, limit, progress)
        write_atomically(folder / PLAN_NAME, plan.text())

    for line in account(plan):
        say(console, line)
    say(
        console,
        f"Plan: {shown(folder / PLAN_NAME)}. Run each shard with --plan and --shard I/{plan.shard_count}.",
    )
    if form:
        click.echo(matrix_of_shards(plan))
    return ExitCode.OK


def _chosen_runners(project: Project, selection: Selection) -> list[str]:
    names = [runner.name for runner in project.runners]
    patterns = selection.runners or ("*",)
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise UsageError(f"no runner {pattern!r} in matrix.yaml. {suggestion(pattern, names)}")
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]


def _runners_with_cells(
    project: Project, selection: Selection, backend: str | None, progress: Progress
) -> list[Runner]:
    with using_cache(), progress.showing():
        cells = select_cells(project, Resolver(project, progress), selection, backend)
    if not cells:
        raise SetupError(NOTHING_TO_PLAN)
    return list(dict.fromkeys(cell.runner for cell in cells))


def _with_this_machine(project: Project, selection: Selection) -> Project:
    """Return the project with this machine's free memory as the runner's, unless matrix.yaml gives that."""
    names = _chosen_runners(project, selection)
    if len(names) > 1:
        raise UsageError(f"--here is for one runner. Name it with --runner: {', '.join(names)}.")
    runners = []
    for runner in project.runners:
        if runner.name in names and runner.memory is None:
            runner = replace(runner, memory=usable_memory())
        runners.append(runner)
    return replace(project, runners=tuple(runners))


def _resolved(
    project: Project,
    selection: Selection,
    backend: str | None,
    durations: dict[CellKey, float],
    shards: int | None,
    limit: int,
    progress: Progress,
) -> Plan:
    resolver = Resolver(project, progress)
    chosen = _chosen_runners(project, selection)
    others = tuple(runner.name for runner in project.runners if runner.name not in chosen)
    with using_cache(), progress.showing():
        cells = select_cells(project, resolver, selection, backend)
        left_out = []
        if others:
            left_out = select_cells(project, resolver, replace(selection, runners=others), backend)
        return make_plan(cells, left_out, selection, resolver, durations, shards, limit)


def _joined(folder: Path, runners: list[str], form: str | None) -> Plan:
    # GitHub unpacks a single artifact without a folder of its own.
    paths = sorted([*folder.glob(PLAN_NAME), *folder.glob(f"*/{PLAN_NAME}")])
    if not paths:
        raise SetupError(f"there is no {PLAN_NAME} in {shown(folder)} or its folders, so nothing is joined")
    plan = join_plans({shown(path): read_plan(path) for path in paths}, runners)
    if form and len(plan.shards) > GITHUB_JOBS:
        raise UsageError(
            f"the plans have {len(plan.shards)} shards, and GitHub runs at most {GITHUB_JOBS} jobs "
            "of a matrix. Plan each runner with fewer --shards."
        )
    return plan


def _durations(folders: list[Path], named: Path | None, activity: Activity) -> dict[CellKey, float]:
    """They only balance the shards, so a plan can do without."""
    for path in (folder if folder.is_file() else folder / RESULTS_NAME for folder in folders):
        if named or path.exists():
            try:
                cells = read_results(path, "The shards are balanced without its durations.").cells
                return {cell.key: cell.seconds for cell in cells if cell.ran}
            except NewerFormat:
                raise
            except UsageError as failure:
                activity.notice(str(failure))
    return {}
