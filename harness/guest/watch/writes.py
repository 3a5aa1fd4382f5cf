"""Who writes each file: the team's own code, or a library."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path
from typing import Any, Collection

from .callers import OwnCode
from .events import PASSING_FILE, Events

_WRITING = os.O_WRONLY | os.O_RDWR


class Writes:
    """The harness finds what is written below the `roots` by itself. Other files are copied to `out`."""

    def __init__(self, own: OwnCode, events: Events, out: Path, roots: Collection[str]) -> None:
        self._own = own
        self._events = events
        self._out = out
        self._environment = os.path.join(os.path.realpath(sys.prefix), "")
        self._view = os.path.dirname(os.path.realpath(sys.prefix))
        self._lasting = tuple(os.path.join(folder, "") for folder in (*roots, f"{self._view}/files"))
        self._reported: set[tuple[object, ...]] = set()
        self._passing: set[str] = set()

    def listen(self) -> None:
        def audited(event: str, given: tuple[Any, ...]) -> None:
            if (event == "open" and given[2] & _WRITING) or event == "sqlite3.connect":
                self._opened(given[0])
            elif event == "os.rename" and not isinstance(given[1], int):
                old, new = (_real(path) for path in given[:2])
                self._events.write("renames", old=old, new=new)
                if old in self._passing:
                    self._passing.add(new)
            elif event in ("os.remove", "shutil.rmtree"):
                caller = self._own.caller(sys._getframe())
                # rmtree goes on to remove each file by its bare name.
                if (
                    caller.site
                    and caller.is_the_team
                    and (event != "os.remove" or "shutil" not in caller.standard)
                ):
                    self._events.write("removes", path=_real(given[0]), place=caller.site.place)

        sys.addaudithook(audited)

    def handed_to(self, library: str, file: Any, place: str) -> None:
        """Note that a library was given this open file, and so writes its content."""
        if isinstance(getattr(file, "name", None), (str, bytes, os.PathLike)):
            self._report(_real(file.name), place, library)

    def keep_passing_files(self) -> None:
        """Copy out the team's files in places that end with the job, such as its temporary folder."""
        for number, path in enumerate(sorted(filter(os.path.isfile, self._passing))):
            name = f"{PASSING_FILE}{os.getpid()}-{number}"
            shutil.copyfile(path, self._out / name)
            self._events.write("passing", path=path, file=name)

    def _opened(self, given: Any) -> None:
        if isinstance(given, int) or os.fsdecode(given).startswith(("/dev/", "/proc/", str(self._out), ":")):
            return
        path = _real(given)
        if path.startswith(self._environment) or os.path.dirname(path) == self._view:
            # The gate's own notes.
            return
        caller = self._own.caller(sys._getframe())
        # What the team's code logs is recorded as it does so, without the libraries' messages.
        library = "logging" if "logging" in caller.standard else caller.library
        if not caller.site:
            library = library or "python"
        self._report(path, caller.site.place if caller.site else None, library)
        if library is None and not path.startswith(self._lasting):
            self._passing.add(path)

    def _report(self, path: str, place: str | None, library: str | None) -> None:
        if (path, place, library) not in self._reported:
            self._reported.add((path, place, library))
            self._events.write("writes", path=path, place=place, library=library)


def _real(path: Any) -> str:
    """Return the path without links in its folders. Its last part may be a link that a write replaces."""
    folder, name = os.path.split(os.fsdecode(path))
    try:
        return os.path.join(os.path.realpath(folder), name)
    except OSError:
        # The current folder is gone.
        return name
