"""The `repro report` command."""

from pathlib import Path

import click

from harness.cli.program import program
from harness.cli.shared_options import out_option
from harness.core.errors import ExitCode, shown
from harness.formats.plan import PLAN_NAME
from harness.project.loading import reports_folder
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console, print_changes, print_report, print_verdict
from harness.workflows.report import merge_reports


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
    console = make_console()
    here = Path.cwd()
    folder = here / out if out else reports_folder(here)
    results = merge_reports(folders, plan_file, baseline, folder, here, Progress(console))
    run_command = [*program(), "run"]
    if plan_file:
        run_command += ["--plan", shown(folder / PLAN_NAME)]
    print_report(console, results, folder, run_command)
    print_changes(console, results, folder, program())
    print_verdict(console, results, folder, results.exit_code)
    return results.exit_code
