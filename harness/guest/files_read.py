"""Notes the files that any Python of a view reads, and its variables, so that their secrets can be masked.

Its start-up file calls `start`. A file is noted before it is read, and so before any of it can be printed.
"""

from __future__ import annotations

import os
import sys
from typing import Any

# The name under which a view installs this file.
MODULE = "_repro_files_read"
# A file in the view's folder. Each entry ends with a NUL, and is a path or else NAME=VALUE.
NOTES_FILE = "files-read"
MOST_FILES = 20_000
_CODE_SUFFIXES = (".py", ".pyc", ".so", ".pth")


def start(view: str) -> None:
    """Note this process's variables now, and its files from now on."""
    # Bound now, since a test may put its own stand-ins into `os`.
    open_file = os.open
    write = os.write
    close = os.close
    absolute = os.path.abspath
    notes_path = os.path.join(view, NOTES_FILE)
    ignored_prefixes = (sys.prefix, sys.base_prefix + "/lib/", "/proc/", "/sys/", "/dev/", "/usr/")
    noted_paths = {notes_path}

    def note(entries: list[str]) -> None:
        try:
            descriptor = open_file(notes_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            write(descriptor, b"".join(os.fsencode(entry) + b"\0" for entry in entries))
            close(descriptor)
        except OSError:
            # The program may have given up its rights. It must not fail for that.
            return

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int) or arguments[2] & os.O_WRONLY:
            return
        try:
            path = absolute(os.fsdecode(arguments[0]))
        except OSError:
            return
        if path.endswith(_CODE_SUFFIXES) or path.startswith(ignored_prefixes) or path in noted_paths:
            return
        # Past the limit it is reading a data set, whose files are not hidden.
        if len(noted_paths) < MOST_FILES or "/." in path:
            noted_paths.add(path)
            note([path])

    note([f"{name}={value}" for name, value in os.environ.items()])
    sys.addaudithook(audit)
