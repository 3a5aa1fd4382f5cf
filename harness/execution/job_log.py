"""Keeping a job's output in its log, without letting it fill the disk."""

import contextlib
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from harness.core.evidence import Ending, Evidence
from harness.core.model import CellKey
from harness.core.text import format_size
from harness.formats.results import LOGS, log_name

# Of an output that is longer than LONGEST_OUTPUT, only that much and the last KEPT_END bytes are logged.
LONGEST_OUTPUT = 2**30
KEPT_END = 2**20


@dataclass(frozen=True)
class JobResult:
    """How a job ended, and what its output shows.

    `printed` is where that output lies in the log. Only that is evidence, and not the harness's notes.
    """

    ending: Ending
    evidence: Evidence
    printed: range
    reused: bool = False
    # The frameworks that passed every step of the GPU check.
    passed_on_gpu: tuple[str, ...] = ()


def write_note(log: IO[bytes], text: str) -> None:
    """Add a line of the harness's own to a log."""
    log.write(f"[repro] {text}\n".encode(errors="replace"))


class LogSink:
    """Writes a job's output to its log. Past LONGEST_OUTPUT it keeps only the end, to write on exit."""

    def __init__(self, log: IO[bytes]) -> None:
        self._log = log
        self._end: deque[bytes] = deque()
        self._end_size = 0
        self.start = log.tell()
        self.size = 0
        self.dropped = 0

    def write(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if self.size <= LONGEST_OUTPUT:
            self._log.write(chunk)
            self._log.flush()
            return
        self._end.append(chunk)
        self._end_size += len(chunk)
        while self._end_size > KEPT_END:
            oldest = self._end.popleft()
            self._end_size -= len(oldest)
            self.dropped += len(oldest)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.dropped:
            self._log.write(b"\n")
            write_note(self._log, f"{format_size(self.dropped)} of output are left out here")
        self._log.writelines(self._end)


def remove_logs(folder: Path, keys: Iterable[CellKey]) -> None:
    """Remove the logs of these cells and no others, since --out may hold the user's own files too."""
    logs = (folder / LOGS).resolve()
    for key in keys:
        with contextlib.suppress(OSError, ValueError):
            log = (folder / log_name(key)).resolve()
            if log.is_relative_to(logs):
                log.unlink()
                log.parent.rmdir()
                log.parent.parent.rmdir()
