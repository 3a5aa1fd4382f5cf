"""Prints one marked value in the form that a new case's assertion expects, and ends the script.

This text is pasted before the script, so each of its names starts with `_repro_`.
"""


def _repro_mark(value: object) -> None:
    import contextlib
    import json
    import os

    # A value that has no plain form, or too long a one, cannot be asserted.
    with contextlib.suppress(Exception):
        text = json.dumps(_repro_plain_form(value))
        if len(text) < 25_000:
            os.write(1, f"\nrepro value: {text}\n".encode())
    os._exit(0)


def _repro_plain_form(value: object) -> object:
    """Return the value's kind and its data. Raise TypeError if it has none."""
    import sys

    if _repro_is_exact(value):
        return "exact", repr(value)
    if type(value) is float:
        return "float", value
    if "numpy" in sys.modules and (hasattr(value, "__array__") or type(value) in (list, tuple)):
        array = sys.modules["numpy"].asarray(value)
        if array.size <= 1000 and array.dtype.kind in "fiub":
            return "numbers", array.tolist()
        if array.size <= 1000:
            return "texts", array.astype(str).tolist()
    raise TypeError(type(value))


def _repro_is_exact(value: object) -> bool:
    """Return whether the value's repr gives it back, and `==` is the way to compare it."""
    if isinstance(value, (list, tuple, dict)) and type(value).__module__ == "builtins":
        parts = value.items() if isinstance(value, dict) else value
        return all(map(_repro_is_exact, parts))
    return value is None or type(value) in (bool, int, str)
