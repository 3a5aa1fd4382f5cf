"""repro plan"""

import json
import math
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import click

from harness.cli.selection import out_option, selection_options
from harness.core.activity import Activity
from harness.core.errors import ExitCode, NewerFormat, UsageError, shown
from harness.core.model import CURRENT, CellKey, label
from harness.core.selection import Selection
from harness.core.text import counted
from harness.formats.plan import PLAN_NAME, Plan
from harness.formats.results import MAX_SHARDS, RESULTS_NAME, read_results
from harness.project.loading import load_project
from harness.reporters.ownership import refuse_to_overwrite
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console, say
from harness.resolve.resolver import Resolver
from harness.system.cache import using_cache
from harness.system.files import write_atomically
from harness.workflows.out_folder import writable, writing_to
from harness.workflows.plan import make_plan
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
@out_option
def command(
    selection: Selection,
    backend: str | None,
    matrix: Path | None,
    shards: int | None,
    form: str | None,
    baseline: Path | None,
    out: Path | None,
) -> ExitCode:
    """Resolve every cell once, and divide the cells into shards for `repro run --plan`."""
    if backend == CURRENT:
        raise UsageError("--backend current has nothing to plan: its one stack is what is installed.")
    project, console = load_project(matrix, selection.cases), make_console(stderr=True)
    folder = project.out_folder(out)
    progress = Progress(console)
    resolver = Resolver(project, progress)
    limit = GITHUB_JOBS if form or not shards else MAX_SHARDS
    if shards and shards > limit:
        progress.notice(f"GitHub runs at most {limit} jobs of a matrix, so the plan has no more shards.")
    earlier = [baseline] if baseline else [folder, project.out_folder(None)]
    durations = _durations(earlier, baseline, progress)
    others = tuple(
        runner.name
        for runner in project.runners
        if selection.runners and not any(fnmatchcase(runner.name, name) for name in selection.runners)
    )
    with writing_to(folder, progress):
        refuse_to_overwrite(folder, [PLAN_NAME])
        # If planning fails, last night's plan must not be run as tonight's.
        with writable(folder):
            (folder / PLAN_NAME).unlink(missing_ok=True)
        with using_cache(), progress.showing():
            cells = select_cells(project, resolver, selection, backend)
            left_out = []
            if others:
                left_out = select_cells(project, resolver, replace(selection, runners=others), backend)
            plan = make_plan(cells, left_out, selection, resolver, durations, shards, limit)
        write_atomically(folder / PLAN_NAME, plan.text())

    for line in _account(plan, others):
        say(console, line)
    say(
        console,
        f"Plan: {shown(folder / PLAN_NAME)}. Run each shard with --plan and --shard I/{plan.shard_count}.",
    )
    if form:
        click.echo(json.dumps({"include": _github_jobs(plan)}))
    return ExitCode.OK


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


def _account(plan: Plan, others: tuple[str, ...]) -> list[str]:
    lines = [
        f"Shard {shard.number} ({shard.runner}): {counted(shard.cells, 'cell')}, "
        f"about {math.ceil(shard.seconds / 60)} min"
        for shard in plan.shards
    ]
    if len(plan.shards) < plan.shard_count:
        lines.append(
            f"Only {len(plan.shards)} of the {plan.shard_count} shards have work, because an environment's "
            "cells stay together. The others need not be run."
        )
    unresolved: dict[str, list[CellKey]] = {}
    for cell in plan.cells:
        if cell.error is not None:
            unresolved.setdefault(cell.error, []).append(cell.key)
    for reason, keys in unresolved.items():
        lines.append(f"{counted(len(keys), 'cell')} will be `error`, such as {label(keys[0])}: {reason}")
    return lines + [f"Runner {name} is not requested." for name in others]


def _github_jobs(plan: Plan) -> list[dict[str, object]]:
    gpus = {runner.name: runner.gpus for runner in plan.runners}
    return [
        {
            "number": shard.number,
            "shard": f"{shard.number}/{len(plan.shards)}",
            "runner": shard.runner,
            "labels": shard.labels or (["self-hosted", "gpu"] if gpus[shard.runner] else ["ubuntu-latest"]),
            "downloads": shard.downloads,
            "builds": shard.builds,
        }
        for shard in plan.shards
    ]
