"""repro gate"""

import os
from pathlib import Path
from typing import Any

import click

from harness.cli.gate_options import as_settings, settings_options
from harness.cli.program import typed_command
from harness.cli.selection import jobs_option, matrix_option, out_option
from harness.core.errors import ExitCode
from harness.formats.gate import EXIT_CODES
from harness.project.loading import reports_folder
from harness.reporters.gate_annotations import annotations
from harness.reporters.gate_terminal import print_gate
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console
from harness.workflows.gate.workflow import Typed, gate


class _GateCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--upgrade a b` is `--upgrade a --upgrade b`, and only what follows `--` is pytest's."""
        end = args.index("--") if "--" in args else len(args)
        ctx.meta["pytest-args"], spelled = tuple(args[end + 1 :]), list[str]()
        for word in args[:end]:
            continues = spelled[-2:-1] == ["--upgrade"] and not word.startswith("-")
            spelled += ["--upgrade", word] if continues else [word]
        return super().parse_args(ctx, spelled)


@click.command(
    "gate",
    cls=_GateCommand,
    options_metavar="[OPTIONS] [-- PYTEST_ARGUMENT...]",
    epilog='Example: repro gate --from requirements.txt --upgrade "tensorflow==2.17.0" --tests tests/',
)
@settings_options()
@click.option("--reuse", is_flag=True, help="Keep the cases' results in --out whose inputs are unchanged.")
@click.option("--verbose", is_flag=True, help="Print each finding, the assumptions and the pins too.")
@jobs_option
@matrix_option
@out_option
@click.pass_context
def command(
    context: click.Context,
    /,
    reuse: bool,
    verbose: bool,
    jobs: int | None,
    matrix: Path | None,
    out: Path | None,
    **given: Any,
) -> ExitCode:
    """Say whether an upgrade brings in known bugs, or breaks your code, scripts, models, tests or checks."""
    folder = out.absolute() if out else matrix.absolute().parent / "reports" if matrix else reports_folder()
    options = as_settings(given) | (
        {"pytest-args": list(rest)} if (rest := context.meta["pytest-args"]) else {}
    )
    where = {"--matrix": matrix, "--out": out}
    typed = Typed(typed_command("bisect", where), typed_command("gate", where), options)
    outcome, interrupted = gate(typed, matrix, folder, jobs, reuse, Progress(make_console(stderr=True)))
    print_gate(make_console(), outcome, folder, verbose)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        for line in annotations(outcome, Path(os.environ.get("GITHUB_WORKSPACE", "."))):
            click.echo(line)
    return ExitCode.INTERRUPTED if interrupted else EXIT_CODES[outcome.verdict]
