"""Finds what a dotted name stands for, and the other public names of its package."""

from __future__ import annotations

import builtins
import importlib
import sys
from types import ModuleType
from typing import Any, Iterator

from ..api.attributes import attribute_of
from ..api.objects import (
    MISSING,
    ApiTable,
    LiveInstance,
    LiveObject,
    StepResult,
    attempt,
    failed,
    instance_of,
    loaded_namespaces,
    passed,
    unknown,
)
from .samples import sample_instance

# How libraries call themselves in their messages.
_SHORT_NAMES = {"np": "numpy", "pd": "pandas", "tf": "tensorflow", "jnp": "jax.numpy"}
# How many modules deep a package is searched.
DEEPEST = 3


def look_up(name: str, facts: ApiTable) -> StepResult:
    """Follow a dotted name from its top module. What follows a class is looked up on an instance."""
    top, *parts = name.split(".")
    module, failure, _ = attempt(importlib.import_module, top)
    if failure:
        return failed(name, failure)
    result = passed(top, lambda: [LiveObject(module, top)])
    for part in parts:
        owner = result.referents()[0]
        if result.state != "passed" or owner is None:
            return result if result.state == "failed" else unknown()
        if isinstance(owner, LiveObject) and isinstance(owner.value, type):
            owner = LiveInstance(owner.value, owner.label, is_exact=True)
        result = attribute_of(owner, part, {}, facts)
    return result


def value_of(name: str, facts: ApiTable) -> Any:
    """Return the module, class, function or constant of this name, or else None."""
    result = look_up(name, facts)
    referent = result.referents()[0] if result.state == "passed" else None
    return referent.value if isinstance(referent, LiveObject) else None


def with_its_module(name: str, modules: list[str]) -> str:
    """Return the full name for one such as `DataFrame.append`, whose class one of these modules has."""
    class_name, _, member = name.partition(".")
    for module in modules:
        attempt(importlib.import_module, module)
    for module in modules:
        for namespace in loaded_namespaces(module.partition(".")[0]):
            instance = instance_of(namespace.get(class_name))
            if instance:
                # An error may name a base class, such as the NDFrame of a DataFrame.
                example = sample_instance(instance.cls)
                public = None if example is MISSING else instance_of(type(example))
                return f"{(public or instance).label}.{member}".rstrip(".")
    return name


def as_absolute(written: str) -> str | None:
    """Return the full name for one that starts with a package that is in use, such as `np.nan`."""
    top, dot, rest = written.partition(".")
    top = _SHORT_NAMES.get(top, top)
    if dot and top in sys.modules:
        return f"{top}.{rest}"
    return None


def meanings_of(written: str, subject: str, facts: ApiTable) -> Iterator[str]:
    """Yield the full names that a message about the `subject` may mean by this, the likeliest first."""
    parents = parents_of(subject)
    for parent in parents:
        yield f"{parent}.{written}"
    if "." in written and parents and isinstance(value_of(parents[0], facts), type):
        # A message calls the instance `df` or `obj`.
        yield f"{parents[0]}.{written.partition('.')[2]}"
    if hasattr(builtins, written):
        yield f"builtins.{written}"


def parents_of(name: str) -> list[str]:
    """Return the names with which this one starts, the longest first."""
    parts = name.split(".")
    return [".".join(parts[:length]) for length in range(len(parts) - 1, 0, -1)]


def public_names(subject: str, facts: ApiTable) -> dict[str, Any]:
    """Return what the package of the `subject` offers, by name. Nothing is imported for it."""
    parents = parents_of(subject)
    owner = value_of(parents[0], facts) if parents else None
    if isinstance(owner, type):
        members = {name: value for base in reversed(owner.__mro__) for name, value in vars(base).items()}
        return {f"{parents[0]}.{name}": value for name, value in members.items() if name[:1] != "_"}

    packages = {subject.partition(".")[0]}
    for alias, target in facts.aliases.items():
        if subject.startswith(f"{alias}."):
            # What is around the alias belongs to another package.
            parents = [parent for parent in parents if f"{parent}.".startswith(f"{alias}.")]
            packages.add(target.partition(".")[0])
    names: dict[str, Any] = {}
    visited: set[int] = set()
    for parent in parents:
        level = {parent: value_of(parent, facts)}
        for _ in range(DEEPEST):
            level = _members_of_modules(level, packages, visited)
            names.update(level)
    return names


def _members_of_modules(values: dict[str, Any], packages: set[str], visited: set[int]) -> dict[str, Any]:
    """Return the public members of those values that are modules of the packages, and not yet visited."""
    members = {}
    for label, module in values.items():
        if not issubclass(type(module), ModuleType) or id(module) in visited:
            continue
        visited.add(id(module))
        namespace = object.__getattribute__(module, "__dict__")
        if str(namespace.get("__name__")).partition(".")[0] in packages:
            for name, value in list(namespace.items()):
                # Keras keeps what is not public under `src`.
                if name[:1] != "_" and name != "src":
                    members[f"{label}.{name}"] = value
    return members
