"""What can be read from a library's function without calling it."""

from __future__ import annotations

import ast
import linecache
from functools import lru_cache
from types import CodeType, FunctionType, MethodType
from typing import Any, Iterator

MOST_WRAPPERS = 12


def layers(function: Any) -> list[Any]:
    """Its decorators' wrappers from the outside in, and last the function itself."""
    found: list[Any] = []
    while function is not None and len(found) < MOST_WRAPPERS:
        found.append(function.__func__ if isinstance(function, MethodType) else function)
        function = None if isinstance(found[-1], type) else own_attributes(found[-1]).get("__wrapped__")
    return found


def own_attributes(value: Any) -> dict[str, Any]:
    found = getattr(value, "__dict__", None)
    return found if isinstance(found, dict) else {}


def closure_of(function: Any) -> dict[str, Any]:
    if not isinstance(function, FunctionType):
        return own_attributes(function)
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            found[name] = cell.cell_contents
        except ValueError:
            continue
    return found


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def texts_of(function: Any) -> set[str]:
    """The strings that its code and its closure hold."""
    values = list(closure_of(function).values())
    if isinstance(function, FunctionType):
        values += [constant for code in codes_in(function.__code__) for constant in code.co_consts]
    for value in list(values):
        if type(value) in (list, tuple, set, frozenset, dict):
            values += value
    return {value for value in values if isinstance(value, str)}


def syntax_of(function: Any) -> ast.FunctionDef | None:
    code = function.__code__ if isinstance(function, FunctionType) else None
    return _definitions(code.co_filename).get(code.co_firstlineno) if code else None


@lru_cache(maxsize=None)
def _definitions(file: str) -> dict[int, ast.FunctionDef]:
    """By the line of their first decorator, or else their own."""
    try:
        waiting: list[ast.AST] = [ast.parse("".join(linecache.getlines(file)))]
    except (SyntaxError, ValueError):
        return {}
    found = {}
    while waiting:
        node = waiting.pop()
        waiting += [one for part in ("body", "orelse", "handlers") for one in getattr(node, part, ())]
        if isinstance(node, ast.FunctionDef):
            found[min([node.lineno, *(one.lineno for one in node.decorator_list)])] = node
    return found
