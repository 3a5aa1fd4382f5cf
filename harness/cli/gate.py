"""repro gate"""

import os
from pathlib import Path
from typing import Any

import click

from harness.cli.gate_options import WithPytestArguments, as_settings, reports_of, settings_options
from harness.cli.program import typed_command
from harness.cli.selection import jobs_option, matrix_option, out_option
from harness.core.errors import ExitCode
from harness.formats.gate import EXIT_CODES
from harness.reporters.gate_annotations import annotations
from harness.reporters.gate_terminal import print_gate
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console
from harness.workflows.gate.workflow import Typed, gate


@click.command(
    "gate",
    cls=WithPytestArguments,
    options_metavar="[OPTIONS] [-- PYTEST_ARGUMENT...]",
    epilog='Example: repro gate --from requirements.txt --upgrade "tensorflow==2.17.0" --tests tests/',
)
@settings_options()
@click.option("--reuse", is_flag=True, help="Keep the cases' results in --out whose inputs are unchanged.")
@click.option("--verbose", is_flag=True, help="Print each finding, the assumptions and the pins too.")
@jobs_option
@matrix_option
@out_option
def command(
    reuse: bool,
    verbose: bool,
    jobs: int | None,
    matrix: Path | None,
    out: Path | None,
    **given: Any,
) -> ExitCode:
    """Say whether an upgrade brings in known bugs, or breaks your code, scripts, models, tests or checks."""
    folder, options = reports_of(out, matrix), as_settings(given)
    where = {"--matrix": matrix, "--out": out}
    typed = Typed(
        typed_command("bisect", where),
        typed_command("gate", where),
        typed_command("new", {"--matrix": matrix}),
        options,
    )
    outcome, interrupted = gate(typed, matrix, folder, jobs, reuse, Progress(make_console(stderr=True)))
    print_gate(make_console(), outcome, folder, verbose)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        for line in annotations(outcome, Path(os.environ.get("GITHUB_WORKSPACE", "."))):
            click.echo(line)
    return ExitCode.INTERRUPTED if interrupted else EXIT_CODES[outcome.verdict]
