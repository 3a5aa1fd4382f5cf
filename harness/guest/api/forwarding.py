"""Finds the function to which a library's function passes on its ** parameter."""

from __future__ import annotations

import ast
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from .functions import closure_of, codes_in, syntax_of


class ForwardingTarget(NamedTuple):
    """A function or a class that gets the keywords. For a method, `owner` is the class of its `self`."""

    callee: Any
    owner: type | None = None


def forwarding_target(function: Any, owner: type | None) -> ForwardingTarget | None:
    """Return the one function to which this one always passes its ** parameter untouched."""
    definition = syntax_of(function)
    if not definition or not definition.args.kwarg:
        return None
    name = definition.args.kwarg.arg
    mentions = [node for node in ast.walk(definition) if isinstance(node, ast.Name) and node.id == name]
    if len(mentions) != 1 or any("locals" in code.co_names for code in codes_in(function.__code__)):
        return None
    for statement in definition.body:
        call = getattr(statement, "value", None)
        if isinstance(call, ast.Call) and _unpacks(call, mentions[0]):
            return _resolve_callee(call.func, function, owner)
        if any(isinstance(node, ast.Return) for node in ast.walk(statement)):
            break
    return None


def _unpacks(call: ast.Call, mapping: ast.Name) -> bool:
    return any(keyword.value is mapping and not keyword.arg for keyword in call.keywords)


def _resolve_callee(node: ast.expr, function: FunctionType, owner: type | None) -> ForwardingTarget | None:
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Call):
        if getattr(node.value.func, "id", "") == "super" and owner:
            return _resolve_super_method(node.attr, function, owner)
        return None
    callee = resolve_global(node, function)
    if callable(callee):
        return ForwardingTarget(callee)
    return None


def _resolve_super_method(name: str, function: FunctionType, owner: type) -> ForwardingTarget | None:
    defining_class = closure_of(function).get("__class__")
    if defining_class not in owner.__mro__:
        return None
    # The last base is `object`.
    for base in owner.__mro__[owner.__mro__.index(defining_class) + 1 : -1]:
        if name in vars(base):
            method = vars(base)[name]
            return ForwardingTarget(method, owner) if isinstance(method, FunctionType) else None
    return None


def resolve_global(node: ast.expr, function: FunctionType) -> Any:
    """Return what a dotted name of the function's module stands for, or else None."""
    if isinstance(node, ast.Attribute):
        base = resolve_global(node.value, function)
        if isinstance(base, (type, ModuleType)):
            return getattr(base, node.attr, None)
        return None
    code = function.__code__
    name = getattr(node, "id", "")
    if name in code.co_varnames + code.co_freevars + code.co_cellvars:
        return None
    return function.__globals__.get(name)
