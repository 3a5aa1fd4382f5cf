"""What a process of imports does, and which processes can share their first steps."""

import sys
from collections.abc import Collection, Iterable
from itertools import pairwise

from harness.analysis.imports.order import Program
from harness.analysis.imports.statements import Import, ImportUse, SetVariable

# What one process does.
Process = tuple[Import | SetVariable, ...]
# Processes that one job runs, by forking where they part. The last one is not forked.
ProcessFamily = tuple[Process, ...]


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
    return tuple(dict.fromkeys(step for step in steps if not seems_standard(step)))


def without_mere_starts(processes: Iterable[Process]) -> list[Process]:
    """Return the processes in a steady order, without any that is only the start of another one."""
    in_order = sorted(set(processes), key=lambda process: list(map(repr, process)))
    followed = pairwise([*in_order, ()])
    return [process for process, following in followed if following[: len(process)] != process]


def families_of(processes: Iterable[Process], frameworks: Collection[str]) -> list[ProcessFamily]:
    """Group the processes that are the same up to their first import of a framework."""
    by_start: dict[Process, list[Process]] = {}
    for process in processes:
        start = start_up_to_a_framework(process, frameworks) or process
        by_start.setdefault(start, []).append(process)
    return [tuple(sorted(family, key=len)) for family in by_start.values()]


def start_up_to_a_framework(process: Process, frameworks: Collection[str]) -> Process:
    """Return a process's steps up to its first import of a framework, or nothing if it has none."""
    for length, step in enumerate(process, 1):
        if isinstance(step, Import) and step.package in frameworks:
            return process[:length]
    return ()


def seems_standard(step: Import | SetVariable) -> bool:
    """Return whether the harness's Python has this module. Whether a side does, only an import can tell."""
    return isinstance(step, Import) and step.package in sys.stdlib_module_names
