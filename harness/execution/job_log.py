"""Keeping a job's output in its log, without letting it fill the disk."""

import contextlib
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from harness.core.evidence import Ending, Evidence
from harness.core.model import CellKey
from harness.core.text import gigabytes
from harness.formats.results import LOGS, log_name

LONGEST, KEPT_END = 2**30, 2**20


@dataclass(frozen=True)
class JobResult:
    """`printed` is where its output lies in the log. Only that is evidence, and not the harness's notes."""

    ending: Ending
    evidence: Evidence
    printed: range
    reused: bool = False
    # The frameworks that passed every step of the GPU check.
    passed_on_gpu: tuple[str, ...] = ()


def note(log: IO[bytes], text: str) -> None:
    log.write(f"[repro] {text}\n".encode(errors="replace"))


class LogSink:
    """A sink. Past LONGEST it keeps only the end, which it writes on exit."""

    def __init__(self, log: IO[bytes]) -> None:
        self._log, self._end, self._kept = log, deque[bytes](), 0
        self.start, self.size, self.dropped = log.tell(), 0, 0

    def write(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if self.size <= LONGEST:
            self._log.write(chunk)
            self._log.flush()
            return
        self._end.append(chunk)
        self._kept += len(chunk)
        while self._kept > KEPT_END:
            oldest = len(self._end.popleft())
            self._kept, self.dropped = self._kept - oldest, self.dropped + oldest

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.dropped:
            self._log.write(b"\n")
            note(self._log, f"{gigabytes(self.dropped)} of output are left out here")
        self._log.writelines(self._end)


def remove_logs(folder: Path, keys: Iterable[CellKey]) -> None:
    """Only logs that the last run named: --out may hold the user's own files too."""
    logs = (folder / LOGS).resolve()
    for key in keys:
        with contextlib.suppress(OSError, ValueError):
            log = (folder / log_name(key)).resolve()
            if log.is_relative_to(logs):
                log.unlink()
                log.parent.rmdir()
                log.parent.parent.rmdir()
