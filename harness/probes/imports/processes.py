"""Which processes to start, so that every program's order of imports is tried in few of them. Pure."""

import sys
from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from harness.analysis.imports.order import Program
from harness.analysis.imports.statements import Import, ImportUse, SetVariable

# What one process does.
Process = tuple[Import | SetVariable, ...]


def exact_process(program: Program) -> Process:
    """Without the standard library, whose order does not matter and would make every program differ."""
    steps = (step.imported if isinstance(step, ImportUse) else step for step in program)
    return tuple(dict.fromkeys(step for step in steps if not _seems_standard(step)))


def first_processes(programs: Sequence[Program]) -> list[Process]:
    """Each program as it is, or if that is more: each package alone, and all in orders that cover theirs."""
    uses = (step.imported for program in programs for step in program if isinstance(step, ImportUse))
    standard = tuple(dict.fromkeys(filter(_seems_standard, uses)))
    exact = set(map(exact_process, programs))
    exact -= {process[:length] for process in exact for length in range(len(process))}
    by_settings: dict[Process, list[Process]] = {}
    for process in sorted(exact, key=str):
        by_settings.setdefault(tuple(step for step in process if isinstance(step, SetVariable)), []).append(
            process
        )
    fewest = [
        process
        for settings, processes in by_settings.items()
        for process in min(processes, [(*settings, *one) for one in _screening(processes)], key=len)
    ]
    return [process for process in (*fewest, standard) if process]


def _screening(processes: Iterable[Process]) -> list[Process]:
    packages: dict[str, dict[Import, None]] = {}
    orders: list[dict[str, set[str]]] = []
    for process in processes:
        imports = [step for step in process if isinstance(step, Import)]
        for one in imports:
            packages.setdefault(one.package, {})[one] = None
        pairs = list(pairwise(dict.fromkeys(one.package for one in imports)))
        if pairs and not any(_takes(order, pairs) for order in orders):
            orders.append({later: {earlier} for earlier, later in pairs})
    sequences = [*([name] for name in packages), *(TopologicalSorter(one).static_order() for one in orders)]
    return [tuple(one for name in sequence for one in packages[name]) for sequence in sequences]


def _takes(order: dict[str, set[str]], pairs: Sequence[tuple[str, str]]) -> bool:
    """Adds the pairs, unless they contradict the order."""
    extended = order | {later: {earlier, *order.get(later, ())} for earlier, later in pairs}
    try:
        TopologicalSorter(extended).prepare()
    except CycleError:
        return False
    order.update(extended)
    return True


def _seems_standard(step: Import | SetVariable) -> bool:
    """Only to choose the processes. Whether a side has the module is found by importing it there."""
    return isinstance(step, Import) and step.package in sys.stdlib_module_names
