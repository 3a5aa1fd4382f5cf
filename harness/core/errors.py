"""The ways in which the harness itself cannot go on, and their exit codes."""

import difflib
from collections.abc import Iterable
from enum import IntEnum
from pathlib import Path

from harness.core.text import shortened


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    INCONCLUSIVE = 3
    INTERRUPTED = 130


class UsageError(Exception):
    """Bad usage or a bad file. The message holds the cause and the remedy."""

    def __init__(self, message: str, path: Path | None = None, line: int | None = None) -> None:
        place = ":".join(str(part) for part in (path and shown(path), line) if part)
        super().__init__(f"{place}: {message}" if place else message)


class NewerFormat(UsageError):
    def __init__(self, written: int, path: Path) -> None:
        super().__init__(f"has format {written}, which is newer than this program. Upgrade it.", path)


class SetupError(Exception):
    """Something other than the script failed. The cells that needed it are `error`."""

    def __init__(self, message: str, transcript: str = "") -> None:
        super().__init__(message)
        self.transcript = transcript


class Interrupted(BaseException):
    """Unwinds a worker thread after Ctrl-C, past every handler that would turn it into a verdict."""


def shown(path: Path) -> str:
    """The path as short as it can be typed from here."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def suggestion(wrong: str, valid: Iterable[str]) -> str:
    names = list(dict.fromkeys(valid))
    if not names:
        return "There are none."
    nearest = max(names, key=lambda name: difflib.SequenceMatcher(None, name.lower(), wrong.lower()).ratio())
    others = f" (Valid: {', '.join(names)}.)" if 1 < len(names) <= 16 else ""
    return f"Did you mean {nearest!r}?{others}"


def listed(paths: Iterable[Path]) -> str:
    return shortened(", ".join(map(shown, paths)), 400)
