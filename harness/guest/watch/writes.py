"""Reports who writes each file: the team's own code, or a library."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path
from typing import Any, Collection

from .callers import OwnCode
from .events import TEMPORARY_FILE, EventWriter, Place

_WRITING_FLAGS = os.O_WRONLY | os.O_RDWR
_EVENTS = frozenset(["open", "sqlite3.connect", "os.rename", "os.remove", "shutil.rmtree"])


class Writes:
    """The listener to one process's changes to files.

    The harness finds what is written below the `roots` by itself. Other files are copied to `output_folder`.
    """

    def __init__(
        self, own_code: OwnCode, events: EventWriter, output_folder: Path, roots: Collection[str]
    ) -> None:
        self._own_code = own_code
        self._events = events
        self._output_folder = output_folder
        self._environment = os.path.join(os.path.realpath(sys.prefix), "")
        self._view = os.path.dirname(os.path.realpath(sys.prefix))
        self._lasting_folders = tuple(os.path.join(folder, "") for folder in (*roots, f"{self._view}/files"))
        self._reported: set[tuple[object, ...]] = set()
        self._temporary_files: set[str] = set()

    def listen(self) -> None:
        """Start listening to Python's audit events about files."""

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            # Python calls this for much else, such as each `id()`.
            if event not in _EVENTS:
                return
            if (event == "open" and arguments[2] & _WRITING_FLAGS) or event == "sqlite3.connect":
                self._note_open(arguments[0])
            elif event == "os.rename" and not isinstance(arguments[1], int):
                self._note_rename(_with_real_folder(arguments[0]), _with_real_folder(arguments[1]))
            elif event in ("os.remove", "shutil.rmtree"):
                self._note_removal(event, arguments[0])

        sys.addaudithook(audit)

    def note_handed_file(self, library: str, file: Any, place: Place) -> None:
        """Note that a library was given this open file, and so writes its content."""
        if isinstance(getattr(file, "name", None), (str, bytes, os.PathLike)):
            self._report_write(_with_real_folder(file.name), place, library)

    def copy_out_temporary_files(self) -> None:
        """Copy out the team's files in places that end with the job, such as its temporary folder."""
        for number, path in enumerate(sorted(filter(os.path.isfile, self._temporary_files))):
            name = f"{TEMPORARY_FILE}{os.getpid()}-{number}"
            shutil.copyfile(path, self._output_folder / name)
            self._events.write("passing", path=path, file=name)

    def _note_open(self, file: Any) -> None:
        # SQLite's names for what is no file, such as `:memory:`, start with a colon.
        ignored_prefixes = ("/dev/", "/proc/", str(self._output_folder), ":")
        if isinstance(file, int) or os.fsdecode(file).startswith(ignored_prefixes):
            return
        path = _with_real_folder(file)
        if path.startswith(self._environment) or os.path.dirname(path) == self._view:
            # These are the gate's own notes.
            return

        site, library, standard_modules = self._own_code.caller(sys._getframe())
        if "logging" in standard_modules:
            # What the team's code logs is recorded as it does so, without the libraries' messages.
            library = "logging"
        if site is None:
            self._report_write(path, None, library or "python")
            return
        self._report_write(path, site.place, library)
        if library is None and not path.startswith(self._lasting_folders):
            self._temporary_files.add(path)

    def _note_rename(self, old: str, new: str) -> None:
        self._events.write("renames", old=old, new=new)
        if old in self._temporary_files:
            self._temporary_files.add(new)

    def _note_removal(self, event: str, path: Any) -> None:
        caller = self._own_code.caller(sys._getframe())
        if event == "os.remove" and "shutil" in caller.standard_modules:
            # rmtree goes on to remove each file by its bare name.
            return
        if caller.site and caller.is_the_team:
            self._events.write("removes", path=_with_real_folder(path), place=caller.site.place)

    def _report_write(self, path: str, place: Place | None, library: str | None) -> None:
        if (path, place, library) not in self._reported:
            self._reported.add((path, place, library))
            self._events.write("writes", path=path, place=place, library=library)


def _with_real_folder(path: Any) -> str:
    """Return the path without links in its folders. Its last part may be a link that a write replaces."""
    folder, name = os.path.split(os.fsdecode(path))
    try:
        return os.path.join(os.path.realpath(folder), name)
    except OSError:
        # The current folder is gone.
        return name
