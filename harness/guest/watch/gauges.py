"""Gives both sides the same readings of the clock and of memory, in the runs that confirm a difference.

A step that takes 0.1 s on one side and 0.3 s on the other does so every time, so reruns alone cannot tell it
from a result. If the difference goes away once the readings are equal, it came from them.
"""

from __future__ import annotations

import ctypes
import datetime
import gc
import os
import resource
import sys
import threading
import time
import tracemalloc
from types import FrameType, ModuleType
from typing import Any, Callable

from .callers import OwnCode, is_standard
from .events import EventWriter

# The team's code finds this much time gone at each reading.
STEP_SECONDS = 0.1
# In one run, libraries find the clock this slow, so that the times that they report spread widely.
SLOW_RATE = 0.01
STEADY_BYTES = 2**20
_CLOCKS = ("time", "perf_counter", "monotonic", "process_time", "thread_time")
_RUSAGE_FIELDS = 16


class Gauges:
    """Steady stand-ins for the functions that measure time and size. Wall clocks start at `epoch`."""

    def __init__(
        self, own_code: OwnCode, events: EventWriter, *, epoch: float, slow: bool, step: float = STEP_SECONDS
    ) -> None:
        self._own_code = own_code
        self._events = events
        self._epoch = epoch
        self._step = step
        self._slows_libraries = slow
        self._start_time = time.time()
        self._readings = threading.local()
        self._was_read = False

    def install(self) -> None:
        """Replace the gauges of the standard library."""
        for clock in _CLOCKS:
            self._patch_clock(clock, ticks_per_second=1)
            self._patch_clock(f"{clock}_ns", ticks_per_second=10**9)
        self._patch_calendar_functions()
        self._patch_datetime()
        self._patch(resource, "getrusage", _steady_usage)
        self._patch(tracemalloc, "get_traced_memory", lambda real: (STEADY_BYTES, STEADY_BYTES))
        self._patch(sys, "getsizeof", lambda real, *args: STEADY_BYTES)
        self._patch(os.path, "getsize", self._steady_file_size)

    def patch_psutil(self, psutil: ModuleType) -> None:
        """Replace psutil's reading of a process's memory."""
        real_memory_info = psutil.Process.memory_info

        def memory_info(process: Any) -> Any:
            sizes = real_memory_info(process)
            if self._note_if_team_reads(sys._getframe(1)):
                return sizes._make([STEADY_BYTES] * len(sizes))
            return sizes

        psutil.Process.memory_info = memory_info

    def _note_if_team_reads(self, frame: FrameType | None) -> bool:
        """Return whether this frame is the team's, and report the team's first reading of a gauge."""
        if frame is None or self._own_code.site_of(frame) is None:
            return False
        if not self._was_read:
            self._was_read = True
            self._events.write("gauge")
        return True

    def _next_elapsed(self) -> float:
        """Return the next reading. Each thread counts for itself, since their order is chance."""
        self._readings.count = getattr(self._readings, "count", 0) + 1
        return float(self._readings.count * self._step)

    def _next_wall_time(self) -> float:
        return self._epoch + self._next_elapsed()

    def _steady_file_size(self, real: Callable[..., int], path: Any) -> int:
        """Hide the size of a file that the program wrote, whose content is compared by itself."""
        if real(path) and os.path.getmtime(path) >= self._start_time:
            return STEADY_BYTES
        return real(path)

    def _patch(self, module: Any, name: str, steady_reading: Callable[..., Any]) -> None:
        """Answer the team's calls of a function with `steady_reading`, which is passed the real one first."""
        real = getattr(module, name)

        def read(frame: FrameType | None, *args: Any, **kwargs: Any) -> Any:
            if self._note_if_team_reads(frame):
                return steady_reading(real, *args, **kwargs)
            return real(*args, **kwargs)

        setattr(module, name, _GaugeStandIn(real, read))

    def _patch_clock(self, name: str, ticks_per_second: int) -> None:
        if not hasattr(time, name):
            return
        real = getattr(time, name)
        first_reading = real()
        number_type = type(first_reading)
        next_seconds = self._next_wall_time if name in ("time", "time_ns") else self._next_elapsed

        def read(frame: FrameType | None) -> Any:
            if self._note_if_team_reads(frame):
                return number_type(next_seconds() * ticks_per_second)
            # Python's own modules keep their time limits by the clock.
            if self._slows_libraries and frame and not is_standard(frame.f_code.co_filename):
                return first_reading + number_type((real() - first_reading) * SLOW_RATE)
            return real()

        setattr(time, name, _GaugeStandIn(real, read))

    def _patch_calendar_functions(self) -> None:
        """Replace the functions of `time` that take the current time if they are given none."""
        real_localtime = time.localtime

        def from_seconds(real: Callable[..., Any], seconds: float | None = None) -> Any:
            if seconds is None:
                seconds = self._next_wall_time()
            return real(seconds)

        def asctime(real: Callable[..., str], moment: Any = None) -> str:
            return real(moment or real_localtime(self._next_wall_time()))

        def strftime(real: Callable[..., str], pattern: str, moment: Any = None) -> str:
            return real(pattern, moment or real_localtime(self._next_wall_time()))

        for name in ("localtime", "gmtime", "ctime"):
            self._patch(time, name, from_seconds)
        self._patch(time, "asctime", asctime)
        self._patch(time, "strftime", strftime)

    def _patch_datetime(self) -> None:
        # The class is written in C, and takes no new attribute in the usual way.
        methods = gc.get_referents(vars(datetime.datetime))[0]
        real_now = methods["now"]
        real_utcnow = methods["utcnow"]

        def now(cls: Any, tz: Any = None) -> Any:
            if self._note_if_team_reads(sys._getframe().f_back):
                return cls.fromtimestamp(self._next_wall_time(), tz)
            return real_now(cls, tz)

        def utcnow(cls: Any) -> Any:
            if self._note_if_team_reads(sys._getframe().f_back):
                return cls.fromtimestamp(self._next_wall_time(), datetime.timezone.utc).replace(tzinfo=None)
            return real_utcnow(cls)

        methods.update(now=classmethod(now), utcnow=classmethod(utcnow))
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(datetime.datetime))


class _GaugeStandIn:
    """A callable that passes its caller's frame to `read`.

    Like a built-in function and unlike Python's, it is not bound when a class holds it.
    """

    def __init__(self, real: Any, read: Callable[..., Any]) -> None:
        self.__name__ = real.__name__
        self.__qualname__ = real.__name__
        self._read = read
        self._module = "os.path" if real.__name__ == "getsize" else real.__module__.lstrip("_")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._read(sys._getframe().f_back, *args, **kwargs)

    def __reduce__(self) -> Any:
        """Pickle it by its name, as the real function would be."""
        return eval, (f"__import__('importlib').import_module({self._module!r}).{self.__name__}",)


def _steady_usage(real: Callable[[int], Any], who: int) -> Any:
    usage_class = type(real(who))
    return usage_class([STEADY_BYTES] * _RUSAGE_FIELDS)
