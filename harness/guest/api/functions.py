"""Reads a library's function without calling it: its wrappers, its closure, its strings and its syntax."""

from __future__ import annotations

import ast
import dis
import linecache
import re
from functools import lru_cache
from types import CodeType, FunctionType, MethodType
from typing import Any, Iterator

MOST_WRAPPERS = 12


def layers_of(function: Any) -> list[Any]:
    """Return its decorators' wrappers from the outside in, and last the function itself."""
    layers: list[Any] = []
    while function is not None and len(layers) < MOST_WRAPPERS:
        if isinstance(function, MethodType):
            function = function.__func__
        layers.append(function)
        if isinstance(function, type):
            break
        function = _own_attributes(function).get("__wrapped__")
    return layers


def unwrapped(function: Any) -> Any:
    """Return the function inside all its decorators."""
    return layers_of(function)[-1]


def closure_of(function: Any) -> dict[str, Any]:
    """Return the variables that a function closes over, or the attributes of another callable."""
    if not isinstance(function, FunctionType):
        return _own_attributes(function)
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            variables[name] = cell.cell_contents
        except ValueError:
            # The variable has no value yet.
            continue
    return variables


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """Yield this code, and that of each function inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def strings_in(function: Any) -> set[str]:
    """Return the strings that its code and its closure hold."""
    values = list(closure_of(function).values())
    if isinstance(function, FunctionType):
        for code in codes_in(function.__code__):
            values += code.co_consts
    for value in list(values):
        if type(value) in (list, tuple, set, frozenset, dict):
            values += value
    return {value for value in values if isinstance(value, str)}


def syntax_of(function: Any) -> ast.FunctionDef | None:
    """Return the function's definition, if its source is at hand."""
    if not isinstance(function, FunctionType):
        return None
    code = function.__code__
    return _parsed_alone(code.co_filename, code) or _definitions_in(code.co_filename).get(code.co_firstlineno)


def body_of(function: Any) -> list[ast.stmt]:
    """Return the function's statements, or none if its source is not at hand."""
    definition = syntax_of(function)
    return definition.body if definition else []


def _own_attributes(value: Any) -> dict[str, Any]:
    attributes = getattr(value, "__dict__", None)
    return attributes if isinstance(attributes, dict) else {}


@lru_cache(maxsize=None)
def _parsed_alone(file: str, code: CodeType) -> ast.FunctionDef | None:
    """Parse just a function's own lines, which is much quicker than its file. That fails for odd layouts."""
    lines = linecache.getlines(file)
    start = code.co_firstlineno - 1
    if not 0 <= start < len(lines):
        return None
    indentation = lines[start][: -len(lines[start].lstrip())]
    end = max([code.co_firstlineno, *(line or 0 for _, line in dis.findlinestarts(code))])
    goes_on = re.compile(rf"{indentation}[ \t)]|\s*(?:#|$)")
    while end < len(lines) and goes_on.match(lines[end]):
        end += 1
    opening = "if True:\n" if indentation else ""
    try:
        statement: Any = ast.parse(opening + "".join(lines[start:end])).body[0]
    except (SyntaxError, ValueError, IndexError):
        return None
    definition = statement.body[0] if indentation else statement
    return definition if isinstance(definition, ast.FunctionDef) else None


@lru_cache(maxsize=None)
def _definitions_in(file: str) -> dict[int, ast.FunctionDef]:
    """Return the file's functions by the line of their first decorator, or else their own."""
    try:
        waiting: list[ast.AST] = [ast.parse("".join(linecache.getlines(file)))]
    except (SyntaxError, ValueError):
        return {}
    definitions = {}
    while waiting:
        node = waiting.pop()
        for field in ("body", "orelse", "handlers"):
            waiting += getattr(node, field, ())
        if isinstance(node, ast.FunctionDef):
            decorator_lines = [decorator.lineno for decorator in node.decorator_list]
            definitions[min([node.lineno, *decorator_lines])] = node
    return definitions


def returns_self(function: Any) -> bool:
    """Return whether each `return` of the function gives its `self`."""
    definition = syntax_of(function)
    if not definition:
        return False
    values = [node.value for node in ast.walk(definition) if isinstance(node, ast.Return)]
    return bool(values) and all(getattr(value, "id", "") == "self" for value in values)
