"""Reads the class of a function's result from its annotation."""

from __future__ import annotations

import ast
import builtins
import collections.abc
import importlib
import linecache
import re
import typing
from dataclasses import replace
from typing import Any

from .functions import returns_self
from .objects import LiveInstance, Referents, as_inferred, attempt, instance_of, only_class_named, package_of


class ReturnAnnotationReader:
    """Turns one function's return annotation into referents. The hint `None` gives none."""

    def __init__(self, function: Any, receiver: LiveInstance | None, hint_of_self: Any) -> None:
        self._function = function
        self._receiver = receiver
        if not isinstance(hint_of_self, str):
            hint_of_self = getattr(hint_of_self, "__name__", "")
        self._names_for_self = ("Self", hint_of_self)

    def read_hint(self, hint: Any) -> Referents:
        """Read a hint that is an object, or a text."""
        if isinstance(hint, str) or hasattr(hint, "__forward_arg__"):
            return self._read_text(getattr(hint, "__forward_arg__", hint))
        if hint is None or hint is type(None):
            return []
        origin = getattr(hint, "__origin__", None)
        if origin is typing.Union or type(hint).__name__ == "UnionType":
            return [referent for member in hint.__args__ for referent in self.read_hint(member)]
        name = getattr(hint, "__name__", getattr(hint, "_name", None))
        if not isinstance(hint, type) and name in self._names_for_self:
            return [self._receiver]
        if isinstance(hint, typing.TypeVar):
            return as_inferred(self.read_hint(hint.__bound__)) or [None]
        cls = origin or hint
        # A method that is inherited returns the subclass, whatever its annotation says.
        if self._is_a_base_of_receiver(cls) and returns_self(self._function):
            return [self._receiver]
        members = getattr(hint, "__args__", ()) if origin else ()
        contents = [self.read_hint(member) for member in members if member is not ...]
        return [_holding(instance_of(cls), contents, is_open=... in members)]

    def _is_a_base_of_receiver(self, cls: Any) -> bool:
        return (
            self._receiver is not None and isinstance(cls, type) and cls in self._receiver.cls.__mro__[1:-1]
        )

    def _read_text(self, text: str) -> Referents:
        tree = attempt(lambda: ast.parse(text.strip(), mode="eval").body).value
        if isinstance(tree, ast.AST):
            return self._read_syntax(tree)
        return [None]

    def _read_syntax(self, node: ast.AST) -> Referents:
        if isinstance(node, ast.BinOp):
            return self._read_syntax(node.left) + self._read_syntax(node.right)
        if isinstance(node, ast.Subscript):
            return self._read_subscript(node)
        if isinstance(node, (ast.Name, ast.Attribute)):
            if getattr(node, "id", None) in self._names_for_self:
                return [self._receiver]
            hint = _resolve_name(node, self._function)
            if hint is None or isinstance(hint, str):
                return [None]
            return self.read_hint(hint)
        literal = attempt(ast.literal_eval, node)
        if literal.failure:
            return [None]
        return self.read_hint(literal.value)

    def _read_subscript(self, node: Any) -> Referents:
        generic = getattr(node.value, "id", getattr(node.value, "attr", ""))
        inside = node.slice
        # Before Python 3.9, a subscript is wrapped.
        if type(inside).__name__ == "Index":
            inside = inside.value
        members = getattr(inside, "elts", [inside])
        if generic in ("Optional", "Union"):
            return [referent for member in members for referent in self._read_syntax(member)]
        is_open = bool(members) and attempt(ast.literal_eval, members[-1]).value is ...
        contents = [self._read_syntax(member) for member in members]
        return [_holding(container, contents, is_open=is_open) for container in self._read_syntax(node.value)]


def _holding(container: Any, contents: list[Referents], *, is_open: bool) -> Any:
    """Return one of Python's own containers with what its annotation says of its contents.

    A tuple `is_open` if it has any number of items. Contents count as inferred, since their annotations are
    often loose, as `tuple` is for a named one.
    """
    if not isinstance(container, LiveInstance) or not contents:
        return container
    cls = container.cls
    if cls is tuple and not is_open:
        return replace(container, parts=[as_inferred(part) or [None] for part in contents])
    is_pythons_own = package_of(cls) in ("builtins", "collections")
    is_iterable = issubclass(cls, (collections.abc.Iterable, collections.abc.AsyncIterable))
    if is_pythons_own and is_iterable and not issubclass(cls, collections.abc.Mapping):
        return replace(container, items=as_inferred(contents[0]) or [None])
    return container


def _resolve_name(node: ast.AST, function: Any) -> Any:
    if isinstance(node, ast.Attribute):
        return getattr(_resolve_name(node.value, function), node.attr, None)
    name = getattr(node, "id", "")
    namespace = getattr(function, "__globals__", {})
    if name in namespace:
        return namespace[name]
    if hasattr(builtins, name):
        return getattr(builtins, name)
    # Its module may import the name only for type checkers.
    return only_class_named(package_of(function), name) or _imported_for_type_checkers(name, function)


def _imported_for_type_checkers(name: str, function: Any) -> Any:
    """Return a class from a module of the function's own package that nothing has imported yet."""
    namespace = getattr(function, "__globals__", {})
    source = "".join(linecache.getlines(str(namespace.get("__file__"))))
    statement = re.search(rf"^ +from ([\w.]+) import (?:\w+, )*{name}\b", source, re.MULTILINE)
    if not statement or not statement[1].startswith((".", f"{package_of(function)}.")):
        return None
    module = attempt(importlib.import_module, statement[1], namespace.get("__package__")).value
    return getattr(module, name, None)
