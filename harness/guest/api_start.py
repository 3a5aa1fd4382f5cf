"""Starts the package api/, which is among this job's inputs."""

import importlib
import sys
from pathlib import Path

PACKAGE = "_repro_api"

if __name__ == "__main__":
    root = Path(__file__).parent.parent
    sys.path[0] = str(root / "in")
    importlib.import_module(f"{PACKAGE}.main").main(root)
