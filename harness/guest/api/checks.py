"""Evaluates a version check of the team's, as analysis/names/spelling.py has written it.

The expression calls the helpers of this module by their names.
"""

from __future__ import annotations

import importlib
import sys
from types import ModuleType
from typing import Any, Callable, Collection

from .objects import attempt

_failed_imports: dict[str, BaseException] = {}


def outcome_of(expression: str) -> bool | None:
    """Return whether the check holds, or None if it raises."""
    helpers = {
        "_imported": imported,
        "_constant": _constant,
        "_chosen": _chosen,
        "_handler": _handler,
        "_matches": _matches,
        "_PYTHON": f"{sys.version_info[0]}.{sys.version_info[1]}",
    }
    outcome = attempt(lambda: bool(eval(expression, helpers)))
    if outcome.failure:
        return None
    return bool(outcome.value)


def imported(module: str, name: str) -> Any:
    """Return a module, or what `from module import name` takes."""
    # A second try could find half of the module there, and end otherwise.
    if module in _failed_imports:
        raise _failed_imports[module]
    try:
        imported = importlib.import_module(module)
    except BaseException as failure:
        _failed_imports[module] = failure
        raise
    if not name:
        return imported
    namespace: dict[str, Any] = {}
    exec(f"from {module} import {name} as value", namespace)
    return namespace["value"]


def _constant(owner: Any, name: str) -> Any:
    """Return a constant of a module or a class. On another object, such a name is its state."""
    if not isinstance(owner, (ModuleType, type)):
        raise ValueError(f"{name} may change")
    return getattr(owner, name)


def _chosen(*options: tuple[Any, Callable[[], Any]]) -> Any:
    """Return the value of the branch that is taken. Raise if the program's input has a say in that."""
    first, *alternatives = (evaluate() for is_possible, evaluate in options if is_possible)
    if any(value is not first and value != first for value in alternatives):
        raise ValueError("several values are possible")
    return first


def _handler(body: Callable[[], Any], *handlers: Collection[str]) -> int | None:
    """Return the position of the handler that catches what the body raises, or None if it raises nothing."""
    try:
        body()
    except BaseException as failure:
        class_names = {cls.__name__ for cls in type(failure).__mro__}
        for position, caught_names in enumerate(handlers):
            if class_names.intersection(caught_names):
                return position
        raise
    return None


def _matches(subject: Any, pattern: str) -> bool:
    """Return whether the subject matches the pattern of a `case`."""
    namespace = {"_subject": subject, "_has_matched": False}
    exec(f"match _subject:\n case {pattern}: _has_matched = True", namespace)
    return bool(namespace["_has_matched"])
