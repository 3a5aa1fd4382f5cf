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
from .events import Events

# The team's code finds this much time gone at each reading.
STEP_SECONDS = 0.1
# In one run, libraries find the clock this slow, so that the times that they report spread widely.
SLOW_RATE = 0.01
STEADY_BYTES = 2**20
_CLOCKS = ("time", "perf_counter", "monotonic", "process_time", "thread_time")


class Gauges:
    """Wall clocks start at `epoch`."""

    def __init__(self, own: OwnCode, events: Events, epoch: float, slow: bool) -> None:
        self._own = own
        self._events = events
        self._epoch = epoch
        self._slow = slow
        self._started = time.time()
        self._readings = threading.local()
        self._was_read = False

    def install(self) -> None:
        for name in _CLOCKS:
            self._steady_clock(name, name, 1)
            self._steady_clock(name, f"{name}_ns", 10**9)
        self._steady_dates()
        self._steady(resource, "getrusage", lambda real, who: type(real(who))([STEADY_BYTES] * 16))
        self._steady(tracemalloc, "get_traced_memory", lambda real: (STEADY_BYTES, STEADY_BYTES))
        self._steady(sys, "getsizeof", lambda real, *given: STEADY_BYTES)
        self._steady(os.path, "getsize", self._size_of_a_file)

    def steady_psutil(self, psutil: ModuleType) -> None:
        real = psutil.Process.memory_info

        def memory_info(process: Any) -> Any:
            sizes = real(process)
            return sizes._make([STEADY_BYTES] * len(sizes)) if self._is_the_teams(sys._getframe(1)) else sizes

        psutil.Process.memory_info = memory_info

    def _is_the_teams(self, frame: FrameType | None) -> bool:
        if frame is None or self._own.site_of(frame) is None:
            return False
        if not self._was_read:
            self._was_read = True
            self._events.write("gauge")
        return True

    def _elapsed(self) -> float:
        """Return the next reading. Each thread counts for itself, since their order is chance."""
        self._readings.count = getattr(self._readings, "count", 0) + 1
        return float(self._readings.count * STEP_SECONDS)

    def _now(self) -> float:
        return self._epoch + self._elapsed()

    def _size_of_a_file(self, real: Callable[..., int], path: Any) -> int:
        """The content of a file that the program wrote is compared by itself."""
        return STEADY_BYTES if real(path) and os.path.getmtime(path) >= self._started else real(path)

    def _steady(self, module: Any, name: str, reading: Callable[..., Any]) -> None:
        real = getattr(module, name)

        def read(frame: FrameType | None, *given: Any, **named: Any) -> Any:
            return reading(real, *given, **named) if self._is_the_teams(frame) else real(*given, **named)

        setattr(module, name, _StandIn(real, read))

    def _steady_clock(self, clock: str, name: str, unit: int) -> None:
        if not hasattr(time, name):
            return
        real = getattr(time, name)
        first = real()

        def read(frame: FrameType | None) -> Any:
            if self._is_the_teams(frame):
                return type(first)((self._now() if clock == "time" else self._elapsed()) * unit)
            # Python's own modules keep their time limits by the clock.
            if self._slow and frame and not is_standard(frame.f_code.co_filename):
                return first + type(first)((real() - first) * SLOW_RATE)
            return real()

        setattr(time, name, _StandIn(real, read))

    def _steady_dates(self) -> None:
        local = time.localtime
        for name in ("localtime", "gmtime", "ctime"):
            self._steady(
                time, name, lambda real, moment=None: real(self._now() if moment is None else moment)
            )
        self._steady(time, "asctime", lambda real, moment=None: real(moment or local(self._now())))
        self._steady(
            time, "strftime", lambda real, form, moment=None: real(form, moment or local(self._now()))
        )

        # The class is written in C, and takes no new attribute in the usual way.
        methods = gc.get_referents(vars(datetime.datetime))[0]
        real_now, real_utcnow = methods["now"], methods["utcnow"]

        def now(kind: Any, tz: Any = None) -> Any:
            if self._is_the_teams(sys._getframe().f_back):
                return kind.fromtimestamp(self._now(), tz)
            return real_now(kind, tz)

        def utcnow(kind: Any) -> Any:
            if self._is_the_teams(sys._getframe().f_back):
                return kind.fromtimestamp(self._now(), datetime.timezone.utc).replace(tzinfo=None)
            return real_utcnow(kind)

        methods.update(now=classmethod(now), utcnow=classmethod(utcnow))
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(datetime.datetime))


class _StandIn:
    """Like a built-in function and unlike Python's, it is not bound when a class holds it."""

    def __init__(self, real: Any, read: Callable[..., Any]) -> None:
        self.__name__ = self.__qualname__ = real.__name__
        self._read = read
        self._module = "os.path" if real.__name__ == "getsize" else real.__module__.lstrip("_")

    def __call__(self, *given: Any, **named: Any) -> Any:
        return self._read(sys._getframe().f_back, *given, **named)

    def __reduce__(self) -> Any:
        return eval, (f"__import__('importlib').import_module({self._module!r}).{self.__name__}",)


def use_up_process_ids(count: int) -> None:
    """Have the next processes get other ids. In isolation they would get the same ones in every run."""
    for _ in range(count):
        thread = threading.Thread()
        thread.start()
        thread.join()
