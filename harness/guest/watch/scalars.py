"""Turns a single value into a number, None or a text, in a form that is the same in every release."""

from __future__ import annotations

import datetime
import decimal
import enum
import fractions
import os
import pathlib
from typing import Any, Sequence

from .class_names import class_names_of
from .texts import Masks, without_numpy_types

NOT_A_SCALAR = object()
# Python refuses to write a very long integer in decimal.
_LARGEST_INTEGER = 10**99
_MISSING_CLASSES = {"builtins.NoneType", "pandas.NAType", "pandas.NaTType"}
_NUMPY_NUMBERS = {"numpy.floating", "numpy.integer"}
_CLASSES_TAKEN_AS_TEXT = {"pandas.Period", "pandas.Interval"}


def scalar_of(value: Any, masks: Masks) -> Any:
    """Return the value as a number, None or a text, or else NOT_A_SCALAR."""
    value_class = type(value)
    if value_class in (float, int, bool):
        if value_class is int and abs(value) >= _LARGEST_INTEGER:
            return hex(value).upper()
        return value
    if issubclass(value_class, enum.Enum):
        return scalar_of(value.name, masks)
    if issubclass(value_class, str):
        return without_numpy_types(masks.masked(str.__str__(value)))
    class_names = class_names_of(value)
    if class_names & _MISSING_CLASSES:
        return None
    if "numpy.generic" in class_names and value.dtype.kind in "biufmM":
        plain = in_microseconds(value).item()
        # Python has no type for a long double, which stays what it is.
        if type(plain) is value_class:
            return float(value)
        return scalar_of(plain, masks)
    return _converted_scalar(value, class_names, masks)


def are_their_own_scalars(items: Sequence[Any], classes: set[type], masks: Masks) -> bool:
    """Return whether `scalar_of` would return each of these items, which have these classes, as it is."""
    if not classes <= {float, int, bool, str, type(None)}:
        return False
    if int in classes and max(map(abs, _items_of_class(int, items, classes))) >= _LARGEST_INTEGER:
        return False
    if str not in classes:
        return True
    all_texts = "\n".join(_items_of_class(str, items, classes))
    return bool(scalar_of(all_texts, masks) == all_texts)


def _items_of_class(wanted: type, items: Sequence[Any], classes: set[type]) -> Sequence[Any]:
    if classes == {wanted}:
        return items
    return [item for item in items if type(item) is wanted]


def plain_text_of(value: Any, masks: Masks) -> str | None:
    """Return the scalar of a plain number or text as a text, or None if the value needs a whole summary."""
    value_class = type(value)
    if value_class is float or (value_class is int and abs(value) < _LARGEST_INTEGER):
        return repr(value)
    if value_class is str:
        # It may be a configuration of Keras's, which is no result.
        return None if '"class_name"' in value else without_numpy_types(masks.masked(value))
    if class_names_of(value).isdisjoint(_NUMPY_NUMBERS) or value.dtype.kind == "m":
        return None
    return str(scalar_of(value, masks))


def _converted_scalar(value: Any, class_names: frozenset[str], masks: Masks) -> Any:
    """Convert a value that stands for a number or a text, such as a fraction, a date or a path."""
    value_class = type(value)
    if issubclass(value_class, (float, decimal.Decimal, fractions.Fraction)):
        return float(value)
    if issubclass(value_class, datetime.timedelta):
        return value.total_seconds()
    if issubclass(value_class, (datetime.date, datetime.time)):
        return scalar_of(value.isoformat(), masks)
    if issubclass(value_class, pathlib.PurePath):
        return scalar_of(os.fspath(value), masks)
    if class_names & _CLASSES_TAKEN_AS_TEXT:
        return scalar_of(str(value), masks)
    if issubclass(value_class, bytes):
        text = value.decode(errors="replace")
        # The bytes of a picture or a pickle differ between releases that agree on its content.
        if "\N{REPLACEMENT CHARACTER}" not in text:
            return scalar_of(text, masks)
    return NOT_A_SCALAR


def label_of(key: Any, masks: Masks) -> str:
    """Return a dictionary's key or a column's name as it is written in a path."""
    if issubclass(type(key), tuple):
        parts = ", ".join(label_of(part, masks) for part in key)
        return f"({parts})"
    scalar = scalar_of(key, masks)
    if isinstance(scalar, float):
        return f"{scalar:.6g}"
    if scalar is NOT_A_SCALAR:
        return type(key).__name__
    return repr(scalar)


def in_microseconds(array: Any) -> Any:
    """Convert NumPy's dates and durations to microseconds, since releases differ in the unit they choose."""
    if array.dtype.kind in "mM":
        return array.astype(f"{array.dtype.kind}8[us]")
    return array
