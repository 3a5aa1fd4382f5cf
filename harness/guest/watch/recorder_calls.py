"""Builds the syntax by which rewritten code reaches the recorder."""

from __future__ import annotations

import ast

from .events import LIVE, WATCH
from .syntax import dotted_name

LONGEST_LABEL = 40


def load_name(name: str) -> ast.expr:
    """Return the expression that reads this name."""
    return ast.Name(name, ast.Load())


def recorder_call(method: str, arguments: list[ast.expr]) -> ast.expr:
    """Return a call of a method of `Recorder`."""
    return _method_call(load_name(WATCH), method, arguments)


def library_recorder_call(method: str, arguments: list[ast.expr]) -> ast.expr:
    """Return a call of a method of `LibraryCallRecorder`."""
    library_calls = ast.Attribute(load_name(WATCH), "library_calls", ast.Load())
    return _method_call(library_calls, method, arguments)


def live_test(site_number: int) -> ast.expr:
    """Return the expression that says whether a site is still being recorded."""
    # Index is needed before Python 3.9, and does nothing since.
    return ast.Subscript(load_name(LIVE), ast.Index(ast.Constant(site_number)), ast.Load())


def label_for(value: ast.expr, fallback: str) -> str:
    """Return the expression's source as the label of its value, or `fallback` if that makes no label."""
    if isinstance(value, ast.Tuple):
        return fallback
    # ast.unparse needs Python 3.9.
    source = ast.unparse(value) if hasattr(ast, "unparse") else dotted_name(value).lstrip(".")
    if 0 < len(source) <= LONGEST_LABEL:
        return source
    return fallback


def _method_call(owner: ast.expr, method: str, arguments: list[ast.expr]) -> ast.expr:
    return ast.Call(ast.Attribute(owner, method, ast.Load()), arguments, [])
