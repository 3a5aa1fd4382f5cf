"""Gives Python 3.7 the few audit events about files that the gate listens to. Later ones have their own."""

from __future__ import annotations

import builtins
import io
import os
import sys
from typing import Any, Callable

# The name under which a view installs this file.
MODULE = "_repro_audit_events"
_FLAGS_BY_MODE_LETTER = {"w": os.O_WRONLY | os.O_TRUNC, "a": os.O_WRONLY, "x": os.O_WRONLY, "+": os.O_RDWR}
_hooks: list[Callable[[str, tuple[Any, ...]], None]] = []


def start() -> None:
    """Add `sys.addaudithook` if it is missing, and have the functions on files call its hooks."""
    if hasattr(sys, "addaudithook"):
        return
    import sqlite3

    sys.addaudithook = _hooks.append  # type: ignore[assignment]
    builtins.open = io.open = _AuditedFunction(io.open, "open", _file_mode_and_flags)
    sqlite3.connect = _AuditedFunction(sqlite3.connect, "sqlite3.connect", _database)
    for name in ("rename", "replace"):
        setattr(os, name, _AuditedFunction(getattr(os, name), "os.rename", lambda *paths, **_: paths[:2]))
    for name in ("remove", "unlink"):
        setattr(os, name, _AuditedFunction(getattr(os, name), "os.remove", lambda *paths, **_: paths[:1]))


def _file_mode_and_flags(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> tuple[Any, ...]:
    return file, mode, sum(_FLAGS_BY_MODE_LETTER.get(letter, 0) for letter in mode)


def _database(database: Any, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
    return (database,)


class _AuditedFunction:
    """A callable that raises an audit event, with what `event_arguments` makes of the call's arguments.

    Like a built-in function and unlike Python's, it is not bound when a class holds it.
    """

    def __init__(self, real: Any, event: str, event_arguments: Callable[..., tuple[Any, ...]]) -> None:
        self.__name__ = real.__name__
        # Or a call of it would be taken for one into a library, whose arguments are compared.
        self.__module__ = real.__module__
        self._real = real
        self._event = event
        self._event_arguments = event_arguments

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        for hook in _hooks:
            hook(self._event, self._event_arguments(*args, **kwargs))
        return self._real(*args, **kwargs)
