"""The words that start this program, for the commands that reports suggest."""

import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from harness.core.errors import shown


def program() -> list[str]:
    """Return the words that start this program. Under make or tox, `repro` is not on the user's PATH."""
    executable = Path(sys.argv[0]).absolute()
    if executable.name != "repro":
        return [sys.executable, "-m", "harness"]
    if shutil.which("repro") == str(executable):
        return ["repro"]
    return [shown(executable)]


def command_words(name: str, options: Mapping[str, object]) -> list[str]:
    """Return the words of a command of this program, without the options that have no value."""
    words = [*program(), name]
    for option, value in options.items():
        if value:
            words += [option, str(value)]
    return words
