"""Takes the steps that Python makes through special methods: subscripts, loops, unpacking and `with`."""

from __future__ import annotations

import inspect
import sys

from .assignments import subclasses_with
from .attributes import attribute_of
from .calls import CallChecker, WrittenArguments
from .functions import returns_self
from .notices import warning_of
from .objects import (
    MISSING,
    ApiTable,
    LiveInstance,
    LiveMethod,
    LiveObject,
    Referent,
    Referents,
    StepResult,
    class_member,
    failed,
    package_of,
    passed,
    unknown,
)
from .raising import sure_failure_of
from .returns import member_labels, returned_by_the_facts


class Protocols:
    """Says what Python's own statements get from an instance."""

    def __init__(self, facts: ApiTable, calls: CallChecker) -> None:
        self._facts = facts
        self._calls = calls

    def subscripted(self, container: LiveInstance) -> Referents:
        """Return what a subscript may give."""
        if container.items:
            # A slice gives the container's own class.
            return [*container.items, container]
        return self._result_of(container, "__getitem__", WrittenArguments([None], {}))

    def part_of(self, sequence: LiveInstance, index: int) -> Referents:
        """Return what unpacking gives at this index."""
        if index < len(sequence.parts):
            return sequence.parts[index]
        return self.iterated(sequence)

    def iterated(self, container: LiveInstance) -> Referents:
        """Return what a loop gets."""
        if container.items:
            return container.items
        by_the_facts = returned_by_the_facts(self._facts, member_labels(container.cls, "__next__"))
        if by_the_facts:
            return by_the_facts
        elements: Referents = []
        for iterator in self._result_of(container, "__iter__", WrittenArguments([], {})):
            if isinstance(iterator, LiveInstance):
                elements += iterator.items or self._result_of(iterator, "__next__", WrittenArguments([], {}))
            else:
                elements.append(None)
        return elements

    def entered(self, manager: Referent, method_name: str) -> StepResult:
        """Return whether `with` or `async with` takes the value, and what it gives."""
        if isinstance(manager, LiveMethod):
            return unknown()
        if isinstance(manager, LiveObject):
            manager = LiveInstance(type(manager.value), manager.label, is_exact=True)
        cls = manager.cls
        label = manager.label
        method = class_member(cls, method_name)
        if method is MISSING:
            refusal: BaseException | None = _refusal_to_enter(cls, method_name)
        else:
            refusal = sure_failure_of(method)
        if refusal:
            only_describes = inspect.isabstract(cls) or package_of(cls) == "collections"
            if only_describes or any(subclasses_with(manager, method_name)):
                return unknown()
            return failed(label, refusal)
        instance = manager

        def referents() -> Referents:
            if returns_self(method):
                return [instance]
            if method_name == "__aenter__":
                return [None]
            return self._result_of(instance, method_name, WrittenArguments([], {}))

        owners = [[cls.__module__, cls.__name__, label]]
        return passed(label, referents, held="method", owners=owners, warned=warning_of(method))

    def _result_of(self, instance: LiveInstance, method_name: str, arguments: WrittenArguments) -> Referents:
        method = attribute_of(instance, method_name, {}, self._facts).referents()[0]
        if not method:
            return [None]
        return self._calls.check(method, arguments).referents()


def _refusal_to_enter(cls: type, method_name: str) -> BaseException:
    """Return the error that this Python raises, with the words that later ones have for it."""
    protocol = "asynchronous context manager" if method_name == "__aenter__" else "context manager"
    message = f"{cls.__name__!r} object does not support the {protocol} protocol"
    if sys.version_info < (3, 11):
        return AttributeError(f"{method_name} ({message})")
    return TypeError(message)
