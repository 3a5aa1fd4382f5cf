"""The `repro render` command."""

from functools import partial
from pathlib import Path

import click

from harness.backends.docker.dockerfile import DEFAULT_BASE, check_base
from harness.cli.image_files import check_option, update_image_files
from harness.cli.shared_options import matrix_option
from harness.core.errors import ExitCode
from harness.workflows.render import render_changes


@click.command("render", epilog="Example: repro render --base ubuntu:22.04")
@check_option
@click.option("--base", metavar="IMAGE", help=f"Debian or Ubuntu. Default: the last one, or {DEFAULT_BASE}.")
@matrix_option
def command(*, check: bool, base: str | None, matrix: Path | None) -> ExitCode:
    """Write a Dockerfile beside every lock, and any lock that is missing."""
    if base:
        base = check_base(base)
    return update_image_files("render", matrix, partial(render_changes, base=base), check=check)
