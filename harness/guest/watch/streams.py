"""Listens to standard output and standard error, which go on as they would."""

from __future__ import annotations

import os
import sys
import threading
from collections import defaultdict
from types import FunctionType
from typing import Any, Callable

from .events import Leaves

_real_print = print


class ThreadOutput(threading.local):
    """The state of one thread's output."""

    def __init__(self) -> None:
        # Whether the watcher itself is at work, so that nothing is recorded.
        self.busy = False
        # What the running print has written.
        self.text = ""
        # By the number of a site and their positions, the values that it is about to print:
        self.printed_values: dict[int, dict[str, Leaves]] = defaultdict(dict)
        # and the same as texts, for a site that is no longer recorded in full.
        self.printed_words: dict[int, dict[int, str]] = defaultdict(dict)


class Streams:
    """The two standard streams of one process.

    The `listener` gets the content of each write, the frame that made it, and `is_stdout`.
    """

    def __init__(self, thread: ThreadOutput, listener: Callable[..., None]) -> None:
        self._thread = thread
        self._listener = listener
        # For each `write` that is listened to, one that does the same unheard.
        self._unheard_writes: dict[Any, Callable[[Any], int]] = {}

    def listen(self) -> None:
        """Tell the listener of each write from now on, also of those to the streams' descriptors."""
        for stream in filter(None, (sys.stdout, sys.stderr)):
            # Or its buffer would get the text later, and from whoever flushes it.
            stream.reconfigure(write_through=True)  # type: ignore[union-attr]
            for layer in (stream, stream.buffer):
                self._listen_to_stream(layer, is_stdout=stream is sys.stdout)
        real_write = os.write

        def write(descriptor: int, content: Any) -> int:
            if descriptor in (1, 2) and not self._thread.busy:
                self._listener(content, sys._getframe().f_back, is_stdout=descriptor == 1)
            return real_write(descriptor, content)

        os.write = write

    def unheard_form_of(self, function: Any) -> Any:
        """Return a quicker function that prints the same without telling the listener, or else this one."""
        if function is _real_print:
            return self._print_at_once
        if type(function) is FunctionType:
            return self._unheard_writes.get(function, function)
        return function

    def _listen_to_stream(self, stream: Any, *, is_stdout: bool) -> None:
        real_write: Callable[[Any], int] = stream.write
        thread = self._thread

        def write_unheard(content: Any) -> int:
            # A text stream passes the same content on to its buffer.
            was_busy = thread.busy
            thread.busy = True
            try:
                return real_write(content)
            finally:
                thread.busy = was_busy

        def write(content: Any) -> int:
            if thread.busy:
                return real_write(content)
            self._listener(content, sys._getframe().f_back, is_stdout=is_stdout)
            return write_unheard(content)

        stream.write = write
        self._unheard_writes[write] = write_unheard

    def _print_at_once(
        self, *values: object, sep: Any = " ", end: Any = "\n", file: Any = None, flush: Any = False
    ) -> None:
        """Print with one write. Python makes one for each value and each space, and a job has no buffer."""
        stream = sys.stdout if file is None else file
        write = getattr(stream, "write", None)
        is_a_standard_stream = type(write) is FunctionType and write in self._unheard_writes
        if not is_a_standard_stream or type(sep) is not str or type(end) is not str:
            _real_print(*values, sep=sep, end=end, file=file, flush=flush)
            return
        self._unheard_writes[write](sep.join(map(str, values)) + end)
        if flush:
            stream.flush()
