"""Notes the files that any Python of a view reads, and its variables, so that their secrets can be masked.

Its start-up file calls `start`. A file is noted before it is read, and so before any of it can be printed.
"""

from __future__ import annotations

import os
import sys
from typing import Any

MODULE = "_repro_files_read"
# A file in the view's folder. Each entry ends with a NUL, and is a path or else NAME=VALUE.
NOTES = "files-read"
MOST_FILES = 20_000
_CODE = (".py", ".pyc", ".so", ".pth")


def start(view: str) -> None:
    """Note this process's variables now, and its files from now on."""
    # Bound now, since a test may put its own stand-ins into `os`.
    open_file, write, close, absolute = os.open, os.write, os.close, os.path.abspath
    notes = os.path.join(view, NOTES)
    installed = (sys.prefix, sys.base_prefix + "/lib/", "/proc/", "/sys/", "/dev/", "/usr/")
    seen = {notes}

    def note(entries: list[str]) -> None:
        try:
            descriptor = open_file(notes, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            write(descriptor, b"".join(os.fsencode(entry) + b"\0" for entry in entries))
            close(descriptor)
        except OSError:
            # The program has given up its rights, say. It must not fail for that.
            return

    def audited(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int) or arguments[2] & os.O_WRONLY:
            return
        try:
            path = absolute(os.fsdecode(arguments[0]))
        except OSError:
            return
        if path.endswith(_CODE) or path.startswith(installed) or path in seen:
            return
        # Past the limit it is reading a data set, whose files are not hidden.
        if len(seen) < MOST_FILES or "/." in path:
            seen.add(path)
            note([path])

    note([f"{name}={value}" for name, value in os.environ.items()])
    sys.addaudithook(audited)
