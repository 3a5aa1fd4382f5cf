"""Answers whether a module, a class or an instance has an attribute."""

from __future__ import annotations

import importlib
import inspect
from functools import lru_cache
from types import GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any

from .assignments import assigned_from_outside, is_assigned, is_mentioned, subclasses_with
from .functions import strings_in
from .notices import REMOVED, documented_removal, refusal_of, warning_of
from .objects import (
    MISSING,
    Answer,
    ApiTable,
    AttemptOutcome,
    LiveInstance,
    LiveMethod,
    LiveObject,
    Referent,
    Referents,
    StepResult,
    as_inferred,
    attempt,
    class_member,
    classes_of,
    failed,
    instance_of,
    package_of,
    passed,
    unknown,
)
from .returns import member_labels, returned_by, returned_by_the_facts

MOST_HOLDERS = 20
_empty_samples: dict[type, Any] = {}


def attribute_of(owner: Referent, name: str, old_answer: Answer, facts: ApiTable) -> StepResult:
    """Look up an attribute. On a new side, `old_answer` is what the old side answered."""
    if isinstance(owner, LiveMethod):
        return unknown()
    if isinstance(owner, LiveInstance):
        return _attribute_of_instance(owner, name, old_answer, facts)
    return _attribute_of_object(owner, name)


def classes_defining(package: str, name: str) -> list[str]:
    """Return the names of the package's classes that define a member, unless it is a common one."""
    names = _holders_by_member(package).get(name, set())
    return sorted(names) if len(names) <= MOST_HOLDERS else []


@lru_cache(maxsize=None)
def _holders_by_member(package: str) -> dict[str, set[str]]:
    holders: dict[str, set[str]] = {}
    for cls in {cls for namesakes in classes_of(package).values() for cls in namesakes}:
        if package_of(cls) == package:
            for member in vars(cls):
                holders.setdefault(member, set()).add(cls.__name__)
    return holders


def has_lost_member(package: str, class_names: list[str], name: str) -> bool:
    """Return whether one of the classes that defined a member on the old side is here, and lacks it."""
    for class_name in class_names:
        namesakes = classes_of(package).get(class_name, set())
        if namesakes and all(class_member(cls, name) is MISSING for cls in namesakes):
            return True
    return False


def _attribute_of_object(owner: LiveObject, name: str) -> StepResult:
    label = f"{owner.label}.{name}"
    value, failure, warning = attempt(getattr, owner.value, name)
    is_module = isinstance(owner.value, ModuleType)
    if failure and is_module:
        value = _import_first([label, f"{getattr(owner.value, '__name__', '')}.{name}"])
    if value is not MISSING or failure is None:
        referent = None if value is None else LiveObject(value, label)
        return passed(label, lambda: [referent], warned=warning, hint=_replacement_hint(value))
    if is_module or (callable(owner.value) and isinstance(failure, AttributeError)):
        return failed(label, failure)

    # It is an object of the library's own, which may get the attribute once it is in use.
    cls = type(owner.value)
    if not isinstance(failure, AttributeError) or is_assigned(cls, name) or hasattr(cls, "__getattr__"):
        return unknown()
    return failed(label, failure)


def _import_first(modules: list[str]) -> Any:
    """Return the first of these modules that can be imported, or else MISSING."""
    for name in dict.fromkeys(modules):
        module = attempt(importlib.import_module, name).value
        if module is not MISSING:
            return module
    return MISSING


def _attribute_of_instance(
    instance: LiveInstance, name: str, old_answer: Answer, facts: ApiTable
) -> StepResult:
    cls = instance.cls
    label = f"{instance.label}.{name}"
    member = class_member(cls, name)
    has_hook = hasattr(cls, "__getattr__")
    # The new side gets these back in `old_answer`.
    about_class = {"owners": [[cls.__module__, cls.__name__, instance.label]], "has_hook": has_hook}

    if isinstance(member, (staticmethod, classmethod)):
        return passed(label, lambda: [LiveObject(getattr(cls, name), label)], held="method", **about_class)
    if inspect.isroutine(member) and callable(member):
        method = LiveMethod(member, instance, name)
        return passed(label, lambda: [method], held="method", hint=_replacement_hint(member), **about_class)

    def referents() -> Referents:
        values = returned_by_the_facts(facts, member_labels(cls, name)) or _value_of(member, instance, name)
        return as_inferred(values) if instance.is_inferred else values

    reading = _read_from_sample(instance, name, facts)
    if member is not MISSING:
        getter = getattr(member, "fget", None)
        refusal = _refusal_to_read(reading, getter)
        if refusal and not any(subclasses_with(instance, name)):
            return failed(label, refusal)
        held = "compiled" if isinstance(member, (GetSetDescriptorType, MemberDescriptorType)) else "data"
        warning = reading.warning
        if getter and not warning:
            warning = warning_of(getter)
        return passed(
            label, referents, held=held, warned=warning, hint=documented_removal(member), **about_class
        )
    if reading.value is not MISSING or is_assigned(cls, name):
        return passed(label, referents, held="assigned", warned=reading.warning, **about_class)
    if has_hook and name in strings_in(getattr(cls, "__getattr__", None)):
        return passed(label, referents, held="data", **about_class)
    if any(subclasses_with(instance, name)) or _may_still_have(cls, name, old_answer):
        return unknown()
    failure = reading.failure or AttributeError(f"{cls.__name__!r} object has no attribute {name!r}")
    return failed(label, failure, owners=about_class["owners"])


def _read_from_sample(instance: LiveInstance, name: str, facts: ApiTable) -> AttemptOutcome:
    """Read the attribute of a real instance. Without one, the outcome has neither value nor failure."""
    sample = instance.sample
    if sample is MISSING:
        sample = _empty_sample(instance, facts)
    if sample is MISSING:
        return AttemptOutcome()
    return attempt(getattr, sample, name)


def _empty_sample(instance: LiveInstance, facts: ApiTable) -> Any:
    """Return an empty instance of the class where making one is harmless, and else MISSING."""
    cls = instance.cls
    if cls not in _empty_samples and facts.is_harmless(LiveObject(cls, instance.label)):
        sample = attempt(cls).value
        if type(sample) is not cls:
            sample = attempt(cls, 1).value
        _empty_samples[cls] = sample if type(sample) is cls else MISSING
    return _empty_samples.get(cls, MISSING)


def _refusal_to_read(reading: AttemptOutcome, getter: Any) -> BaseException | None:
    """Return the error of a member that is only still there to say that it was removed."""
    failure = reading.failure
    if isinstance(failure, (AttributeError, DeprecationWarning)) and REMOVED.search(str(failure)):
        return failure
    if getter:
        return refusal_of(getter)
    return None


def _may_still_have(cls: type, name: str, old_answer: Answer) -> bool:
    """Return whether an instance may have an attribute that its class neither defines nor assigns."""
    has_hook = hasattr(cls, "__getattr__")
    held_as = old_answer.get("held")
    if not held_as:
        return has_hook
    if has_hook and (held_as == "assigned" or not old_answer["has_hook"]):
        return True
    if held_as == "assigned" and is_mentioned(cls, name):
        return True
    return held_as not in ("method", "compiled") and name in assigned_from_outside(package_of(cls))


def _value_of(member: Any, instance: LiveInstance, name: str) -> Referents:
    getter = getattr(member, "fget", None) or getattr(member, "func", None)
    if getter:
        return returned_by(getter, instance)
    # An accessor, such as Series.dt, gives its class when the class is asked.
    value_on_class = attempt(getattr, instance.cls, name).value
    if hasattr(type(member), "__get__"):
        return [instance_of(value_on_class)]
    return [None]


def _replacement_hint(value: Any) -> str:
    """Return a text that may name the value's replacement, should the new side lack it."""
    if isinstance(value, type):
        return documented_removal(value)
    if callable(value):
        return warning_of(value) or documented_removal(value)
    return ""
