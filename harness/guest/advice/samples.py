"""Values that stand in for the arguments that are no literals, and descriptions of what a call gives."""

from __future__ import annotations

import importlib
import sys
from itertools import islice
from pathlib import Path
from typing import Any, Dict, Iterator

from ..api.objects import MISSING, attempt

# The name of the run that needs no sample.
OWN_ARGUMENTS = "your arguments"
SCALARS = ("a number", "a whole number", "a text", "a boolean")
COLLECTIONS = ("a 1-D array", "a 2-D array", "a tensor", "a Series", "a DataFrame")
# It also takes the place of a first argument that is a literal, since the team's own file is not there.
A_FILE = "a CSV file"
MOST_ITEMS = 12
DEEPEST = 3
# The texts of a value's aspects, such as its shape, by their names.
Description = Dict[str, str]


def sample(kind: str, position: int) -> Any:
    """Return a value of this kind, which is another one for each position of a call."""
    if kind in SCALARS:
        return (0.5 / (position + 1), position + 2, "text", True)[SCALARS.index(kind)]
    if kind == A_FILE:
        Path("sample.csv").write_text("a,b\n1,2\n3,5\n")
        return "sample.csv"
    rows = importlib.import_module("numpy").array([[3, 1, 2], [2, 5, 4]]) + position
    if kind == "a 1-D array":
        return rows.ravel() / 4
    if kind == "a 2-D array":
        return rows
    # Only code that uses one of these libraries is given its objects.
    if kind == "a tensor":
        return sys.modules["tensorflow"].constant(rows / 8, "float32")
    pandas = sys.modules["pandas"]
    if kind == "a Series":
        return pandas.Series(rows.ravel())
    return pandas.DataFrame(rows, columns=["a", "b", "c"])


def sample_instance(cls: type) -> Any:
    """Return an array or a table of this class, or else MISSING."""
    for kind in reversed(COLLECTIONS):
        value = attempt(sample, kind, 0).value
        for candidate in (value, getattr(value, "index", MISSING)):
            if candidate is not MISSING and isinstance(candidate, cls):
                return candidate
    return MISSING


def describe_result(value: Any) -> Description:
    """Return what is compared of a function's result. It is empty for a value that says nothing."""
    description = attempt(_aspects_of, value).value
    return {} if description is MISSING else description


def _aspects_of(value: Any) -> Description:
    text = _text_of(value, DEEPEST)
    if value is None or text is None:
        return {}
    # A NumPy scalar serves as well as Python's own number.
    if not hasattr(value, "__array__") or len(getattr(value, "shape", ())) == 0:
        return {"the result": text}
    array = importlib.import_module("numpy").asarray(value)
    return {"the shape": str(array.shape), "the dtype": str(array.dtype), "the result": text}


def describe_object(instance: Any) -> Description:
    """Return the settings and attributes of what a constructor has made."""
    state = dict(getattr(instance, "__dict__", {}))
    settings = attempt(lambda: instance.get_config()).value
    if isinstance(settings, dict):
        state.update(settings)
    description = {}
    for name, value in state.items():
        text = attempt(_text_of, value, DEEPEST).value
        description[str(name)] = text if isinstance(text, str) else type(value).__name__
    return description


def _text_of(value: Any, depth: int) -> str | None:
    """Return a text that is equal for equal data in any release of a library, or None for other values."""
    if isinstance(value, float):
        return f"{value:.6g}"
    if value is None or isinstance(value, (bool, int, complex, str, bytes)):
        return repr(value)
    if depth == 0 or isinstance(value, type):
        return None
    if hasattr(value, "__array__"):
        return _text_of(importlib.import_module("numpy").asarray(value).tolist(), DEEPEST)
    if isinstance(value, dict):
        value = list(value.items())
    if not isinstance(value, (list, tuple, Iterator)):
        return None
    items = [_text_of(item, depth - 1) or type(item).__name__ for item in islice(value, MOST_ITEMS)]
    return f"[{', '.join(items)}]"
