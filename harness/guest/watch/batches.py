"""Keeps back the lines of a site that runs often, since an event for each would take longer than the site."""

from __future__ import annotations

import os
import threading
import time
from collections import Counter, defaultdict
from typing import Callable

from .events import EventWriter

# A site gets an event of its own this often.
MOST_IN_FULL = 200
# A batch is written once it is this long or this old, since the program may be killed.
BATCH_SIZE = 4096
BATCH_SECONDS = 0.1


class Batches:
    """The lines that a process has not written yet. A worker's never wait: it may end without a word."""

    def __init__(self, events: EventWriter, is_parallel: Callable[[], bool]) -> None:
        self._events = events
        self._is_parallel = is_parallel
        # Bound now, before it is made steady.
        self._clock = time.monotonic
        self._seconds_to_wait = BATCH_SECONDS
        self._due = 0.0
        # By the key of a site, the values of each of its later executions.
        self._lines: dict[str, list[str]] = defaultdict(list)
        # What has been written to a stream, in its order, each text with the key of its site.
        self._pieces: list[tuple[str, str]] = []
        self._piece_counts: Counter[str] = Counter()
        self._piece_writer = ""

    def add_line(self, key: str, line: str) -> None:
        """Add the values of one execution of a site."""
        if self._is_parallel():
            self._write_lines(key, [line], parallel=True)
            return
        lines = self._lines[key]
        lines.append(line)
        if len(lines) >= BATCH_SIZE or self._clock() > self._due:
            self.flush()

    def add_piece(self, key: str, text: str) -> None:
        """Add a text that a site has written to a stream."""
        if self._is_parallel():
            self._events.write("pieces", pieces=[(key, text)], parallel=True, writer=_this_thread())
            return
        self._pieces.append((key, text))
        if self._piece_counts[key] < MOST_IN_FULL:
            self._piece_counts[key] += 1
            self._piece_writer = _this_thread()
            self.flush_pieces()
        elif len(self._pieces) >= BATCH_SIZE or self._clock() > self._due:
            self.flush()

    def flush(self) -> None:
        """Write all that is kept back."""
        self._due = self._clock() + self._seconds_to_wait
        self.flush_pieces()
        for key in list(self._lines):
            self._write_lines(key, self._lines.pop(key, []), parallel=False)

    def finish(self) -> None:
        """Write all that is kept back, and keep nothing back from now on, since Python is shutting down."""
        self._seconds_to_wait = -1.0
        self.flush()

    def flush_pieces(self) -> None:
        """Write the texts that are kept back, so that they come before whatever is printed next."""
        pieces = self._pieces
        self._pieces = []
        if pieces:
            self._events.write("pieces", pieces=pieces, parallel=False, writer=self._piece_writer)

    def forget(self) -> None:
        """Drop what is kept back, as a forked child must: its parent writes it."""
        self._lines.clear()
        self._pieces.clear()

    def _write_lines(self, key: str, lines: list[str], *, parallel: bool) -> None:
        text = "\n".join([*lines, ""])
        self._events.write("lines", site=key, text=text, count=len(lines), parallel=parallel)


def _this_thread() -> str:
    return f"{os.getpid()} {threading.get_ident()}"
