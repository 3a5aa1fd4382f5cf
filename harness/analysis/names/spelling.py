"""Writes a value or a condition as an expression that a side can evaluate by itself.

Such an expression has only literals, the names of libraries and the helpers of guest/api/checks.py. It calls
nothing but what looks at a version or a name, since a test in the team's code may call anything.
"""

import math
import re
import types
from collections.abc import Sequence

from harness.analysis.names.conditions import (
    ALWAYS,
    NEVER,
    CheckKind,
    CheckOutcome,
    Combined,
    Condition,
    OnPythons,
)
from harness.analysis.names.value_operations import is_none, tells_versions
from harness.analysis.names.values import (
    Attribute,
    Call,
    Constant,
    Either,
    Imported,
    KnownCollection,
    LibraryValue,
    Measured,
    Starred,
    Value,
)

LONGEST_EXPRESSION = 4000
# These only look at their first argument, which may therefore be any name.
INSPECTING = frozenset({"hasattr", "getattr", "dir", "vars", "callable", "isinstance", "issubclass", "type"})
HARMLESS_BUILT_INS = INSPECTING | {
    *("int", "float", "str", "bool", "repr", "tuple", "list", "set", "frozenset", "dict", "len", "range"),
    *("map", "filter", "zip", "enumerate", "sorted", "reversed", "min", "max", "sum", "any", "all", "next"),
    "__import__",
}
_HARMLESS_PACKAGES = frozenset(
    {
        *("importlib", "inspect", "itertools", "operator", "pkgutil", "platform", "re"),
        *("importlib_metadata", "packaging", "pkg_resources", "semver"),
    }
)
_HARMLESS_METHODS = frozenset(
    {"contains"}.union(*map(dir, (str, tuple, frozenset, types.MappingProxyType, re.Match, re.Pattern)))
)
_GIVES_A_VERSION = re.compile(r"\.(?:version\.parse|\w*Version\w*|(?:(?:get|parse|compare)_\w*)?version\w*)$")
_PREDICATE = re.compile(r"\.(?:is|has|supports)_\w+$")


class UnspellableError(ValueError):
    """Raised for code that no side can evaluate without running the team's own."""


def kind_of(value: Value) -> CheckKind:
    """Return what a test of this value asks about."""
    if isinstance(value, Measured):
        return value.kind
    if tells_versions(value):
        return CheckKind.VERSION
    if not isinstance(value, LibraryValue) or value.is_standard:
        return CheckKind.OTHER
    if isinstance(value, Either):
        return _kind_of_a_choice(value)
    if isinstance(value, Call):
        is_a_predicate = value.base.names and _PREDICATE.search(value.base.names[0])
        if is_a_predicate:
            return CheckKind.STATE
        return CheckKind.OTHER
    if not value.names:
        return CheckKind.OTHER
    name = value.names[0].rpartition(".")[2]
    if name.isupper() or name.startswith("__"):
        return CheckKind.CONSTANT
    return CheckKind.STATE


def _kind_of_a_choice(choice: Either) -> CheckKind:
    if not choice.expression:
        return CheckKind.OTHER
    if any(condition.kind == CheckKind.STATE for condition in choice.conditions):
        return CheckKind.STATE
    return CheckKind.CONSTANT


def is_harmless(callee: LibraryValue) -> bool:
    """Return whether a side may call this to evaluate a test."""
    if not callee.names:
        return isinstance(callee, Attribute) and is_harmless_method(callee.name)
    if callee.package in _HARMLESS_PACKAGES:
        return True
    return all(
        _GIVES_A_VERSION.search(name) or (_PREDICATE.search(name) and not callee.is_standard)
        for name in callee.names
    )


def is_harmless_method(name: str) -> bool:
    """Return whether a side may call a method of this name, whatever object it belongs to."""
    return name in _HARMLESS_METHODS


def spelled(value: Value, *, is_inspected: bool = False) -> str:
    """Return the value as an expression, or raise UnspellableError.

    The standard library's names hold the state of the process, such as `sys.argv`, unless they are only
    inspected.
    """
    if isinstance(value, Measured | Either) and value.expression:
        return f"({value.expression})"
    if isinstance(value, Constant) and value.exact:
        return _spelled_literal(value.value)
    if isinstance(value, KnownCollection) and value.exact:
        return _spelled_collection(value)
    if not isinstance(value, LibraryValue):
        raise UnspellableError
    if value.is_standard and not (is_inspected or value.is_version or value.package in _HARMLESS_PACKAGES):
        raise UnspellableError
    return _spelled_library(value)


def spelled_import(module: str, name: str = "") -> str:
    """Return the expression that imports a module, or a name from it."""
    return f"_imported({module!r}, {name!r})"


def packages_in(expression: str) -> set[str]:
    """Return the packages that an expression imports."""
    return set(re.findall(r"_imported\(['\"](\w+)", expression))


def spelled_choice(options: Sequence[tuple[Condition, Value]]) -> str | None:
    """Return an expression for the value whose condition holds, or None if there can be none."""
    try:
        parts = [
            f"({_spelled_condition(condition)}, lambda: {_spelled_option(value)})"
            for condition, value in options
        ]
    except ValueError:
        return None
    expression = f"_chosen({', '.join(parts)})"
    if len(expression) <= LONGEST_EXPRESSION:
        return expression
    return None


def _spelled_option(value: Value) -> str:
    if is_none(value):
        return "None"
    return spelled(value)


def _spelled_condition(condition: Condition) -> str:
    if isinstance(condition, CheckOutcome):
        if condition.holds:
            return f"(({condition.check.expression}))"
        return f"(not ({condition.check.expression}))"
    if isinstance(condition, OnPythons):
        return f"(_PYTHON in {sorted(condition.pythons)})"
    if isinstance(condition, Combined):
        operator = " and " if condition.needs_all else " or "
        text = operator.join(map(_spelled_condition, condition.parts))
        if len(text) <= LONGEST_EXPRESSION:
            return f"({text})"
    if condition is ALWAYS or condition is NEVER:
        return str(condition is ALWAYS)
    raise UnspellableError


def _spelled_literal(value: object) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        raise UnspellableError
    return f"({value!r})"


def _spelled_collection(collection: KnownCollection) -> str:
    items = [spelled(member) for member in collection.items]
    if collection.kind == "dict":
        items = [f"({spelled(key)}, {text})" for key, text in zip(collection.keys, items, strict=True)]
    return f"{collection.kind}([{', '.join(items)}])"


def _spelled_library(value: LibraryValue) -> str:
    if isinstance(value, Imported):
        return spelled_import(value.module, value.name)
    if isinstance(value, Starred) and len(value.modules) == 1:
        return f"{spelled_import(value.modules[0].module)}.{value.name}"
    if isinstance(value, Attribute):
        base = spelled(value.base, is_inspected=True)
        if value.name.isupper() and not value.is_version:
            return f"_constant({base}, {value.name!r})"
        return f"{base}.{value.name}"
    if not isinstance(value, Call) or value.depends_on_its_caller or not is_harmless(value.base):
        raise UnspellableError
    arguments = value.arguments
    if arguments.has_more:
        raise UnspellableError
    given = [spelled(argument) for argument in arguments.positional]
    given += [f"{name}={spelled(argument)}" for name, argument in arguments.keywords.items()]
    return f"{spelled(value.base, is_inspected=True)}({', '.join(given)})"
