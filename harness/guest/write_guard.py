"""Looks at each change to a file that a Python makes in a copied view. Its start-up file calls `start`.

A file that the view only links to is copied just before it is written. A change outside the view is refused,
also where the kernel would let it pass: Landlock leaves out modes, times and /dev/shm, and may be absent.
"""

from __future__ import annotations

import errno
import os
import sys
from typing import Any

# The name under which a view installs this file.
MODULE = "_repro_write_guard"
# A file in the view's folder that names the folder of the job that is running.
JOB_FOLDER = "job-folder"
WRITE_REFUSAL = "a gate lets nothing be written outside the side's view"
_WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# For each audit event, the positions of the paths that it changes.
_CHANGED_POSITIONS = {
    **dict.fromkeys(["open", "os.truncate", "os.chmod", "os.chown", "os.utime"], (0,)),
    **dict.fromkeys(["os.remove", "os.rmdir", "os.mkdir"], (0,)),
    **dict.fromkeys(["os.link", "os.symlink"], (1,)),
    "os.rename": (0, 1),
}
# These change what a link leads to. The others change the link itself.
_FOLLOW_LINKS = {"open", "os.truncate", "os.chmod", "os.chown", "os.utime"}


def start(view: str, *, in_a_container: bool) -> None:
    """Guard every change that this Python makes from now on."""
    guard = _WriteGuard(view, in_a_container=in_a_container)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _CHANGED_POSITIONS:
            guard.check(event, arguments)

    sys.addaudithook(audit)


class _WriteGuard:
    def __init__(self, view: str, *, in_a_container: bool) -> None:
        with open(os.path.join(view, JOB_FOLDER), "rb") as file:
            job_folder = os.fsdecode(file.read())
        self._own_folders = tuple(os.path.join(os.path.realpath(folder), "") for folder in (view, job_folder))
        self._view_files = os.path.join(os.path.realpath(view), "files", "")
        self._in_a_container = in_a_container

    def check(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Prepare the change that an audit event announces, or raise PermissionError."""
        if event == "open" and not arguments[2] & _WRITING_FLAGS:
            return
        is_emptied = event == "open" and bool(arguments[2] & os.O_TRUNC)
        for position in _CHANGED_POSITIONS[event]:
            if isinstance(arguments[position], int):
                # It is a file descriptor, and no path.
                continue
            path = _with_real_folder(os.fsdecode(arguments[position]))
            if event in _FOLLOW_LINKS:
                path = self._follow_or_copy(path, is_emptied=is_emptied)
            self._refuse_outside(path)

    def _follow_or_copy(self, path: str, *, is_emptied: bool) -> str:
        """Return the file that a write to this path reaches, after giving the view its own copy of it."""
        real = os.path.realpath(path)
        if real.startswith(self._own_folders) or not os.path.isfile(real):
            return real
        while path.startswith(self._view_files) and os.path.islink(path):
            target = _with_real_folder(os.path.join(os.path.dirname(path), os.readlink(path)))
            if not target.startswith(self._view_files):
                _replace_link(path, real, is_emptied=is_emptied)
                return path
            path = target
        return real

    def _refuse_outside(self, path: str) -> None:
        is_a_device = path.startswith(("/dev/", "/proc/")) and not path.startswith("/dev/shm/")
        if not (self._in_a_container or is_a_device or (path + "/").startswith(self._own_folders)):
            raise PermissionError(errno.EACCES, WRITE_REFUSAL, path)


def _with_real_folder(path: str) -> str:
    folder, name = os.path.split(path.rstrip("/") or "/")
    return os.path.normpath(os.path.join(os.path.realpath(folder), name))


def _replace_link(link: str, original: str, *, is_emptied: bool) -> None:
    """Put a copy of the original in the link's place, unless the write would empty it anyway."""
    import shutil

    os.remove(link)
    if not is_emptied:
        shutil.copy2(original, link)
