"""Notes which of the wanted statements run, in any Python of a view. Its start-up file calls `start`.

A unit is one of the team's files, or one cell of a notebook.
"""

from __future__ import annotations

import atexit
import dis
import json
import os
import sys
import threading
from types import CodeType, FrameType
from typing import Any, Callable, Iterable

# The name under which a view installs this file.
MODULE = "_repro_lines_run"
# A file in the environment's folder, with the ranges of wanted lines in each unit. A negative line stands
# for the body of a function that is written on that one line, such as a lambda.
WANTED_LINES_FILE = "wanted-lines.json"
# A file in the same folder, which gets a line of JSON for each wanted statement that ran.
LINES_RUN_FILE = "lines-run"
_STANDARD_FOLDER = os.path.join(os.path.dirname(os.__file__), "")
# A pause in tracing needs audit events, and objects that are released at once.
_CAN_PAUSE = sys.version_info[:2] >= (3, 8) and sys.implementation.name == "cpython"
# Bound now, since gevent replaces it.
_this_thread = threading.get_ident


def unit_name(file: str, cell: int | None) -> str:
    """Return the name of a file or a cell in WANTED and RAN."""
    if cell is None:
        return file
    return f"{file}, cell {cell}"


def note_line_run(unit: str, line: int) -> None:
    """Write down at once that a line ran, since a worker is often killed."""
    # A test may have replaced `open`.
    descriptor = os.open(
        os.path.join(sys.prefix, LINES_RUN_FILE), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644
    )
    os.write(descriptor, (json.dumps([unit, line]) + "\n").encode())
    os.close(descriptor)


def start(folder: str) -> None:
    """Start tracing this Python. The units' names are relative to `folder`."""
    with open(os.path.join(sys.prefix, WANTED_LINES_FILE), encoding="utf-8") as file:
        tracer = _LineTracer(folder, json.load(file))
    atexit.register(tracer.add_lines_that_others_saw)
    # A debugger or coverage.py that starts later takes its place.
    if sys.gettrace() is None:
        tracer.install()


def stop_tracing_statements() -> None:
    """Wait only for functions of one line, since the watcher of a script notes statements by itself."""
    tracer = getattr(sys.gettrace(), "__self__", None)
    if isinstance(tracer, _LineTracer):
        tracer.forget_statements()


def _stop_tracing() -> None:
    sys.settrace(None)
    threading.settrace(None)  # type: ignore[arg-type, unused-ignore]


class _ImportUnderWay:
    """A stand-in for the True by which Python marks a module as loading. It says when Python drops it.

    A wrapper around the import could say so too, but its frame would show in tracebacks and in warnings.
    """

    def __init__(self, on_end: Callable[[], None]) -> None:
        self._on_end = on_end

    def __del__(self) -> None:
        self._on_end()


class _LineTracer:
    """A trace function that stops as soon as every wanted statement has run."""

    def __init__(self, folder: str, wanted: dict[str, list[list[int]]]) -> None:
        self._folder = folder
        # For each unit, the lines that have not run yet, each with all the lines of its statement.
        self._waiting = {unit: _statements_by_line(ranges) for unit, ranges in wanted.items()}
        # None stands for a file in which nothing is wanted.
        self._units_by_filename: dict[str, str | None] = {}
        # By the id of a frame, the line that it is running, while that may yet turn out to call a mock.
        self._unconfirmed_lines: dict[int, int] = {}
        self._lines_by_code: dict[tuple[str, CodeType], set[int | None]] = {}
        # The files of the modules whose calls need no further look.
        self._library_files: set[str] = set()
        # The threads that are not traced for now, since they are importing a library.
        self._paused_threads: set[int] = set()

    def install(self) -> None:
        """Trace this thread, and all that start later."""
        if _CAN_PAUSE:
            sys.addaudithook(self._resume_for_the_team)
        sys.settrace(self.trace_call)
        threading.settrace(self.trace_call)

    def trace_call(self, frame: FrameType, event: str, argument: object) -> Any:
        """Follow the lines of a function only while one of them is still waited for."""
        # Reading a frame's code calls every audit hook, and reading its globals does not.
        if frame.f_globals.get("__file__") in self._library_files:
            return None
        code = frame.f_code
        try:
            unit = self._units_by_filename[code.co_filename]
        except KeyError:
            unit = self._find_unit(code.co_filename)
        if not unit:
            self._note_other_call(frame, code)
            return None
        if code.co_name == "<lambda>" or not code.co_name.startswith("<"):
            self._mark_as_run(unit, -code.co_firstlineno)
        if self._is_waiting_in(unit, code):
            return self._trace_line
        return None

    def forget_statements(self) -> None:
        for unit, waiting in self._waiting.items():
            self._waiting[unit] = {line: lines for line, lines in waiting.items() if line < 0}
        if not any(self._waiting.values()):
            _stop_tracing()

    def add_lines_that_others_saw(self) -> None:
        """Note the lines that ran where the tracer could not see them."""
        # tf.function runs a copy of a function's source.
        transpiler = getattr(sys.modules.get("tensorflow.python.autograph.impl.api"), "_TRANSPILER", None)
        transpiler_cache = getattr(transpiler, "_cache", None)
        for code in list(getattr(transpiler_cache, "_cache", ())):
            if isinstance(code, CodeType):
                self._mark_all_as_run(code.co_filename, [-code.co_firstlineno, *_all_lines_of(code)])
        # coverage.py takes the tracer's place.
        if "coverage" in sys.modules and os.path.isfile(".coverage"):
            coverage_data = sys.modules["coverage"].CoverageData()
            coverage_data.read()
            for filename in coverage_data.measured_files():
                if self._find_unit(filename):
                    self._mark_all_as_run(filename, coverage_data.lines(filename))

    def _note_other_call(self, frame: FrameType, code: CodeType) -> None:
        """Take note of a call of code in which no line is wanted."""
        filename = code.co_filename
        if filename.endswith("/mock.py"):
            if code.co_name == "__call__":
                self._unconfirmed_lines.pop(id(frame.f_back), None)
        elif code.co_name == "<module>":
            if "-packages/" in filename:
                self._pause_while_loading(frame.f_globals.get("__spec__"))
        elif "-packages/" in filename or filename.startswith(_STANDARD_FOLDER):
            names = frame.f_globals
            # A main module may run the team's program with its own globals.
            if names.get("__file__") == filename and names.get("__name__") != "__main__":
                self._library_files.add(filename)

    def _pause_while_loading(self, spec: Any) -> None:
        """Stop tracing until this module of a library is loaded. TensorFlow would take twice as long."""
        if _CAN_PAUSE and getattr(spec, "_initializing", None) is True:
            spec._initializing = _ImportUnderWay(self._resume)
            self._paused_threads.add(_this_thread())
            sys.settrace(None)

    def _resume_for_the_team(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Trace again if the library that is loading runs a file of the team's, such as its settings."""
        if event != "exec" or not self._paused_threads:
            return
        if self._find_unit(getattr(arguments[0], "co_filename", "")):
            self._resume()

    def _resume(self) -> None:
        if _this_thread() in self._paused_threads:
            self._paused_threads.remove(_this_thread())
            if sys.gettrace() is None and any(self._waiting.values()):
                sys.settrace(self.trace_call)

    def _is_waiting_in(self, unit: str, code: CodeType) -> bool:
        key = (unit, code)
        if key not in self._lines_by_code:
            self._lines_by_code[key] = {line for _, line in dis.findlinestarts(code)}
        return not self._waiting[unit].keys().isdisjoint(self._lines_by_code[key])

    def _trace_line(self, frame: FrameType, event: str, argument: object) -> Any:
        unit = self._units_by_filename[frame.f_code.co_filename] or ""
        line = frame.f_lineno
        waiting = self._waiting[unit]
        unconfirmed_line = self._unconfirmed_lines.get(id(frame))
        if unconfirmed_line and not (event == "line" and line in waiting.get(unconfirmed_line, ())):
            # The frame has left that statement, which called no mock.
            del self._unconfirmed_lines[id(frame)]
            self._mark_as_run(unit, unconfirmed_line)
            frame.f_trace_lines = self._is_waiting_in(unit, frame.f_code)
        if event == "line" and line in waiting:
            if "unittest.mock" in sys.modules or "mock" in sys.modules:
                self._unconfirmed_lines[id(frame)] = line
            else:
                self._mark_as_run(unit, line)
                frame.f_trace_lines = self._is_waiting_in(unit, frame.f_code)
        return self._trace_line

    def _mark_all_as_run(self, filename: str, lines: Iterable[int]) -> None:
        unit = self._find_unit(filename)
        if unit:
            for line in lines:
                self._mark_as_run(unit, line)

    def _mark_as_run(self, unit: str, line: int) -> None:
        waiting = self._waiting[unit]
        if line not in waiting:
            return
        # Another thread may be removing the same lines.
        for statement_line in waiting.get(line, ()):
            waiting.pop(statement_line, None)
        try:
            note_line_run(unit, line)
        except Exception:
            # The program may have its own stand-in for the file system. It must not fail for that.
            return
        if not any(self._waiting.values()) and sys.gettrace() == self.trace_call:
            _stop_tracing()

    def _find_unit(self, filename: str) -> str | None:
        """Return the file's unit if lines are wanted in it, and remember the answer."""
        unit = None
        if "-packages/" not in filename and filename.endswith(".py"):
            unit = os.path.relpath(os.path.realpath(filename), self._folder)
        if unit not in self._waiting:
            unit = None
        self._units_by_filename[filename] = unit
        return unit


def _statements_by_line(ranges: list[list[int]]) -> dict[int, range]:
    statements = {}
    for first, last in ranges:
        statement_lines = range(first, last + 1)
        for line in statement_lines:
            statements[line] = statement_lines
    return statements


def _all_lines_of(code: CodeType) -> list[int]:
    """Return the lines of this code, and of the functions inside it."""
    lines = [line for _, line in dis.findlinestarts(code) if line]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            lines += _all_lines_of(constant)
    return lines
