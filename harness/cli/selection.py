"""The options that choose a project and its cells, which commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

from harness.errors import UsageError, suggestion
from harness.inputs.project import Project
from harness.model import CURRENT, REPORTED, Cell, Stack
from harness.plan import Selection, plan, unknown_stacks
from harness.pythons import choose_python
from harness.resolve.resolver import Resolver

Function = TypeVar("Function", bound=Callable[..., object])
BACKENDS = ("local", "current")

matrix_option = click.option(
    "--matrix",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The project's matrix.yaml. Default: the one in this folder or a parent, else the catalog's.",
)


def selection_options(function: Function) -> Function:
    options = [
        click.argument("cases", nargs=-1, metavar="[CASE]..."),
        click.option("--stack", "stacks", multiple=True, metavar="NAME", help="A group, a stack or a glob."),
        click.option("--runner", "runners", multiple=True, metavar="NAME", help="A runner of matrix.yaml."),
        click.option("--variant", "variants", multiple=True, metavar="NAME", help="`bug` or a workaround."),
        click.option("--backend", type=click.Choice(BACKENDS), help="Where scripts execute. Default: local."),
        matrix_option,
    ]
    for option in reversed(options):
        function = option(function)
    return function


def make_selection(
    cases: tuple[str, ...], stacks: tuple[str, ...], runners: tuple[str, ...], variants: tuple[str, ...]
) -> Selection:
    # A shell completes a case to repros/NAME.py.
    names = tuple(Path(case).stem if case.endswith(".py") else case for case in cases)
    return Selection(names, stacks, runners, variants)


def select_cells(
    project: Project, resolver: Resolver, selection: Selection, backend: str | None
) -> list[Cell]:
    if backend == CURRENT:
        if selection.stacks:
            raise UsageError(
                "--stack does not go with --backend current, whose one stack is what is installed."
            )
        stack = Stack(CURRENT, CURRENT, choose_python(""))
        return plan(project.cases, [stack], project.runners, selection, with_reported=False)

    stacks = resolver.stacks(filter(selection.may_reach, project.groups))
    for pattern in unknown_stacks(selection.stacks, stacks):
        names = [REPORTED, *(group.name for group in project.groups), *(stack.name for stack in stacks)]
        raise UsageError(
            f"no stack {pattern!r}. {suggestion(pattern, names)}", project.matrix, project.stacks_line
        )
    return plan(project.cases, stacks, project.runners, selection)
