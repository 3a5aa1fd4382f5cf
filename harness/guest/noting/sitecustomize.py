"""Notes each top module and each distribution that a job's Pythons ask for, whether it is there or not."""

from __future__ import annotations

import os
import sys
from typing import Any

_NOTES_PATH = os.path.join(os.path.dirname(__file__), "..", "..", "out", "asked-for")


class _NotingFinder:
    """A finder that stands first, notes what it is asked for, and finds nothing."""

    def __init__(self) -> None:
        self._noted_names: set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        self.note(name.partition(".")[0])

    def find_distributions(self, context: Any = None) -> tuple[()]:
        self.note(getattr(context, "name", None) or "*")
        return ()

    def note(self, name: str) -> None:
        """Write a new name down at once, since a worker is often killed."""
        if name not in self._noted_names:
            self._noted_names.add(name)
            descriptor = os.open(_NOTES_PATH, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
            os.write(descriptor, f"{name}\n".encode())
            os.close(descriptor)


_finder = _NotingFinder()
_finder.note(__name__)
sys.meta_path.insert(0, _finder)
