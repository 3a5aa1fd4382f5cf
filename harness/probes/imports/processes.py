"""Chooses the processes to start, so that every program's order of imports is tried in few of them."""

import sys
from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise

from harness.analysis.imports.order import Program
from harness.analysis.imports.statements import Import, ImportUse, SetVariable

# What one process does.
Process = tuple[Import | SetVariable, ...]


def exact_process(program: Program) -> Process:
    """Return the process that does just what a program does.

    It leaves out the standard library, whose order does not matter and would make every program differ.
    """
    steps: list[Import | SetVariable] = []
    for step in program:
        if isinstance(step, ImportUse):
            steps.append(step.imported)
        else:
            steps.append(step)
    return tuple(dict.fromkeys(step for step in steps if not _seems_standard(step)))


def first_processes(programs: Sequence[Program]) -> list[Process]:
    """Return each program's exact process, or if that takes fewer, processes that screen them all."""
    exact = set(map(exact_process, programs))
    # A process that is the start of another one adds nothing.
    exact -= {process[:length] for process in exact for length in range(len(process))}
    by_settings: dict[Process, list[Process]] = {}
    for process in sorted(exact, key=str):
        settings = tuple(step for step in process if isinstance(step, SetVariable))
        by_settings.setdefault(settings, []).append(process)
    chosen: list[Process] = []
    for variables, processes in by_settings.items():
        screening: list[Process] = [(*variables, *imports) for imports in _screening_processes(processes)]
        if len(screening) < len(processes):
            chosen += screening
        else:
            chosen += processes
    all_imports = (step.imported for program in programs for step in program if isinstance(step, ImportUse))
    chosen.append(tuple(dict.fromkeys(filter(_seems_standard, all_imports))))
    return [process for process in chosen if process]


def _screening_processes(processes: Iterable[Process]) -> list[Process]:
    """Return a process for each package alone, and some with all of them in orders that cover the given."""
    imports_by_package: dict[str, dict[Import, None]] = {}
    # Each order has, for a package, those that must come before it.
    orders: list[dict[str, set[str]]] = []
    for process in processes:
        imports = [step for step in process if isinstance(step, Import)]
        for imported in imports:
            imports_by_package.setdefault(imported.package, {})[imported] = None
        pairs = list(pairwise(dict.fromkeys(imported.package for imported in imports)))
        if pairs and not any(_try_to_extend(order, pairs) for order in orders):
            orders.append({later: {earlier} for earlier, later in pairs})
    sequences = [[package] for package in imports_by_package]
    sequences += [list(TopologicalSorter(order).static_order()) for order in orders]
    screening: list[Process] = []
    for packages in sequences:
        screening.append(tuple(chain.from_iterable(imports_by_package[package] for package in packages)))
    return screening


def _try_to_extend(order: dict[str, set[str]], pairs: Sequence[tuple[str, str]]) -> bool:
    """Add the pairs to the order and return True, unless they contradict it."""
    extended = order | {later: {earlier, *order.get(later, ())} for earlier, later in pairs}
    try:
        TopologicalSorter(extended).prepare()
    except CycleError:
        return False
    order.update(extended)
    return True


def _seems_standard(step: Import | SetVariable) -> bool:
    """Return whether the harness's Python has this module. Whether a side does, only an import can tell."""
    return isinstance(step, Import) and step.package in sys.stdlib_module_names
