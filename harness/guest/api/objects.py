"""What a name was found to be, and the outcome of one step from it. None is a thing that is not known."""

from __future__ import annotations

import logging
import sys
import warnings
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from logging.handlers import BufferingHandler
from typing import Any, Callable, Dict, List, Optional, Sequence, Union

from .notices import deprecation_among

MISSING: Any = object()


@dataclass
class Object:
    """A module, class, function or constant. `label` is the name by which the code reaches it."""

    value: Any
    label: str


@dataclass
class LiveInstance:
    """One that is not `exact` may be of a subclass. The `sample` was made with the `literals` as keywords."""

    kind: type
    label: str
    exact: bool = False
    sample: Any = MISSING
    literals: Sequence[str] = ()


@dataclass
class Method:
    function: Any
    receiver: LiveInstance
    name: str

    @property
    def label(self) -> str:
        return f"{self.receiver.label}.{self.name}"


Thing = Union[Object, LiveInstance, Method]
Things = List[Optional[Thing]]
# What is written for the harness. probes/api/findings.py explains its keys.
Answer = Dict[str, Any]


@dataclass
class StepResult:
    """`things` is called only if the code goes on from here."""

    answer: Answer
    things: Callable[[], Things] = lambda: [None]

    @property
    def state(self) -> str:
        return str(self.answer["state"])


@dataclass
class ApiTable:
    """The table [api] of packages.toml."""

    aliases: dict[str, str] = field(default_factory=dict)
    switches: dict[str, Any] = field(default_factory=dict)
    harmless: list[str] = field(default_factory=list)
    returns: dict[str, list[str]] = field(default_factory=dict)
    validators: dict[str, dict[str, str]] = field(default_factory=dict)

    def matching(self, label: str, patterns: Any) -> list[str]:
        alias = next((one for one in self.aliases if f"{label}.".startswith(f"{one}.")), None)
        name = self.aliases[alias] + label[len(alias) :] if alias else label
        return [one for one in patterns if fnmatchcase(name, one)]

    def is_harmless(self, callee: Object) -> bool:
        """A pattern with a * stands for classes alone."""
        patterns = self.matching(callee.label, self.harmless)
        return any(isinstance(callee.value, type) or "*" not in one for one in patterns)


def unknown() -> StepResult:
    return StepResult({"state": "unknown"})


def passed(label: str, things: Callable[[], Things], **more: Any) -> StepResult:
    return StepResult({"state": "passed", "name": label, **more}, things)


def failed(label: str, failure: BaseException, **more: Any) -> StepResult:
    kinds = [kind.__name__ for kind in type(failure).__mro__]
    return StepResult(
        {"state": "failed", "name": label, "said": f"{kinds[0]}: {failure}", "kinds": kinds, **more}
    )


def attempt(action: Callable[[], Any]) -> tuple[Any, BaseException | None, str]:
    """Its result or its failure, and its warning of a removal."""
    log = BufferingHandler(1000)
    logging.root.addHandler(log)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return action(), None, deprecation_among(caught, log.buffer)
        except BaseException as failure:
            return MISSING, failure, ""
        finally:
            logging.root.removeHandler(log)


def instance_of(kind: Any) -> LiveInstance | None:
    """Labelled with the shortest name that its package has for it."""
    if not isinstance(kind, type) or kind is object or str(kind.__module__).startswith("typing"):
        return None
    parts = str(kind.__module__).split(".")
    modules = (".".join(parts[:length]) for length in range(1, len(parts) + 1))
    home = next((one for one in modules if _member(one, kind.__name__) is kind), kind.__module__)
    return LiveInstance(kind, f"{home}.{kind.__name__}")


def loaded(dotted: str) -> Any:
    """What has this name in a module that is already imported, or else None."""
    return _member(*dotted.rpartition(".")[::2])


def package_of(kind: Any) -> str:
    return str(getattr(kind, "__module__", "")).partition(".")[0]


def modules_of(package: str) -> list[dict[str, Any]]:
    """The namespaces of those that are imported. Reading these loads no lazy module."""
    names = [name for name in sys.modules if name.partition(".")[0] == package]
    return [_namespace(name) for name in names]


def _member(module: str, name: str) -> Any:
    return _namespace(module).get(name)


def _namespace(module: str) -> dict[str, Any]:
    try:
        return object.__getattribute__(sys.modules[module], "__dict__")  # type: ignore[no-any-return]
    except (KeyError, AttributeError):
        return {}
