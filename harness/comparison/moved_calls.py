"""The team's calls into the packages that an upgrade moves."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from os.path import relpath

from harness.analysis.names.choices import as_taken
from harness.analysis.names.conditions import Branches
from harness.analysis.names.definitions import Use
from harness.analysis.names.expressions import last_name
from harness.analysis.names.values import Attribute, Call, Derived, Instance, Library, renamed
from harness.analysis.source.reading import Unit
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.workspace import Statements
from harness.guest.lines_run import unit_name
from harness.sides.pair import Pair


@dataclass(frozen=True)
class MovedCall:
    name: str
    packages: Sequence[str]
    unit: Unit
    line: int


@dataclass(frozen=True)
class MovedCalls:
    calls: Sequence[MovedCall]

    @cached_property
    def statements(self) -> Statements:
        found: dict[str, dict[tuple[int, int], None]] = {}
        for unit, lines in self._places:
            found.setdefault(unit, {})[lines] = None
        return {unit: list(lines) for unit, lines in found.items()}

    def not_among(self, lines_run: set[tuple[str, int]]) -> list[MovedCall]:
        """A call counts as run when its statement was started, or its function of one line was."""
        if not lines_run:
            return list(self.calls)
        return [
            call
            for call, (unit, (first, last)) in zip(self.calls, self._places, strict=True)
            if not any((unit, line) in lines_run for line in range(first, last + 1))
        ]

    @cached_property
    def _places(self) -> list[tuple[str, tuple[int, int]]]:
        units = {id(call.unit): call.unit for call in self.calls}
        names = {key: unit_name(relpath(unit.path.resolve()), unit.cell) for key, unit in units.items()}
        spans = {key: _statement_lines(unit) for key, unit in units.items()}
        short_functions = {key: _calls_of_short_functions(unit) for key, unit in units.items()}
        places = []
        for call in self.calls:
            key = id(call.unit)
            if start := short_functions[key].get((call.line, call.name.rpartition(".")[2])):
                places.append((names[key], (-start, -start)))
            else:
                places.append((names[key], spans[key].get(call.line, (call.line, call.line))))
        return places


def moved_calls(old: PreparedSide, pair: Pair, uses: Iterable[Use], branches: Branches) -> MovedCalls:
    """Return the calls in the `branches` that the new side takes. Raises SetupError."""
    before, after, aliases = pair.old.versions, pair.new.versions, old.session.facts.api.aliases
    moved = {name for name, version in before.items() if after.get(name) != version}
    calls = [one for one in uses if not one.value.is_standard and _is_a_call(one)]
    calls = [one for one in calls if one.value.package and one.is_reached(branches)]
    providers = old.providers() if moved and calls else {}
    found = []
    for use in calls:
        call = as_taken(use.value, branches)
        name = _spelling(call).removesuffix("()")
        modules = {call.package, renamed(name, aliases).partition(".")[0]}
        if packages := sorted(moved.intersection(one for top in modules for one in providers.get(top, ()))):
            found.append(MovedCall(name, packages, use.unit, use.line))
    return MovedCalls(found)


def _is_a_call(use: Use) -> bool:
    return isinstance(use.value, Call) or use.line in use.unit.lines_of_bare_decorators


def _calls_of_short_functions(unit: Unit) -> dict[tuple[int, str], int]:
    """Return the first line of each stored lambda or one-line function, by the line and name of its calls.

    Their statement runs when they are defined. A lambda that is passed to a call is taken to run with it.
    """
    found: dict[tuple[int, str], int] = {}
    waiting: list[ast.AST] = [unit.parsed.tree] if unit.cell is None else []
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Lambda) or (
            isinstance(node, ast.FunctionDef)
            and node.body[0].lineno == node.lineno
            and not node.decorator_list
        ):
            for call in (inner for inner in ast.walk(node) if isinstance(inner, ast.Call)):
                found[call.lineno, last_name(call)] = node.lineno
        elif not isinstance(node, ast.Call):
            waiting += ast.iter_child_nodes(node)
    return found


def _spelling(value: Library, steps: int = 6) -> str:
    """Of a long chain, only the end."""
    if value.names:
        return value.names[0]
    if not steps or not value.parts:
        return f"{value.package}.…"
    base = _spelling(value.parts[0], steps - 1)
    if isinstance(value, Attribute):
        return f"{base}.{value.name}"
    return base + ("()" if isinstance(value, Call | Instance) else "[]" if isinstance(value, Derived) else "")


def _statement_lines(unit: Unit) -> dict[int, tuple[int, int]]:
    """For each line, those of its statement, without the statements inside that."""
    found: dict[int, tuple[int, int]] = {}
    for statement in ast.walk(unit.parsed.tree):
        if isinstance(statement, ast.stmt):
            nodes: list[ast.AST] = [statement]
            # Not by recursion, since a generated expression may nest thousands deep.
            for node in nodes:
                nodes += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.stmt))
            lines = [node.lineno for node in nodes if isinstance(node, ast.expr | ast.stmt)]
            found |= dict.fromkeys(lines, (min(lines), max(lines)))
    return found
