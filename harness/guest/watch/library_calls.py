"""Records the values that the team's code hands to a library, which may draw, save or send them.

Rewritten code calls `note_argument` with each argument and with the object whose method it calls, and
`note_function` with the function. It then calls either `record_before_call` or `record_after_call`.
"""

from __future__ import annotations

import io
import os
import sys
import threading
import time
from collections import Counter, defaultdict
from types import FrameType, ModuleType
from typing import Any, Sequence, TypeVar

from .callers import is_standard
from .class_names import is_model
from .events import FORM, LAYOUT, NO_PARENT, NUMBER, TEXT, Leaves, Site
from .process import Process

# A site is recorded this often in any case, and then for as long as there is time.
LEAST_TIMES = 3
# Recording may take these seconds, and this share of the program's time besides.
SPARE_SECONDS = 0.5
SHARE_OF_THE_TIME = 0.05
# These parts of Python keep or send a value in a form that the gate cannot compare.
_LIKE_LIBRARIES = ("pickle", "_pickle", "marshal", "subprocess")
Value = TypeVar("Value")


class _CallsInProgress(threading.local):
    """The calls that one thread is about to make, by the numbers of their sites."""

    def __init__(self) -> None:
        # The values of each call, by their positions among the site's labels.
        self.arguments: dict[int, dict[int, object]] = defaultdict(dict)
        self.libraries: dict[int, str | None] = {}


class LibraryCallRecorder:
    """The part of the recorder that handles calls. It shares `sites` and `live` with the recorder."""

    def __init__(self, process: Process, sites: Sequence[Site], live: list[bool]) -> None:
        self._own_code = process.own_code
        self._events = process.events
        self._outputs = process.outputs
        self._writes = process.writes
        self._sites = sites
        self._live = live
        self._in_progress = _CallsInProgress()
        self._times_recorded: Counter[int] = Counter()
        self._libraries_with_data: set[str] = set()
        self._reported_file_names: set[str] = set()
        self._clock = time.perf_counter
        self._start_time = self._clock()
        self._seconds_spent = 0.0

    def note_argument(self, site_number: int, position: int, value: Value) -> Value:
        """Keep the value until its call is recorded, and return it."""
        self._in_progress.arguments[site_number][position] = value
        return value

    def note_function(self, site_number: int, function: Value) -> Value:
        """Note which library the function belongs to, and return the function."""
        self._in_progress.libraries[site_number] = self._library_of(function)
        return function

    def record_before_call(self, site_number: int) -> dict[str, Any]:
        """Record the call. This is written as its last `**` argument, and adds no keyword."""
        self._record(site_number, sys._getframe(1))
        return {}

    def record_after_call(self, site_number: int, result: Value) -> Value:
        """Record the call if its result does not show what became of the values, and return the result."""
        library = self._in_progress.libraries.get(site_number)
        if library and not _has_content(self._outputs.summarise(result, most_items=0)):
            self._record(site_number, sys._getframe(1))
        else:
            self._live[site_number] = False
            self._in_progress.arguments.pop(site_number, None)
        return result

    def finish(self) -> None:
        """Report which packages were handed data: those that were called, and those that they use."""
        packages = {library: sorted(_packages_used_by(library)) for library in self._libraries_with_data}
        self._events.write("uses", packages=packages)

    def _record(self, site_number: int, frame: FrameType) -> None:
        started = self._clock()
        site = self._sites[site_number]
        arguments = self._in_progress.arguments.pop(site_number, {})
        library = self._in_progress.libraries.get(site_number)
        if self._outputs.thread.busy:
            return
        if not library or _is_a_models_method(frame):
            self._live[site_number] = False
            return

        summaries = self._summarise_arguments(site, arguments, library)
        self._outputs.record(site.key, summaries, None, frame)
        if library not in self._libraries_with_data and any(map(_is_data, summaries.values())):
            self._libraries_with_data.add(library)
            self._events.write("uses", packages={library: [library]})

        self._times_recorded[site_number] += 1
        self._seconds_spent += self._clock() - started
        if self._times_recorded[site_number] < LEAST_TIMES:
            return
        seconds_allowed = SPARE_SECONDS + SHARE_OF_THE_TIME * (started - self._start_time)
        if not summaries:
            self._stop_recording(site_number, None)
        elif self._seconds_spent > seconds_allowed:
            self._stop_recording(site_number, library)

    def _stop_recording(self, site_number: int, library_with_unseen_data: str | None) -> None:
        self._live[site_number] = False
        self._events.write("stopped", site=self._sites[site_number].key, library=library_with_unseen_data)

    def _summarise_arguments(
        self, site: Site, arguments: dict[int, object], library: str
    ) -> dict[str, Leaves]:
        """Summarise the call's own values, and those that went into a value that shows nothing itself."""
        summaries = {}
        blank_parents = {NO_PARENT}
        for position, (label, parent) in enumerate(zip(site.labels, site.parents)):
            if parent not in blank_parents or position not in arguments:
                continue
            value = arguments[position]
            self._report_if_a_file(value, site, library)
            leaves = self._outputs.summarise(value)
            if leaves:
                summaries[label] = leaves
            if not _has_content(leaves):
                blank_parents.add(position)
        return summaries

    def _report_if_a_file(self, value: Any, site: Site, library: str) -> None:
        if issubclass(type(value), io.IOBase):
            self._writes.note_handed_file(library, value, site.place)
        elif issubclass(type(value), (str, os.PathLike)):
            name = os.path.basename(value)
            if len(name) < 256 and name not in self._reported_file_names:
                self._reported_file_names.add(name)
                self._events.write("handed", name=name)

    def _library_of(self, function: Any) -> str | None:
        """Return the package of a library's function, or None if it is the team's or Python's own."""
        module = _module_name_of(function)
        package = module.partition(".")[0]
        if package in _LIKE_LIBRARIES:
            return package
        file = getattr(sys.modules.get(module), "__file__", None)
        if not file or is_standard(file) or self._own_code.is_own(file):
            return None
        return package


def _module_name_of(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    if owner is None:
        owner = function
    return str(getattr(function, "__module__", None) or type(owner).__module__)


def _has_content(leaves: Leaves) -> bool:
    return any(kind not in (FORM, LAYOUT) and content is not None for kind, content in leaves.values())


def _is_data(leaves: Leaves) -> bool:
    """Return whether a value is more than a path or a title."""
    return any(
        kind not in (FORM, TEXT) and (kind, content) != (NUMBER, None) for kind, content in leaves.values()
    )


def _is_a_models_method(frame: FrameType) -> bool:
    """Return whether the frame runs a method such as `build` or `call`.

    A framework calls those as often as it likes, and with tensors of its choice.
    """
    return frame.f_code.co_varnames[:1] == ("self",) and is_model(frame.f_locals.get("self"))


def _packages_used_by(library: str) -> set[str]:
    """Return the packages that this one's loaded modules refer to, as pandas does to Matplotlib."""
    packages = {library}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] != library or type(module) is not ModuleType:
            continue
        for value in list(vars(module).values()):
            if type(value) is ModuleType:
                packages.add(value.__name__.partition(".")[0])
            elif issubclass(type(value), type):
                packages.add(str(value.__module__).partition(".")[0])
    return packages
