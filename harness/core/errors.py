"""The ways in which the harness itself cannot go on, and their exit codes."""

import difflib
from collections.abc import Iterable
from enum import IntEnum
from pathlib import Path

from harness.core.message_paths import path_in_a_message
from harness.core.text import shortened

_MOST_NAMES_LISTED = 16


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    INCONCLUSIVE = 3
    INTERRUPTED = 130


class UsageError(Exception):
    """Raised for bad usage or a bad file. The message holds the cause and the remedy."""

    def __init__(self, message: str, path: Path | None = None, line: int | None = None) -> None:
        place = []
        if path:
            place.append(shown(path))
        if line:
            place.append(str(line))
        if place:
            message = f"{':'.join(place)}: {message}"
        super().__init__(message)


class NewerFormat(UsageError):
    """Raised when a stored file was written in a format that only a later release reads."""

    def __init__(self, written: int, path: Path) -> None:
        super().__init__(f"has format {written}, which is newer than this program. Upgrade it.", path)


class SetupError(Exception):
    """Raised when something other than the script failed. The cells that needed it are `error`."""

    def __init__(self, message: str, transcript: str = "") -> None:
        super().__init__(message)
        self.transcript = transcript


class Interrupted(BaseException):
    """Raised in a worker thread after Ctrl-C.

    It is no `Exception`, so it passes every handler that would turn it into a verdict.
    """


def shown(path: Path) -> str:
    """Return the path as short as it can be typed where the command runs.

    This is for messages and commands to paste. A path that is stored or used again needs `path_from`.
    """
    return path_in_a_message(path)


def suggestion(wrong: str, valid: Iterable[str]) -> str:
    """Return a hint with the valid name that is nearest to the wrong one, and all of them if they are few."""
    names = list(dict.fromkeys(valid))
    if not names:
        return "There are none."
    nearest = max(names, key=lambda name: difflib.SequenceMatcher(None, name.lower(), wrong.lower()).ratio())
    hint = f"Did you mean {nearest!r}?"
    if 1 < len(names) <= _MOST_NAMES_LISTED:
        hint += f" (Valid: {', '.join(names)}.)"
    return hint


def format_paths(paths: Iterable[Path]) -> str:
    """Return the paths as one line for a message."""
    return shortened(", ".join(map(shown, paths)), 400)
