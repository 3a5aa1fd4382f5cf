"""The functions and classes that a slice may start from, and how the team's own code calls them."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from harness.analysis.source.parsing import code_of, last_name
from harness.analysis.source.reading import Unit

_BRANCHING = (ast.If, ast.IfExp, ast.Try, ast.Match)
_LAYER_METHODS = ("call", "build")


@dataclass(frozen=True)
class StartingPoint:
    """A function or a class at the top of a unit, or a method of such a class, which is its `owner`."""

    unit: Unit
    node: ast.FunctionDef | ast.ClassDef
    owner: str = ""

    @property
    def name(self) -> str:
        return ".".join(filter(None, [self.owner, self.node.name]))

    @property
    def lines(self) -> range:
        return range(self.node.lineno, (self.node.end_lineno or self.node.lineno) + 1)

    def parameters(self) -> list[str]:
        """Return the names that a call's positional arguments go to."""
        function: ast.AST | None = self.node
        if isinstance(self.node, ast.ClassDef):
            function = _methods(self.node).get("__init__")
        if not isinstance(function, ast.FunctionDef):
            return []
        names = [argument.arg for argument in (*function.args.posonlyargs, *function.args.args)]
        return [name for name in names if name not in ("self", "cls")]


def starting_points(unit: Unit) -> Iterator[StartingPoint]:
    """Yield a unit's functions, the classes that may be layers, and the methods of its other classes."""
    for node in unit.parsed.tree.body:
        if isinstance(node, ast.FunctionDef):
            yield StartingPoint(unit, node)
        elif isinstance(node, ast.ClassDef):
            methods = _methods(node)
            if node.bases and any(name in methods for name in (*_LAYER_METHODS, "__init__")):
                yield StartingPoint(unit, node)
            is_of_keras = any(last_name(base).endswith(("Layer", "Model")) for base in node.bases)
            if "call" not in methods and not is_of_keras:
                yield from (StartingPoint(unit, method, node.name) for method in methods.values())


class Mentions:
    """Where some code mentions each name. It goes by last names alone, and so errs towards too many."""

    def __init__(self, units: Iterable[Unit]) -> None:
        self.first_calls: dict[str, ast.Call] = {}
        self.in_a_branch: set[str] = set()
        self.bases: set[str] = set()
        waiting: list[tuple[ast.AST, bool]] = [(unit.parsed.tree, False) for unit in units]
        for node, is_in_a_branch in waiting:
            if isinstance(node, ast.Call):
                self.first_calls.setdefault(last_name(node.func), node)
            elif isinstance(node, ast.ClassDef):
                self.bases.update(map(last_name, node.bases))
            elif isinstance(node, ast.Name | ast.Attribute) and is_in_a_branch:
                self.in_a_branch.add(last_name(node))
            branches = isinstance(node, _BRANCHING) and not _is_the_main_block(node)
            waiting += [(child, is_in_a_branch or branches) for child in ast.iter_child_nodes(node)]

    def arguments_of(self, point: StartingPoint) -> dict[str, str | None]:
        """Return the arguments of the first call by their names, each as its code if it is a literal."""
        call = self.first_calls.get(point.node.name)
        if call is None:
            return {}
        parameters = point.parameters()
        arguments: dict[str, str | None] = {}
        is_spread = any(isinstance(argument, ast.Starred) for argument in call.args)
        if is_spread or any(keyword.arg is None for keyword in call.keywords):
            arguments = dict.fromkeys(parameters)
        if not is_spread:
            arguments |= dict(zip(parameters, map(_literal_code, call.args), strict=False))
        return arguments | {
            keyword.arg: _literal_code(keyword.value) for keyword in call.keywords if keyword.arg
        }


def scope_at(unit: Unit, line: int) -> tuple[str, int]:
    """Return the dotted name of the function or class around a line, and the line at which that starts."""
    names = []
    start = 1
    for node in ast.walk(unit.parsed.tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.lineno <= line <= (node.end_lineno or 0):
            names.append(node.name)
            start = node.lineno
    return ".".join(names), start


def _methods(node: ast.ClassDef) -> dict[str, ast.FunctionDef]:
    return {inner.name: inner for inner in node.body if isinstance(inner, ast.FunctionDef)}


def _is_the_main_block(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and "__name__" in code_of(node.test)


def _literal_code(node: ast.expr) -> str | None:
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError, RecursionError):
        return None
    return code_of(node) or None
