"""The user's PATH, for the team's own code: its tools, but no way into another Python than the side's."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

_SYSTEM_FOLDERS = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")
_PYTHON_TOOL_NAME = re.compile(r"python[\d.]*|pip[\d.]*|py\.?test[\d.-]*|activate.*")
_STARTS_PYTHON = re.compile(rb"#!/(?!usr/bin/env )\S*python|'''exec' |exec \S*(pyenv|asdf)\S* exec")


def tool_folders(path: str, scratch: Path) -> Iterator[str]:
    """Yield the folders of a PATH, without the programs that lead into another Python.

    A console script of the user's own environment would test that one on both sides, and pass. So a folder
    that has such scripts is replaced with one in `scratch`, of links to its other programs.
    """
    folders = dict.fromkeys(filter(None, path.split(os.pathsep)))
    for number, folder in enumerate(folders):
        names = _programs_in(folder)
        python_programs = _python_programs_among(names, folder)
        if not python_programs:
            yield folder
            continue
        replacement = scratch / str(number)
        replacement.mkdir(parents=True)
        for name in set(names) - python_programs:
            (replacement / name).symlink_to(Path(folder, name))
        yield str(replacement)


def _programs_in(folder: str) -> list[str]:
    """Return the names in a folder of the user's. The system's folders are left as they are."""
    is_usable = os.path.isabs(folder) and os.access(folder, os.R_OK) and os.path.isdir(folder)
    if not is_usable or folder in _SYSTEM_FOLDERS:
        return []
    return os.listdir(folder)


def _python_programs_among(names: list[str], folder: str) -> set[str]:
    is_an_environment = "python3" in names or "python" in names
    return {
        name
        for name in names
        if _PYTHON_TOOL_NAME.fullmatch(name) or (is_an_environment and _starts_python(Path(folder, name)))
    }


def hide_system_python_tools(scratch: Path) -> str:
    """Make a folder whose programs fail in place of the system's pip and pytest, which are not the side's."""
    scratch.mkdir()
    for name in ("pip", "pip3", "pytest", "py.test"):
        if any(os.path.exists(f"{folder}/{name}") for folder in _SYSTEM_FOLDERS):
            stand_in = scratch / name
            stand_in.write_text(f"#!/bin/sh\necho '{name}: command not found' >&2\nexit 127\n", "utf-8")
            stand_in.chmod(0o755)
    return str(scratch)


def is_python_program(name: str) -> bool:
    """Return whether the user's program of this name is a script that starts a particular Python."""
    path = shutil.which(name)
    return path is not None and _starts_python(Path(path))


def _starts_python(program: Path) -> bool:
    try:
        with program.open("rb") as file:
            start = file.read(1000)
    except OSError:
        return False
    return start.startswith(b"#!") and bool(_STARTS_PYTHON.search(start))
