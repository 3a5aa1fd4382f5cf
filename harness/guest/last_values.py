"""Prints the values of a script's variables as Python source, for a reduced script to use as its data.

This text is pasted before the script, so each of its names starts with `_repro_`. When the script ends, it
prints the last value of each use of a variable, in several sizes.
"""

import atexit as _repro_atexit

_repro_last_values: "dict[int, object]" = {}


def _repro_keep(number: int, value: object) -> object:
    _repro_last_values[number] = value
    return value


def _repro_source(value, rows: int) -> str:  # type: ignore[no-untyped-def]
    """Return source for the value, cut to so many rows. Raise TypeError for a value that has none."""
    package = type(value).__module__.partition(".")[0]
    if package == "builtins":
        return _repro_builtin_source(value, rows)
    if package == "numpy":
        return _repro_numpy_source(value, rows)
    if package == "pandas":
        return _repro_pandas_source(value, rows)
    raise TypeError(type(value))


def _repro_builtin_source(value, rows: int) -> str:  # type: ignore[no-untyped-def]
    kind = type(value).__name__
    if value is None or kind in ("bool", "int", "str", "bytes"):
        return repr(value)
    if kind == "float":
        is_finite = value - value == 0
        return repr(float(f"{value:.3g}")) if is_finite else f"float('{value}')"
    if kind in ("list", "tuple"):
        # A short one stays whole: it may be a shape, or the columns of a row.
        if len(value) > 8:
            value = value[:rows]
        elements = "".join(f"{_repro_source(element, rows)}, " for element in value)
        return f"[{elements}]" if kind == "list" else f"({elements})"
    if kind == "dict":
        return _repro_mapping_source(value, rows)
    raise TypeError(kind)


def _repro_numpy_source(value, rows: int) -> str:  # type: ignore[no-untyped-def]
    if type(value).__name__ == "ndarray" and value.size < 10**7:
        elements = ", ".join(_repro_source(element, rows) for element in value[:rows].tolist())
        if value.dtype.name in ("float64", "int64", "bool"):
            return f"numpy.array([{elements}])"
        return f"numpy.array([{elements}], {str(value.dtype)!r})"
    if value.shape == ():
        return f"numpy.{value.dtype.type.__name__}({_repro_source(value.item(), rows)})"
    raise TypeError(type(value))


def _repro_pandas_source(value, rows: int) -> str:  # type: ignore[no-untyped-def]
    kind = type(value).__name__
    if kind == "DataFrame":
        return f"pandas.DataFrame({_repro_mapping_source(value, rows)})"
    if kind != "Series":
        raise TypeError(kind)
    column = value.iloc[:rows]
    if value.dtype.kind == "M":
        # Dates are written as text.
        column = column.astype(str)
    elements = ", ".join(_repro_source(element, rows) for element in column.tolist())
    if value.dtype.name in ("float64", "int64", "bool", "object", "str"):
        return f"pandas.Series([{elements}])"
    return f"pandas.Series([{elements}], dtype={str(value.dtype)!r})"


def _repro_mapping_source(mapping, rows: int) -> str:  # type: ignore[no-untyped-def]
    pairs = [f"{_repro_source(key, rows)}: {_repro_source(value, rows)}" for key, value in mapping.items()]
    return "{" + ", ".join(pairs) + "}"


@_repro_atexit.register
def _repro_print_sources() -> None:
    import contextlib
    import json
    import os

    for number, value in _repro_last_values.items():
        # A value without source keeps the code that makes it.
        with contextlib.suppress(Exception):
            sources = [_repro_source(value, rows) for rows in (2, 6, 20)]
            if len(sources[0]) < 1000:
                os.write(1, f"\nrepro source: {json.dumps([number, sources])}\n".encode())
