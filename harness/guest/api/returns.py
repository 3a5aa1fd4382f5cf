"""The class of what a function returns: by the package facts, its annotation, or its returning `self`."""

from __future__ import annotations

import ast
import builtins
import typing
from dataclasses import replace
from functools import lru_cache
from typing import Any

from .functions import layers, syntax_of
from .objects import ApiTable, LiveInstance, Things, attempt, instance_of, loaded, modules_of, package_of


def by_the_facts(facts: ApiTable, labels: list[str], receiver: LiveInstance | None = None) -> Things:
    """Empty where they say nothing."""
    patterns = [one for label in labels for one in facts.matching(label, facts.returns)]
    things: Things = []
    for name in facts.returns[patterns[0]] if patterns else ():
        found = receiver if name == "self" else instance_of(loaded(name.rstrip("+")))
        things.append(
            found
            and LiveInstance(found.kind, found.label, found.exact if name == "self" else name[-1] != "+")
        )
    return things


def member_labels(kind: type, name: str) -> list[str]:
    """As the facts name a class's member: by its package and class alone."""
    return [f"{package_of(one)}.{one.__name__}.{name}" for one in kind.__mro__]


def returned_by(function: Any, receiver: LiveInstance | None = None) -> Things:
    inner = layers(function)[-1]
    annotations = attempt(lambda: dict(inner.__annotations__))[0]
    annotations = annotations if isinstance(annotations, dict) else {}
    same = receiver and replace(receiver, literals=())
    if "return" not in annotations:
        return [same if _returns_self(inner) else None]
    own_type = annotations.get("self")
    own_name = own_type if isinstance(own_type, str) else getattr(own_type, "__name__", "")

    def of_object(hint: Any) -> Things:
        if isinstance(hint, str) or hasattr(hint, "__forward_arg__"):
            tree = attempt(
                lambda: ast.parse(getattr(hint, "__forward_arg__", hint).strip(), mode="eval").body
            )[0]
            return of_syntax(tree) if isinstance(tree, ast.AST) else [None]
        if hint is None or hint is type(None):
            return []
        origin = getattr(hint, "__origin__", None)
        if origin is typing.Union or type(hint).__name__ == "UnionType":
            return [thing for one in hint.__args__ for thing in of_object(one)]
        if not isinstance(hint, type) and getattr(hint, "__name__", getattr(hint, "_name", None)) in (
            "Self",
            own_name,
        ):
            return [same]
        # A method that is inherited returns the subclass, whatever its annotation says.
        kind = origin or hint
        return [
            same
            if same and isinstance(kind, type) and kind in same.kind.__mro__[1:-1] and _returns_self(inner)
            else instance_of(kind)
        ]

    def of_syntax(node: ast.AST) -> Things:
        if isinstance(node, ast.BinOp):
            return of_syntax(node.left) + of_syntax(node.right)
        if isinstance(node, ast.Subscript):
            if getattr(node.value, "id", getattr(node.value, "attr", "")) not in ("Optional", "Union"):
                return of_syntax(node.value)
            inside = node.slice.value if type(node.slice).__name__ == "Index" else node.slice  # type: ignore[attr-defined]
            return [thing for one in getattr(inside, "elts", [inside]) for thing in of_syntax(one)]
        if isinstance(node, (ast.Name, ast.Attribute)):
            if getattr(node, "id", None) in ("Self", own_name):
                return [same]
            found = _named(node, inner)
            return [None] if found is None or isinstance(found, str) else of_object(found)
        value, failure, _ = attempt(lambda: ast.literal_eval(node))
        return [None] if failure else of_object(value)

    return of_object(annotations["return"]) or [None]


def _named(node: ast.AST, function: Any) -> Any:
    if isinstance(node, ast.Attribute):
        return getattr(_named(node.value, function), node.attr, None)
    name = getattr(node, "id", "")
    namespace = getattr(function, "__globals__", {})
    if name in namespace or hasattr(builtins, name):
        return namespace.get(name, getattr(builtins, name, None))
    return _only_class(package_of(function), name)


@lru_cache(maxsize=None)
def _only_class(package: str, name: str) -> Any:
    """For a name that its module imports only for type checkers."""
    classes = {one[name] for one in modules_of(package) if isinstance(one.get(name), type)}
    return classes.pop() if len(classes) == 1 else None


def _returns_self(function: Any) -> bool:
    definition = syntax_of(function)
    returns = [one.value for one in ast.walk(definition) if isinstance(one, ast.Return)] if definition else []
    return bool(returns) and all(getattr(one, "id", "") == "self" for one in returns)
