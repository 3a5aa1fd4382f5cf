"""repro upgrade"""

from pathlib import Path
from typing import Any

import click

from harness.cli.gate_options import WithPytestArguments, as_settings, reports_of, settings_options
from harness.cli.program import typed_command
from harness.cli.selection import jobs_option, matrix_option, out_option
from harness.core.errors import ExitCode
from harness.formats.upgrade import EXIT_CODES
from harness.probes.registry import AllSettings
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console
from harness.reporters.upgrade import print_upgrade
from harness.workflows.upgrade.workflow import INTERRUPTED, UpgradeOptions, upgrade

_SETTINGS = {str(field.alias) for field in AllSettings.model_fields.values()} - {"to", "upgrade"}
_TEXTS = {
    "hold": "A package that may not move.",
    "to-python": "Find the newest versions that work on this Python.",
    "to-date": "Take no release that came out later. Default: today.",
    "fresh": "Start anew, with no answer of an earlier run.",
}
LONGEST_BUDGET = 1e6


@click.command(
    "upgrade",
    cls=WithPytestArguments,
    options_metavar="[OPTIONS] [-- PYTEST_ARGUMENT...]",
    epilog="Example: repro upgrade --tests tests/ --write",
)
@click.argument("packages", nargs=-1, metavar="[PACKAGE...]")
@click.option("--write", is_flag=True, help="Change your dependency file to the result.")
@click.option(
    "--budget",
    metavar="MINUTES",
    type=click.FloatRange(0, LONGEST_BUDGET, min_open=True),
    help="Stop after this long, with the best set proved so far.",
)
@settings_options(_SETTINGS, _TEXTS)
@jobs_option
@matrix_option
@out_option
def command(
    packages: tuple[str, ...],
    write: bool,
    budget: float | None,
    jobs: int | None,
    matrix: Path | None,
    out: Path | None,
    **given: Any,
) -> ExitCode:
    """Find the newest versions that work for your code, and prove them with the gate."""
    folder, where = reports_of(out, matrix), {"--matrix": matrix, "--out": out}
    programs = typed_command("upgrade", where), typed_command("gate", where)
    asked = UpgradeOptions(*programs, packages, as_settings(given), budget, write)
    outcome = upgrade(asked, matrix, folder, jobs, Progress(make_console(stderr=True), brief=True))
    print_upgrade(make_console(), outcome, folder)
    if outcome.stopped == INTERRUPTED:
        return ExitCode.INTERRUPTED
    return ExitCode.INCONCLUSIVE if outcome.problems else EXIT_CODES[outcome.verdict]
