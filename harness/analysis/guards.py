"""The one reader of guards: what an `if`, a `try`, a `with` or an exit says about the lines around it.

Both imports/ and names/ learn from here which Pythons take a branch, which failures are caught, and which
handlers are fallbacks. What depends on the value of a name, such as `if lib.HAS_NEW:`, names/ works out for
uses and imports alike.
"""

import ast
import operator
import os
import platform
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from harness.analysis.source.parsing import code_of, last_name
from harness.analysis.source.reading import Unit
from harness.core.markers import EVERY_PYTHON, Pythons
from harness.core.pythons import MINORS

# A handler for one of these catches every exception.
CATCH_ALL = frozenset({"Exception", "BaseException"})
IMPORT_ERRORS = frozenset({"ImportError", "ModuleNotFoundError"})
# Code catches these to find out whether a name exists.
MISSING_NAME_ERRORS = IMPORT_ERRORS | {"AttributeError", "NameError"}
# A handler for one of these is taken for a fallback to another version.
_FALLBACK_ERRORS = MISSING_NAME_ERRORS | {"TypeError", "PackageNotFoundError", "DistributionNotFound"}
# These have many other causes, so their handler is taken for a fallback only around a short body.
_REFUSAL_ERRORS = CATCH_ALL | {"ValueError", "RuntimeError", "NotImplementedError", "DeprecationWarning"}
_MOST_STATEMENTS_IN_A_SHORT_BODY = 2
_CONVERSIONS = ("int", "float", "complex")
_EXIT_FUNCTIONS = ("sys.exit", "exit")
_ENDS_THE_PROGRAM = re.compile(r"(?:^|\.)(?:_?exit|quit|abort|fail)$|parser\.error$")
_EXPECTS_AN_ERROR = re.compile(r"(suppress|[rR]aises\w*)$")
_TYPE_CHECKING = re.compile(r"(\w+\.)?TYPE_CHECKING")

_NO_PYTHON: Pythons = frozenset()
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
_PARTS_OF_THE_VERSION: dict[str, Any] = {
    "sys.version_info": slice(3),
    "sys.version_info[:2]": slice(2),
    "sys.version_info[0:2]": slice(2),
    "sys.version_info[0]": 0,
    "sys.version_info.major": 0,
    "sys.version_info[1]": 1,
    "sys.version_info.minor": 1,
}


class ExceptClause(NamedTuple):
    """The exceptions that a handler names, and whether the program goes on after it."""

    names: frozenset[str]
    goes_on: bool


@dataclass(frozen=True)
class TryBlock:
    """The body of a `try` or of a `with suppress(...)`, with the handlers around it in their order."""

    # Tells this block from every other one. It is never shown.
    key: str
    handlers: tuple[ExceptClause, ...]
    # Whether a handler for every exception is aimed at these very lines, and is no safety net around many.
    is_targeted: bool = True

    def catching(self, kinds: Collection[str]) -> frozenset[str]:
        """Return the names, if any, under which a failure is caught here so that the program goes on.

        `kinds` names the failure's class and its bases. As in Python, only the first handler that fits runs.
        """
        for handler in self.handlers:
            if names := handler.names.intersection(kinds):
                if handler.goes_on:
                    return names
                return frozenset()
        return frozenset()


@dataclass(frozen=True)
class TryStatement:
    """What a `try` statement says about its body and its handlers."""

    block: TryBlock
    has_an_import: bool
    # The positions of the handlers that seem to be there for another version of a library.
    fallbacks: frozenset[int]

    def needs_a_failed_import(self, handler: ExceptClause) -> bool:
        """Return whether a handler is taken to run only after an import in the body has failed."""
        return self.has_an_import and not handler.names.isdisjoint(MISSING_NAME_ERRORS | CATCH_ALL)


class GuardedBlock(NamedTuple):
    """A block of a compound statement, with what that statement does to guard it."""

    body: Sequence[ast.stmt]
    # The handlers that the statement puts around the block.
    inside: TryBlock | None = None
    # The block runs only after the `try` with this key failed (True) or did not fail (False).
    after: tuple[str, bool] | None = None


def catching_block(blocks: Iterable[TryBlock], kinds: Collection[str]) -> TryBlock | None:
    """Return the first of the blocks after which the program goes on from a failure of these kinds."""
    return next((block for block in blocks if block.catching(kinds)), None)


def blocks_of(node: ast.stmt, unit: Unit) -> Iterator[GuardedBlock]:
    """Yield the blocks of a statement that any side could run, in their order."""
    if isinstance(node, ast.If):
        yield from _blocks_of_an_if(node)
    elif isinstance(node, ast.Try | ast.TryStar):
        yield from _blocks_of_a_try(node, unit)
    elif isinstance(node, ast.With):
        yield GuardedBlock(node.body, inside=suppressing_block(node, unit))
    elif isinstance(node, ast.Match):
        yield from (GuardedBlock(case.body) for case in node.cases)
    else:
        yield GuardedBlock([child for child in ast.iter_child_nodes(node) if isinstance(child, ast.stmt)])


def _blocks_of_an_if(node: ast.If) -> Iterator[GuardedBlock]:
    pythons = pythons_passing(node.test)
    if pythons != _NO_PYTHON:
        yield GuardedBlock(node.body)
    if pythons != EVERY_PYTHON:
        yield GuardedBlock(node.orelse)


def _blocks_of_a_try(node: ast.Try | ast.TryStar, unit: Unit) -> Iterator[GuardedBlock]:
    statement = read_try(node, unit)
    block = statement.block
    yield GuardedBlock(node.body, inside=block)
    for handler_node, handler in zip(node.handlers, block.handlers, strict=True):
        if statement.needs_a_failed_import(handler):
            yield GuardedBlock(handler_node.body, after=(block.key, True))
        else:
            yield GuardedBlock(handler_node.body)
    yield GuardedBlock(node.orelse, after=(block.key, False))
    yield GuardedBlock(node.finalbody)


def pythons_passing(test: ast.expr) -> Pythons | None:
    """Return the Pythons on which a constant, or a test of Python or of this system, holds.

    Return None for any other test.
    """
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            pythons = pythons_passing(operand)
            if pythons is None:
                return None
            return EVERY_PYTHON - pythons
        case ast.Constant(int(value)):
            if value:
                return EVERY_PYTHON
            return _NO_PYTHON
        case ast.Call(ast.Attribute(subject, "startswith"), [ast.Constant(str(prefix))]):
            if text := _SAME_ON_BOTH_SIDES.get(code_of(subject)):
                if text.startswith(prefix):
                    return EVERY_PYTHON
                return _NO_PYTHON
        case ast.Compare(subject, [comparison], [literal]) if type(comparison) in _COMPARISONS:
            return _pythons_comparing(code_of(subject), _COMPARISONS[type(comparison)], literal)
    if _TYPE_CHECKING.fullmatch(code_of(test)):
        return _NO_PYTHON
    return None


def _pythons_comparing(
    subject: str, compare: Callable[[Any, Any], bool], literal: ast.expr
) -> Pythons | None:
    try:
        value = ast.literal_eval(literal)
        if isinstance(value, tuple) and any(value[2:]):
            # Only the side knows its patch release.
            return None
        return frozenset(minor for minor in MINORS if compare(_value_on(minor, subject), value))
    except (KeyError, ValueError, TypeError):
        return None


def _value_on(minor: str, subject: str) -> object:
    """Return what code such as `sys.version_info[0]` gives on this Python. Raises KeyError for other code."""
    if subject in _SAME_ON_BOTH_SIDES:
        return _SAME_ON_BOTH_SIDES[subject]
    version_info = (3, int(minor.removeprefix("3.")), 99)
    return version_info[_PARTS_OF_THE_VERSION[subject]]


def read_try(node: ast.Try | ast.TryStar, unit: Unit) -> TryStatement:
    """Return what a `try` catches, and which of its handlers are fallbacks."""
    handlers = tuple(ExceptClause(_names_caught_by(handler), _goes_on(handler)) for handler in node.handlers)
    is_flat = not any(hasattr(statement, "body") for statement in node.body)
    is_short = is_flat and len(node.body) <= _MOST_STATEMENTS_IN_A_SHORT_BODY
    if is_short:
        signs = _FALLBACK_ERRORS | _REFUSAL_ERRORS
    else:
        signs = _FALLBACK_ERRORS
    fallbacks = frozenset(position for position, handler in enumerate(handlers) if handler.names & signs)
    block = TryBlock(_identity(node, unit), handlers, is_targeted=is_short)
    return TryStatement(block, _has_an_import(node), fallbacks)


def suppressing_block(node: ast.With | ast.AsyncWith, unit: Unit) -> TryBlock | None:
    """Return the block that `with suppress(...)` or `with raises(...)` makes, or None for another `with`."""
    if isinstance(node, ast.AsyncWith):
        return None
    names: set[str] = set()
    for with_item in node.items:
        manager = with_item.context_expr
        if isinstance(manager, ast.Call) and _EXPECTS_AN_ERROR.search(code_of(manager.func)):
            names.update(*map(_words_of, manager.args))
    if not names:
        return None
    return TryBlock(_identity(node, unit), (ExceptClause(frozenset(names), goes_on=True),))


def only_converts(node: ast.Try | ast.TryStar) -> bool:
    """Return whether the body calls nothing but conversions such as `int`, which fail on the input."""
    calls = [inner for inner in _nodes_of_the_body(node) if isinstance(inner, ast.Call)]
    return bool(calls) and all(getattr(call.func, "id", "") in _CONVERSIONS for call in calls)


def _identity(node: ast.stmt, unit: Unit) -> str:
    return f"{unit.path}:{unit.cell}:{node.lineno}"


def _words_of(node: ast.expr) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", code_of(node)))


def _names_caught_by(handler: ast.ExceptHandler) -> frozenset[str]:
    if handler.type:
        return _words_of(handler.type)
    return frozenset(["BaseException"])


def _goes_on(handler: ast.ExceptHandler) -> bool:
    """Return whether the program goes on after a handler. To skip a test counts as going on."""
    waiting: list[ast.AST] = list(handler.body)
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Raise) and "Skip" not in code_of(node):
            return False
        if isinstance(node, ast.Call) and _ENDS_THE_PROGRAM.search(code_of(node.func)):
            return False
        # The handlers of a second import, and the body of a function, raise only later, if at all.
        if isinstance(node, ast.Try) and _has_an_import(node):
            waiting += [*node.body, *node.orelse, *node.finalbody]
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            waiting += ast.iter_child_nodes(node)
    return True


def _has_an_import(node: ast.Try | ast.TryStar) -> bool:
    return any(isinstance(inner, ast.Import | ast.ImportFrom) for inner in _nodes_of_the_body(node))


def _nodes_of_the_body(node: ast.Try | ast.TryStar) -> Iterator[ast.AST]:
    for statement in node.body:
        yield from ast.walk(statement)


def ends_as_planned(node: ast.expr) -> bool:
    """Return whether an expression skips a test, or ends the program without an error."""
    if not isinstance(node, ast.Call):
        return False
    name = last_name(node)
    if name == "exit" and code_of(node.func) in _EXIT_FUNCTIONS:
        return all(map(_may_be_a_success, node.args))
    return name in ("skip", "skipTest")


def _may_be_a_success(status: ast.expr) -> bool:
    return isinstance(status, ast.Call) or getattr(status, "value", 1) in (0, None)


def error_ending(body: Sequence[ast.stmt]) -> str:
    """Return the exception in which a block without branches ends, or "" if it does not end in an error."""
    if not body or not all(isinstance(statement, ast.Expr | ast.Assign) for statement in body[:-1]):
        return ""
    match body[-1]:
        case ast.Raise(ast.expr() as error) if last_name(error) != "SystemExit":
            if "Skip" in last_name(error):
                return ""
            return last_name(error)
        case ast.Raise(ast.Call(_, [status])) if _is_an_error(status):
            return "SystemExit"
        case ast.Expr(ast.Call(function, [status])) if code_of(function) in _EXIT_FUNCTIONS:
            if _is_an_error(status):
                return "SystemExit"
            return ""
    return ""


def _is_an_error(status: ast.expr) -> bool:
    return isinstance(status, ast.JoinedStr) or (isinstance(status, ast.Constant) and bool(status.value))
