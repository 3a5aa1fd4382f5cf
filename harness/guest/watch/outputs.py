"""Records what the team's code prints and logs, in any process.

What a library prints by itself is left out.
"""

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
from .events import CHILD_OUTPUT, NUMBER, OPAQUE, STATISTIC, TEXT, EventWriter, Leaves, Site
from .summaries import NO_LIMIT, Summariser

# A site's values are recorded in full this often. Later ones become lines of text, written in batches.
MOST_IN_FULL = 200
BATCH_SIZE = 4096
LONGEST_TEXT = 2000
# These print about a library's code, even where the team's code asks them to. Logs are recorded apart.
_MODULES_ABOUT_CODE = frozenset(["logging", "warnings", "_py_warnings", "traceback", "pstats", "pydoc"])
_STANDARD_LOG_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_PLAIN_TYPES = (str, int, float, bool)
_TRACEBACK_LINE = re.compile(r'File "([^"\n]+)", line (\d+)')
# It tells the site of what a line logs from that of what it prints.
_LOG_COLUMN = -2


class _ThreadOutput(threading.local):
    """The state of one thread's output."""

    def __init__(self) -> None:
        # Whether the watcher itself is at work, so that nothing is recorded.
        self.busy = False
        # What the running print has written.
        self.text = ""
        # By the number of a site, the summaries of the values that it is about to print.
        self.printed_values: dict[int, dict[str, Leaves]] = defaultdict(dict)


class Outputs:
    """The recorder of one process's results. `is_main` says whether that is the program's first process."""

    def __init__(
        self, own_code: OwnCode, events: EventWriter, summariser: Summariser, *, is_main: bool
    ) -> None:
        self.thread = _ThreadOutput()
        # The file, cell and line of each print that is rewritten, and so reports its values itself.
        self.print_lines: set[tuple[str, int | None, int]] = set()
        self._own_code = own_code
        self._events = events
        self._summariser = summariser
        self._main_thread = (os.getpid(), threading.get_ident()) if is_main else None
        self._times_recorded: Counter[str] = Counter()
        self._batches: dict[str, list[str]] = defaultdict(list)
        self._announced_keys: set[str] = set()
        # The descriptor of the file in which the parent captures this process's standard output.
        self._capture: int | None = None

    def is_parallel(self) -> bool:
        """Return whether this is any other thread than the main one of the first process."""
        return (os.getpid(), threading.get_ident()) != self._main_thread

    def summarise(self, value: object, most_items: float = NO_LIMIT, *, printed: bool = False) -> Leaves:
        """Summarise a value, and record nothing that happens meanwhile."""
        was_busy = self.thread.busy
        self.thread.busy = True
        try:
            return self._summariser.summarise(value, most_items, printed=printed)
        finally:
            self.thread.busy = was_busy

    def listen(self, output_folder: Path) -> None:
        """Listen to both streams and to `logging`, which go on as they would."""
        self._divert_captured_output(output_folder)
        for stream in filter(None, (sys.stdout, sys.stderr)):
            # Or its buffer would get the text later, and from whoever flushes it.
            stream.reconfigure(write_through=True)  # type: ignore[union-attr]
            for layer in (stream, stream.buffer):
                self._listen_to_stream(layer, is_stdout=stream is sys.stdout)
        real_write = os.write
        real_call_handlers = logging.Logger.callHandlers

        def write(descriptor: int, content: Any) -> int:
            if descriptor in (1, 2):
                self._record_write(content, is_stdout=descriptor == 1)
            return real_write(descriptor, content)

        def call_handlers(logger: logging.Logger, record: logging.LogRecord) -> None:
            if not self.thread.busy:
                self._record_log(record, sys._getframe(1))
            real_call_handlers(logger, record)

        os.write = write
        logging.Logger.callHandlers = call_handlers  # type: ignore[method-assign, assignment]

    def record(self, key: str, values: dict[str, Leaves], text: str | None, frame: FrameType | None) -> None:
        """Record one execution of a site whose values are results."""
        self._times_recorded[key] += 1
        if self._times_recorded[key] > MOST_IN_FULL:
            self._batches[key].append(_as_line(values))
            # A worker may end without a word.
            if len(self._batches[key]) >= BATCH_SIZE or self.is_parallel():
                self._flush_batch(key)
            return
        if text is not None:
            text = _abridged(self._summariser.masks.masked(text))
        self._events.write(
            "values",
            site=key,
            values=values,
            text=text,
            parallel=self.is_parallel(),
            called_back=self._own_code.is_called_back(frame),
        )

    def flush(self) -> None:
        """Write every batch of lines that is still kept back."""
        for key in list(self._batches):
            self._flush_batch(key)

    def forget_batches(self) -> None:
        """Drop the lines that are kept back, as a forked child must: its parent writes them."""
        self._batches.clear()

    def _flush_batch(self, key: str) -> None:
        lines = self._batches.pop(key, [])
        self._events.write(
            "text", site=key, text="".join(lines), count=len(lines), parallel=self.is_parallel()
        )

    def _divert_captured_output(self, output_folder: Path) -> None:
        """Send this Python's standard output to the log, if it was captured, so that chatter stays out."""
        if not sys.stdout:
            return
        capture_files = output_folder.glob(f"{CHILD_OUTPUT}*")
        if any(os.path.samestat(os.fstat(1), path.stat()) for path in capture_files):
            self._capture = os.dup(1)
            os.dup2(2, 1)

    def _listen_to_stream(self, stream: Any, *, is_stdout: bool) -> None:
        real_write: Callable[[Any], int] = stream.write

        def write(content: Any) -> int:
            self._record_write(content, is_stdout=is_stdout)
            # A text stream passes the same content on to its buffer.
            was_busy = self.thread.busy
            self.thread.busy = True
            try:
                return real_write(content)
            finally:
                self.thread.busy = was_busy

        stream.write = write

    def _record_write(self, content: Any, *, is_stdout: bool) -> None:
        thread = self.thread
        if thread.busy or not isinstance(content, (str, bytes, bytearray, memoryview)):
            return
        text = content if isinstance(content, str) else bytes(content).decode(errors="backslashreplace")
        site, library, standard_modules = self._own_code.caller(sys._getframe())
        if not _MODULES_ABOUT_CODE.isdisjoint(standard_modules):
            return
        if site is None:
            if self._capture and is_stdout and threading.current_thread() is threading.main_thread():
                # This process is a library's own command, which the team's code ran for what it prints.
                os.write(self._capture, text.encode(errors="backslashreplace"))
        elif (site.file, site.cell, site.line) in self.print_lines:
            if is_stdout or not library:
                thread.text += text
        elif not library:
            self._announce(site)
            writer = f"{os.getpid()} {threading.get_ident()}"
            masked = self._summariser.masks.masked(text)
            self._events.write("text", site=site.key, text=masked, parallel=self.is_parallel(), writer=writer)

    def _record_log(self, record: logging.LogRecord, frame: FrameType) -> None:
        site = self._own_code.site_at(record.pathname, record.lineno)
        try:
            message = record.getMessage()
        except Exception:
            # `logging` itself reports arguments that do not fit.
            return
        if site is None:
            if record.levelno >= logging.ERROR:
                self._report_logged_crash(record, message)
            return

        site.column = _LOG_COLUMN
        arguments = record.args if isinstance(record.args, tuple) else [record.args]
        values = [record.msg, *(argument for argument in arguments if argument is not None)]
        # What `extra` gives reaches the log through its format.
        extra = {name: value for name, value in vars(record).items() if name not in _STANDARD_LOG_FIELDS}
        if extra:
            values.append(extra)
            plain_extra = {name: value for name, value in extra.items() if type(value) in _PLAIN_TYPES}
            message += f" {plain_extra}"
        self._announce(site)
        summaries = {
            str(position): self.summarise(value, printed=True) for position, value in enumerate(values)
        }
        self.record(site.key, summaries, message, _caller_of_logging(frame))

    def _report_logged_crash(self, record: logging.LogRecord, message: str) -> None:
        """Report an exception of the team's code that a library only logs, as asyncio and Ray do."""
        if record.exc_info and record.exc_info[1]:
            message = logging.Formatter().formatException(record.exc_info)
        sites = [self._own_code.site_at(file, int(line)) for file, line in _TRACEBACK_LINE.findall(message)]
        places = [site.place for site in reversed(sites) if site]
        if places:
            last_line = message.strip().split("\n")[-1]
            self._events.write("crash", places=places, message=last_line, is_fatal=False)

    def _announce(self, site: Site) -> None:
        if site.key not in self._announced_keys:
            self._announced_keys.add(site.key)
            self._events.write("code", sites={site.key: vars(site)})


def _caller_of_logging(frame: FrameType | None) -> FrameType | None:
    """Return the innermost frame outside `logging`, whose own frames would look like a library's callback."""
    while frame and frame.f_globals is vars(logging):
        frame = frame.f_back
    return frame


def _as_line(values: dict[str, Leaves]) -> str:
    """Return the numbers and texts of these summaries as one line."""
    words = []
    for leaves in values.values():
        for kind, content in leaves.values():
            if kind in (NUMBER, TEXT, STATISTIC, OPAQUE):
                words.append(str(content))
    return " ".join(words) + "\n"


def _abridged(text: str) -> str:
    """Return the start and the end of a long text, with a checksum of the whole between them."""
    if len(text) <= LONGEST_TEXT:
        return text
    half = LONGEST_TEXT // 2
    checksum = zlib.crc32(text.encode(errors="backslashreplace"))
    return f"{text[:half]} ...x{checksum:x}... {text[-half:]}"
