"""Whether a function takes a call's arguments, told from its signature and those of its wrappers."""

from __future__ import annotations

import ast
import inspect
import re
from dataclasses import dataclass, field, replace
from inspect import Parameter, Signature
from types import FunctionType, MethodType, ModuleType
from typing import Any, Iterator

from .functions import closure_of, codes_in, layers, syntax_of, texts_of

MOST_FORWARDS = 4
_STARRED = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_TAKES_POSITIONS = re.compile(r"positional|keyword[- ]only|as keyword", re.IGNORECASE)


@dataclass(frozen=True)
class Shape:
    """A call, without its values. With `*` or `**`, it has more than is known."""

    positional: int
    keywords: tuple[str, ...]
    more: bool = False


@dataclass
class Binding:
    """`absorbed` keywords go into a ** parameter that is not known to use them.

    A wrapper takes those that are `translated`, each to the parameter that it becomes, if that is known.
    """

    refusal: TypeError | None = None
    known: bool = True
    absorbed: list[str] = field(default_factory=list)
    translated: dict[str, str] = field(default_factory=dict)
    # It takes the positions, though its advertised signature does not.
    outdated_positions: bool = False


def bind(function: Any, shape: Shape, owner: type | None = None, depth: int = 0) -> Binding:
    """`owner` is the class of its `self`, which `shape` does not count."""
    *wrappers, inner = stack = layers(function)
    if isinstance(function, MethodType):
        owner = function.__self__ if isinstance(function.__self__, type) else type(function.__self__)
    shape = replace(shape, positional=shape.positional + (owner is not None))
    advertised, true = _signature(stack[0]), _signature(inner)
    if true is None or advertised is None:
        return Binding(known=False)
    if not _refusal(true, shape):
        found = Binding(outdated_positions=bool(_refusal(advertised, shape)))
        return _with_the_rest(found, stack, true, shape, owner, depth)
    own = [_signature(one, follow_wrapped=False) for one in wrappers]
    explicit = [one for one in own if one and not any(p.kind in _STARRED for p in one.parameters.values())]
    if any(not _refusal(one, shape) for one in (advertised, *explicit)):
        return Binding()

    # A wrapper may take a keyword of its own, fill a parameter in, or move positions to keywords.
    words = {word for one in wrappers for word in _words_of(one, stack)}
    translated = [name for name in shape.keywords if name not in true.parameters and name in words]
    lenient = replace(shape, keywords=tuple(name for name in shape.keywords if name not in translated))
    moves_positions = any(_TAKES_POSITIONS.search(word) for word in words)
    parameters = [
        one.replace(
            default=None if (translated or one.name in words) and one.default is one.empty else one.default,
            kind=Parameter.POSITIONAL_OR_KEYWORD
            if moves_positions and one.kind is one.KEYWORD_ONLY
            else one.kind,
        )
        if one.kind not in _STARRED
        else one
        for one in true.parameters.values()
    ]
    if _refusal(Signature(parameters, __validate_parameters__=False), lenient):
        return Binding(_as_python_says(inner, true, lenient))
    renamed = {name: _renamed_to(name, wrappers, true) for name in translated}
    return Binding(translated=renamed, outdated_positions=moves_positions and not translated)


def bind_constructor(kind: type, shape: Shape) -> Binding:
    makers = [one for one in (type(kind).__call__, kind.__new__) if isinstance(layers(one)[-1], FunctionType)]
    for maker in makers:
        found = bind(maker, shape, kind)
        # One with parameters of its own may hand over to another class.
        named = any(
            one.kind not in _STARRED for one in list(inspect.signature(maker).parameters.values())[1:]
        )
        if found.refusal or named or not texts_of(maker).isdisjoint(shape.keywords):
            return found
    if isinstance(layers(kind.__init__)[-1], FunctionType):  # type: ignore[misc]
        return bind(kind.__init__, shape, kind)  # type: ignore[misc]
    return Binding(known=False) if makers else bind(kind, shape)


def parameters_of(callee: Any) -> dict[str, Parameter]:
    """Those with a name of their own, without a class's `self`."""
    is_class = isinstance(callee, type)
    signature = _signature(callee.__init__ if is_class else callee) or Signature()
    return {
        one.name: one for one in list(signature.parameters.values())[is_class:] if one.kind not in _STARRED
    }


def _signature(function: Any, follow_wrapped: bool = True) -> Signature | None:
    try:
        return inspect.signature(function, follow_wrapped=follow_wrapped)
    except Exception:
        return None


def _refusal(signature: Signature, shape: Shape) -> TypeError | None:
    try:
        binder = signature.bind_partial if shape.more else signature.bind
        binder(*[None] * shape.positional, **dict.fromkeys(shape.keywords))
    except TypeError as failure:
        return failure
    return None


def _as_python_says(function: Any, signature: Signature, shape: Shape) -> TypeError:
    """From calling an empty function that has the same name and parameters."""
    plain = [
        one.replace(annotation=one.empty, default=one.empty if one.default is one.empty else None)
        for one in signature.parameters.values()
    ]
    empty = eval(f"lambda {str(Signature(plain, __validate_parameters__=False))[1:-1]}: None")
    try:
        empty(*[None] * shape.positional, **dict.fromkeys(shape.keywords))
    except TypeError as failure:
        name = getattr(function, "__qualname__", "the function")
        return TypeError(name + str(failure).partition("<lambda>")[2])
    return _refusal(signature, shape) or TypeError()


def _words_of(wrapper: Any, stack: list[Any]) -> Iterator[str]:
    """The strings and parameters of a wrapper, and the strings of the helpers that it calls."""
    yield from texts_of(wrapper)
    if isinstance(wrapper, FunctionType):
        code = wrapper.__code__
        yield from code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        for helper in [*closure_of(wrapper).values(), *map(wrapper.__globals__.get, code.co_names)]:
            if isinstance(helper, FunctionType) and not any(helper is one for one in stack):
                yield from texts_of(helper) - {helper.__doc__}


def _renamed_to(keyword: str, wrappers: list[Any], true: Signature) -> str:
    for wrapper in wrappers:
        held = {one for one in closure_of(wrapper).values() if isinstance(one, str)}
        if keyword in held and len(held.intersection(true.parameters)) == 1:
            return held.intersection(true.parameters).pop()
    return ""


def _with_the_rest(
    found: Binding, stack: list[Any], true: Signature, shape: Shape, owner: type | None, depth: int
) -> Binding:
    """Follows the keywords that go into a ** parameter."""
    rest = [name for name in shape.keywords if name not in true.parameters]
    words = {word for one in stack for word in _words_of(one, stack)} if rest else set()
    rest = [name for name in rest if name not in words]
    target = _forwarded_to(stack[-1], owner) if rest and depth < MOST_FORWARDS else None
    if target is None:
        return replace(found, absorbed=rest)
    forwarded = Shape(0, tuple(rest), more=True)
    function, is_method = target
    if isinstance(function, type):
        further = bind_constructor(function, forwarded)
    else:
        further = bind(function, forwarded, owner if is_method else None, depth + 1)
    return further if further.known else replace(found, absorbed=rest)


def _forwarded_to(function: Any, owner: type | None) -> tuple[Any, bool] | None:
    """The one function to which it always passes its ** parameter untouched, and whether that is a method."""
    definition = syntax_of(function)
    if not definition or not definition.args.kwarg:
        return None
    name = definition.args.kwarg.arg
    mentions = [one for one in ast.walk(definition) if isinstance(one, ast.Name) and one.id == name]
    if len(mentions) != 1 or any("locals" in code.co_names for code in codes_in(function.__code__)):
        return None
    for statement in definition.body:
        call = getattr(statement, "value", None)
        if isinstance(call, ast.Call) and any(
            one.value is mentions[0] and not one.arg for one in call.keywords
        ):
            return _callee(call.func, function, owner)
        if any(isinstance(one, ast.Return) for one in ast.walk(statement)):
            break
    return None


def _callee(node: ast.expr, function: FunctionType, owner: type | None) -> tuple[Any, bool] | None:
    if not isinstance(node, ast.Attribute) or not isinstance(node.value, ast.Call):
        found = _global(node, function)
        return (found, False) if callable(found) else None
    defining = closure_of(function).get("__class__")
    if getattr(node.value.func, "id", "") != "super" or not owner or defining not in owner.__mro__:
        return None
    later = owner.__mro__[owner.__mro__.index(defining) + 1 : -1]
    method = next((vars(one)[node.attr] for one in later if node.attr in vars(one)), None)
    return (method, True) if isinstance(method, FunctionType) else None


def _global(node: ast.expr, function: FunctionType) -> Any:
    """What a dotted name of the function's module stands for, or else None."""
    if isinstance(node, ast.Attribute):
        base = _global(node.value, function)
        return getattr(base, node.attr, None) if isinstance(base, (type, ModuleType)) else None
    code, name = function.__code__, getattr(node, "id", "")
    return (
        None
        if name in code.co_varnames + code.co_freevars + code.co_cellvars
        else function.__globals__.get(name)
    )
