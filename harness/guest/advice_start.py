"""Starts the package advice/, which is among this job's inputs with the rest of guest/."""

import importlib
import sys
from pathlib import Path

# The name under which guest/ is copied into the job.
GUEST_PACKAGE_NAME = "_repro_guest"

if __name__ == "__main__":
    job_folder = Path(__file__).parent.parent
    sys.path[0] = str(job_folder / "in")
    importlib.import_module(f"{GUEST_PACKAGE_NAME}.advice.main").main(job_folder)
