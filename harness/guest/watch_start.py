"""Starts the package watch/, which is among this job's inputs with what it needs of guest/."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path

# The name under which guest/ is copied into the job.
GUEST_PACKAGE_NAME = "_repro_guest"


def watcher_inputs() -> dict[str, Path]:
    """Return the files that a watched job needs, by their names there."""
    names = ("__init__.py", "lines_run.py", "watch")
    return {f"{GUEST_PACKAGE_NAME}/{name}": Path(__file__).with_name(name) for name in names}


if __name__ == "__main__":
    job_folder = Path(__file__).parent.parent
    # This file is either among the inputs itself, or the job's script.
    sys.path[0] = str(job_folder / "in")
    main = importlib.import_module(f"{GUEST_PACKAGE_NAME}.watch.main").main
    # The program's own folder takes the place of that one.
    del sys.path[0]
    main(job_folder)
