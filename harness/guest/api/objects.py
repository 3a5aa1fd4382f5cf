"""The values that the answering works with: what an expression refers to, and the result of one step."""

from __future__ import annotations

import logging
import sys
import warnings
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from logging.handlers import BufferingHandler
from typing import Any, Callable, Dict, Iterable, List, NamedTuple, Optional, Sequence, Union

from .notices import deprecation_among

MISSING: Any = object()


@dataclass
class LiveObject:
    """A module, class, function or constant. `label` is the name by which the code reaches it."""

    value: Any
    label: str


@dataclass
class LiveInstance:
    """An instance of a library's class, which need not have been made."""

    cls: type
    label: str
    # If it is not exact, it may be of a subclass.
    is_exact: bool = False
    # A real instance, and the names of the arguments for which it got the code's own literals.
    sample: Any = MISSING
    literal_names: Sequence[str] = ()
    # Its class comes from a docstring or from the library's code, and so may be the wrong one.
    is_inferred: bool = False
    # What a container is known to hold: any number of `items`, or as a tuple, these `parts`.
    items: Referents | None = None
    parts: Sequence[Referents] = ()


@dataclass
class LiveMethod:
    """A method, with the instance that it is called on."""

    function: Any
    receiver: LiveInstance
    name: str

    @property
    def label(self) -> str:
        return f"{self.receiver.label}.{self.name}"


Referent = Union[LiveObject, LiveInstance, LiveMethod]
# All that an expression may refer to. None stands for something that is not known.
Referents = List[Optional[Referent]]
# What is written for the harness. probes/api/findings.py explains its keys.
Answer = Dict[str, Any]


@dataclass
class StepResult:
    """The answer to one question. `referents` is called only if the code goes on from here."""

    answer: Answer
    referents: Callable[[], Referents] = lambda: [None]

    @property
    def state(self) -> str:
        return str(self.answer["state"])


@dataclass
class ApiTable:
    """The table [api] of packages.toml."""

    aliases: dict[str, str] = field(default_factory=dict)
    switches: dict[str, Any] = field(default_factory=dict)
    harmless: list[str] = field(default_factory=list)
    computing: list[str] = field(default_factory=list)
    returns: dict[str, list[str]] = field(default_factory=dict)
    validators: dict[str, dict[str, str]] = field(default_factory=dict)

    def matching_patterns(self, label: str, patterns: Iterable[str]) -> list[str]:
        """Return the patterns that match the label, once an alias at its start is replaced."""
        name = label
        for alias, target in self.aliases.items():
            if f"{label}.".startswith(f"{alias}."):
                name = target + label[len(alias) :]
                break
        return [pattern for pattern in patterns if fnmatchcase(name, pattern)]

    def is_harmless(self, callee: LiveObject) -> bool:
        """Return whether this may really be called. A pattern with a * stands for classes alone."""
        patterns = self.matching_patterns(callee.label, self.harmless)
        return any(isinstance(callee.value, type) or "*" not in pattern for pattern in patterns)


def unknown(referents: Callable[[], Referents] = lambda: [None]) -> StepResult:
    """Return the result of a step that neither passed nor failed."""
    return StepResult({"state": "unknown"}, referents)


def passed(label: str, referents: Callable[[], Referents], **details: Any) -> StepResult:
    """Return the result of a step that works on this side."""
    return StepResult({"state": "passed", "name": label, **details}, referents)


def failed(label: str, failure: BaseException, **details: Any) -> StepResult:
    """Return the result of a step that would raise this exception."""
    class_names = [cls.__name__ for cls in type(failure).__mro__]
    message = f"{class_names[0]}: {failure}"
    return StepResult({"state": "failed", "name": label, "message": message, "kinds": class_names, **details})


class AttemptOutcome(NamedTuple):
    """What came of running a library's code: a value or a failure, and any warning of a removal."""

    value: Any = MISSING
    failure: BaseException | None = None
    warning: str = ""


def attempt(function: Callable[..., Any], *args: Any) -> AttemptOutcome:
    """Call the function, and catch whatever it raises, warns of or logs."""
    log = BufferingHandler(1000)
    logging.root.addHandler(log)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            value = function(*args)
            return AttemptOutcome(value, warning=deprecation_among(caught, log.buffer))
        except BaseException as failure:
            return AttemptOutcome(failure=failure)
        finally:
            logging.root.removeHandler(log)


def instance_of(cls: Any) -> LiveInstance | None:
    """Return an instance of a class, labelled with the shortest name that its package has for it."""
    if not isinstance(cls, type) or cls in (object, type(None)) or str(cls.__module__).startswith("typing"):
        return None
    parts = str(cls.__module__).split(".")
    for length in range(1, len(parts) + 1):
        module = ".".join(parts[:length])
        has_the_class = _namespace_of(module).get(cls.__name__) is cls
        if has_the_class:
            return LiveInstance(cls, f"{module}.{cls.__name__}")
    return LiveInstance(cls, f"{cls.__module__}.{cls.__name__}")


def class_member(cls: type, name: str, default: Any = MISSING) -> Any:
    """Return what a class or one of its bases defines under this name, without running a descriptor."""
    for base in cls.__mro__:
        if name in vars(base):
            return vars(base)[name]
    return default


def find_loaded(dotted_name: str) -> Any:
    """Return what has this name in a module that is already imported, or else None."""
    module, _, name = dotted_name.rpartition(".")
    return _namespace_of(module).get(name)


def package_of(definition: Any) -> str:
    """Return the top package that defines a class or a function."""
    return str(getattr(definition, "__module__", "")).partition(".")[0]


def loaded_namespaces(package: str) -> list[dict[str, Any]]:
    """Return the namespaces of the package's imported modules. Reading these loads no lazy module."""
    modules = [name for name in sys.modules if name.partition(".")[0] == package]
    return [_namespace_of(module) for module in modules]


def _namespace_of(module: str) -> dict[str, Any]:
    try:
        return object.__getattribute__(sys.modules[module], "__dict__")  # type: ignore[no-any-return]
    except (KeyError, AttributeError):
        return {}


@lru_cache(maxsize=None)
def classes_of(package: str) -> dict[str, set[type]]:
    """Return the classes that the package's imported modules have, by the names that they have there."""
    classes: dict[str, set[type]] = {}
    for namespace in loaded_namespaces(package):
        for name, value in list(namespace.items()):
            # Unlike isinstance, this wakes no lazy object.
            if issubclass(type(value), type):
                classes.setdefault(name, set()).add(value)
    return classes


def only_class_named(package: str, name: str) -> type | None:
    """Return the package's class of this name, unless it has several."""
    classes = classes_of(package).get(name, set())
    if len(classes) == 1:
        return next(iter(classes))
    return None


def as_inferred(referents: Referents) -> Referents:
    """Return the same instances, marked as ones that the library does not promise."""
    return [
        replace(referent, is_inferred=True) if isinstance(referent, LiveInstance) else None
        for referent in referents
    ]
