"""What an `if`, an `except` or a `with` around an import says about whether it runs. Pure."""

import ast
import operator
import os
import platform
import re
import sys
from collections.abc import Callable, Collection
from typing import Any

from harness.core.pythons import MINORS

_VERSION = re.compile(
    r"\bsys\.(?:version|hexversion)|\b_*version_(?:info|tuple)\b|__version__|\.VERSION\b|\bversion\.version\b"
    r"|(?:\b|_)version(?:_tuple)?\(|Version\(|\bversion\.parse\(|\b(?:six\.)?PY[23]\d*\b|\bfind_spec\("
)
# A constant of another file, such as TF_VERSION or IS_KERAS_3.
_VERSION_CONSTANT = re.compile(r"(?:^|_)(?:VERSION|version)(?:_|$)|^(?:HAS|HAVE)_|^IS_\w*\d|_AVAILABLE$")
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
    text = ast.unparse(test)
    match test:
        case ast.Constant(int(value)):
            return frozenset(MINORS * bool(value))
        case ast.Call(ast.Attribute(subject, "startswith"), [ast.Constant(str(start))]):
            if known := _SAME_ON_BOTH_SIDES.get(ast.unparse(subject)):
                return frozenset(MINORS * known.startswith(start))
        case ast.Compare(subject, [comparison], [other]) if type(comparison) in _COMPARISONS:
            name, compare = ast.unparse(subject), _COMPARISONS[type(comparison)]
            try:
                value = ast.literal_eval(other)
                return frozenset(minor for minor in MINORS if compare(_known(name, minor), value))
            except (KeyError, ValueError, TypeError):
                return None
    return frozenset() if re.fullmatch(r"(\w+\.)?TYPE_CHECKING", text) else None


def _known(name: str, minor: str) -> object:
    if name in _SAME_ON_BOTH_SIDES:
        return _SAME_ON_BOTH_SIDES[name]
    part: Any = _PYTHON_VERSION[name.removeprefix("sys.version_info")]
    return (3, int(minor[2:]), 99)[part]


def is_about_versions(value: ast.expr, imported: Collection[str], versions: Collection[str]) -> bool:
    """Not `args.version` or `conversion`. `versions` are the names that are known to hold such a value."""
    # What a call is only told, as in docopt(version=__version__), is not what it gives.
    text = re.sub(r"(?<=[( ])\w+=[^,)]*", "", ast.unparse(value))
    dotted = [name.split(".") for name in re.findall(r"[A-Za-z_][\w.]*", text)]
    return (
        bool(_VERSION.search(text))
        or any(name in imported for name in re.findall(r"\bhasattr\((\w+)", text))
        or any(".".join(parts) in versions for parts in dotted)
        or any(parts[0] in imported and _VERSION_CONSTANT.search(parts[-1]) for parts in dotted)
    )


def caught_by(handler: ast.ExceptHandler) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", ast.unparse(handler.type)) if handler.type else ["BaseException"])


def goes_on(handler: ast.ExceptHandler) -> bool:
    """Skipping a test is going on. A function that it defines, and a fallback's own handler, raise later."""
    waiting: list[ast.AST] = list(handler.body)
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Raise) and "Skip" not in ast.unparse(node):
            return False
        if isinstance(node, ast.Call) and _EXITS.search(ast.unparse(node.func)):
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
    expecting = [call for call in calls if re.search(r"(suppress|[rR]aises\w*)$", ast.unparse(call.func))]
    return frozenset(
        name for call in expecting for one in call.args for name in re.findall(r"\w+", ast.unparse(one))
    )
