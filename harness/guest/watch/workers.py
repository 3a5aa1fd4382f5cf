"""The threads and processes that the team's code starts: whether they crash, and what programs print."""

from __future__ import annotations

import functools
import inspect
import itertools
import multiprocessing.pool
import multiprocessing.process
import os
import signal
import subprocess
import sys
import threading
import traceback
import zlib
from collections import Counter
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Callable

from .callers import OwnCode
from .events import CHILD_OUTPUT, Events, Site

_STARTED_AT = "_repro_started_at"
# A program ends its own workers so.
_ENDED_ON_PURPOSE = (0, -signal.SIGTERM, -signal.SIGKILL, -signal.SIGPIPE)


class Workers:
    """`out` is the folder for what other programs print. `before_leaving` writes what is not yet recorded."""

    def __init__(self, own: OwnCode, events: Events, out: Path, before_leaving: Callable[[], None]) -> None:
        self._before_leaving = before_leaving
        self._own = own
        self._events = events
        self._out = out
        # Each with the line that started it, how many that had started, and how to ask for its exit code.
        self._running: list[tuple[str, int, Callable[[], int | None]]] = []
        self._started: Counter[str] = Counter()
        # By the id of a future that failed: the future, its line and its exception, until someone asks.
        self._unnoticed: dict[int, tuple[object, str, BaseException]] = {}

    def listen(self) -> None:
        self._watch_threads()
        self._watch_programs()
        self._watch_processes()
        self._watch_futures()
        os.register_at_fork(after_in_child=self._forget)

    def crashed(self, failure: BaseException, started_at: str | None = None, is_fatal: bool = True) -> None:
        """Report an exception that nothing caught, unless it is a library's own affair."""
        places = self._own_places(failure)
        if started_at:
            places.append(started_at)
        if places and not (isinstance(failure, SystemExit) and not failure.code):
            self._events.write("crash", places=places, said=last_line(failure), is_fatal=is_fatal)

    def finish(self) -> None:
        self._report_exits()
        for _, place, failure in list(self._unnoticed.values()):
            self.crashed(failure, place, is_fatal=False)

    def _forget(self) -> None:
        self._running.clear()
        self._unnoticed.clear()

    def _own_places(self, failure: BaseException) -> list[str]:
        steps = traceback.walk_tb(failure.__traceback__)
        sites = [self._own.site_at(frame.f_code.co_filename, line) for frame, line in steps]
        return list(dict.fromkeys(site.place for site in reversed(sites) if site))

    def _starting_site(self) -> Site | None:
        """Return the team's line that is starting something, or None if a library is."""
        caller = self._own.caller(sys._getframe())
        return caller.site if caller.is_the_team else None

    def _note_start(self, worker: Any, *given: Any, **named: Any) -> None:
        site = self._starting_site()
        if site:
            setattr(worker, _STARTED_AT, site.place)

    def _watch_threads(self) -> None:
        def failed(*given: Any) -> None:
            failure = given[0].exc_value if given else sys.exc_info()[1]
            if failure and not isinstance(failure, SystemExit):
                self.crashed(failure, getattr(threading.current_thread(), _STARTED_AT, None))

        _before(threading.Thread, "start", self._note_start)
        # Python 3.7 has no hook, but formats the traceback there.
        _before(threading, "excepthook" if hasattr(threading, "excepthook") else "_format_exc", failed)

    def _watch_programs(self) -> None:
        start: Any = subprocess.Popen.__init__
        system = os.system
        first_output = os.fstat(1) if sys.stdout else None
        position_of_stdout = list(inspect.signature(start).parameters).index("stdout") - 1

        @functools.wraps(start)
        def started(process: Any, *given: Any, **named: Any) -> None:
            site = self._starting_site()
            if site and len(given) <= position_of_stdout and named.get("stdout") in (None, 1, sys.__stdout__):
                with open(self._output_of(site), "ab") as output:
                    start(process, *given, **{**named, "stdout": output})
            else:
                start(process, *given, **named)
            if site:
                self._follow(site, process.poll)

        def through_the_shell(command: Any) -> int:
            if self._starting_site() is None:
                return system(command)
            code = subprocess.call(command, shell=True)
            return code << 8 if code >= 0 else -code

        def replaced(*given: Any) -> None:
            site = self._starting_site()
            # A forked child may have its output led elsewhere on purpose.
            if site and first_output and os.path.samestat(os.fstat(1), first_output):
                self._before_leaving()
                with open(self._output_of(site), "ab") as output:
                    os.dup2(output.fileno(), 1)

        # The other `exec` functions call these two.
        _before(os, "execv", replaced)
        _before(os, "execve", replaced)
        subprocess.Popen.__init__ = started  # type: ignore[method-assign, assignment]
        os.system = through_the_shell

    def _watch_processes(self) -> None:
        base: Any = multiprocessing.process.BaseProcess
        start, run = base.start, base.run

        def started(process: Any) -> None:
            start(process)
            site = self._starting_site()
            if site:
                self._follow(site, process._popen.poll)

        def ran(process: Any) -> None:
            try:
                run(process)
            except Exception as failure:
                self.crashed(failure)
                raise

        base.start, base.run = started, ran

    def _watch_futures(self) -> None:
        def failed(future: Any, failure: BaseException) -> None:
            if hasattr(future, _STARTED_AT):
                self._unnoticed[id(future)] = (future, getattr(future, _STARTED_AT), failure)

        def ended(result: Any, number: int, outcome: tuple[bool, Any]) -> None:
            if not outcome[0]:
                failed(result, outcome[1])

        def asked(future: Any, *given: Any, **named: Any) -> None:
            vars(future).pop(_STARTED_AT, None)
            self._unnoticed.pop(id(future), None)

        _before(Future, "__init__", self._note_start)
        _before(Future, "set_exception", failed)
        _before(Future, "result", asked)
        _before(multiprocessing.pool.ApplyResult, "__init__", self._note_start)
        _before(multiprocessing.pool.ApplyResult, "_set", ended)
        _before(multiprocessing.pool.MapResult, "_set", ended)
        _before(multiprocessing.pool.ApplyResult, "get", asked)

    def _output_of(self, site: Site) -> Path:
        site.column = -3
        name = f"{CHILD_OUTPUT}{zlib.crc32(ascii(site.key).encode())}"
        self._events.write("child", site=vars(site), file=name)
        return self._out / name

    def _follow(self, site: Site, exit_code: Callable[[], int | None]) -> None:
        self._report_exits()
        self._started[site.place] += 1
        self._running.append((site.place, self._started[site.place], exit_code))

    def _report_exits(self) -> None:
        running, self._running = self._running, []
        for place, number, exit_code in running:
            code = exit_code()
            if code is None:
                self._running.append((place, number, exit_code))
            elif code not in _ENDED_ON_PURPOSE:
                self._events.write("exit", place=place, number=number, code=code)


def last_line(failure: BaseException) -> str:
    """Return the error with its notes, and without the source that a SyntaxError quotes above it."""
    lines = traceback.format_exception_only(type(failure), failure)
    return "".join(itertools.dropwhile(lambda line: line.startswith(" "), lines))[:4000]


def _before(owner: Any, name: str, note: Callable[..., None]) -> None:
    """Have `note` called with the arguments of each call of this function, just before it."""
    real = getattr(owner, name)

    @functools.wraps(real)
    def noted(*given: Any, **named: Any) -> Any:
        note(*given, **named)
        return real(*given, **named)

    setattr(owner, name, noted)
