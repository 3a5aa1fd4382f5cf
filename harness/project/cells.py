"""Multiplying cases, stacks and runners into the cells that were selected."""

import itertools
import math
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

from harness.core.errors import UsageError, suggestion
from harness.core.model import BUG, REPORTED, Case, Cell, Runner, Stack, StackGroup, Variant
from harness.core.selection import Selection, names_stack

MAX_CELLS = 1_000_000


def check_size(
    groups: Sequence[StackGroup], selection: Selection, cases: Sequence[Case], runners: Sequence[Runner]
) -> None:
    """Refuse a matrix of more than MAX_CELLS, before any group is expanded.

    A range counts as one release, since only an index knows better.
    """
    variant_count = sum(len(case.variants) for case in cases if _matches_any(case.name, selection.cases))
    cells_per_stack = max(variant_count, 1) * len(runners)
    stack_count = 0
    for group in groups:
        listed_axes = [
            axis.choices for axis in (group.python, *group.packages) if isinstance(axis.choices, tuple)
        ]
        stack_count += math.prod(map(len, listed_axes))
        if stack_count * cells_per_stack > MAX_CELLS:
            cause = f"stacks.{group.name} takes the matrix past {MAX_CELLS:,} cells. Shorten its lists."
            raise UsageError(cause, group.path, group.line)


def cells_of(
    cases: Sequence[Case],
    stacks: Sequence[Stack],
    runners: Sequence[Runner],
    selection: Selection,
    *,
    with_reported: bool = True,
) -> list[Cell]:
    """Return the selected cells, ordered by case, stack, runner and variant.

    `with_reported` puts each case on the stack of its own bug report too.
    """
    cases = chosen_cases(cases, selection.cases)
    every_variant = [variant.name for case in cases for variant in case.variants]
    variant_names = _chosen_names("variant", selection.variants, every_variant, "in the selected cases")
    every_runner = [runner.name for runner in runners]
    runner_names = _chosen_names("runner", selection.runners, every_runner, "in matrix.yaml")
    runners = [runner for runner in runners if runner.name in runner_names]
    stacks = [stack for stack in stacks if _is_selected(stack, selection.stacks)]

    cells = []
    for case in cases:
        case_stacks = [stack for stack in stacks if _matches_any(case.name, stack.cases)]
        if with_reported and _is_selected(case.reported, selection.stacks):
            case_stacks.insert(0, case.reported)
        case_runners = [runner for runner in runners if case.runners is None or runner.name in case.runners]
        variants = _chosen_variants(case, variant_names)
        for stack, runner, variant in itertools.product(case_stacks, case_runners, variants):
            cells.append(Cell(case.for_stack(stack), variant, stack, runner))
    return cells


def _chosen_variants(case: Case, names: Collection[str]) -> list[Variant]:
    """Return the case's variants with these names. Selecting a workaround selects its bug too."""
    variants = [variant for variant in case.variants if variant.name in names]
    if variants and variants[0].name != BUG:
        variants.insert(0, case.variants[0])
    return variants


def _matches_any(name: str, patterns: Sequence[str]) -> bool:
    """Return whether the name matches one of the globs, or there are none."""
    return not patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


def chosen_cases(cases: Sequence[Case], patterns: Sequence[str]) -> list[Case]:
    """Return the cases that match the globs, or all of them if there are none."""
    names = _chosen_names("case", patterns, [case.name for case in cases], "in repros/")
    return [case for case in cases if case.name in names]


def unknown_stacks(patterns: Iterable[str], stacks: Sequence[Stack]) -> list[str]:
    """Return the patterns that select none of these stacks, and not the built-in `reported` either."""
    return [
        pattern
        for pattern in patterns
        if not fnmatchcase(REPORTED, pattern) and not any(_is_selected(stack, [pattern]) for stack in stacks)
    ]


def _is_selected(stack: Stack, patterns: Sequence[str]) -> bool:
    if not patterns:
        return True
    for pattern in patterns:
        if names_stack(pattern, stack.name, stack.group):
            return True
        # The names within a group that could not be expanded are not known.
        if stack.problem and pattern.startswith(stack.group + "-"):
            return True
    return False


def _chosen_names(kind: str, patterns: Sequence[str], names: Sequence[str], where: str) -> set[str]:
    """Return the names that match the globs, or all if there are none. Refuse a glob that matches nothing."""
    if not patterns:
        return set(names)
    chosen: set[str] = set()
    for pattern in patterns:
        matches = [name for name in names if fnmatchcase(name, pattern)]
        if not matches:
            raise UsageError(f"no {kind} {pattern!r} {where}. {suggestion(pattern, names)}")
        chosen.update(matches)
    return chosen
