"""Paths as a user would type them."""

from pathlib import Path


def path_from(folder: Path, path: Path) -> str:
    """Return the path as short as it can be typed in this folder, without any `..`."""
    if path.is_relative_to(folder):
        return str(path.relative_to(folder))
    return str(path)
