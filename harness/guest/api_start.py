"""Starts the package api/, which is among this job's inputs."""

import importlib
import sys
from pathlib import Path

# The name under which api/ is copied into the job.
API_PACKAGE_NAME = "_repro_api"

if __name__ == "__main__":
    job_folder = Path(__file__).parent.parent
    sys.path[0] = str(job_folder / "in")
    importlib.import_module(f"{API_PACKAGE_NAME}.main").main(job_folder)
