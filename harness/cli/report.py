"""repro report"""

from pathlib import Path

import click

from harness.cli.program import program
from harness.cli.selection import out_option
from harness.core.errors import ExitCode, NewerFormat, UsageError, shown
from harness.execution.job_log import remove_logs
from harness.formats.changes import compared
from harness.formats.merge import Merged, merge
from harness.formats.plan import PLAN_NAME, plan_path, read_plan
from harness.formats.results import FILE_NAME, Results, read_results
from harness.project.loading import reports_folder
from harness.reporters.files import REPORT_NAMES, write_reports
from harness.reporters.ownership import refuse_to_overwrite
from harness.reporters.terminal import make_console, print_changes, print_report, print_verdict, say
from harness.system.files import decode, write_atomically
from harness.workflows.out_folder import claim, logged_in, replacing_reports, writable
from harness.workflows.report import ResultFolders, read_folders, with_logs


@click.command("report", epilog="Example: repro report shards/* --plan plan/plan.json --baseline last-night")
@click.argument("folders", nargs=-1, required=True, metavar="DIR...", type=click.Path(path_type=Path))
@click.option(
    "--plan",
    "plan_file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Check that each of the plan's cells has exactly one result.",
)
@click.option(
    "--baseline", type=click.Path(path_type=Path), metavar="DIR", help="The report to compare with."
)
@out_option
def command(
    folders: tuple[Path, ...], plan_file: Path | None, baseline: Path | None, out: Path | None
) -> ExitCode:
    """Merge stored results into one report, and say what changed since a baseline."""
    console, folder = make_console(), out.absolute() if out else reports_folder()
    plan = read_plan(plan_file) if plan_file else None
    stored = read_folders(folders, folder)
    if not stored.parts and plan is None:
        raise UsageError(f"there are no results to report. {' '.join(stored.unreadable)}")

    earlier, problems = None, list(stored.unreadable)
    if baseline:
        path = baseline if baseline.is_file() else baseline / FILE_NAME
        if path.exists():
            earlier = _read_baseline(path, problems)
        else:
            say(console, f"note: there is no baseline in {baseline}, so nothing is compared.", "yellow")
    merged = merge(stored.parts, problems, plan)
    _check_nothing_is_lost(stored, merged, folder)
    if earlier and earlier.run_id and earlier.run_id == merged.results.run_id:
        say(console, "note: the baseline is a report of this same run.", "yellow")

    refuse_to_overwrite(folder, [*REPORT_NAMES, *[PLAN_NAME] * bool(plan_file)])
    outdated = logged_in(folder)
    claim(folder)
    with writable(folder), replacing_reports(folder):
        results = with_logs(merged, stored, folder)
        results = compared(results, earlier) if earlier else results
        if plan_file:
            write_atomically(folder / PLAN_NAME, decode(plan_path(plan_file).read_bytes(), plan_file))
        write_reports(folder, results)
    remove_logs(folder, outdated.difference(cell.key for cell in results.cells if cell.log))

    planned = ["--plan", shown(folder / PLAN_NAME)] if plan else []
    print_report(console, results, folder, [*program(), "run", *planned])
    print_changes(console, results, folder, program())
    print_verdict(console, results, folder, results.exit_code)
    return results.exit_code


def _read_baseline(path: Path, problems: list[str]) -> Results | None:
    """A damaged baseline must not cost tonight's report, which is the next night's baseline."""
    try:
        return read_results(path, "Nothing was compared with this baseline.")
    except NewerFormat:
        raise
    except UsageError as failure:
        problems.append(str(failure))
        return None


def _check_nothing_is_lost(stored: ResultFolders, merged: Merged, out: Path) -> None:
    """One run may be reported in place. Merged into a shard's folder, the rest would next look doubled."""
    inside = [name for name, folder in stored.folders.items() if folder.resolve() == out.resolve()]
    whole = (
        len(stored.folders) == 1
        and merged.origins
        and not any(run.shard and run.shard[1] > 1 for _, run in stored.parts)
    )
    if inside and (out / FILE_NAME).exists() and not whole:
        raise UsageError("holds results that the report would replace. Choose another --out.", out)
