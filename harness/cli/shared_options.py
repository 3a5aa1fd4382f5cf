"""The options that several commands share, such as those that choose a project and its cells."""

import functools
from collections.abc import Callable
from pathlib import Path

import click

from harness.backends import BACKENDS
from harness.cli.completion import case_names, runner_names, stack_names, variant_names
from harness.core.errors import ExitCode
from harness.core.selection import Selection

Names = tuple[str, ...]

cases_argument = click.argument(
    "cases",
    nargs=-1,
    metavar="[CASE]...",
    shell_complete=case_names,
    callback=lambda _, __, arguments: tuple(map(case_name, arguments)),
)
backend_option = click.option(
    "--backend", type=click.Choice(BACKENDS), help="Where scripts execute. Default: local."
)
matrix_option = click.option(
    "--matrix",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The project's matrix.yaml. Default: the one in this folder or a parent, else the catalog's.",
)
out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Default: the project's reports/, or .reports/ where setuptools would take that for a package.",
)
last_report_option = click.option(
    "--last-report",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Go on from the report in this folder, and not from that in --out.",
)
jobs_option = click.option(
    "--jobs", "-j", type=click.IntRange(1, 1024), metavar="N", help="Cells at once. Default: the CPUs."
)


def selection_options(function: Callable[..., ExitCode]) -> Callable[..., ExitCode]:
    """Add the options that select cells. The command receives `selection`, `backend` and `matrix`."""
    names_option = functools.partial(click.option, multiple=True, metavar="NAME")

    @cases_argument
    @names_option("--stack", "stacks", shell_complete=stack_names, help="A group, a stack or a glob.")
    @names_option("--runner", "runners", shell_complete=runner_names, help="A runner of matrix.yaml.")
    @names_option("--variant", "variants", shell_complete=variant_names, help="`bug` or a workaround.")
    @backend_option
    @matrix_option
    @functools.wraps(function)
    def command(cases: Names, stacks: Names, runners: Names, variants: Names, **options: object) -> ExitCode:
        return function(selection=Selection(cases, stacks, runners, variants), **options)

    return command


def case_name(argument: str) -> str:
    """Return the name of a case, also where a shell has completed it to repros/NAME.py."""
    return Path(argument).stem if argument.endswith(".py") else argument
