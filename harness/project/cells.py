"""Cases, stacks and runners to the cells that were asked for. Pure."""

import math
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from harness.core.errors import UsageError, suggestion
from harness.core.model import BUG, REPORTED, Case, Cell, Runner, Stack, StackGroup
from harness.core.selection import Selection, names_stack

MAX_CELLS = 1_000_000


def check_size(
    groups: Sequence[StackGroup], selection: Selection, cases: Sequence[Case], runners: Sequence[Runner]
) -> None:
    """Before any group is expanded. A range counts as one release, since only an index knows better."""
    chosen = [
        case
        for case in cases
        if not selection.cases or any(fnmatchcase(case.name, one) for one in selection.cases)
    ]
    each, stacks = max(sum(len(case.variants) for case in chosen), 1) * len(runners), 0
    for group in groups:
        stacks += math.prod(
            len(axis.choices) for axis in (group.python, *group.packages) if isinstance(axis.choices, tuple)
        )
        if stacks * each > MAX_CELLS:
            cause = f"stacks.{group.name} takes the matrix past {MAX_CELLS:,} cells. Shorten its lists."
            raise UsageError(cause, group.path, group.line)


def cells_of(
    cases: Sequence[Case],
    stacks: Sequence[Stack],
    runners: Sequence[Runner],
    selection: Selection,
    with_reported: bool = True,
) -> list[Cell]:
    """Selecting a workaround selects its bug too."""
    cases = chosen_cases(cases, selection.cases)
    variants = [variant.name for case in cases for variant in case.variants]
    variant_names = _chosen("variant", selection.variants, variants, "in the selected cases")
    runner_names = _chosen("runner", selection.runners, [runner.name for runner in runners], "in matrix.yaml")
    stacks = [stack for stack in stacks if _is_selected(stack, selection.stacks)]

    cells = []
    for case in cases:
        chosen = [variant for variant in case.variants if variant.name in variant_names]
        if chosen and chosen[0].name != BUG:
            chosen.insert(0, case.variants[0])
        own = [case.reported] if with_reported and _is_selected(case.reported, selection.stacks) else []
        cells += [
            Cell(case.on(stack), variant, stack, runner)
            for stack in (*own, *stacks)
            if not stack.cases or any(fnmatchcase(case.name, one) for one in stack.cases)
            for runner in runners
            if runner.name in runner_names and (case.runners is None or runner.name in case.runners)
            for variant in chosen
        ]
    return cells


def chosen_cases(cases: Sequence[Case], patterns: Sequence[str]) -> list[Case]:
    names = _chosen("case", patterns, [case.name for case in cases], "in repros/")
    return [case for case in cases if case.name in names]


def unknown_stacks(patterns: Iterable[str], stacks: Sequence[Stack]) -> list[str]:
    return [
        pattern
        for pattern in patterns
        if not fnmatchcase(REPORTED, pattern) and not any(_is_selected(stack, [pattern]) for stack in stacks)
    ]


def _is_selected(stack: Stack, patterns: Sequence[str]) -> bool:
    return not patterns or any(
        names_stack(pattern, stack.name, stack.group)
        # The names within a group that could not be expanded are not known.
        or (stack.problem and pattern.startswith(stack.group + "-"))
        for pattern in patterns
    )


def _chosen(kind: str, patterns: Sequence[str], names: Sequence[str], where: str) -> set[str]:
    chosen: set[str] = set()
    for pattern in patterns:
        matches = [name for name in names if fnmatchcase(name, pattern)]
        if not matches:
            raise UsageError(f"no {kind} {pattern!r} {where}. {suggestion(pattern, names)}")
        chosen.update(matches)
    return chosen if patterns else set(names)
