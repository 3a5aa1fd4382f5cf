"""Starts the package slices/, which is among this job's inputs."""

import importlib
import sys
from pathlib import Path

# The name under which slices/ is copied into the job.
SLICES_PACKAGE_NAME = "_repro_slices"

if __name__ == "__main__":
    job_folder = Path(__file__).parent.parent
    sys.path[0] = str(job_folder / "in")
    importlib.import_module(f"{SLICES_PACKAGE_NAME}.main").main(job_folder)
