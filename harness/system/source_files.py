"""Which files under a team's folder are its own."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from harness.system.git import git, is_in_a_repository

_TOOL_FOLDERS = {
    ".git",
    ".hg",
    ".tox",
    ".nox",
    ".eggs",
    ".ipynb_checkpoints",
    "__pycache__",
    "node_modules",
    "site-packages",
    ".repro-written",
}
# Ignored folders are often data sets, and are only glanced at for models.
IGNORED_ENTRIES = 20_000


class _IgnoreFile(NamedTuple):
    """The patterns of a .gitignore, and the folder that has it."""

    folder: Path
    patterns: GitIgnoreSpec


class _WaitingFolder(NamedTuple):
    """A folder that is yet to be listed, with the .gitignore files above it, the nearest first."""

    path: Path
    ignore_files: list[_IgnoreFile]
    is_ignored: bool


def is_foreign_folder(folder: Path) -> bool:
    """Return whether the folder is a tool's own, or a virtual or conda environment under any name."""
    if folder.name in _TOOL_FOLDERS:
        return True
    return os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")


def repository_of(folder: Path) -> Path:
    """Return the top of the folder's git repository, or the folder itself if it is in none."""
    for candidate in (folder, *folder.parents):
        if os.path.exists(candidate / ".git"):
            return candidate
    return folder


def files_below(
    root: Path, left_out: Collection[Path], unreadable: Callable[[Path, OSError], None]
) -> Iterator[tuple[Path, bool]]:
    """Yield each file, and whether a .gitignore at or below `root` names it while git does not track it.

    `unreadable` is called for each of the team's own folders that cannot be read.
    """
    tracked = _with_their_folders(tracked_below(root))
    waiting = deque([_WaitingFolder(root, [], is_ignored=False)])
    ignored_entries_left = IGNORED_ENTRIES
    visited = set()
    while waiting:
        folder = waiting.popleft()
        is_the_teams = not folder.is_ignored or folder.path in tracked
        if (not is_the_teams and ignored_entries_left <= 0) or folder.path.resolve() in visited:
            continue
        visited.add(folder.path.resolve())
        try:
            paths = sorted(folder.path.iterdir())
            ignore_files = _ignore_files_for(folder)
        except OSError as failure:
            if is_the_teams:
                unreadable(folder.path, failure)
            continue
        if not is_the_teams:
            ignored_entries_left -= len(paths)
        for path in paths:
            # The checks of os.path are false for a link that leads nowhere or to itself.
            is_folder = os.path.isdir(path)
            is_ignored = folder.is_ignored or _is_ignored(path, ignore_files, is_folder=is_folder)
            if not is_folder and os.path.isfile(path):
                yield path, is_ignored and path not in tracked
            elif is_folder and _should_enter(path, root, left_out):
                waiting.append(_WaitingFolder(path, ignore_files, is_ignored))


def tracked_below(root: Path) -> set[Path]:
    """Return the files that git tracks. Raise GitError if it cannot read the repository."""
    if not is_in_a_repository(root):
        return set()
    listed = git(root, "ls-files", "-z", "--recurse-submodules")
    return {root / os.fsdecode(name) for name in listed.split(b"\0") if name}


def _with_their_folders(files: set[Path]) -> set[Path]:
    paths = set(files)
    for folder in {file.parent for file in files}:
        paths.update([folder, *folder.parents])
    return paths


def _should_enter(folder: Path, root: Path, left_out: Collection[Path]) -> bool:
    if folder.is_symlink() and Path(os.path.realpath(folder)).is_relative_to(root.resolve()):
        # What it leads to is found under its own name.
        return False
    return folder not in left_out and not is_foreign_folder(folder)


def _ignore_files_for(folder: _WaitingFolder) -> list[_IgnoreFile]:
    """Return the .gitignore files that hold in a folder, with its own first."""
    own_file = folder.path / ".gitignore"
    if not os.path.isfile(own_file):
        return folder.ignore_files
    lines = own_file.read_text("utf-8-sig", "replace").splitlines()
    patterns = GitIgnoreSpec.from_lines(filter(_is_pattern, lines))
    return [_IgnoreFile(folder.path, patterns), *folder.ignore_files]


def _is_pattern(line: str) -> bool:
    """Return whether git can read the line. It passes over others, such as one with Windows' backslash."""
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True


def _is_ignored(path: Path, ignore_files: list[_IgnoreFile], *, is_folder: bool) -> bool:
    for folder, patterns in ignore_files:
        name = str(path.relative_to(folder))
        if is_folder:
            name += "/"
        is_ignored = patterns.check_file(name).include
        if is_ignored is not None:
            return is_ignored
    return False
