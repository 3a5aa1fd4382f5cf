"""What an `if`, an `except` or a `with` around an import says about whether it runs. Pure."""

import ast
import operator
import os
import platform
import re
import sys
from collections.abc import Callable
from typing import Any

from harness.analysis.source.parsing import code_of
from harness.core.pythons import MINORS

IMPORTERS = ("import_module", "__import__")
# Around code with no import, these are caught to tell versions apart.
PROBING = frozenset({"AttributeError", "NameError", "ImportError", "ModuleNotFoundError"})
_SAME_ON_BOTH_SIDES = {
    "sys.platform": sys.platform,
    "os.name": os.name,
    "platform.system()": platform.system(),
}
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_PYTHON_VERSION = {
    "": slice(3),
    "[:2]": slice(2),
    "[0:2]": slice(2),
    "[0]": 0,
    ".major": 0,
    ".minor": 1,
    "[1]": 1,
}
_EXITS = re.compile(r"(?:^|\.)(?:_?exit|quit|abort|fail)$|parser\.error$")


def holds_on(test: ast.expr) -> frozenset[str] | None:
    """The Pythons on which a constant, or a test of Python or of this system, holds. None for other tests."""
    match test:
        case ast.Constant(int(value)):
            return frozenset(MINORS * bool(value))
        case ast.Call(ast.Attribute(subject, "startswith"), [ast.Constant(str(start))]):
            if known := _SAME_ON_BOTH_SIDES.get(code_of(subject)):
                return frozenset(MINORS * known.startswith(start))
        case ast.Compare(subject, [comparison], [other]) if type(comparison) in _COMPARISONS:
            name, compare = code_of(subject), _COMPARISONS[type(comparison)]
            try:
                value = ast.literal_eval(other)
                if isinstance(value, tuple) and any(value[2:]):
                    # Only the side knows its patch release.
                    return None
                return frozenset(minor for minor in MINORS if compare(_known(name, minor), value))
            except (KeyError, ValueError, TypeError):
                return None
    return frozenset() if re.fullmatch(r"(\w+\.)?TYPE_CHECKING", code_of(test)) else None


def _known(name: str, minor: str) -> object:
    if name in _SAME_ON_BOTH_SIDES:
        return _SAME_ON_BOTH_SIDES[name]
    part: Any = _PYTHON_VERSION[name.removeprefix("sys.version_info")]
    return (3, int(minor[2:]), 99)[part]


def caught_by(handler: ast.ExceptHandler) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", code_of(handler.type)) if handler.type else ["BaseException"])


def goes_on(handler: ast.ExceptHandler) -> bool:
    """Skipping a test is going on. A function that it defines, and a fallback's own handler, raise later."""
    waiting: list[ast.AST] = list(handler.body)
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Raise) and "Skip" not in code_of(node):
            return False
        if isinstance(node, ast.Call) and _EXITS.search(code_of(node.func)):
            return False
        if isinstance(node, ast.Try) and tries_an_import(node):
            waiting += [*node.body, *node.orelse, *node.finalbody]
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            waiting += ast.iter_child_nodes(node)
    return True


def tries_an_import(node: ast.Try | ast.TryStar) -> bool:
    return any(isinstance(one, ast.Import | ast.ImportFrom) for part in node.body for one in ast.walk(part))


def suppressed_by(node: ast.With) -> frozenset[str]:
    calls = [item.context_expr for item in node.items if isinstance(item.context_expr, ast.Call)]
    expecting = [call for call in calls if re.search(r"(suppress|[rR]aises\w*)$", code_of(call.func))]
    return frozenset(
        name for call in expecting for one in call.args for name in re.findall(r"\w+", code_of(one))
    )
