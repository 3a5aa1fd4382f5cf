"""Reads what a statement does with names, as far as its syntax shows."""

from __future__ import annotations

import ast
import re
from typing import Any, Iterator

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
PRINT_FUNCTIONS = re.compile(r"(.*\.)?(print|pprint|pp|s?echo|display)|(sys\.)?std(out|err)\.write(lines)?")


def dotted_name(node: ast.AST) -> str:
    """Return a name such as `a.b.c`. It starts with a dot where the start is no name."""
    if isinstance(node, ast.Attribute):
        return f"{dotted_name(node.value)}.{node.attr}"
    if isinstance(node, ast.Name):
        return node.id
    return ""


def last_name(node: ast.AST) -> str:
    """Return the `c` of `a.b.c`."""
    return dotted_name(node).rpartition(".")[2]


def base_name(node: ast.AST) -> str:
    """Return the `a` of `a.b[0].c`, or "" where the start is no name."""
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        node = node.value
    return dotted_name(node)


def literal_text(node: Any) -> str | None:
    """Return the text of a string literal, or None for any other node."""
    node_class = type(node).__name__
    # Before Python 3.9 a subscript has a node of its own, and before 3.8 so has a text.
    if node_class == "Index":
        return literal_text(node.value)
    if node_class == "Str" and isinstance(node.s, str):
        return node.s
    if node_class == "Constant" and isinstance(node.value, str):
        return node.value
    return None


def is_print(node: ast.AST) -> bool:
    """Return whether this is a call that prints to standard output or standard error."""
    if not isinstance(node, ast.Call) or not PRINT_FUNCTIONS.fullmatch(dotted_name(node.func)):
        return False
    streams = [last_name(keyword.value) for keyword in node.keywords if keyword.arg in ("file", "stream")]
    return all(stream in ("stdout", "stderr") for stream in streams)


def blocks_of(statement: ast.AST) -> Iterator[list[ast.stmt]]:
    """Yield each list of statements directly inside this one, with those of its handlers and cases."""
    for clause in (statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
        for field in ("body", "orelse", "finalbody"):
            block = getattr(clause, field, None)
            if block:
                yield block


def cleanup_lines(tree: ast.Module) -> set[int]:
    """Return the lines of `except` and `finally` blocks, which also run while a program is failing."""
    lines: set[int] = set()
    statements: list[Any] = list(tree.body)
    while statements:
        statement = statements.pop()
        for part in (*getattr(statement, "handlers", ()), *getattr(statement, "finalbody", ())):
            lines.update(node.lineno for node in ast.walk(part) if hasattr(node, "lineno"))
        for block in blocks_of(statement):
            statements += block
    return lines


def own_nodes(statement: ast.AST) -> Iterator[ast.AST]:
    """Yield the statement and its nodes, without the statements inside it."""
    yield statement
    for child in ast.iter_child_nodes(statement):
        if not isinstance(child, ast.stmt):
            yield from own_nodes(child)


def targets_of(statement: ast.stmt) -> list[ast.expr]:
    """Return what an assignment assigns to, with tuples taken apart."""
    if isinstance(statement, ast.Assign):
        return [part for target in statement.targets for part in unpacked(target)]
    if isinstance(statement, ast.AugAssign) or (isinstance(statement, ast.AnnAssign) and statement.value):
        return [statement.target]
    return []


def unpacked(target: ast.expr) -> list[ast.expr]:
    """Return the single targets in one such as `a, (b, *c)`."""
    if isinstance(target, (ast.Tuple, ast.List)):
        return [part for element in target.elts for part in unpacked(element)]
    if isinstance(target, ast.Starred):
        return unpacked(target.value)
    return [target]


def changed_names(statement: ast.stmt) -> list[str]:
    """Return the names that the statement assigns to or into, or whose method it calls for its effect."""
    targets = targets_of(statement)
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        call = statement.value
        if isinstance(call.func, ast.Attribute) and not is_print(call):
            targets = [call.func]
    names = filter(None, map(base_name, targets))
    return list(dict.fromkeys(names))


def read_names(statement: ast.AST) -> set[str]:
    """Return the names that the statement reads.

    Those of attributes are among them, since they may be methods or another module's functions.
    """
    nodes = [node for node in own_nodes(statement) if isinstance(node, (ast.Name, ast.Attribute))]
    return {last_name(node) for node in nodes if isinstance(node.ctx, ast.Load)}
