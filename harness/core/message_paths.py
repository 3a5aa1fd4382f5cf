"""The folder from which messages name their paths.

The command line names it once. It cannot be read back, since any code that needs the folder for more than
the wording of a message has to be given it as a value.
"""

from pathlib import Path

from harness.core.paths import path_from

_folder: Path | None = None


def shorten_paths_from(folder: Path | None) -> None:
    """Have messages name their paths from this folder. With None, they name them in full."""
    global _folder
    _folder = folder


def path_in_a_message(path: Path) -> str:
    if _folder is None:
        return str(path)
    return path_from(_folder, path)
