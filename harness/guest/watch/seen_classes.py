"""Names the library's class of a value, so that another side can be asked about that class."""

from __future__ import annotations

import sys
from types import ModuleType

# A class that a later release lacks may still be known by one of its first bases.
MOST_BASES = 3


def importable_names(cls: type) -> list[tuple[str, str]]:
    """Return a module and a name for a library's class and for its first bases. Any other class has none."""
    if issubclass(cls, (type, ModuleType)) or not _is_a_librarys(cls):
        return []
    names = map(_likeliest_name, filter(_is_a_librarys, cls.__mro__))
    return list(filter(None, names))[:MOST_BASES]


def _is_a_librarys(cls: type) -> bool:
    package = sys.modules.get(str(cls.__module__).partition(".")[0])
    return "-packages/" in str(getattr(package, "__file__", None) or getattr(package, "__path__", ""))


def _likeliest_name(cls: type) -> tuple[str, str] | None:
    """Return the shortest public way to a class, which is the likeliest to last."""
    package = cls.__module__.partition(".")[0]
    holders = [
        name
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] == package and getattr(module, "__dict__", {}).get(cls.__name__) is cls
    ]
    if not holders:
        return None
    return min(holders, key=lambda name: ("._" in name, name.count("."), name)), cls.__name__
