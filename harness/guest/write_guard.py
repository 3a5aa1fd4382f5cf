"""Looks at each change to a file that a Python makes in a copied view. Its start-up file calls `start`.

A file that the view only links to is copied just before it is written. A change outside the view is refused,
also where the kernel would let it pass: Landlock leaves out modes, times and /dev/shm, and may be absent.
"""

from __future__ import annotations

import errno
import os
import sys
from typing import Any

MODULE = "_repro_write_guard"
# A file in the view's folder that names the folder of the job that is running.
JOB_FOLDER = "job-folder"
REFUSAL = "a gate lets nothing be written outside the side's view"
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# For each audit event, the positions of the paths that it changes, and whether it follows a link there.
_EVENTS = {
    **dict.fromkeys(["open", "os.truncate", "os.chmod", "os.chown", "os.utime"], ((0,), True)),
    **dict.fromkeys(["os.remove", "os.rmdir", "os.mkdir"], ((0,), False)),
    **dict.fromkeys(["os.link", "os.symlink"], ((1,), False)),
    "os.rename": ((0, 1), False),
}


def start(view: str, in_a_container: bool) -> None:
    guard = _Guard(view, in_a_container)

    def audited(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS:
            guard.check(event, arguments)

    sys.addaudithook(audited)


class _Guard:
    def __init__(self, view: str, in_a_container: bool) -> None:
        with open(os.path.join(view, JOB_FOLDER), "rb") as file:
            job = os.fsdecode(file.read())
        self._own = tuple(os.path.join(os.path.realpath(folder), "") for folder in (view, job))
        self._files = os.path.join(self._own[0], "files", "")
        self._in_a_container = in_a_container

    def check(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not arguments[2] & _WRITING:
            return
        positions, follows_links = _EVENTS[event]
        for position in positions:
            if not isinstance(arguments[position], int):
                path = _with_real_folder(os.fsdecode(arguments[position]))
                if follows_links:
                    path = self._followed(path, is_emptied=event == "open" and arguments[2] & os.O_TRUNC)
                self._refuse_outside(path)

    def _followed(self, path: str, is_emptied: bool) -> str:
        """Return the file that a write to this path reaches, after giving the view its own copy of it."""
        real = os.path.realpath(path)
        if real.startswith(self._own) or not os.path.isfile(real):
            return real
        while path.startswith(self._files) and os.path.islink(path):
            target = _with_real_folder(os.path.join(os.path.dirname(path), os.readlink(path)))
            if not target.startswith(self._files):
                _replace_link(path, real, is_emptied)
                return path
            path = target
        return real

    def _refuse_outside(self, path: str) -> None:
        is_a_device = path.startswith(("/dev/", "/proc/")) and not path.startswith("/dev/shm/")
        if not (self._in_a_container or is_a_device or (path + "/").startswith(self._own)):
            raise PermissionError(errno.EACCES, REFUSAL, path)


def _with_real_folder(path: str) -> str:
    folder, name = os.path.split(path.rstrip("/") or "/")
    return os.path.normpath(os.path.join(os.path.realpath(folder), name))


def _replace_link(link: str, original: str, is_emptied: bool) -> None:
    import shutil

    os.remove(link)
    if not is_emptied:
        shutil.copy2(original, link)
