"""Turns the paths that were typed into the list of logs to read."""

import os
from collections.abc import Iterable
from pathlib import Path

from harness.core.errors import UsageError
from harness.system.files import real_path

STANDARD_INPUT = Path("-")


def log_files(typed: Iterable[Path], here: Path) -> list[Path]:
    """Return each log once, in the order given, with a folder's files in the folder's place.

    The paths start in the folder `here`, and are returned as they would be typed there.
    """
    logs: dict[Path, Path] = {}
    for path in typed:
        is_folder = path != STANDARD_INPUT and os.path.isdir(here / path)
        files = [path]
        if is_folder:
            files = [path / file.relative_to(here / path) for file in _files_below(here / path)]
        for log in files:
            logs.setdefault(real_path(here / log), log)
    if not logs:
        raise UsageError("there is no file in that folder. Name a log, or a folder that has some.")
    return list(logs.values())


def _files_below(top: Path) -> list[Path]:
    """Return the files that are not hidden.

    What cannot be listed or found is among them, so that it is reported as unreadable.
    """
    files: list[Path] = []
    failures: list[OSError] = []
    for folder, subfolders, names in os.walk(top, onerror=failures.append):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        paths = [Path(folder, name) for name in names if not name.startswith(".")]
        # Opening a pipe would wait for a writer.
        files += [path for path in paths if os.path.isfile(path) or not os.path.exists(path)]
    return sorted([*files, *(Path(failure.filename) for failure in failures)])
