"""Notes each top module and each distribution that a job's Pythons ask for, whether it is there or not."""

from __future__ import annotations

import os
import sys
from typing import Any

_NOTES = os.path.join(os.path.dirname(__file__), "..", "..", "out", "asked-for")


class _Noter:
    """It stands first among the finders, and finds nothing."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        self.note(name.partition(".")[0])

    def find_distributions(self, context: Any = None) -> tuple[()]:
        self.note(getattr(context, "name", None) or "*")
        return ()

    def note(self, name: str) -> None:
        """At once, since a worker is often killed."""
        if name not in self._seen:
            self._seen.add(name)
            descriptor = os.open(_NOTES, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
            os.write(descriptor, f"{name}\n".encode())
            os.close(descriptor)


_noter = _Noter()
_noter.note(__name__)
sys.meta_path.insert(0, _noter)
