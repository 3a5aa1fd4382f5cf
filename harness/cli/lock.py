"""The `repro lock` command."""

from pathlib import Path

import click

from harness.cli.image_files import check_option, update_image_files
from harness.cli.shared_options import matrix_option
from harness.core.errors import ExitCode
from harness.workflows.lock import lock_changes


@click.command("lock", epilog="Example: repro lock --check")
@check_option
@matrix_option
def command(*, check: bool, matrix: Path | None) -> ExitCode:
    """Write the exact pins of every dated environment to images/."""
    return update_image_files("lock", matrix, lock_changes, check=check)
