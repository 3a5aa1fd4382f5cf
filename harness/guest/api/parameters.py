"""Describes a function's parameters, so that the two sides' can be compared."""

from __future__ import annotations

import ast
import dis
from functools import lru_cache
from inspect import Parameter, Signature
from types import CodeType, FunctionType
from typing import Any

from .functions import syntax_of

# These stand in the place of a default's text.
REQUIRED = "required"
NO_LITERAL = "no literal"
STARRED = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_LITERAL_CLASSES = (type(None), bool, int, float, str, bytes)


def names_of_positions(signature: Signature, count: int) -> list[str]:
    """Return the parameter that takes each of so many positional arguments, or "" for a * parameter."""
    names = [parameter.name for parameter in signature.parameters.values() if parameter.kind in _POSITIONAL]
    return (names + [""] * count)[:count]


def default_texts(signature: Signature) -> dict[str, str]:
    """Return the text of the default of each parameter that has no star."""
    parameters = [parameter for parameter in signature.parameters.values() if parameter.kind not in STARRED]
    return {parameter.name: _text_of(parameter.default) for parameter in parameters}


def _text_of(default: Any) -> str:
    if default is Parameter.empty:
        return REQUIRED
    parts = default if type(default) is tuple else [default]
    if all(type(part) in _LITERAL_CLASSES for part in parts):
        return repr(default)
    return NO_LITERAL


def synonyms_in(function: Any) -> list[list[str]]:
    """Return the pairs of parameters of which the function assigns one to the other.

    That is how it keeps a parameter's former name working.
    """
    if not isinstance(function, FunctionType):
        return []
    return _synonyms_in_code(function.__code__)


@lru_cache(maxsize=None)
def _synonyms_in_code(code: CodeType) -> list[list[str]]:
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    pairs = []
    loaded = None
    for instruction in dis.get_instructions(code):
        # From Python 3.13 on, one instruction may deal with two variables.
        variables = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
        stores = instruction.opname.startswith(("STORE_FAST", "STORE_DEREF"))
        if stores and loaded in parameters and variables[0] in parameters:
            pairs.append([str(loaded), variables[0]])
        loads = "LOAD_FAST" in instruction.opname or instruction.opname == "LOAD_DEREF"
        loaded = variables[-1] if loads else None
    return pairs


def moves_positions_along(wrapper: Any) -> bool:
    """Return whether a wrapper passes its * parameter on after more or fewer arguments than it took."""
    definition = syntax_of(wrapper)
    if not definition or not definition.args.vararg:
        return False
    name = definition.args.vararg.arg
    calls = [node for node in ast.walk(definition) if isinstance(node, ast.Call)]
    offsets = {
        offset
        for call in calls
        for offset, argument in enumerate(call.args)
        if isinstance(argument, ast.Starred) and getattr(argument.value, "id", "") == name
    }
    return bool(offsets) and wrapper.__code__.co_argcount not in offsets
