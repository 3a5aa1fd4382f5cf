"""Scripts that run inside an environment under test: Python 3.7+, standard library only."""

from pathlib import Path

PROBE = Path(__file__).with_name("probe.py")
WARDEN = Path(__file__).with_name("warden.py")
BYTECODE = Path(__file__).with_name("bytecode.py")
