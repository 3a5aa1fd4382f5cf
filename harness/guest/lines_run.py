"""Notes which of the wanted statements run, in any Python of a view. Its start-up file calls `start`."""

from __future__ import annotations

import atexit
import dis
import json
import os
import sys
import threading
from types import CodeType, FrameType
from typing import Any

# Files in the environment's folder. The first has the ranges of lines in each unit. A negative line
# stands for the body of a function that is written on that one line, such as a lambda.
WANTED, RAN, MODULE = "wanted-lines.json", "lines-run", "_repro_lines_run"


def unit_name(file: str, cell: int | None) -> str:
    return file if cell is None else f"{file}, cell {cell}"


def ran(unit: str, line: int) -> None:
    """At once, since a worker is often killed. A test may have replaced `open`."""
    descriptor = os.open(os.path.join(sys.prefix, RAN), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
    os.write(descriptor, (json.dumps([unit, line]) + "\n").encode())
    os.close(descriptor)


def leave_statements_to_others() -> None:
    """Wait only for functions of one line, since the watcher of a script notes statements by itself."""
    tracer = getattr(sys.gettrace(), "__self__", None)
    if isinstance(tracer, _Tracer):
        tracer.forget_statements()


def _stop_tracing() -> None:
    sys.settrace(None)
    threading.settrace(None)  # type: ignore[arg-type, unused-ignore]


def start(folder: str) -> None:
    """The units' names start from `folder`."""
    with open(os.path.join(sys.prefix, WANTED), encoding="utf-8") as file:
        tracer = _Tracer(folder, json.load(file))
    atexit.register(tracer.add_what_others_saw)
    # A debugger or coverage.py that starts later takes its place.
    if sys.gettrace() is None:
        sys.settrace(tracer.called)
        threading.settrace(tracer.called)


class _Tracer:
    def __init__(self, folder: str, wanted: dict[str, list[list[int]]]) -> None:
        self._folder = folder
        self._waiting = {
            unit: {line: range(first, last + 1) for first, last in ranges for line in range(first, last + 1)}
            for unit, ranges in wanted.items()
        }
        self._units: dict[str, str | None] = {}
        # By the id of a frame, the line that it is running, while that may yet turn out to call a mock.
        self._unsure: dict[int, int] = {}
        self._own_lines: dict[tuple[str, CodeType], set[int | None]] = {}

    def called(self, frame: FrameType, event: str, argument: object) -> Any:
        """Follow the lines of a function only while one of them is still waited for."""
        code = frame.f_code
        try:
            unit = self._units[code.co_filename]
        except KeyError:
            unit = self._unit_of(code.co_filename)
        if not unit:
            if self._unsure and code.co_name == "__call__" and code.co_filename.endswith("/mock.py"):
                self._unsure.pop(id(frame.f_back), None)
            return None
        if code.co_name == "<lambda>" or not code.co_name.startswith("<"):
            self._saw(unit, -code.co_firstlineno)
        return self._stepped if self._is_waiting_in(unit, code) else None

    def forget_statements(self) -> None:
        for unit, waiting in self._waiting.items():
            self._waiting[unit] = {line: lines for line, lines in waiting.items() if line < 0}
        if not any(self._waiting.values()):
            _stop_tracing()

    def _is_waiting_in(self, unit: str, code: CodeType) -> bool:
        key = (unit, code)
        if key not in self._own_lines:
            self._own_lines[key] = {line for _, line in dis.findlinestarts(code)}
        return not self._waiting[unit].keys().isdisjoint(self._own_lines[key])

    def _stepped(self, frame: FrameType, event: str, argument: object) -> Any:
        unit, line = self._units[frame.f_code.co_filename] or "", frame.f_lineno
        waiting, earlier = self._waiting[unit], self._unsure.get(id(frame))
        if earlier and not (event == "line" and line in waiting.get(earlier, ())):
            del self._unsure[id(frame)]
            self._saw(unit, earlier)
            frame.f_trace_lines = self._is_waiting_in(unit, frame.f_code)
        if event == "line" and line in waiting:
            if "unittest.mock" in sys.modules or "mock" in sys.modules:
                self._unsure[id(frame)] = line
            else:
                self._saw(unit, line)
                frame.f_trace_lines = self._is_waiting_in(unit, frame.f_code)
        return self._stepped

    def _saw(self, unit: str, line: int) -> None:
        waiting = self._waiting[unit]
        if line in waiting:
            for one in waiting.get(line, ()):
                waiting.pop(one, None)
            try:
                ran(unit, line)
            except Exception:
                # The program's own stand-in for the file system, say. It must not fail for it.
                return
            if not any(self._waiting.values()) and sys.gettrace() == self.called:
                _stop_tracing()

    def _unit_of(self, filename: str) -> str | None:
        unit = None
        if "-packages/" not in filename and filename.endswith(".py"):
            unit = os.path.relpath(os.path.realpath(filename), self._folder)
        self._units[filename] = unit if unit in self._waiting else None
        return self._units[filename]

    def add_what_others_saw(self) -> None:
        """tf.function runs a copy of a function's source, and coverage.py has the tracer's place."""
        transpiler = getattr(sys.modules.get("tensorflow.python.autograph.impl.api"), "_TRANSPILER", None)
        for code in list(getattr(getattr(transpiler, "_cache", None), "_cache", ())):
            unit = self._unit_of(code.co_filename) if isinstance(code, CodeType) else None
            for line in (-code.co_firstlineno, *_lines_of(code)) if unit else ():
                self._saw(unit or "", line)
        if "coverage" in sys.modules and os.path.isfile(".coverage"):
            data = sys.modules["coverage"].CoverageData()
            data.read()
            for filename in data.measured_files():
                unit = self._unit_of(filename)
                for line in data.lines(filename) if unit else ():
                    self._saw(unit or "", line)


def _lines_of(code: CodeType) -> list[int]:
    inner = [line for one in code.co_consts if isinstance(one, CodeType) for line in _lines_of(one)]
    return [*(line for _, line in dis.findlinestarts(code) if line), *inner]
