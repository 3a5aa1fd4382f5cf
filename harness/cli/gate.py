"""The `repro gate` command."""

import os
from pathlib import Path
from typing import Any

import click

from harness.cli.gate_options import WithPytestArguments, chosen_out_folder, given_settings, settings_options
from harness.cli.program import command_words
from harness.cli.shared_options import jobs_option, last_report_option, matrix_option, out_option
from harness.core.errors import ExitCode, UsageError
from harness.formats.gate import EXIT_CODES
from harness.probes.registry import KINDS
from harness.reporters.gate_annotations import annotations
from harness.reporters.gate_terminal import print_gate
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console
from harness.workflows.gate.options import GateOptions
from harness.workflows.gate.workflow import gate


@click.command(
    "gate",
    cls=WithPytestArguments,
    options_metavar="[OPTIONS] [-- PYTEST_ARGUMENT...]",
    epilog='Example: repro gate --from requirements.txt --upgrade "tensorflow==2.17.0" --tests tests/',
)
@settings_options()
@click.option(
    "--failed", is_flag=True, help="Run only what blocked in --out, and the whole gate once that passes."
)
@last_report_option
@click.option(
    "--explain", is_flag=True, help="Look for blame and remedies with no time limit, also in other releases."
)
@click.option("--reuse", is_flag=True, help="Keep the cases' results in --out whose inputs are unchanged.")
@click.option("--verbose", is_flag=True, help="Print each finding, the assumptions and the pins too.")
@jobs_option
@matrix_option
@out_option
def command(
    *,
    failed: bool,
    last_report: Path | None,
    explain: bool,
    reuse: bool,
    verbose: bool,
    jobs: int | None,
    matrix: Path | None,
    out: Path | None,
    **options: Any,
) -> ExitCode:
    """Say whether an upgrade brings in known bugs, or breaks your code, scripts, models, tests or checks."""
    if last_report and not failed:
        raise UsageError("--last-report goes with --failed.")
    folder = chosen_out_folder(out, matrix)
    path_options = {"--matrix": matrix, "--out": out}
    gate_options = GateOptions(
        here=Path.cwd(),
        settings=given_settings(options),
        matrix=matrix,
        jobs=jobs,
        reuse=reuse,
        bisect=command_words("bisect", path_options),
        gate=command_words("gate", path_options),
        new=command_words("new", {"--matrix": matrix}),
        failed=failed,
        last_report=last_report,
        explain=explain,
    )
    report, interrupted = gate(gate_options, folder, Progress(make_console(stderr=True)))
    print_gate(make_console(), report, KINDS, folder, verbose=verbose)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        workspace = gate_options.here / os.environ.get("GITHUB_WORKSPACE", ".")
        for line in annotations(report, gate_options.here, workspace):
            click.echo(line)
    return ExitCode.INTERRUPTED if interrupted else EXIT_CODES[report.verdict]
