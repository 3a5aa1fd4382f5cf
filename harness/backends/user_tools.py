"""The user's PATH, for the team's own code: its tools, but no way into another Python than the side's."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

_SYSTEM = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")
_PYTHONS_OWN = re.compile(r"python[\d.]*|pip[\d.]*|py\.?test[\d.-]*|activate.*")
_STARTS_PYTHON = re.compile(rb"#!/(?!usr/bin/env )\S*python|'''exec' |exec \S*(pyenv|asdf)\S* exec")


def tool_folders(path: str, scratch: Path) -> Iterator[str]:
    """A console script of the user's own environment would test that one on both sides, and pass.

    So a folder that has such scripts is replaced with one in `scratch`, of links to its other programs.
    """
    for number, folder in enumerate(dict.fromkeys(filter(None, path.split(os.pathsep)))):
        usable = os.path.isabs(folder) and os.access(folder, os.R_OK) and os.path.isdir(folder)
        names = os.listdir(folder) if usable and folder not in _SYSTEM else []
        is_environment = "python3" in names or "python" in names
        foreign = {
            name
            for name in names
            if _PYTHONS_OWN.fullmatch(name) or (is_environment and _starts_python(Path(folder, name)))
        }
        if foreign:
            (scratch / str(number)).mkdir(parents=True)
            for name in set(names) - foreign:
                (scratch / str(number) / name).symlink_to(Path(folder, name))
        yield str(scratch / str(number)) if foreign else folder


def without_pythons_own(scratch: Path) -> str:
    """A folder that goes before the system's, whose pip and pytest are not the side's."""
    scratch.mkdir()
    for name in ("pip", "pip3", "pytest", "py.test"):
        if any(os.path.exists(f"{folder}/{name}") for folder in _SYSTEM):
            (scratch / name).write_text(
                f"#!/bin/sh\necho '{name}: command not found' >&2\nexit 127\n", "utf-8"
            )
            (scratch / name).chmod(0o755)
    return str(scratch)


def is_python_program(name: str) -> bool:
    return bool((found := shutil.which(name)) and _starts_python(Path(found)))


def _starts_python(program: Path) -> bool:
    try:
        with program.open("rb") as file:
            start = file.read(1000)
    except OSError:
        return False
    return start.startswith(b"#!") and bool(_STARTS_PYTHON.search(start))
