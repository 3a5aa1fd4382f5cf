"""Selects a project's cells, for a command or for pytest."""

from harness.core.errors import UsageError, suggestion
from harness.core.model import CURRENT, REPORTED, Cell, Stack
from harness.core.pythons import choose_python
from harness.core.selection import Selection
from harness.project.cells import cells_of, check_size, unknown_stacks
from harness.project.loading import Project
from harness.resolve.resolver import Resolver


def select_cells(
    project: Project, resolver: Resolver, selection: Selection, backend: str | None
) -> list[Cell]:
    """Return the selected cells. Raise UsageError if the selection names a stack that does not exist."""
    if backend == CURRENT:
        if selection.stacks:
            raise UsageError(
                "--stack does not go with --backend current, whose one stack is what is installed."
            )
        stack = Stack(CURRENT, CURRENT, choose_python(""))
        return cells_of(project.cases, [stack], project.runners, selection, with_reported=False)

    groups = list(filter(selection.may_reach, project.groups))
    check_size(groups, selection, project.cases, project.runners)
    stacks = resolver.stacks(groups)
    for pattern in unknown_stacks(selection.stacks, stacks):
        names = [REPORTED, *(group.name for group in project.groups), *(stack.name for stack in stacks)]
        raise UsageError(
            f"no stack {pattern!r}. {suggestion(pattern, names)}", project.matrix, project.stacks_line
        )
    return cells_of(project.cases, stacks, project.runners, selection)
