"""The entry point of the GitHub action: action.yml calls `python -m harness.cli.action STEP`."""

import sys
from pathlib import Path

import click

from harness.core.errors import ExitCode, SetupError, UsageError
from harness.core.message_paths import shorten_paths_from
from harness.core.text import without_ci_commands
from harness.reporters.gate_annotations import annotation
from harness.workflows.action import steps


@click.command()
@click.argument("step", type=click.Choice(["prepare", "run"]))
def command(step: str) -> None:
    """Run one step of the GitHub action."""
    try:
        here = Path.cwd()
        shorten_paths_from(here)
        if step == "prepare":
            steps.prepare(here, _print_message, _print_warning)
        else:
            sys.exit(steps.run(here))
    except UsageError as failure:
        click.echo(annotation("error", str(failure)))
        sys.exit(ExitCode.USAGE)
    except (SetupError, OSError) as failure:
        click.echo(annotation("error", str(failure)))
        sys.exit(ExitCode.INCONCLUSIVE)


def _print_message(message: str) -> None:
    click.echo(without_ci_commands(message))


def _print_warning(message: str) -> None:
    click.echo(annotation("warning", message))


if __name__ == "__main__":
    command()
