"""The `repro upgrade` command."""

from pathlib import Path
from typing import Any

import click

from harness.cli.gate_options import WithPytestArguments, chosen_out_folder, given_settings, settings_options
from harness.cli.program import command_words
from harness.cli.shared_options import jobs_option, last_report_option, matrix_option, out_option
from harness.core.errors import ExitCode
from harness.formats.upgrade import EXIT_CODES
from harness.probes.registry import AllSettings
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console
from harness.reporters.upgrade import print_upgrade
from harness.workflows.upgrade.workflow import INTERRUPTED, UpgradeOptions, upgrade

_GATE_SETTINGS = {str(field.alias) for field in AllSettings.model_fields.values()} - {"to", "upgrade"}
_HELP_TEXTS = {
    "hold": "A package that may not move.",
    "to-python": "Find the newest versions that work on this Python.",
    "to-date": "Take no release that came out later. Default: today.",
    "fresh": "Start anew, with no answer of an earlier run.",
}
MAX_BUDGET_MINUTES = 1e6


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
    type=click.FloatRange(0, MAX_BUDGET_MINUTES, min_open=True),
    help="Stop after this long, with the best set proved so far.",
)
@last_report_option
@settings_options(_GATE_SETTINGS, _HELP_TEXTS)
@jobs_option
@matrix_option
@out_option
def command(
    *,
    packages: tuple[str, ...],
    write: bool,
    budget: float | None,
    last_report: Path | None,
    jobs: int | None,
    matrix: Path | None,
    out: Path | None,
    **options: Any,
) -> ExitCode:
    """Find the newest versions that work for your code, and prove them with the gate."""
    folder = chosen_out_folder(out, matrix)
    path_options = {"--matrix": matrix, "--out": out}
    upgrade_options = UpgradeOptions(
        here=Path.cwd(),
        packages=packages,
        settings=given_settings(options),
        matrix=matrix,
        jobs=jobs,
        budget=budget,
        write=write,
        last_report=last_report,
        upgrade=command_words("upgrade", path_options),
        gate=command_words("gate", path_options),
    )
    progress = Progress(make_console(stderr=True), brief=True)
    report = upgrade(upgrade_options, folder, progress)
    print_upgrade(make_console(), report, folder)
    if report.stopped == INTERRUPTED:
        return ExitCode.INTERRUPTED
    return ExitCode.INCONCLUSIVE if report.problems else EXIT_CODES[report.verdict]
