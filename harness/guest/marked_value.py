"""Goes before a script whose values are compared. It prints each place's first value as plain data."""

_repro_places: "set[int]" = set()


def _repro_is_exact(value: object) -> bool:
    if isinstance(value, (list, tuple, dict)) and type(value).__module__ == "builtins":
        return all(map(_repro_is_exact, value.items() if isinstance(value, dict) else value))
    return value is None or type(value) in (bool, int, str)


def _repro_plain(value: object) -> object:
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
    return None


def _repro_noted(place: int, value: object, last: bool = False) -> None:
    import contextlib
    import json
    import os

    if place not in _repro_places:
        _repro_places.add(place)
        # A value that cannot be made plain is not compared.
        with contextlib.suppress(Exception):
            plain = _repro_plain(value)
            text = json.dumps([place, plain])
            if plain and len(text) < 25_000:
                os.write(1, f"\nrepro value: {text}\n".encode())
    if last:
        os._exit(0)
