"""What a statement does with names, as far as its syntax shows."""

from __future__ import annotations

import ast
import re
from typing import Any, Iterator

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_PRINTS = re.compile(r"(.*\.)?(print|pprint|pp|s?echo|display)|(sys\.)?std(out|err)\.write(lines)?")
_LOGS = re.compile(r"(.*\.)(debug|info|warn|warning|error|exception|critical|log)")
# Reading these says nothing about a value's content.
_OUTLINE = ("shape", "size", "ndim", "dtype", "dtypes", "columns", "head", "tail", "info", "summary", "nnz")


def dotted(node: ast.AST) -> str:
    """`a.b.c`. It starts with a dot where the start is no name."""
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def last_name(node: ast.AST) -> str:
    return dotted(node).rpartition(".")[2]


def base_name(node: ast.AST) -> str:
    """`a` of `a.b[0].c`."""
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def text_of(node: Any) -> str | None:
    """That of a literal. Before Python 3.9 a subscript has a node of its own, and before 3.8 a text."""
    kind = type(node).__name__
    if kind == "Index":
        return text_of(node.value)
    value = node.s if kind == "Str" else node.value if kind == "Constant" else None
    return value if isinstance(value, str) else None


def is_print(node: ast.AST) -> bool:
    """Return whether this is a call that prints to standard output or standard error."""
    if not isinstance(node, ast.Call) or not _PRINTS.fullmatch(dotted(node.func)):
        return False
    streams = [last_name(keyword.value) for keyword in node.keywords if keyword.arg in ("file", "stream")]
    return all(stream in ("stdout", "stderr") for stream in streams)


def blocks_of(statement: ast.AST) -> Iterator[list[ast.stmt]]:
    for part in (statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
        for name in ("body", "orelse", "finalbody"):
            if getattr(part, name, None):
                yield getattr(part, name)


def own_nodes(statement: ast.AST) -> Iterator[ast.AST]:
    """Without the statements inside it."""
    yield statement
    for child in ast.iter_child_nodes(statement):
        if not isinstance(child, ast.stmt):
            yield from own_nodes(child)


def targets_of(statement: ast.stmt) -> list[ast.expr]:
    """What an assignment assigns to, each alone."""
    if isinstance(statement, ast.Assign):
        return [one for target in statement.targets for one in unpacked(target)]
    if isinstance(statement, ast.AugAssign) or (isinstance(statement, ast.AnnAssign) and statement.value):
        return [statement.target]
    return []


def unpacked(target: ast.expr) -> list[ast.expr]:
    if isinstance(target, (ast.Tuple, ast.List)):
        return [one for part in target.elts for one in unpacked(part)]
    return unpacked(target.value) if isinstance(target, ast.Starred) else [target]


def changed_names(statement: ast.stmt) -> list[str]:
    """Those that it assigns to or into, or whose method it calls for its effect."""
    parts = targets_of(statement)
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        callee = statement.value.func
        parts = [callee] if isinstance(callee, ast.Attribute) and not is_print(statement.value) else []
    return list(dict.fromkeys(filter(None, map(base_name, parts))))


def read_names(statement: ast.AST) -> set[str]:
    """With the names of attributes, which may be methods or another module's functions."""
    nodes = [node for node in own_nodes(statement) if isinstance(node, (ast.Name, ast.Attribute))]
    return {last_name(node) for node in nodes if isinstance(node.ctx, ast.Load)}


def left_unused(statements: list[ast.stmt]) -> tuple[dict[str, ast.stmt], set[str]]:
    """The last assignment of each name in this scope, and the names whose last value nothing goes on to use.

    Those are its results. A value that is used shows in what is made of it.
    """
    assigned: dict[str, ast.stmt] = {}
    unused: set[str] = set()
    used_anywhere: set[str] = set()

    def walk(block: list[ast.stmt]) -> None:
        for statement in block:
            if isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
                used_anywhere.update(_used_from_outside(statement))
                continue
            unused.difference_update(_used_names(statement))
            for target in targets_of(statement):
                name = base_name(target)
                if isinstance(target, ast.Name) or name in assigned:
                    assigned[name] = statement
                    unused.add(name)
            for inner in blocks_of(statement):
                walk(inner)

    walk(statements)
    return assigned, {name for name in unused - used_anywhere if not name.startswith("_")}


def _used_from_outside(definition: ast.stmt) -> set[str]:
    nodes = list(ast.walk(definition))
    own = {node.arg for node in nodes if isinstance(node, ast.arg)}
    own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return {name for node in nodes if isinstance(node, ast.stmt) for name in _used_names(node)} - own


def _used_names(statement: ast.stmt) -> set[str]:
    """What goes into a log, or into a method that is called for its effect, is not seen again."""
    call = statement.value if isinstance(statement, ast.Expr) else None
    if isinstance(call, ast.Call) and not is_print(call):
        name = dotted(call.func)
        if _PRINTS.fullmatch(name) or _LOGS.fullmatch(name):
            return set()
        if "." in name:
            # What is only put into a container shows there.
            stores = last_name(call.func) in ("append", "extend", "add", "update", "write", "writerow")
            return {one for argument in call.args for one in _names_in(argument)} if stores else set()
    return {name for child in ast.iter_child_nodes(statement) for name in _names_in(child)}


def _names_in(node: ast.AST) -> Iterator[str]:
    is_outline = (
        isinstance(node, ast.Attribute) and node.attr in _OUTLINE and isinstance(node.value, ast.Name)
    ) or (isinstance(node, ast.Call) and dotted(node.func) in ("len", "type") and all(map(dotted, node.args)))
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        yield node.id
    elif not is_outline and not isinstance(node, ast.stmt):
        for child in ast.iter_child_nodes(node):
            yield from _names_in(child)
