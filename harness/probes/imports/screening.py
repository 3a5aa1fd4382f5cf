"""Chooses the processes to start, so that every program's order of imports is tried in few of them."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from enum import Enum, auto
from itertools import chain

from harness.analysis.imports.order import Program
from harness.analysis.imports.statements import Import, ImportUse, SetVariable
from harness.probes.imports.orders import Order, always_before, covering_pairs, covering_whole_orders
from harness.probes.imports.processes import (
    Process,
    exact_process,
    seems_standard,
    start_up_to_a_framework,
    without_mere_starts,
)

# Importing a framework takes about as long as so many processes without one.
FRAMEWORK_COST = 10
# Up to this cost, every screening keeps whole orders.
MOST_FOR_WHOLE_ORDERS = 50
# It gives, for each installed top module, those that its package needs.
RequiredModules = Callable[[], Mapping[str, Collection[str]]]


class Screening(Enum):
    """How much of the programs' orders is kept where they are many. Only the last can clear an upgrade."""

    ONE_ORDER = auto()
    PAIRS = auto()
    WHOLE_ORDERS = auto()


def first_processes(
    programs: Sequence[Program],
    frameworks: Collection[str] = (),
    required: RequiredModules = dict,
    screening: Screening = Screening.WHOLE_ORDERS,
) -> list[Process]:
    """Return each program's exact process, or if that costs less, processes that screen them all."""
    exact = without_mere_starts(map(exact_process, programs))
    # What comes before a program's first variable is tried with the programs that set none.
    starts = [start_up_to_a_framework(process, frameworks) for process in exact if _variables_in(process)]
    exact += [start for start in starts if not _variables_in(start)]
    by_variables: dict[Process, list[Process]] = {}
    for process in exact:
        by_variables.setdefault(_variables_in(process), []).append(process)
    groups = [_ProcessGroup(without_mere_starts(group), frameworks) for group in by_variables.values()]

    chosen = [group.in_whole_orders({}) for group in groups]
    if _cost(list(chain(*chosen)), frameworks) > MOST_FOR_WHOLE_ORDERS:
        needed = required()
        if screening is Screening.ONE_ORDER:
            chosen = [[group.in_one_order(needed)] for group in groups]
        elif screening is Screening.PAIRS:
            chosen = [group.in_pairs(needed) for group in groups]
        else:
            chosen = [group.in_whole_orders(needed) for group in groups]
    all_imports = (step.imported for program in programs for step in program if isinstance(step, ImportUse))
    standard = tuple(dict.fromkeys(filter(seems_standard, all_imports)))
    # The longest take the most time, and so start first.
    return sorted(filter(None, dict.fromkeys([*chain(*chosen), standard])), key=len, reverse=True)


class _ProcessGroup:
    """The exact processes that set the same variables, and the ways to screen them."""

    def __init__(self, processes: list[Process], frameworks: Collection[str]) -> None:
        self._processes = processes
        self._frameworks = frameworks
        self._imports_by_package: dict[str, dict[Import, None]] = {}
        self._orders: list[Order] = []
        for process in processes:
            imports = [step for step in process if isinstance(step, Import)]
            for imported in imports:
                self._imports_of(imported.package)[imported] = None
            self._orders.append(list(dict.fromkeys(imported.package for imported in imports)))
        self._before = always_before(self._orders)
        self._opening = self._common_opening()

    def in_whole_orders(self, required: Mapping[str, Collection[str]]) -> list[Process]:
        """Return the exact processes, or cheaper ones of which one has each program's packages in order."""
        orders = covering_whole_orders(self._installed_orders(required), self._frameworks)
        return self._cheaper(self._processes, self._with_single_packages(orders, required))

    def in_pairs(self, required: Mapping[str, Collection[str]]) -> list[Process]:
        """Return processes that keep the order of each two packages, or whole orders if cheaper."""
        orders = self._with_single_packages(self._orders_of_pairs(required), required)
        return self._cheaper(self.in_whole_orders(required), orders)

    def in_one_order(self, required: Mapping[str, Collection[str]]) -> Process:
        """Return one process with all the imports."""
        packages = chain(*self._orders_of_pairs(required), self._imports_by_package)
        return self._process(dict.fromkeys(packages))

    def _with_single_packages(
        self, orders: Sequence[Order], required: Mapping[str, Collection[str]]
    ) -> list[Order]:
        """Return the orders, with one for each installed package alone and one for all absent ones."""
        absent = self._absent(required)
        alone = [self._alone(package) for package in self._before if package not in absent]
        first_order, *other_orders = orders or [[]]
        # What no package provides is found at most after another import has changed Python's path.
        return [*alone, absent, [*first_order, *absent], *other_orders]

    def _installed_orders(self, required: Mapping[str, Collection[str]]) -> list[Order]:
        absent = set(self._absent(required))
        return [[package for package in order if package not in absent] for order in self._orders]

    def _absent(self, required: Mapping[str, Collection[str]]) -> list[str]:
        if not required:
            # It is not known what is installed.
            return []
        return [package for package in self._imports_by_package if package not in required]

    def _orders_of_pairs(self, required: Mapping[str, Collection[str]]) -> list[Order]:
        installed = self._imports_by_package.keys() - self._absent(required)
        loaded = {package: installed.intersection(required.get(package, ())) for package in installed}
        return covering_pairs(self._installed_orders(required), self._frameworks, loaded)

    def _alone(self, package: str) -> Order:
        """Return the package by itself, or behind a framework if no program imports it without that."""
        frameworks = sorted(self._before[package].intersection(self._frameworks))
        return [*frameworks[-1:], package]

    def _cheaper(self, processes: list[Process], orders: Sequence[Order]) -> list[Process]:
        """Return these processes, or those with these orders if they cost less."""
        screening = [self._process(order) for order in orders if order]
        return min(processes, screening, key=lambda candidates: _cost(candidates, self._frameworks))

    def _process(self, packages: Iterable[str]) -> Process:
        imports = chain.from_iterable(self._imports_by_package[package] for package in packages)
        return (*self._opening, *(imported for imported in imports if imported not in self._opening))

    def _imports_of(self, package: str) -> dict[Import, None]:
        # Processes share a framework only if they come to it by the very same step.
        first = {Import(package): None} if package in self._frameworks else {}
        return self._imports_by_package.setdefault(package, first)

    def _common_opening(self) -> Process:
        """Return the variables, after the framework if every program imports that before it sets one."""
        variables = _variables_in(self._processes[0]) if self._processes else ()
        starts = [start_up_to_a_framework(process, self._frameworks) for process in self._processes]
        if not variables or not all(starts) or any(map(_variables_in, starts)):
            return variables
        imported = {step.package for start in starts for step in start[-1:] if isinstance(step, Import)}
        if len(imported) > 1:
            return variables
        return (Import(imported.pop()), *variables)


def _variables_in(process: Process) -> Process:
    return tuple(step for step in process if isinstance(step, SetVariable))


def _cost(processes: Sequence[Process], frameworks: Collection[str]) -> int:
    starts = {start_up_to_a_framework(process, frameworks) for process in processes} - {()}
    return len(processes) + FRAMEWORK_COST * len(starts)
