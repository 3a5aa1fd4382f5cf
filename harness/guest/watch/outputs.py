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
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import FrameType
from typing import Any, Iterable

from .batches import MOST_IN_FULL, Batches
from .callers import OwnCode
from .events import CHILD_OUTPUT, NUMBER, OPAQUE, STATISTIC, TEXT, EventWriter, Leaves, Site
from .scalars import plain_text_of
from .streams import Streams, ThreadOutput
from .summaries import NO_LIMIT, Summariser

LONGEST_TEXT = 2000
# These print about a library's code, even where the team's code asks them to. Logs are recorded apart.
_MODULES_ABOUT_CODE = frozenset(["logging", "warnings", "_py_warnings", "traceback", "pstats", "pydoc"])
_STANDARD_LOG_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_NAMES_OF_LOGGING = vars(logging)
_WRITTEN_TYPES = (str, bytes, bytearray, memoryview)
_PLAIN_TYPES = (str, int, float, bool)
_TRACEBACK_LINE = re.compile(r'File "([^"\n]+)", line (\d+)')
# It tells the site of what a line logs from that of what it prints.
_LOG_COLUMN = -2


class Outputs:
    """The recorder of one process's results. `is_main` says whether that is the program's first process.

    A site's values are recorded in full at first. Those of its later executions become lines of text.
    """

    def __init__(
        self, own_code: OwnCode, events: EventWriter, summariser: Summariser, *, is_main: bool
    ) -> None:
        self.thread = ThreadOutput()
        self.streams = Streams(self.thread, self._record_write)
        self.batches = Batches(events, self.is_parallel)
        # The file, cell and line of each print that is rewritten, and so reports its values itself.
        self.print_lines: set[tuple[str, int | None, int]] = set()
        self._own_code = own_code
        self._events = events
        self._summariser = summariser
        self._main_thread = threading.get_ident() if is_main else None
        self._times_recorded: Counter[str] = Counter()
        # By its file, cell, line and column, the key of each site that was found on the stack.
        self._announced_keys: dict[tuple[str, int | None, int, int], str] = {}
        # The descriptor of the file in which the parent captures this process's standard output.
        self._capture: int | None = None
        os.register_at_fork(after_in_child=self._after_fork)

    def is_parallel(self) -> bool:
        """Return whether this is any other thread than the main one of the first process."""
        return threading.get_ident() != self._main_thread

    def summarise(self, value: object, most_items: float = NO_LIMIT, *, printed: bool = False) -> Leaves:
        """Summarise a value, and record nothing that happens meanwhile."""
        was_busy = self.thread.busy
        self.thread.busy = True
        try:
            return self._summariser.summarise(value, most_items, printed=printed)
        finally:
            self.thread.busy = was_busy

    def text_of_printed(self, value: object) -> str:
        """Return the numbers and texts of a printed value's summary, as they go into a line."""
        text = plain_text_of(value, self._summariser.masks)
        if text is None:
            return as_line([self.summarise(value, printed=True)])
        return text

    def listen(self, output_folder: Path) -> None:
        """Listen to both streams and to `logging`, which go on as they would."""
        self._divert_captured_output(output_folder)
        self.streams.listen()
        real_call_handlers = logging.Logger.callHandlers

        def call_handlers(logger: logging.Logger, record: logging.LogRecord) -> None:
            if not self.thread.busy:
                self._record_log(record)
            real_call_handlers(logger, record)

        logging.Logger.callHandlers = call_handlers  # type: ignore[method-assign, assignment]

    def is_recorded_in_full(self, key: str) -> bool:
        """Return whether the next execution of this site gets an event of its own."""
        return self._times_recorded[key] < MOST_IN_FULL

    def record(self, key: str, values: dict[str, Leaves], text: str | None, frame: FrameType | None) -> None:
        """Record one execution of a site whose values are results."""
        if not self.is_recorded_in_full(key):
            self.batches.add_line(key, as_line(values.values()))
            return
        self._times_recorded[key] += 1
        if not self.is_parallel():
            self.batches.flush_pieces()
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

    def _after_fork(self) -> None:
        self._main_thread = None
        self.batches.forget()

    def _divert_captured_output(self, output_folder: Path) -> None:
        """Send this Python's standard output to the log, if it was captured, so that chatter stays out."""
        if not sys.stdout:
            return
        capture_files = output_folder.glob(f"{CHILD_OUTPUT}*")
        if any(os.path.samestat(os.fstat(1), path.stat()) for path in capture_files):
            self._capture = os.dup(1)
            os.dup2(2, 1)

    def _record_write(self, content: Any, frame: FrameType | None, *, is_stdout: bool) -> None:
        if not isinstance(content, _WRITTEN_TYPES) or (frame and frame.f_globals is _NAMES_OF_LOGGING):
            return
        text = content if isinstance(content, str) else bytes(content).decode(errors="backslashreplace")
        # Mostly the team's own line writes, and the rest of the stack does not matter.
        site = self._own_code.site_of(frame) if frame else None
        library = None
        if site is None:
            site, library, standard_modules = self._own_code.caller(frame)
            if not _MODULES_ABOUT_CODE.isdisjoint(standard_modules):
                return
        if site is None:
            if self._capture and is_stdout and threading.current_thread() is threading.main_thread():
                # This process is a library's own command, which the team's code ran for what it prints.
                os.write(self._capture, text.encode(errors="backslashreplace"))
        elif (site.file, site.cell, site.line) in self.print_lines:
            if is_stdout or not library:
                self.thread.text += text
        elif not library:
            self.batches.add_piece(self._announce(site, site.column), self._summariser.masks.masked(text))

    def _record_log(self, record: logging.LogRecord) -> None:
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

        arguments = record.args if isinstance(record.args, tuple) else [record.args]
        values = [record.msg, *(argument for argument in arguments if argument is not None)]
        # What `extra` gives reaches the log through its format.
        if not _STANDARD_LOG_FIELDS.issuperset(vars(record)):
            extra = {name: value for name, value in vars(record).items() if name not in _STANDARD_LOG_FIELDS}
            values.append(extra)
            plain_extra = {name: value for name, value in extra.items() if type(value) in _PLAIN_TYPES}
            message += f" {plain_extra}"
        key = self._announce(site, _LOG_COLUMN)
        if not self.is_recorded_in_full(key):
            self.batches.add_line(key, " ".join(map(self.text_of_printed, values)))
            return
        summaries = {
            str(position): self.summarise(value, printed=True) for position, value in enumerate(values)
        }
        self.record(key, summaries, message, _caller_of_logging(sys._getframe(2)))

    def _report_logged_crash(self, record: logging.LogRecord, message: str) -> None:
        """Report an exception of the team's code that a library only logs, as asyncio and Ray do."""
        if record.exc_info and record.exc_info[1]:
            message = logging.Formatter().formatException(record.exc_info)
        sites = [self._own_code.site_at(file, int(line)) for file, line in _TRACEBACK_LINE.findall(message)]
        places = [site.place for site in reversed(sites) if site]
        if places:
            last_line = message.strip().split("\n")[-1]
            self._events.write("crash", places=places, message=last_line, is_fatal=False)

    def _announce(self, line: Site, column: int) -> str:
        """Return the key of the site with this column on a line, and report that site if it is new."""
        position = (line.file, line.cell, line.line, column)
        if position not in self._announced_keys:
            site = replace(line, column=column)
            self._events.write("code", sites={site.key: vars(site)})
            self._announced_keys[position] = site.key
        return self._announced_keys[position]


def _caller_of_logging(frame: FrameType | None) -> FrameType | None:
    """Return the innermost frame outside `logging`, whose own frames would look like a library's callback."""
    while frame and frame.f_globals is _NAMES_OF_LOGGING:
        frame = frame.f_back
    return frame


def as_line(summaries: Iterable[Leaves]) -> str:
    """Return the numbers and texts of these summaries as one line."""
    words = []
    for leaves in summaries:
        for kind, content in leaves.values():
            if kind in (NUMBER, TEXT, STATISTIC, OPAQUE):
                words.append(str(content))
    return " ".join(words)


def _abridged(text: str) -> str:
    """Return the start and the end of a long text, with a checksum of the whole between them."""
    if len(text) <= LONGEST_TEXT:
        return text
    half = LONGEST_TEXT // 2
    checksum = zlib.crc32(text.encode(errors="backslashreplace"))
    return f"{text[:half]} ...x{checksum:x}... {text[-half:]}"
