"""repro show"""

from pathlib import Path

import click

from harness.cli.program import program
from harness.cli.selection import cases_argument, matrix_option
from harness.core.errors import ExitCode, shown
from harness.core.model import REPORTED
from harness.project.cells import chosen_cases
from harness.project.loading import load_project
from harness.reporters.description import aligned, catalog_page, full_rows
from harness.reporters.terminal import make_console, say


@click.command("show", epilog="Example: repro show perreplica_conversion")
@cases_argument
@click.option("--markdown", is_flag=True, help="Print a page of the cases, with a row for each.")
@matrix_option
def command(cases: tuple[str, ...], markdown: bool, matrix: Path | None) -> ExitCode:
    """Say what a case is about. With no CASE, list them all."""
    project, console = load_project(matrix, for_lookup=True), make_console()
    chosen = chosen_cases(project.cases, cases)
    if markdown:
        click.echo(catalog_page(chosen))
    elif not cases:
        width = max((len(case.name) for case in chosen), default=0)
        for case in chosen:
            say(console, f"{case.name:{width}}  {case.title}{' (simulated)' * bool(case.simulated)}")
    else:
        for index, case in enumerate(chosen):
            run = [*program(), "run", case.name, "--stack", REPORTED]
            run += ["--matrix", str(matrix)] if matrix else []
            say(console, "\n" * bool(index) + f"{case.name}: {case.title}", "bold")
            say(console, "\n".join(aligned(full_rows(case, shown(project.scripts[case.name]), run))))
    return ExitCode.OK
