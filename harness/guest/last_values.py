"""Goes before a script. At its end, it prints each expression's last value as source, in several sizes."""

import atexit as _repro_atexit

_repro_last: "dict[int, object]" = {}


def _repro_seen(place: int, value: object) -> object:
    _repro_last[place] = value
    return value


def _repro_source(value, rows: int) -> str:  # type: ignore[no-untyped-def]
    """Raises for a value that has none."""

    def of(one: object) -> str:
        return _repro_source(one, rows)

    kind = f"{type(value).__module__.partition('.')[0]}.{type(value).__name__}"
    if value is None or kind in ("builtins.bool", "builtins.int", "builtins.str", "builtins.bytes"):
        return repr(value)
    if kind == "builtins.float":
        return repr(float(f"{value:.3g}")) if value - value == 0 else f"float('{value}')"
    if kind in ("builtins.list", "builtins.tuple"):
        # A short one may be a shape, or the columns of a row.
        items = "".join(f"{of(one)}, " for one in (value[:rows] if len(value) > 8 else value))
        return f"[{items}]" if kind == "builtins.list" else f"({items})"
    if kind == "builtins.dict":
        return "{" + ", ".join(f"{of(key)}: {of(one)}" for key, one in value.items()) + "}"
    if kind == "numpy.ndarray" and value.size < 10**7:
        items = ", ".join(of(one) for one in value[:rows].tolist())
        usual = value.dtype.name in ("float64", "int64", "bool")
        return f"numpy.array([{items}]" + (")" if usual else f", {str(value.dtype)!r})")
    if kind == "pandas.Series":
        column = value.iloc[:rows]
        items = ", ".join(map(of, (column.astype(str) if value.dtype.kind == "M" else column).tolist()))
        usual = value.dtype.name in ("float64", "int64", "bool", "object", "str")
        return f"pandas.Series([{items}]" + (")" if usual else f", dtype={str(value.dtype)!r})")
    if kind == "pandas.DataFrame":
        return "pandas.DataFrame({" + ", ".join(f"{of(key)}: {of(one)}" for key, one in value.items()) + "})"
    if kind.startswith("numpy.") and value.shape == ():
        return f"numpy.{value.dtype.type.__name__}({of(value.item())})"
    raise TypeError(kind)


@_repro_atexit.register
def _repro_tell() -> None:
    import contextlib
    import json
    import os

    for place, value in _repro_last.items():
        with contextlib.suppress(Exception):
            sources = [_repro_source(value, rows) for rows in (2, 6, 20)]
            if len(sources[0]) < 1000:
                os.write(1, f"\nrepro source: {json.dumps([place, sources])}\n".encode())
