"""What the team's code prints and logs, in any process. What a library prints by itself is left out."""

from __future__ import annotations

import logging
import os
import re
import sys
import threading
import zlib
from collections import Counter, defaultdict
from pathlib import Path
from types import FrameType
from typing import Any, Callable

from .callers import OwnCode
from .events import CHILD_OUTPUT, NUMBER, OPAQUE, STATISTIC, TEXT, Events, Leaves, Site
from .summaries import Summariser

# A site's later values become lines of text, which are kept back until there is a batch.
MOST_IN_FULL, BATCH, LONGEST_TEXT = 200, 4096, 2000
# These print about a library's code, even where the team's code asks them to. Logs are recorded apart.
_ABOUT_CODE = frozenset(["logging", "warnings", "_py_warnings", "traceback", "pstats", "pydoc"])
_OF_ANY_RECORD = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_PLAIN = (str, int, float, bool)
_FRAME = re.compile(r'File "([^"\n]+)", line (\d+)')


class _OfAThread(threading.local):
    def __init__(self) -> None:
        # Whether the watcher itself is at work, what the running print has written, and its values.
        self.busy = False
        self.text = ""
        self.pieces: dict[int, dict[str, Leaves]] = defaultdict(dict)


class Outputs:
    """`is_main` says whether this is the program's first process."""

    def __init__(self, own: OwnCode, events: Events, summariser: Summariser, is_main: bool) -> None:
        self.thread = _OfAThread()
        # The lines whose prints are rewritten, and so report their values themselves.
        self.print_lines: set[tuple[str, int | None, int]] = set()
        self._own = own
        self._events = events
        self._summariser = summariser
        self._main = (os.getpid(), threading.get_ident()) if is_main else None
        self._times: Counter[str] = Counter()
        self._batches: dict[str, list[str]] = defaultdict(list)
        self._announced: set[str] = set()
        self._captured: int | None = None

    def is_parallel(self) -> bool:
        return (os.getpid(), threading.get_ident()) != self._main

    def summary(self, value: object, most_items: float = float("inf"), printed: bool = False) -> Leaves:
        was_busy, self.thread.busy = self.thread.busy, True
        try:
            return self._summariser.summary(value, most_items, printed)
        finally:
            self.thread.busy = was_busy

    def listen(self, out: Path) -> None:
        """Listen to both streams and to `logging`, which go on as they would."""
        self._leave_captured_output(out)
        for stream in filter(None, (sys.stdout, sys.stderr)):
            # Or its buffer would get the text later, and from whoever flushes it.
            stream.reconfigure(write_through=True)  # type: ignore[union-attr]
            for layer in (stream, stream.buffer):
                layer.write = self._listening(layer.write, stream is sys.stdout)  # type: ignore[method-assign]
        write, handle = os.write, logging.Logger.callHandlers

        def written(descriptor: int, content: Any) -> int:
            if descriptor in (1, 2):
                self._written(content, descriptor == 1)
            return write(descriptor, content)

        def handled(logger: logging.Logger, record: logging.LogRecord) -> None:
            if not self.thread.busy:
                self._logged(record)
            handle(logger, record)

        os.write = written
        logging.Logger.callHandlers = handled  # type: ignore[method-assign, assignment]

    def record(self, key: str, values: dict[str, Leaves], text: str | None, frame: FrameType | None) -> None:
        """Record one execution of a site whose values are results."""
        self._times[key] += 1
        if self._times[key] <= MOST_IN_FULL:
            self._events.write(
                "values",
                site=key,
                values=values,
                text=None if text is None else _abridged(self._summariser.masks.masked(text)),
                parallel=self.is_parallel(),
                called_back=self._own.is_called_back(frame),
            )
            return
        leaves = (leaf for value in values.values() for leaf in value.values())
        line = " ".join(str(content) for kind, content in leaves if kind in (NUMBER, TEXT, STATISTIC, OPAQUE))
        self._batches[key].append(line + "\n")
        # A worker may end without a word.
        if len(self._batches[key]) >= BATCH or self.is_parallel():
            self._flush(key)

    def flush(self) -> None:
        for key in list(self._batches):
            self._flush(key)

    def forget_batches(self) -> None:
        self._batches.clear()

    def _flush(self, key: str) -> None:
        lines = self._batches.pop(key, [])
        self._events.write(
            "text", site=key, text="".join(lines), count=len(lines), parallel=self.is_parallel()
        )

    def _leave_captured_output(self, out: Path) -> None:
        """Send this Python's standard output to the log, if it was captured, so that chatter stays out."""
        if sys.stdout and any(
            os.path.samestat(os.fstat(1), path.stat()) for path in out.glob(f"{CHILD_OUTPUT}*")
        ):
            self._captured = os.dup(1)
            os.dup2(2, 1)

    def _listening(self, write: Callable[[Any], int], is_stdout: bool) -> Callable[[Any], int]:
        def written(content: Any) -> int:
            self._written(content, is_stdout)
            # A text stream passes the same content on to its buffer.
            was_busy, self.thread.busy = self.thread.busy, True
            try:
                return write(content)
            finally:
                self.thread.busy = was_busy

        return written

    def _written(self, content: Any, is_stdout: bool) -> None:
        thread = self.thread
        if thread.busy or not isinstance(content, (str, bytes, bytearray, memoryview)):
            return
        text = content if isinstance(content, str) else bytes(content).decode(errors="backslashreplace")
        caller = self._own.caller(sys._getframe())
        site = caller.site
        if not _ABOUT_CODE.isdisjoint(caller.standard):
            return
        if site and (site.file, site.cell, site.line) in self.print_lines:
            if is_stdout or not caller.library:
                thread.text += text
        elif site and not caller.library:
            self._announce(site)
            writer = f"{os.getpid()} {threading.get_ident()}"
            masked = self._summariser.masks.masked(text)
            self._events.write("text", site=site.key, text=masked, parallel=self.is_parallel(), writer=writer)
        elif (
            not site
            and self._captured
            and is_stdout
            and threading.current_thread() is threading.main_thread()
        ):
            # A library's own command, which the team's code ran for what it prints.
            os.write(self._captured, text.encode(errors="backslashreplace"))

    def _logged(self, record: logging.LogRecord) -> None:
        site = self._own.site_at(record.pathname, record.lineno)
        try:
            message = record.getMessage()
        except Exception:
            # `logging` itself tells of arguments that do not fit.
            return
        if site:
            site.column = -2
            arguments = record.args if isinstance(record.args, tuple) else [record.args]
            pieces = [record.msg, *(argument for argument in arguments if argument is not None)]
            # What `extra` gives reaches the log through its format.
            extra = {name: value for name, value in vars(record).items() if name not in _OF_ANY_RECORD}
            if extra:
                pieces.append(extra)
                message += f" { ({name: value for name, value in extra.items() if type(value) in _PLAIN}) }"
            self._announce(site)
            values = {str(at): self.summary(piece, printed=True) for at, piece in enumerate(pieces)}
            self.record(site.key, values, message, sys._getframe(2))
        elif record.levelno >= logging.ERROR:
            self._report_a_lost_task(record, message)

    def _report_a_lost_task(self, record: logging.LogRecord, message: str) -> None:
        """Report an exception of the team's code that a library only logs, as asyncio and Ray do."""
        if record.exc_info and record.exc_info[1]:
            message = logging.Formatter().formatException(record.exc_info)
        sites = [self._own.site_at(file, int(line)) for file, line in _FRAME.findall(message)]
        places = [site.place for site in reversed(sites) if site]
        if places:
            self._events.write("crash", places=places, said=message.strip().split("\n")[-1], is_fatal=False)

    def _announce(self, site: Site) -> None:
        if site.key not in self._announced:
            self._announced.add(site.key)
            self._events.write("code", sites={site.key: vars(site)})


def _abridged(text: str) -> str:
    """Return the start and the end of a long text, with a checksum of the whole between them."""
    if len(text) <= LONGEST_TEXT:
        return text
    checksum = zlib.crc32(text.encode(errors="backslashreplace"))
    return f"{text[: LONGEST_TEXT // 2]} ...x{checksum:x}... {text[-LONGEST_TEXT // 2 :]}"
