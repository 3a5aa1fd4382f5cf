"""Finds a program's results in its syntax: the values that it ends with, and never goes on to use.

A value that is used needs no watching at the end, since it shows in what is made of it.
"""

from __future__ import annotations

import ast
import re
from typing import Any, Iterator

from .syntax import (
    DEFINITIONS,
    FUNCTIONS,
    PRINT_FUNCTIONS,
    base_name,
    blocks_of,
    dotted_name,
    is_print,
    last_name,
    own_nodes,
    targets_of,
)

_LOG_METHODS = re.compile(r"(.*\.)(debug|info|warn|warning|error|exception|critical|log)")
_STORING_METHODS = ("append", "extend", "add", "update", "write", "writerow")
# Reading these says nothing about a value's content.
_OUTLINE = ("shape", "size", "ndim", "dtype", "dtypes", "columns", "head", "tail", "info", "summary", "nnz")


class ScopeResults:
    """The names that the statements of one scope assign, and which of them hold results."""

    def __init__(self, statements: list[ast.stmt]) -> None:
        self.last_assignments: dict[str, ast.stmt] = {}
        self._unused: set[str] = set()
        # A function or a class may use these at any time.
        self._used_by_definitions: set[str] = set()
        self._read_block(statements)

    def is_result(self, name: str) -> bool:
        """Return whether the name is public, and nothing uses its last value."""
        return name in self._unused and name not in self._used_by_definitions and not name.startswith("_")

    def _read_block(self, block: list[ast.stmt]) -> None:
        for statement in block:
            if isinstance(statement, DEFINITIONS):
                self._used_by_definitions |= _outer_names_used_by(statement)
                continue
            self._unused -= _used_names(statement)
            for target in targets_of(statement):
                name = base_name(target)
                if isinstance(target, ast.Name) or name in self.last_assignments:
                    self.last_assignments[name] = statement
                    self._unused.add(name)
            for inner_block in blocks_of(statement):
                self._read_block(inner_block)


def is_log_call(node: ast.AST) -> bool:
    """Return whether this is a call such as `logger.info(...)`."""
    return isinstance(node, ast.Call) and bool(_LOG_METHODS.fullmatch(dotted_name(node.func)))


def main_functions(statements: list[ast.stmt]) -> list[Any]:
    """Return the functions that a program calls for their effect alone, as in `sys.exit(main())`."""
    called = _names_called_for_effect(statements)
    functions = []
    for statement in statements:
        if not isinstance(statement, FUNCTIONS) or statement.name not in called:
            continue
        if statement.name == "main" or not any(map(_gives_a_value, ast.walk(statement))):
            functions.append(statement)
    return functions


def _names_called_for_effect(block: list[ast.stmt]) -> set[str]:
    names: set[str] = set()
    for statement in block:
        if isinstance(statement, (ast.Expr, ast.Raise)):
            names.update(node.id for node in own_nodes(statement) if isinstance(node, ast.Name))
        elif isinstance(statement, (ast.If, ast.With, ast.Try)):
            for inner_block in blocks_of(statement):
                names |= _names_called_for_effect(inner_block)
    return names


def _gives_a_value(node: ast.AST) -> bool:
    return isinstance(node, (ast.Return, ast.Yield, ast.YieldFrom)) and node.value is not None


def _outer_names_used_by(definition: ast.stmt) -> set[str]:
    used = set()
    local = set()
    for node in ast.walk(definition):
        if isinstance(node, ast.stmt):
            used |= _used_names(node)
        elif isinstance(node, ast.arg):
            local.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            local.add(node.id)
    return used - local


def _used_names(statement: ast.stmt) -> set[str]:
    """Return the names whose values still show in something after this statement.

    What goes into a log, or into a method that is called for its effect, is not seen again.
    """
    if (
        isinstance(statement, ast.Expr)
        and isinstance(statement.value, ast.Call)
        and not is_print(statement.value)
    ):
        call = statement.value
        callee = dotted_name(call.func)
        if PRINT_FUNCTIONS.fullmatch(callee) or is_log_call(call):
            return set()
        if "." in callee:
            # What is only put into a container shows there.
            if last_name(call.func) in _STORING_METHODS:
                return {name for argument in call.args for name in _names_read_for_content(argument)}
            return set()
    return {name for child in ast.iter_child_nodes(statement) for name in _names_read_for_content(child)}


def _names_read_for_content(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        yield node.id
    elif not _reads_only_an_outline(node) and not isinstance(node, ast.stmt):
        for child in ast.iter_child_nodes(node):
            yield from _names_read_for_content(child)


def _reads_only_an_outline(node: ast.AST) -> bool:
    """Return whether this is an expression such as `table.shape` or `len(rows)`."""
    if isinstance(node, ast.Attribute):
        return node.attr in _OUTLINE and isinstance(node.value, ast.Name)
    if isinstance(node, ast.Call):
        return dotted_name(node.func) in ("len", "type") and all(map(dotted_name, node.args))
    return False
