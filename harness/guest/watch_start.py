"""Starts the package watch/, which is among this job's inputs with the rest of guest/."""

import importlib
import sys
from pathlib import Path

# The name under which guest/ is copied into the job.
GUEST_PACKAGE_NAME = "_repro_guest"

if __name__ == "__main__":
    job_folder = Path(__file__).parent.parent
    # This file is either among the inputs itself, or the job's script.
    sys.path[0] = str(job_folder / "in")
    main = importlib.import_module(f"{GUEST_PACKAGE_NAME}.watch.main").main
    # The program's own folder takes the place of that one.
    del sys.path[0]
    main(job_folder)
