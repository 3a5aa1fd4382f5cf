"""Finds the functions and classes that are only still there to raise an error."""

from __future__ import annotations

import ast
import builtins
import dis
import inspect
from types import FunctionType
from typing import Any

from .forwarding import resolve_global
from .functions import body_of, layers_of
from .notices import refusal_of
from .objects import attempt

# A longer function is not taken to do nothing but raise, which spares the reading of its source.
LONGEST_CODE = 200


def refusal_to_construct(cls: type) -> BaseException | None:
    """Return the error that every call of the class raises, if there is one."""
    for function in (type(cls).__call__, cls.__new__, cls.__init__):  # type: ignore[misc]
        refusal = refusal_of(function) or sure_failure_of(function)
        if refusal:
            return refusal
        if function is not cls.__init__ and isinstance(function, FunctionType):  # type: ignore[misc]
            # It may hand over to another class.
            return None
    if inspect.isabstract(cls):
        return attempt(object.__new__, cls).failure
    return None


def sure_failure_of(function: Any, *, follow_a_call: bool = True) -> BaseException | None:
    """Return the error of a function that does nothing but raise, or call one that does.

    A decorated function does not count, since its wrapper may send the call elsewhere.
    """
    if not isinstance(function, FunctionType) or len(layers_of(function)) > 1:
        return None
    code = function.__code__
    runs_later = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
    if len(code.co_code) > LONGEST_CODE or code.co_flags & runs_later:
        return None
    helpers = [function.__globals__.get(name) for name in code.co_names] if follow_a_call else []
    if not any(map(_has_a_raise, [function, *helpers])):
        return None
    for statement in body_of(function):
        if isinstance(statement, ast.Raise):
            return _error_of(statement, function)
        value = getattr(statement, "value", None)
        if follow_a_call and isinstance(value, ast.Call):
            failure = sure_failure_of(resolve_global(value.func, function), follow_a_call=False)
            if failure:
                return failure
        if not isinstance(statement, (ast.Expr, ast.Assign, ast.Import, ast.ImportFrom)):
            break
    return None


def _has_a_raise(function: Any) -> bool:
    return type(function) is FunctionType and dis.opmap["RAISE_VARARGS"] in function.__code__.co_code[::2]


def _error_of(statement: ast.Raise, function: FunctionType) -> BaseException | None:
    """Make an exception like the one that a statement raises, without running its class's own code."""
    raised = statement.exc
    named = raised.func if isinstance(raised, ast.Call) else raised
    if named is None:
        return None
    base = resolve_global(named, function) or getattr(builtins, getattr(named, "id", ""), None)
    if not isinstance(base, type) or not issubclass(base, BaseException):
        return None
    texts = [attempt(ast.literal_eval, node).value for node in ast.walk(statement)]
    message = "…".join(text for text in texts if isinstance(text, str))
    plain_members = {"__init__": BaseException.__init__, "__str__": BaseException.__str__}
    cls = type(base.__name__, (base,), plain_members)
    return cls(message or f"{function.__qualname__}() does nothing but raise")  # type: ignore[no-any-return]
