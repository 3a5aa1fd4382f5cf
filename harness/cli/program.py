"""How to type this program, for the commands that reports suggest."""

import shutil
import sys
from pathlib import Path

from harness.core.errors import shown


def program() -> list[str]:
    """Under make or tox, `repro` is not on the user's PATH."""
    started = Path(sys.argv[0]).absolute()
    if started.name != "repro":
        return [sys.executable, "-m", "harness"]
    return ["repro"] if shutil.which("repro") == str(started) else [shown(started)]
