"""The `repro doctor` command."""

from pathlib import Path

import click

from harness.cli.shared_options import matrix_option
from harness.core.errors import ExitCode
from harness.project.loading import load_project
from harness.reporters.terminal import make_console, say
from harness.workflows.doctor import check_machine

_STYLES = {"ok": "", "warning": "yellow", "problem": "bold red"}


@click.command(
    "doctor", epilog="Exits 3 if it finds something that would stop a run.\n\nExample: repro doctor"
)
@matrix_option
def command(matrix: Path | None) -> ExitCode:
    """Check that this machine can run the project."""
    console = make_console()
    exit_code = ExitCode.OK
    for check in check_machine(load_project(matrix, here=Path.cwd())):
        say(console, f"{check.level:8} {check.topic:10} {check.text}", _STYLES[check.level])
        if check.level == "problem":
            exit_code = ExitCode.INCONCLUSIVE
    return exit_code
