"""Names the library's class of a value, so that another side can be asked about that class."""

from __future__ import annotations

import ast
import sys
from types import ModuleType

from .syntax import blocks_of, last_name, own_nodes

# A class that a later release lacks may still be known by one of its first bases.
MOST_BASES = 3
# Code finds out with these what a value has.
_LOOKS = ("hasattr", "getattr", "dir", "signature")
_JUMPS = (ast.Return, ast.Raise, ast.Continue, ast.Break)


def importable_names(cls: type) -> list[tuple[str, str]]:
    """Return a module and a name for a library's class and for its first bases. Any other class has none."""
    if issubclass(cls, (type, ModuleType)) or not _is_a_librarys(cls):
        return []
    names = map(_likeliest_name, filter(_is_a_librarys, cls.__mro__))
    return list(filter(None, names))[:MOST_BASES]


def statements_behind_a_look(tree: ast.Module) -> set[ast.AST]:
    """Return the statements that may depend on a look at a value's attributes, as by `hasattr`.

    The new side may take another branch there, so the classes that the old side has in them prove nothing.
    """
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    if not any(last_name(call.func) in _LOOKS for call in calls):
        return set()
    # The look's result may get to any condition of the file.
    statements: set[ast.AST] = set()
    for parent in ast.walk(tree):
        for block in blocks_of(parent) if isinstance(parent, (ast.Module, ast.stmt)) else ():
            may_have_jumped = False
            for statement in block:
                is_an_if = isinstance(statement, ast.If)
                chooses = any(isinstance(node, (ast.IfExp, ast.BoolOp)) for node in own_nodes(statement))
                if may_have_jumped or chooses or (is_an_if and not _tests_for_main(statement)):
                    statements.update(ast.walk(statement))
                if is_an_if and any(isinstance(node, _JUMPS) for node in ast.walk(statement)):
                    may_have_jumped = True
    return statements


def _tests_for_main(statement: ast.stmt) -> bool:
    return any(last_name(node) == "__name__" for node in own_nodes(statement))


def _is_a_librarys(cls: type) -> bool:
    package = sys.modules.get(str(cls.__module__).partition(".")[0])
    return "-packages/" in str(getattr(package, "__file__", None) or getattr(package, "__path__", ""))


def _likeliest_name(cls: type) -> tuple[str, str] | None:
    """Return the shortest public way to a class, which is the likeliest to last."""
    package = cls.__module__.partition(".")[0]
    holders = [
        name
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] == package and getattr(module, "__dict__", {}).get(cls.__name__) is cls
    ]
    if not holders:
        return None
    return min(holders, key=lambda name: ("._" in name, name.count("."), name)), cls.__name__
