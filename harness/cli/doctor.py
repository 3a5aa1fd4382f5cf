"""repro doctor"""

from pathlib import Path

import click

from harness.cli.selection import matrix_option
from harness.core.errors import ExitCode
from harness.project.loading import load_project
from harness.reporters.terminal import make_console, say
from harness.workflows.doctor import check_up

_STYLES = {"ok": "", "warning": "yellow", "problem": "bold red"}


@click.command(
    "doctor", epilog="Exits 3 if it finds something that would stop a run.\n\nExample: repro doctor"
)
@matrix_option
def command(matrix: Path | None) -> ExitCode:
    """Check that this machine can run the project."""
    console, code = make_console(), ExitCode.OK
    for check in check_up(load_project(matrix)):
        say(console, f"{check.level:8} {check.topic:10} {check.text}", _STYLES[check.level])
        if check.level == "problem":
            code = ExitCode.INCONCLUSIVE
    return code
