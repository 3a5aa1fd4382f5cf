"""Finds the class of a function's result: by the package facts, its annotation, its docstring or its code."""

from __future__ import annotations

import inspect
from dataclasses import replace
from functools import partial
from typing import Any

from .annotations import ReturnAnnotationReader
from .docstrings import documented_result
from .functions import layers_of, returns_self
from .inference import ResultInference
from .objects import (
    ApiTable,
    LiveInstance,
    Referents,
    as_inferred,
    attempt,
    find_loaded,
    instance_of,
    package_of,
)

# A result is followed through so many of the library's own calls.
MOST_CALLS = 3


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


def returned_by(function: Any, receiver: LiveInstance | None = None, depth: int = 0) -> Referents:
    """Return what a function gives, by its own code. For a method, `receiver` is its `self`."""
    layers = layers_of(function)
    inner = layers[-1]
    if inspect.iscoroutinefunction(inner):
        return [None]
    is_a_generator = inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner)
    if is_a_generator and len(layers) > 1:
        # A decorator such as `contextmanager` makes something else of it.
        return [None]
    if receiver:
        receiver = replace(receiver, literal_names=())
    annotated = _annotated_result(inner, receiver)
    if is_complete(annotated):
        return annotated
    if returns_self(inner):
        return [receiver]
    documented = documented_result(function)
    if is_complete(documented):
        return documented
    if any(annotated) or is_a_generator or depth >= MOST_CALLS:
        return annotated
    inference = ResultInference(inner, receiver, partial(returned_by, depth=depth + 1))
    return as_inferred(inference.result()) or [None]


def _annotated_result(function: Any, receiver: LiveInstance | None) -> Referents:
    annotations = attempt(lambda: dict(function.__annotations__)).value
    if not isinstance(annotations, dict) or "return" not in annotations:
        return [None]
    reader = ReturnAnnotationReader(function, receiver, annotations.get("self"))
    return reader.read_hint(annotations["return"]) or [None]


def is_complete(referents: Referents) -> bool:
    """Return whether the class of each is known, and that of the last part of each tuple."""
    instances = [referent for referent in referents if isinstance(referent, LiveInstance)]
    if not instances or len(instances) < len(referents):
        return False
    return all(is_complete(instance.parts[-1]) for instance in instances if instance.parts)
