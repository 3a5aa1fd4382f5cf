"""Finds the class of what a function returns: by the package facts, its annotation, or its `return self`."""

from __future__ import annotations

import ast
import builtins
import typing
from dataclasses import replace
from functools import lru_cache
from typing import Any

from .functions import syntax_of, unwrapped
from .objects import (
    ApiTable,
    LiveInstance,
    Referents,
    attempt,
    find_loaded,
    instance_of,
    loaded_namespaces,
    package_of,
)


def returned_by_the_facts(
    facts: ApiTable, labels: list[str], receiver: LiveInstance | None = None
) -> Referents:
    """Return what the facts say of the first label that they know. The list is empty if they know none."""
    for label in labels:
        patterns = facts.matching_patterns(label, facts.returns)
        if patterns:
            return [_instance_in_facts(name, receiver) for name in facts.returns[patterns[0]]]
    return []


def _instance_in_facts(name: str, receiver: LiveInstance | None) -> LiveInstance | None:
    """Return an instance for `self`, or for a class's name, after which a + allows its subclasses."""
    if name == "self":
        if receiver is None:
            return None
        return LiveInstance(receiver.cls, receiver.label, receiver.is_exact)
    instance = instance_of(find_loaded(name.rstrip("+")))
    if instance is None:
        return None
    return replace(instance, is_exact=not name.endswith("+"))


def member_labels(cls: type, name: str) -> list[str]:
    """Return the names that the facts may have for a class's member, by package and class alone."""
    return [f"{package_of(base)}.{base.__name__}.{name}" for base in cls.__mro__]


def returned_by(function: Any, receiver: LiveInstance | None = None) -> Referents:
    """Return what a function gives, by its own code. For a method, `receiver` is its `self`."""
    inner = unwrapped(function)
    annotations = attempt(lambda: dict(inner.__annotations__)).value
    if not isinstance(annotations, dict):
        annotations = {}
    if receiver:
        receiver = replace(receiver, literal_names=())
    if "return" in annotations:
        reader = _ReturnAnnotationReader(inner, receiver, annotations.get("self"))
        return reader.read_hint(annotations["return"]) or [None]
    if _returns_self(inner):
        return [receiver]
    return [None]


class _ReturnAnnotationReader:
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
        cls = origin or hint
        # A method that is inherited returns the subclass, whatever its annotation says.
        if self._is_a_base_of_receiver(cls) and _returns_self(self._function):
            return [self._receiver]
        return [instance_of(cls)]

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
        if generic not in ("Optional", "Union"):
            return self._read_syntax(node.value)
        inside = node.slice
        # Before Python 3.9, a subscript is wrapped.
        if type(inside).__name__ == "Index":
            inside = inside.value
        members = getattr(inside, "elts", [inside])
        return [referent for member in members for referent in self._read_syntax(member)]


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
    return _only_class_named(package_of(function), name)


@lru_cache(maxsize=None)
def _only_class_named(package: str, name: str) -> Any:
    classes = {
        namespace[name] for namespace in loaded_namespaces(package) if isinstance(namespace.get(name), type)
    }
    if len(classes) == 1:
        return classes.pop()
    return None


def _returns_self(function: Any) -> bool:
    definition = syntax_of(function)
    if not definition:
        return False
    values = [node.value for node in ast.walk(definition) if isinstance(node, ast.Return)]
    return bool(values) and all(getattr(value, "id", "") == "self" for value in values)
