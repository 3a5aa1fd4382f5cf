"""Gives Python 3.7 the few audit events about files that the gate listens to. Later ones have their own."""

from __future__ import annotations

import builtins
import io
import os
import sys
from typing import Any, Callable

MODULE = "_repro_audit_events"
_hooks: list[Callable[[str, tuple[Any, ...]], None]] = []


def start() -> None:
    if hasattr(sys, "addaudithook"):
        return
    import sqlite3

    sys.addaudithook = _hooks.append  # type: ignore[assignment]
    builtins.open = io.open = _Audited(io.open, "open", _of_open)
    sqlite3.connect = _Audited(sqlite3.connect, "sqlite3.connect", lambda database, *_, **__: (database,))
    for names, event, paths in (("rename replace", "os.rename", 2), ("remove unlink", "os.remove", 1)):
        for name in names.split():
            setattr(
                os, name, _Audited(getattr(os, name), event, lambda *given, paths=paths, **_: given[:paths])
            )


def _of_open(file: Any, mode: str = "r", *given: Any, **named: Any) -> tuple[Any, ...]:
    flags = {"w": os.O_WRONLY | os.O_TRUNC, "a": os.O_WRONLY, "x": os.O_WRONLY, "+": os.O_RDWR}
    return file, mode, sum(flags.get(letter, 0) for letter in mode)


class _Audited:
    """Like a built-in function and unlike Python's, it is not bound when a class holds it."""

    def __init__(self, real: Any, event: str, arguments: Callable[..., tuple[Any, ...]]) -> None:
        self.__name__ = real.__name__
        # Or a call of it would be taken for one into a library, whose arguments are compared.
        self.__module__ = real.__module__
        self._real = real
        self._event = event
        self._arguments = arguments

    def __call__(self, *given: Any, **named: Any) -> Any:
        for hook in _hooks:
            hook(self._event, self._arguments(*given, **named))
        return self._real(*given, **named)
