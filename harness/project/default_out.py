"""Where the reports go when there is no --out."""

import os
import re
from pathlib import Path

from harness.project.setuptools_discovery import is_hurt_by_folder

USUAL_NAME = "reports"
# setuptools passes over a folder with a dot in its name.
HIDDEN_NAME = ".reports"
_STORED_NAMES = ("results.json", "gate.json", "upgrade.json", "bisect.json", "plan.json")
_STORED_START = re.compile(rb'\s*\{\s*"format"\s*:\s*\d')


def default_out(root: Path) -> Path:
    """Return `reports` in this folder, or `.reports` where that would harm the project there."""
    ignored_folders = set()
    if not any((root / USUAL_NAME).glob("*.py")):
        ignored_folders.add(USUAL_NAME)
    if is_hurt_by_folder(root, USUAL_NAME, ignored_folders | _folders_of_cases(root)):
        return root / HIDDEN_NAME
    # The cases may be all that setuptools finds there.
    if any(root.glob("repros/*.py")) and is_hurt_by_folder(root, USUAL_NAME, ignored_folders):
        return root / HIDDEN_NAME
    return root / USUAL_NAME


def harmful_reports(root: Path) -> Path | None:
    """Return the `reports` that this program left in a project that is harmed by it, if there is one."""
    folder = root / USUAL_NAME
    if is_out_folder(folder) and default_out(root) != folder:
        return folder
    return None


def is_out_folder(folder: Path) -> bool:
    """Return whether the folder has no Python module, and was written by a command or by `repro init`."""
    if not os.path.isdir(folder) or any(folder.glob("*.py")):
        return False
    if any(_STORED_START.match(_first_bytes(folder / name)) for name in _STORED_NAMES):
        return True
    return list(folder.glob("*")) == [folder / ".gitignore"] and _first_bytes(folder / ".gitignore") == b"*\n"


def _folders_of_cases(root: Path) -> set[str]:
    """Return the folders of the cases and their locks, which say nothing of how the team's code is built."""
    if os.path.exists(root / "matrix.yaml"):
        return {"repros", "images"}
    return set()


def _first_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(100)
    except OSError:
        return b""
