"""The team's calls into the packages that an upgrade moves."""

import ast
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os.path import relpath
from typing import NamedTuple

from packaging.version import Version

from harness.analysis.names.choices import as_taken
from harness.analysis.names.conditions import Branches
from harness.analysis.names.definitions import Use
from harness.analysis.names.value_operations import display_name, with_alias_replaced
from harness.analysis.names.values import Call
from harness.analysis.source.parsing import last_name
from harness.analysis.source.reading import Unit
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.workspace import Statements
from harness.core.location import Location
from harness.guest.lines_run import unit_name


@dataclass(frozen=True)
class MovedCall:
    """A call of `name`, which one of the moved `packages` provides."""

    name: str
    packages: Sequence[str]
    unit: Unit
    line: int
    location: Location


class _CallLines(NamedTuple):
    """The lines of a unit of which one must have run for a call to count as run.

    A negative number stands for a call of the one-line function that is defined on that line.
    """

    unit_name: str
    first: int
    last: int


@dataclass(frozen=True)
class MovedCalls:
    """All of the team's calls into moved packages."""

    calls: Sequence[MovedCall]

    @cached_property
    def statements(self) -> Statements:
        """Return, by each unit's name, the first and last lines of the statements that have such a call."""
        by_unit: dict[str, list[tuple[int, int]]] = {}
        for name, first, last in dict.fromkeys(self._lines_of_calls):
            by_unit.setdefault(name, []).append((first, last))
        return by_unit

    def not_run(self, lines_run: set[tuple[str, int]]) -> list[MovedCall]:
        """Return the calls that did not run. One ran if its statement, or its one-line function, started."""
        if not lines_run:
            return list(self.calls)
        return [
            call
            for call, (name, first, last) in zip(self.calls, self._lines_of_calls, strict=True)
            if not any((name, line) in lines_run for line in range(first, last + 1))
        ]

    @cached_property
    def _lines_of_calls(self) -> list[_CallLines]:
        units = {id(call.unit): call.unit for call in self.calls}
        names = {
            key: unit_name(relpath(unit.path.resolve(), unit.here), unit.cell) for key, unit in units.items()
        }
        statements = {key: _statement_lines(unit) for key, unit in units.items()}
        short_functions = {key: _calls_of_short_functions(unit) for key, unit in units.items()}
        lines = []
        for call in self.calls:
            key = id(call.unit)
            called_name = call.name.rpartition(".")[2]
            if function_line := short_functions[key].get((call.line, called_name)):
                lines.append(_CallLines(names[key], -function_line, -function_line))
            else:
                first, last = statements[key].get(call.line, (call.line, call.line))
                lines.append(_CallLines(names[key], first, last))
        return lines


def moved_calls(
    sides: Sequence[PreparedSide],
    old_versions: Mapping[str, str],
    new_versions: Mapping[str, str],
    uses: Iterable[Use],
    branches: Branches,
) -> MovedCalls:
    """Return the calls in the `branches` that the new side takes. Raises SetupError.

    Only the packages of these `sides` count.
    """
    moved = {
        name for name in {*old_versions, *new_versions} if old_versions.get(name) != new_versions.get(name)
    }
    reached = [use for use in uses if _calls_a_package(use) and use.is_reached(branches)]
    if not moved or not reached:
        return MovedCalls([])
    providers: dict[str, set[str]] = {}
    for side in sides:
        for module, packages in side.providers().items():
            providers.setdefault(module, set()).update(packages)
    aliases = sides[0].session.facts.api.aliases
    calls = []
    for use in reached:
        value = as_taken(use.value, branches)
        name = display_name(value).removesuffix("()")
        modules = {value.package, with_alias_replaced(name, aliases).partition(".")[0]}
        packages = {package for module in modules for package in providers.get(module, ())}
        if moved_packages := sorted(packages & moved):
            calls.append(MovedCall(name, moved_packages, use.unit, use.line, use.location))
    return MovedCalls(calls)


def _calls_a_package(use: Use) -> bool:
    if use.value.is_standard or not use.value.package:
        return False
    return isinstance(use.value, Call) or use.line in use.unit.lines_of_bare_decorators


def _calls_of_short_functions(unit: Unit) -> dict[tuple[int, str], int]:
    """Return the first line of each stored lambda or one-line function, by the line and name of its calls.

    Their statement runs when they are defined. A lambda that is passed to a call is taken to run with it.
    """
    if unit.cell is not None:
        return {}
    first_lines: dict[tuple[int, str], int] = {}
    waiting: list[ast.AST] = [unit.parsed.tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Lambda | ast.FunctionDef) and _is_short(node):
            for inner in ast.walk(node):
                if isinstance(inner, ast.Call):
                    first_lines[inner.lineno, last_name(inner)] = node.lineno
        elif not isinstance(node, ast.Call):
            waiting += ast.iter_child_nodes(node)
    return first_lines


def _is_short(function: ast.Lambda | ast.FunctionDef) -> bool:
    if isinstance(function, ast.Lambda):
        return True
    return function.body[0].lineno == function.lineno and not function.decorator_list


def _statement_lines(unit: Unit) -> dict[int, tuple[int, int]]:
    """Return, for each line, the first and last lines of its statement, without the statements inside it."""
    ranges: dict[int, tuple[int, int]] = {}
    for statement in ast.walk(unit.parsed.tree):
        if isinstance(statement, ast.stmt):
            nodes: list[ast.AST] = [statement]
            # Not by recursion, since a generated expression may nest thousands deep.
            for node in nodes:
                nodes += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.stmt))
            lines = [node.lineno for node in nodes if isinstance(node, ast.expr | ast.stmt)]
            ranges |= dict.fromkeys(lines, (min(lines), max(lines)))
    return ranges


def moves_beyond_a_patch(before: str | None, after: str | None) -> bool:
    if before is None or after is None:
        return True
    old = Version(before)
    new = Version(after)
    return (old.epoch, old.major, old.minor) != (new.epoch, new.major, new.minor)
