"""Tells how much a library knows of a keyword that goes into a ** parameter."""

from __future__ import annotations

import inspect
import linecache
import re
from enum import IntEnum
from functools import lru_cache
from types import FunctionType, ModuleType
from typing import Any, Iterator, Sequence

from .binding import ArgumentBinding
from .functions import closure_of, codes_in, layers_of, strings_in, unwrapped
from .notices import REMOVED
from .objects import loaded_namespaces, package_of

# The search for a function that reads a keyword goes through so many calls.
MOST_CALLS = 3
# A keyword that its package names more often than this is taken to be in use.
FEW_MENTIONS = 25


class KeywordDistance(IntEnum):
    """How far from a call the library first speaks of one of its keywords."""

    PARAMETER = 0
    # The function reads it by its name, or one that it may call does.
    READ = 1
    DOCUMENTED = 2
    IN_THE_PACKAGE = 3
    NOWHERE = 4


def keyword_details(binding: ArgumentBinding, callee: Any, owner: type | None) -> dict[str, Any]:
    """Return what an answer says of the keywords that are no parameters."""
    distances = dict.fromkeys(binding.read, KeywordDistance.READ)
    distances.update((keyword, _distance_of(keyword, callee, owner)) for keyword in binding.absorbed)
    absorbed = [keyword for keyword in distances if distances[keyword] > KeywordDistance.READ]
    if not absorbed:
        return {"distances": distances}
    package = package_of(callee)
    return {
        "distances": distances,
        "absorbed": absorbed,
        "rare": [keyword for keyword in absorbed if _mentions_of(keyword, package) <= FEW_MENTIONS],
        "package_size": sum(map(len, _sources_of(package))),
    }


def retired_among(keywords: Sequence[str], function: Any) -> list[str]:
    """Return the keywords that a message in the function calls removed."""
    if not keywords:
        return []
    inner = unwrapped(function)
    messages = [text for text in strings_in(inner) if text != inner.__doc__ and REMOVED.search(text)]
    words = {word for message in messages for word in re.findall(r"\w+", message)}
    return [keyword for keyword in keywords if keyword in words]


def _distance_of(keyword: str, callee: Any, owner: type | None) -> KeywordDistance:
    """Return the distance of a keyword that is no parameter. `owner` is the class of a method's `self`."""
    if isinstance(callee, type):
        owner = callee
        functions = list(_constructors_of(callee))
    else:
        functions = [unwrapped(callee)]
    readers = [function for function in functions if isinstance(function, FunctionType)]
    if any(keyword in _words_within_reach(function, owner, MOST_CALLS) for function in readers):
        return KeywordDistance.READ
    word = re.compile(rf"\b{re.escape(keyword)}\b")
    if any(word.search(str(getattr(documented, "__doc__", ""))) for documented in (callee, *readers)):
        return KeywordDistance.DOCUMENTED
    if _mentions_of(keyword, package_of(callee)):
        return KeywordDistance.IN_THE_PACKAGE
    return KeywordDistance.NOWHERE


@lru_cache(maxsize=None)
def _words_within_reach(function: FunctionType, owner: type | None, calls_left: int) -> frozenset[str]:
    """Return a function's parameters, and if it has a ** parameter, the words of what it may pass that to."""
    code = function.__code__
    words = set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    if code.co_flags & inspect.CO_VARKEYWORDS:
        words |= strings_in(function)
        if calls_left:
            for callee, its_owner in _possible_callees(function, owner):
                words |= _words_within_reach(callee, its_owner, calls_left - 1)
    return frozenset(words)


def _possible_callees(function: FunctionType, owner: type | None) -> Iterator[tuple[FunctionType, Any]]:
    """Yield the functions that a function names, each with the class of its `self`."""
    names = {name for code in codes_in(function.__code__) for name in code.co_names}
    named: list[Any] = [*map(function.__globals__.get, names), *closure_of(function).values()]
    named += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for module in [value for value in named if type(value) is ModuleType]:
        named += map(vars(module).get, names)
    for value in named:
        if issubclass(type(value), type):
            yield from ((constructor, value) for constructor in _constructors_of(value))
        elif type(value) is FunctionType:
            yield from ((layer, None) for layer in layers_of(value) if type(layer) is FunctionType)
    if owner:
        yield from ((method, owner) for method in _methods_named(owner, names))


def _constructors_of(cls: type) -> Iterator[FunctionType]:
    return _methods_named(cls, {"__new__", "__init__"})


def _methods_named(cls: type, names: set[str]) -> Iterator[FunctionType]:
    for base in cls.__mro__:
        for name in names.intersection(vars(base)):
            member = vars(base)[name]
            if isinstance(member, (staticmethod, classmethod)):
                member = member.__func__
            if type(member) is FunctionType and type(unwrapped(member)) is FunctionType:
                yield unwrapped(member)


@lru_cache(maxsize=None)
def _mentions_of(keyword: str, package: str) -> int:
    """Return how often the package's code has this word, or any number above FEW_MENTIONS."""
    # With a look behind in front, the search would be many times slower.
    word = re.compile(rf"{re.escape(keyword)}\b(?<!\w{re.escape(keyword)})")
    count = 0
    for source in _sources_of(package):
        count += len(word.findall(source))
        if count > FEW_MENTIONS:
            break
    return count


@lru_cache(maxsize=None)
def _sources_of(package: str) -> list[str]:
    files = [str(namespace.get("__file__")) for namespace in loaded_namespaces(package)]
    return ["".join(linecache.getlines(file)) for file in files if file.endswith(".py")]
