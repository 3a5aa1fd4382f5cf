"""Follows the threads and processes that the team's code starts: their crashes, and what programs print."""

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
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, NamedTuple

from .callers import OwnCode
from .events import CHILD_OUTPUT, EventWriter, Place, Site

# The attribute of a thread or a future that holds the place of the team's line that started it.
_STARTED_AT = "_repro_started_at"
# A program ends its own workers with these codes.
_ENDED_ON_PURPOSE = (0, -signal.SIGTERM, -signal.SIGKILL, -signal.SIGPIPE)
# It tells the site of what a line's child prints from that of what the line prints itself.
_CHILD_COLUMN = -3


class _RunningChild(NamedTuple):
    # The team's line that started it, and how many that line had started by then.
    place: Place
    number: int
    # It returns the exit code, or None while the child runs.
    poll: Callable[[], int | None]


class _FailedFuture(NamedTuple):
    # It is held so that no other object gets its id.
    future: object
    place: Place
    failure: BaseException


class Workers:
    """The listener to one process's threads, children and futures.

    What other programs print goes to `output_folder`. `flush` writes what is not yet recorded.
    """

    def __init__(
        self, own_code: OwnCode, events: EventWriter, output_folder: Path, flush: Callable[[], None]
    ) -> None:
        self._own_code = own_code
        self._events = events
        self._output_folder = output_folder
        self._flush = flush
        self._running: list[_RunningChild] = []
        self._children_by_place: Counter[Place] = Counter()
        # By their ids, the futures that failed, until someone asks for their results.
        self._unnoticed: dict[int, _FailedFuture] = {}

    def listen(self) -> None:
        """Patch each way to start a worker."""
        self._watch_threads()
        self._watch_subprocesses()
        self._watch_system()
        self._watch_exec()
        self._watch_exit()
        self._watch_multiprocessing()
        self._watch_futures()
        os.register_at_fork(after_in_child=self._forget_workers)

    def report_crash(
        self, failure: BaseException, started_at: Place | None = None, *, is_fatal: bool = True
    ) -> None:
        """Report an exception that nothing caught, unless it is a library's own affair."""
        places = self._own_places(failure)
        if started_at:
            places.append(started_at)
        is_a_clean_exit = isinstance(failure, SystemExit) and not failure.code
        if places and not is_a_clean_exit:
            self._events.write("crash", places=places, message=describe_failure(failure), is_fatal=is_fatal)

    def finish(self) -> None:
        """Report the children that have failed, and the failed futures that nobody asked about."""
        self._report_exits()
        for unnoticed in list(self._unnoticed.values()):
            self.report_crash(unnoticed.failure, unnoticed.place, is_fatal=False)

    def _forget_workers(self) -> None:
        self._running.clear()
        self._unnoticed.clear()

    def _own_places(self, failure: BaseException) -> list[Place]:
        """Return the team's lines in the failure's traceback, the innermost first."""
        steps = traceback.walk_tb(failure.__traceback__)
        sites = [self._own_code.site_at(frame.f_code.co_filename, line) for frame, line in steps]
        return list(dict.fromkeys(site.place for site in reversed(sites) if site))

    def _starting_site(self) -> Site | None:
        """Return the team's line that is starting something, or None if a library is."""
        caller = self._own_code.caller(sys._getframe())
        if caller.is_the_team:
            return caller.site
        return None

    def _note_start(self, worker: Any, *args: Any, **kwargs: Any) -> None:
        site = self._starting_site()
        if site:
            setattr(worker, _STARTED_AT, site.place)

    def _watch_threads(self) -> None:
        def note_failure(*hook_arguments: Any) -> None:
            failure = hook_arguments[0].exc_value if hook_arguments else sys.exc_info()[1]
            if failure and not isinstance(failure, SystemExit):
                self.report_crash(failure, getattr(threading.current_thread(), _STARTED_AT, None))

        _call_before(threading.Thread, "start", self._note_start)
        if hasattr(threading, "excepthook"):
            _call_before(threading, "excepthook", note_failure)
        else:
            # Python 3.7 has no hook, but formats the traceback there.
            _call_before(threading, "_format_exc", note_failure)

    def _watch_subprocesses(self) -> None:
        real_init: Any = subprocess.Popen.__init__
        # It is counted without `self`.
        stdout_position = list(inspect.signature(real_init).parameters).index("stdout") - 1

        @functools.wraps(real_init)
        def init(process: Any, *args: Any, **kwargs: Any) -> None:
            site = self._starting_site()
            shares_stdout = len(args) <= stdout_position and kwargs.get("stdout") in (None, 1, sys.__stdout__)
            if site and shares_stdout:
                with open(self._announce_capture_file(site), "ab") as capture:
                    kwargs["stdout"] = capture
                    real_init(process, *args, **kwargs)
            else:
                real_init(process, *args, **kwargs)
            if site:
                self._follow_child(site, process.poll)

        subprocess.Popen.__init__ = init  # type: ignore[method-assign, assignment]

    def _watch_system(self) -> None:
        """Send the team's calls of `os.system` through `subprocess`, which is watched."""
        real_system = os.system

        def system(command: Any) -> int:
            if self._starting_site() is None:
                return real_system(command)
            code = subprocess.call(command, shell=True)
            # A wait status has a signal in its low byte, and an exit code in the next.
            if code < 0:
                return -code
            return code << 8

        os.system = system

    def _watch_exec(self) -> None:
        first_stdout = os.fstat(1) if sys.stdout else None

        def capture_stdout(*args: Any) -> None:
            self._flush()
            site = self._starting_site()
            # A forked child may have its output led elsewhere on purpose.
            if site and first_stdout and os.path.samestat(os.fstat(1), first_stdout):
                with open(self._announce_capture_file(site), "ab") as capture:
                    os.dup2(capture.fileno(), 1)

        # The other `exec` functions call these two.
        _call_before(os, "execv", capture_stdout)
        _call_before(os, "execve", capture_stdout)

    def _watch_exit(self) -> None:
        """Write what is kept back before `os._exit`, which skips the functions of `atexit`."""
        _call_before(os, "_exit", lambda *args, **kwargs: self._flush())
        # Or it could not be pickled for a worker.
        os._exit.__module__ = "os"

    def _watch_multiprocessing(self) -> None:
        process_class: Any = multiprocessing.process.BaseProcess
        real_start = process_class.start
        real_run = process_class.run

        def start(process: Any) -> None:
            real_start(process)
            site = self._starting_site()
            if site:
                self._follow_child(site, process._popen.poll)

        def run(process: Any) -> None:
            try:
                real_run(process)
            except Exception as failure:
                self.report_crash(failure)
                raise

        process_class.start = start
        process_class.run = run

    def _watch_futures(self) -> None:
        def note_failure(future: Any, failure: BaseException) -> None:
            if hasattr(future, _STARTED_AT):
                self._unnoticed[id(future)] = _FailedFuture(future, getattr(future, _STARTED_AT), failure)

        def note_pool_outcome(future: Any, task_number: int, outcome: tuple[bool, Any]) -> None:
            has_succeeded, value = outcome
            if not has_succeeded:
                note_failure(future, value)

        def note_result_taken(future: Any, *args: Any, **kwargs: Any) -> None:
            vars(future).pop(_STARTED_AT, None)
            self._unnoticed.pop(id(future), None)

        _call_before(Future, "__init__", self._note_start)
        _call_before(Future, "set_exception", note_failure)
        _call_before(Future, "result", note_result_taken)
        _call_before(multiprocessing.pool.ApplyResult, "__init__", self._note_start)
        _call_before(multiprocessing.pool.ApplyResult, "_set", note_pool_outcome)
        _call_before(multiprocessing.pool.MapResult, "_set", note_pool_outcome)
        _call_before(multiprocessing.pool.ApplyResult, "get", note_result_taken)

    def _announce_capture_file(self, site: Site) -> Path:
        """Tell the harness which file gets what this site's children print, and return its path."""
        site = replace(site, column=_CHILD_COLUMN)
        name = f"{CHILD_OUTPUT}{zlib.crc32(ascii(site.key).encode())}"
        self._events.write("child", site=vars(site), file=name)
        return self._output_folder / name

    def _follow_child(self, site: Site, poll: Callable[[], int | None]) -> None:
        self._report_exits()
        self._children_by_place[site.place] += 1
        self._running.append(_RunningChild(site.place, self._children_by_place[site.place], poll))

    def _report_exits(self) -> None:
        children = self._running
        self._running = []
        for child in children:
            code = child.poll()
            if code is None:
                self._running.append(child)
            elif code not in _ENDED_ON_PURPOSE:
                self._events.write("exit", place=child.place, number=child.number, code=code)


def describe_failure(failure: BaseException) -> str:
    """Return the error with its notes, and without the source that a SyntaxError quotes above it."""
    lines = traceback.format_exception_only(type(failure), failure)
    return "".join(itertools.dropwhile(lambda line: line.startswith(" "), lines))[:4000]


def _call_before(owner: Any, name: str, listener: Callable[..., None]) -> None:
    """Have `listener` called with the arguments of each call of this function, just before it."""
    real = getattr(owner, name)

    @functools.wraps(real)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        listener(*args, **kwargs)
        return real(*args, **kwargs)

    setattr(owner, name, wrapper)
