"""The values that the team's code hands to a library, which may draw, save or send them.

Rewritten code calls `given` with each argument and with the object whose method it calls, `calling` with the
function, `ready` just before the call, and `made` with its result.
"""

from __future__ import annotations

import io
import os
import sys
import threading
import time
from collections import Counter, defaultdict
from types import FrameType
from typing import Any, Sequence, TypeVar

from .callers import OwnCode, is_standard
from .events import FORM, LAYOUT, NUMBER, TEXT, Events, Leaves, Site
from .outputs import Outputs
from .summaries import is_model
from .writes import Writes

# A site is recorded this often in any case, and then for as long as there is time.
LEAST_TIMES = 3
SPARE_SECONDS, SHARE_OF_THE_TIME = 0.5, 0.05
# These parts of Python keep or send a value in a form that the gate cannot compare.
_LIKE_LIBRARIES = ("pickle", "_pickle", "marshal", "subprocess")
Value = TypeVar("Value")


class _OfAThread(threading.local):
    def __init__(self) -> None:
        self.values: dict[int, dict[int, object]] = defaultdict(dict)
        self.libraries: dict[int, str | None] = {}


class Handing:
    """`sites` and `live` are the recorder's."""

    def __init__(
        self,
        own: OwnCode,
        events: Events,
        outputs: Outputs,
        writes: Writes,
        sites: Sequence[Site],
        live: list[bool],
    ) -> None:
        self._own = own
        self._events = events
        self._outputs = outputs
        self._writes = writes
        self._sites = sites
        self._live = live
        self._thread = _OfAThread()
        self._times: Counter[int] = Counter()
        self._with_data: set[str] = set()
        self._names: set[str] = set()
        self._clock = time.perf_counter
        self._started = self._clock()
        self._spent = 0.0

    def given(self, number: int, position: int, value: Value) -> Value:
        self._thread.values[number][position] = value
        return value

    def calling(self, number: int, function: Value) -> Value:
        self._thread.libraries[number] = self._library_of(function)
        return function

    def ready(self, number: int) -> dict[str, Any]:
        """Record the call. It is written as the last `**` argument, which adds nothing."""
        self._record(number, sys._getframe(1))
        return {}

    def made(self, number: int, result: Value) -> Value:
        """Record the call if its result does not show what became of the values."""
        if self._thread.libraries.get(number) and not _has_content(self._outputs.summary(result, 0)):
            self._record(number, sys._getframe(1))
        else:
            self._live[number] = False
            self._thread.values.pop(number, None)
        return result

    def finish(self) -> None:
        """Say which packages were handed data: those that were called, and those that they use."""
        used = {library: _packages_used_by(library) for library in self._with_data}
        self._events.write("uses", packages={library: sorted(packages) for library, packages in used.items()})

    def _record(self, number: int, frame: FrameType) -> None:
        site, started = self._sites[number], self._clock()
        given, library = self._thread.values.pop(number, {}), self._thread.libraries.get(number)
        if self._outputs.thread.busy:
            return
        if not library or _is_a_models_method(frame):
            self._live[number] = False
            return
        values = self._summaries(site, given, library)
        self._outputs.record(site.key, values, None, frame)
        if library not in self._with_data and any(map(_is_data, values.values())):
            self._with_data.add(library)
            self._events.write("uses", packages={library: [library]})

        self._times[number] += 1
        self._spent += self._clock() - started
        is_late = self._spent > SPARE_SECONDS + SHARE_OF_THE_TIME * (started - self._started)
        if self._times[number] >= LEAST_TIMES and (is_late or not values):
            self._live[number] = False
            self._events.write("stopped", site=site.key, library=library if values else None)

    def _summaries(self, site: Site, given: dict[int, object], library: str) -> dict[str, Leaves]:
        """Summarise the call's own values, and those that went into one that shows nothing itself."""
        values = {}
        blank = {-1}
        for position, (label, outer) in enumerate(zip(site.labels, site.outer)):
            if outer in blank and position in given:
                value = given[position]
                self._note_a_file(value, site, library)
                leaves = self._outputs.summary(value)
                if leaves:
                    values[label] = leaves
                if not _has_content(leaves):
                    blank.add(position)
        return values

    def _note_a_file(self, value: Any, site: Site, library: str) -> None:
        if issubclass(type(value), io.IOBase):
            self._writes.handed_to(library, value, site.place)
        elif issubclass(type(value), (str, os.PathLike)):
            name = os.path.basename(value)
            if len(name) < 256 and name not in self._names:
                self._names.add(name)
                self._events.write("handed", name=name)

    def _library_of(self, function: Any) -> str | None:
        owner = getattr(function, "__self__", None)
        name = getattr(function, "__module__", None) or type(function if owner is None else owner).__module__
        package = str(name).partition(".")[0]
        if package in _LIKE_LIBRARIES:
            return package
        file = getattr(sys.modules.get(str(name)), "__file__", None)
        if not file or is_standard(file) or self._own.is_own(file):
            return None
        return package


def _has_content(leaves: Leaves) -> bool:
    return any(kind not in (FORM, LAYOUT) and content is not None for kind, content in leaves.values())


def _is_data(leaves: Leaves) -> bool:
    """Return whether a value is more than a path or a title."""
    return any(
        kind not in (FORM, TEXT) and (kind, content) != (NUMBER, None) for kind, content in leaves.values()
    )


def _is_a_models_method(frame: FrameType) -> bool:
    """A framework calls `build` or `call` as often as it likes, and with tensors of its choice."""
    return frame.f_code.co_varnames[:1] == ("self",) and is_model(frame.f_locals.get("self"))


def _packages_used_by(library: str) -> set[str]:
    """Return the packages that this one's loaded modules refer to, as pandas does to Matplotlib."""
    used = {library}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == library and type(module) is type(sys):
            for value in list(vars(module).values()):
                if type(value) is type(sys):
                    used.add(value.__name__.partition(".")[0])
                elif issubclass(type(value), type):
                    used.add(str(value.__module__).partition(".")[0])
    return used
