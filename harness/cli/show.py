"""The `repro show` command."""

from collections.abc import Sequence
from pathlib import Path

import click
from rich.console import Console

from harness.cli.program import program
from harness.cli.shared_options import cases_argument, matrix_option
from harness.core.errors import ExitCode, shown
from harness.core.model import REPORTED, Case
from harness.project.cells import chosen_cases
from harness.project.loading import Project, load_project
from harness.reporters.description import aligned, catalog_page, full_rows
from harness.reporters.terminal import make_console, say


@click.command("show", epilog="Example: repro show perreplica_conversion")
@cases_argument
@click.option("--markdown", is_flag=True, help="Print a page of the cases, with a row for each.")
@matrix_option
def command(*, cases: tuple[str, ...], markdown: bool, matrix: Path | None) -> ExitCode:
    """Say what a case is about. With no CASE, list them all."""
    project = load_project(matrix, here=Path.cwd(), for_lookup=True)
    console = make_console()
    chosen = chosen_cases(project.cases, cases)
    if markdown:
        click.echo(catalog_page(chosen))
    elif cases:
        _print_in_full(console, chosen, project, matrix)
    else:
        _print_titles(console, chosen)
    return ExitCode.OK


def _print_titles(console: Console, cases: Sequence[Case]) -> None:
    width = max((len(case.name) for case in cases), default=0)
    for case in cases:
        line = f"{case.name:{width}}  {case.title}"
        if case.simulated:
            line += " (simulated)"
        say(console, line)


def _print_in_full(console: Console, cases: Sequence[Case], project: Project, matrix: Path | None) -> None:
    for index, case in enumerate(cases):
        run_command = [*program(), "run", case.name, "--stack", REPORTED]
        if matrix:
            run_command += ["--matrix", str(matrix)]
        if index > 0:
            say(console, "")
        say(console, f"{case.name}: {case.title}", "bold")
        rows = full_rows(case, shown(project.scripts[case.name]), run_command)
        say(console, "\n".join(aligned(rows)))
