"""The `repro init` command."""

import shlex
from pathlib import Path

import click
from rich.console import Console

from harness.cli.program import program
from harness.core.errors import ExitCode, UsageError, shown
from harness.project.default_out import default_out
from harness.project.loading import MATRIX
from harness.reporters.terminal import make_console, say
from harness.system.secrecy import redacted
from harness.system.source_files import repository_of
from harness.workflows.authoring.scaffold import (
    WORKFLOW,
    create_file,
    harness_address,
    packaging_warning,
    project_files,
)


@click.command("init", epilog="Example: repro init --harness git+https://example.org/repro-matrix@COMMIT")
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--harness", metavar="SPEC", help="What the workflow installs. Default: the URL that this one came from."
)
def command(folder: Path, harness: str | None) -> ExitCode:
    """Write a matrix, an example, the nightly workflow and the editor schema. Overwrites nothing."""
    if harness and harness.startswith(("http", "git+http")) and redacted(harness) != harness:
        raise UsageError("--harness would put its credentials into a file that is committed. Leave them out.")
    console = make_console()
    folder = folder.absolute()
    harness = harness or harness_address()
    written = _create_missing(folder, project_files(harness), console)
    # A folder that is there already holds the team's own files.
    reports = default_out(folder)
    if not reports.exists():
        _create_missing(folder, {f"{reports.name}/.gitignore": "*\n"}, console)

    if warning := packaging_warning(folder):
        say(console, f"\n{warning}", "yellow")
    if WORKFLOW in written:
        _print_workflow_advice(console, folder, harness)
    next_command = [*program(), "run"]
    if folder != Path.cwd():
        next_command += ["--matrix", shown(folder / MATRIX)]
    say(console, f"\nNext: {shlex.join(next_command)}")
    return ExitCode.OK


def _print_workflow_advice(console: Console, folder: Path, harness: str | None) -> None:
    """Say what the user still has to do before the new workflow can run."""
    if not harness:
        remedy = "Set the repository variable REPRO_HARNESS to its git URL, as git+https://HOST/PATH@COMMIT."
        say(console, f"\nThe workflow has to install this program. {remedy}", "yellow")
    say(console, "To install a private copy, the workflow needs the secret REPRO_HARNESS_SECRET.")
    if repository_of(folder) != folder:
        remedy = "Move it there, and give its `repro plan` and `repro run` --matrix."
        say(console, f"\nGitHub reads workflows only at the top of a repository. {remedy}", "yellow")


def _create_missing(folder: Path, files: dict[str, str], console: Console) -> list[str]:
    """Write those of the files that do not exist, and return their names."""
    written = []
    for name, text in files.items():
        if create_file(folder / name, text):
            written.append(name)
            say(console, f"wrote {shown(folder / name)}")
        else:
            say(console, f"kept  {shown(folder / name)}")
    return written
