"""Whether a module, a class or an instance has an attribute."""

from __future__ import annotations

import dis
import importlib
import inspect
import linecache
import re
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any, Iterator

from .functions import codes_in, layers, texts_of
from .notices import REMOVED, documented_removal, refusal_of, warning_of
from .objects import (
    MISSING,
    Answer,
    ApiTable,
    LiveInstance,
    Method,
    Object,
    StepResult,
    Thing,
    Things,
    attempt,
    failed,
    instance_of,
    modules_of,
    package_of,
    passed,
    unknown,
)
from .returns import by_the_facts, member_labels, returned_by


def attribute_of(thing: Thing, name: str, before: Answer, facts: ApiTable) -> StepResult:
    """`before` is what the old side answered, if this is a new one."""
    if isinstance(thing, Method):
        return unknown()
    if isinstance(thing, LiveInstance):
        return _of_instance(thing, name, before, facts)
    label, subject = f"{thing.label}.{name}", thing.value
    value, failure, warned = attempt(lambda: getattr(subject, name))
    if failure and isinstance(subject, ModuleType):
        for module in dict.fromkeys([label, f"{getattr(subject, '__name__', '')}.{name}"]):
            value = attempt(lambda: importlib.import_module(module))[0] if value is MISSING else value  # noqa: B023
    if value is not MISSING or failure is None:
        found: Things = [None if value is None else Object(value, label)]
        return passed(label, lambda: found, warned=warned, hint=_hint(value))
    if isinstance(subject, ModuleType) or (callable(subject) and isinstance(failure, AttributeError)):
        return failed(label, failure)
    # An object of the library's own, which may get the attribute once it is in use.
    may_get = not isinstance(failure, AttributeError) or _is_assigned(type(subject), name)
    return unknown() if may_get or hasattr(type(subject), "__getattr__") else failed(label, failure)


def _of_instance(instance: LiveInstance, name: str, before: Answer, facts: ApiTable) -> StepResult:
    kind, label = instance.kind, f"{instance.label}.{name}"
    member = next((vars(one)[name] for one in kind.__mro__ if name in vars(one)), MISSING)
    has_hook = hasattr(kind, "__getattr__")
    told = {"owners": [[kind.__module__, kind.__name__, instance.label]], "has_hook": has_hook}

    def value() -> Things:
        return by_the_facts(facts, member_labels(kind, name)) or _value_of(member, instance, name)

    if isinstance(member, (staticmethod, classmethod)):
        return passed(label, lambda: [Object(getattr(kind, name), label)], held="method", **told)
    if inspect.isroutine(member) and callable(member):
        return passed(
            label, lambda: [Method(member, instance, name)], held="method", hint=_hint(member), **told
        )
    sample = instance.sample if instance.sample is not MISSING else _sample(kind, instance.label, facts)
    _, failure, warned = attempt(lambda: getattr(sample, name)) if sample is not MISSING else (None, None, "")
    if member is not MISSING:
        getter = getattr(member, "fget", None)
        said_removed = isinstance(failure, (AttributeError, DeprecationWarning)) and REMOVED.search(
            str(failure)
        )
        refusal = failure if said_removed else getter and refusal_of(getter)
        if refusal and not any(overriding(instance, name)):
            return failed(label, refusal)
        warned = warned or (warning_of(getter) if getter else "")
        return passed(label, value, held="data", warned=warned, hint=documented_removal(member), **told)
    if (sample is not MISSING and not failure) or _is_assigned(kind, name):
        return passed(label, value, held="assigned", warned=warned, **told)
    if has_hook and name in texts_of(getattr(kind, "__getattr__", None)):
        return passed(label, value, held="data", **told)
    if any(overriding(instance, name)) or _may_get(kind, name, before, has_hook):
        return unknown()
    return failed(label, failure or AttributeError(f"{kind.__name__!r} object has no attribute {name!r}"))


def overriding(instance: LiveInstance, name: str) -> Iterator[type]:
    """The subclasses in its package that have such an attribute of their own, if it may be of one of them."""
    waiting = [] if instance.exact else [instance.kind]
    while waiting:
        subclasses: list[type] = [
            one for one in _subclasses(waiting.pop()) if package_of(one) == package_of(instance.kind)
        ]
        yield from (one for one in subclasses if name in vars(one) or _assigns(one, name))
        waiting += subclasses


def _may_get(kind: type, name: str, before: Answer, has_hook: bool) -> bool:
    """Whether an instance may have it all the same, though its class neither defines nor assigns it."""
    held = before.get("held")
    if not held:
        return has_hook
    if has_hook and (held == "assigned" or not before["has_hook"]):
        return True
    if held == "assigned":
        word = re.compile(rf"\b{name}\b")
        if any(
            word.search(one.__doc__ or "") or any(name in code.co_names for code in _codes(one))
            for one in kind.__mro__
        ):
            return True
    return held != "method" and name in _assigned_from_outside(package_of(kind))


def _value_of(member: Any, instance: LiveInstance, name: str) -> Things:
    getter = getattr(member, "fget", None) or getattr(member, "func", None)
    if getter:
        return returned_by(getter, instance)
    # An accessor, such as Series.dt, gives its class when the class is asked.
    on_class = attempt(lambda: getattr(instance.kind, name))[0]
    return [instance_of(on_class) if hasattr(type(member), "__get__") else None]


def _hint(value: Any) -> str:
    """What may name its replacement, should the new side lack it."""
    if isinstance(value, type) or not callable(value):
        return documented_removal(value) if isinstance(value, type) else ""
    return warning_of(value) or documented_removal(value)


_samples: dict[type, Any] = {}


def _sample(kind: type, label: str, facts: ApiTable) -> Any:
    """An empty instance, where making one is harmless."""
    if kind not in _samples and facts.is_harmless(Object(kind, label)):
        made = (attempt(lambda: kind(*arguments))[0] for arguments in ((), (1,)))  # noqa: B023
        _samples[kind] = next((one for one in made if type(one) is kind), MISSING)
    return _samples.get(kind, MISSING)


def _is_assigned(kind: type, name: str) -> bool:
    return any(_assigns(one, name) for one in kind.__mro__)


def _assigns(kind: type, name: str) -> bool:
    if name in vars(kind).get("__annotations__", ()):
        return True
    for code in _codes(kind):
        if name in code.co_consts and {"setattr", "__setattr__", "__dict__"}.intersection(code.co_names):
            return True
        instructions = dis.get_instructions(code) if name in code.co_names else ()
        if any(one.opname == "STORE_ATTR" and one.argval == name for one in instructions):
            return True
    return False


@lru_cache(maxsize=None)
def _codes(kind: type) -> list[CodeType]:
    """Of its own methods and properties."""
    members = [one for one in vars(kind).values() if isinstance(one, (FunctionType, property, classmethod))]
    functions = [getattr(one, part, one) for one in members for part in ("fget", "fset", "__func__")]
    plain = {layer for one in functions if one for layer in layers(one) if isinstance(layer, FunctionType)}
    return [code for one in plain for code in codes_in(one.__code__)]


@lru_cache(maxsize=None)
def _assigned_from_outside(package: str) -> set[str]:
    """What the package's functions set on objects other than `self`."""
    files = (str(one.get("__file__")) for one in modules_of(package))
    texts = ("".join(linecache.getlines(file)) for file in files if file.endswith(".py"))
    return {name for text in texts for name in re.findall(r"(?<!self)\.(\w+) = ", text)}


def _subclasses(kind: type) -> list[type]:
    return type.__subclasses__(kind)
