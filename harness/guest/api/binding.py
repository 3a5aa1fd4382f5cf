"""Tells whether a function takes a call's arguments, from its signature and those of its wrappers."""

from __future__ import annotations

import inspect
import re
from dataclasses import dataclass, field, replace
from inspect import Parameter, Signature
from types import FunctionType, MethodType
from typing import Any

from .forwarding import forwarding_target
from .functions import closure_of, layers_of, strings_in, unwrapped
from .parameters import STARRED, default_texts, moves_positions_along, names_of_positions, synonyms_in

MOST_FORWARDS = 4
_ABOUT_POSITIONS = re.compile(r"positional|keyword[- ]only|as keyword", re.IGNORECASE)


@dataclass(frozen=True)
class CallShape:
    """A call, without its values."""

    positional_count: int
    keywords: tuple[str, ...]
    # With `*` or `**`, it has more arguments than are known.
    has_more: bool = False


@dataclass
class ArgumentBinding:
    """How a function takes a call's arguments, or why it does not."""

    refusal: TypeError | None = None
    is_known: bool = True
    # The keywords that go into a ** parameter that is not known to use them.
    absorbed: list[str] = field(default_factory=list)
    # The keywords that a wrapper takes, each with the parameter that it becomes, if that is known.
    translated: dict[str, str] = field(default_factory=dict)
    # It takes the positions, though its advertised signature does not.
    has_outdated_positions: bool = False
    # The keywords that go into a ** parameter, and that the function reads from there.
    read: list[str] = field(default_factory=list)
    # The signature that takes the call, if it is known, and the parameter of each positional argument.
    signature: Signature | None = None
    positions: list[str] = field(default_factory=list)
    synonyms: list[list[str]] = field(default_factory=list)

    def parameter_details(self) -> dict[str, Any]:
        """Return what an answer says of the parameters."""
        if self.signature is None:
            return {}
        defaults = default_texts(self.signature)
        return {"positions": self.positions, "defaults": defaults, "synonyms": self.synonyms}


def bind(function: Any, shape: CallShape, owner: type | None = None, depth: int = 0) -> ArgumentBinding:
    """Bind a call to a function. `owner` is the class of its `self`, which `shape` does not count."""
    if _is_a_callable_instance(function):
        function = function.__call__
    layers = layers_of(function)
    if isinstance(function, MethodType):
        receiver = function.__self__
        owner = receiver if isinstance(receiver, type) else type(receiver)
    given_count = shape.positional_count
    if owner is not None:
        shape = replace(shape, positional_count=given_count + 1)
    binding = _bind_to_layers(layers, shape, owner, depth)
    if binding.signature is None or not given_count or any(map(moves_positions_along, layers[:-1])):
        return binding
    positions = names_of_positions(binding.signature, shape.positional_count)[-given_count:]
    return replace(binding, positions=positions, synonyms=synonyms_in(layers[-1]))


def _is_a_callable_instance(value: Any) -> bool:
    """Return whether a call goes to a `__call__` in Python, with nothing to say that it wraps a function."""
    if isinstance(value, type) or hasattr(value, "__wrapped__") or hasattr(value, "__signature__"):
        return False
    return isinstance(getattr(value, "__call__", None), (MethodType, FunctionType))  # noqa: B004


def _bind_to_layers(layers: list[Any], shape: CallShape, owner: type | None, depth: int) -> ArgumentBinding:
    advertised = _signature_of(layers[0])
    actual = _signature_of(layers[-1])
    if actual is None or advertised is None:
        return ArgumentBinding(is_known=False)
    if not _refusal(actual, shape):
        is_outdated = bool(_refusal(advertised, shape))
        signature = actual if is_outdated else advertised
        binding = ArgumentBinding(has_outdated_positions=is_outdated, signature=signature)
        extra_keywords = [name for name in shape.keywords if name not in actual.parameters]
        return _follow_extra_keywords(binding, layers, extra_keywords, owner, depth)
    for signature in (advertised, *_explicit_signatures(layers[:-1])):
        if not _refusal(signature, shape):
            # A wrapper says that it takes the call, though the function inside it would not.
            extra_keywords = [name for name in shape.keywords if name not in signature.parameters]
            read = [name for name in extra_keywords if name in _words_in(layers[:-1], layers)]
            absorbed = [name for name in extra_keywords if name not in read]
            return ArgumentBinding(signature=signature, read=read, absorbed=absorbed)
    return _bind_leniently(layers, actual, shape)


def bind_constructor(cls: type, shape: CallShape) -> ArgumentBinding:
    """Bind a call to a class: to its metaclass, its `__new__` and its `__init__`."""
    makers = [
        maker for maker in (type(cls).__call__, cls.__new__) if isinstance(unwrapped(maker), FunctionType)
    ]
    initialiser = cls.__init__  # type: ignore[misc]
    has_an_initialiser = isinstance(unwrapped(initialiser), FunctionType)
    for maker in makers:
        binding = bind(maker, shape, cls)
        # One with parameters of its own may hand over to another class.
        parameters = list(inspect.signature(maker).parameters.values())[1:]
        has_named_parameters = any(parameter.kind not in STARRED for parameter in parameters)
        if binding.refusal or has_named_parameters or not strings_in(maker).isdisjoint(shape.keywords):
            if has_an_initialiser and any(bind(initialiser, shape, cls).positions):
                # The arguments go to both, and it is `__init__` that gives them their meaning.
                return replace(binding, positions=bind(initialiser, shape, cls).positions)
            return binding
    if has_an_initialiser:
        return bind(initialiser, shape, cls)
    if makers:
        return ArgumentBinding(is_known=False)
    return bind(cls, shape)


def named_parameters(callee: Any) -> dict[str, Parameter]:
    """Return the parameters that have no star, without a class's `self`."""
    if isinstance(callee, type):
        initialiser = callee.__init__  # type: ignore[misc]
        parameters = _parameters_of(initialiser)[1:]
    else:
        parameters = _parameters_of(callee)
    return {parameter.name: parameter for parameter in parameters if parameter.kind not in STARRED}


def _bind_leniently(layers: list[Any], actual: Signature, shape: CallShape) -> ArgumentBinding:
    """Bind a call that the function itself refuses, allowing for what its wrappers may do.

    A wrapper may take a keyword of its own, fill a parameter in, or move positions to keywords.
    """
    wrappers = layers[:-1]
    words = _words_in(wrappers, layers)
    translated = [name for name in shape.keywords if name not in actual.parameters and name in words]
    moves_positions = any(_ABOUT_POSITIONS.search(word) for word in words)

    parameters = []
    for parameter in actual.parameters.values():
        lenient = parameter
        may_be_filled_in = translated or parameter.name in words
        if may_be_filled_in and parameter.kind not in STARRED and parameter.default is Parameter.empty:
            lenient = lenient.replace(default=None)
        if moves_positions and parameter.kind is Parameter.KEYWORD_ONLY:
            lenient = lenient.replace(kind=Parameter.POSITIONAL_OR_KEYWORD)
        parameters.append(lenient)

    remaining = replace(shape, keywords=tuple(name for name in shape.keywords if name not in translated))
    signature = Signature(parameters, __validate_parameters__=False)
    if _refusal(signature, remaining):
        return ArgumentBinding(_refusal_in_pythons_words(layers[-1], actual, remaining))
    return ArgumentBinding(
        translated={name: _new_name_of(name, wrappers, actual) for name in translated},
        has_outdated_positions=moves_positions and not translated,
        signature=signature,
    )


def _follow_extra_keywords(
    binding: ArgumentBinding, layers: list[Any], keywords: list[str], owner: type | None, depth: int
) -> ArgumentBinding:
    """Follow the keywords that go into a ** parameter, to the function that they are passed on to."""
    if not keywords:
        return binding
    words = _words_in(layers, layers)
    unused = [name for name in keywords if name not in words]
    absorbing = replace(binding, absorbed=unused, read=[name for name in keywords if name in words])
    if not unused or depth >= MOST_FORWARDS:
        return absorbing
    target = forwarding_target(layers[-1], owner)
    if target is None:
        return absorbing
    forwarded = CallShape(0, tuple(unused), has_more=True)
    if isinstance(target.callee, type):
        further = bind_constructor(target.callee, forwarded)
    else:
        further = bind(target.callee, forwarded, target.owner, depth + 1)
    if not further.is_known:
        return absorbing
    return replace(further, read=absorbing.read + further.read, signature=binding.signature)


def _signature_of(function: Any, *, follow_wrapped: bool = True) -> Signature | None:
    try:
        return inspect.signature(function, follow_wrapped=follow_wrapped)
    except Exception:
        return None


def _parameters_of(function: Any) -> list[Parameter]:
    signature = _signature_of(function)
    if signature is None:
        return []
    return list(signature.parameters.values())


def _explicit_signatures(wrappers: list[Any]) -> list[Signature]:
    """Return the own signatures of the wrappers that spell out all their parameters."""
    signatures = []
    for wrapper in wrappers:
        signature = _signature_of(wrapper, follow_wrapped=False)
        if signature and all(parameter.kind not in STARRED for parameter in signature.parameters.values()):
            signatures.append(signature)
    return signatures


def _refusal(signature: Signature, shape: CallShape) -> TypeError | None:
    bind_arguments = signature.bind_partial if shape.has_more else signature.bind
    try:
        bind_arguments(*[None] * shape.positional_count, **dict.fromkeys(shape.keywords))
    except TypeError as failure:
        return failure
    return None


def _refusal_in_pythons_words(function: Any, signature: Signature, shape: CallShape) -> TypeError:
    """Return the error that comes from calling an empty function with the same name and parameters."""
    parameters = []
    for parameter in signature.parameters.values():
        default = Parameter.empty if parameter.default is Parameter.empty else None
        parameters.append(parameter.replace(annotation=Parameter.empty, default=default))
    without_parentheses = str(Signature(parameters, __validate_parameters__=False))[1:-1]
    empty_function = eval(f"lambda {without_parentheses}: None")
    try:
        empty_function(*[None] * shape.positional_count, **dict.fromkeys(shape.keywords))
    except TypeError as failure:
        name = getattr(function, "__qualname__", "the function")
        return TypeError(name + str(failure).partition("<lambda>")[2])
    return _refusal(signature, shape) or TypeError()


def _words_in(functions: list[Any], layers: list[Any]) -> set[str]:
    """Return these functions' strings and parameters, and the strings of the helpers that they call.

    None of the `layers` counts as a helper.
    """
    words: set[str] = set()
    for function in functions:
        words |= strings_in(function)
        if not isinstance(function, FunctionType):
            continue
        code = function.__code__
        words.update(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
        for helper in [*closure_of(function).values(), *map(function.__globals__.get, code.co_names)]:
            if isinstance(helper, FunctionType) and not any(helper is layer for layer in layers):
                words |= strings_in(helper) - {helper.__doc__}
    return words


def _new_name_of(keyword: str, wrappers: list[Any], actual: Signature) -> str:
    """Return the one parameter that a wrapper's closure names beside this keyword, or else ""."""
    for wrapper in wrappers:
        strings = {value for value in closure_of(wrapper).values() if isinstance(value, str)}
        parameters = strings.intersection(actual.parameters)
        if keyword in strings and len(parameters) == 1:
            return parameters.pop()
    return ""
