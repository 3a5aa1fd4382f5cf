"""How to type this program, for the commands that reports suggest."""

import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from harness.core.errors import shown


def program() -> list[str]:
    """Under make or tox, `repro` is not on the user's PATH."""
    started = Path(sys.argv[0]).absolute()
    if started.name != "repro":
        return [sys.executable, "-m", "harness"]
    return ["repro"] if shutil.which("repro") == str(started) else [shown(started)]


def typed_command(name: str, options: Mapping[str, object]) -> list[str]:
    """Without the options that have no value."""
    return [
        *program(),
        name,
        *(word for option, value in options.items() if value for word in (option, str(value))),
    ]
