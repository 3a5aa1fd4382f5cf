"""Tells from a library's code which attributes its instances get, though their classes do not define them."""

from __future__ import annotations

import dis
import linecache
import re
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Iterator

from .functions import codes_in, layers_of
from .objects import LiveInstance, loaded_namespaces, package_of

_WAYS_TO_SET_BY_NAME = {"setattr", "__setattr__", "__dict__"}


def is_assigned(cls: type, name: str) -> bool:
    """Return whether the class or one of its bases assigns this attribute."""
    return any(_assigns(base, name) for base in cls.__mro__)


def is_mentioned(cls: type, name: str) -> bool:
    """Return whether the docstring or the code of the class or of one of its bases has this name."""
    word = re.compile(rf"\b{name}\b")
    for base in cls.__mro__:
        if word.search(base.__doc__ or "") or any(name in code.co_names for code in _own_codes(base)):
            return True
    return False


def subclasses_with(instance: LiveInstance, name: str) -> Iterator[type]:
    """Yield the subclasses in its package that the instance may be of, and that have their own `name`."""
    if instance.is_exact:
        return
    package = package_of(instance.cls)
    waiting = [instance.cls]
    while waiting:
        subclasses: list[type] = type.__subclasses__(waiting.pop())
        for subclass in subclasses:
            if package_of(subclass) == package:
                waiting.append(subclass)
                if name in vars(subclass) or _assigns(subclass, name):
                    yield subclass


@lru_cache(maxsize=None)
def assigned_from_outside(package: str) -> set[str]:
    """Return the attributes that the package's functions set on objects other than `self`."""
    names = set()
    for namespace in loaded_namespaces(package):
        file = str(namespace.get("__file__"))
        if file.endswith(".py"):
            names.update(re.findall(r"(?<!self)\.(\w+) = ", "".join(linecache.getlines(file))))
    return names


def _assigns(cls: type, name: str) -> bool:
    if name in vars(cls).get("__annotations__", ()):
        return True
    for code in _own_codes(cls):
        if name in code.co_consts and _WAYS_TO_SET_BY_NAME.intersection(code.co_names):
            return True
        if name in code.co_names and name in _attributes_stored_by(code):
            return True
    return False


@lru_cache(maxsize=None)
def _attributes_stored_by(code: CodeType) -> set[str]:
    if dis.opmap["STORE_ATTR"] not in code.co_code[::2]:
        return set()
    instructions = dis.get_instructions(code)
    return {instruction.argval for instruction in instructions if instruction.opname == "STORE_ATTR"}


@lru_cache(maxsize=None)
def _own_codes(cls: type) -> list[CodeType]:
    """Return the code of the class's own methods and properties."""
    functions: set[FunctionType] = set()
    for member in vars(cls).values():
        if not isinstance(member, (FunctionType, property, classmethod)):
            continue
        for part in ("fget", "fset", "__func__"):
            layers = layers_of(getattr(member, part, member))
            functions.update(layer for layer in layers if isinstance(layer, FunctionType))
    return [code for function in functions for code in codes_in(function.__code__)]
