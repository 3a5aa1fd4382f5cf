"""What a finished job left to judge: how it ended, and what its output showed."""

import re
from dataclasses import dataclass
from typing import Literal

Limit = Literal["time", "memory"]
FULL_DISK = re.compile(r"No space left on device|Disk quota exceeded")


@dataclass(frozen=True)
class Ending:
    """The way in which a command ended, and the time and memory that it used.

    `code` is the exit code, or minus the signal. It says nothing where a `limit` ended the command.
    `loaded_ahead` are the modules that were imported before it was forked. A new interpreter has none.
    """

    code: int
    limit: Limit | None = None
    seconds: float = 0.0
    peak_memory: int = 0
    loaded_ahead: tuple[str, ...] = ()


@dataclass(frozen=True)
class Evidence:
    """The lines of a job's output that decide its outcome.

    `matched_lines` are those that the case's signature matched, and `match` is the same text as one line.
    """

    match: str | None = None
    last_error: str | None = None
    full_disk: str | None = None
    matched_lines: tuple[str, ...] = ()
