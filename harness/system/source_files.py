"""Which files under a team's folder are its own."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from harness.system.git import git, is_in_a_repository

_TOOLS = {
    *(".git", ".hg", ".tox", ".nox", ".eggs", ".ipynb_checkpoints", "__pycache__"),
    *("node_modules", "site-packages", ".repro-written"),
}
# Ignored folders are often data sets, and are only glanced at for models.
IGNORED_ENTRIES = 20_000


def is_foreign_folder(folder: Path) -> bool:
    """A tool's own, or a virtual or conda environment under any name."""
    return folder.name in _TOOLS or any(
        os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta")
    )


def repository_of(folder: Path) -> Path:
    """The top of its git repository, or else the folder itself."""
    return next((one for one in (folder, *folder.parents) if os.path.exists(one / ".git")), folder)


def files_below(
    root: Path, left_out: Collection[Path], unreadable: Callable[[Path, OSError], None]
) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether a .gitignore at or below `root` names it while git does not track it."""
    tracked = tracked_below(root)
    tracked |= {
        folder for parent in {path.parent for path in tracked} for folder in (parent, *parent.parents)
    }
    waiting: deque[tuple[Path, list[tuple[Path, GitIgnoreSpec]], bool]] = deque([(root, [], False)])
    glances, seen = IGNORED_ENTRIES, set()
    while waiting:
        folder, rules, ignored = waiting.popleft()
        theirs = not ignored or folder in tracked
        if (not theirs and glances <= 0) or folder.resolve() in seen:
            continue
        seen.add(folder.resolve())
        try:
            paths = sorted(folder.iterdir())
            if os.path.isfile(folder / ".gitignore"):
                lines = (folder / ".gitignore").read_text("utf-8-sig", "replace").splitlines()
                rules = [(folder, GitIgnoreSpec.from_lines(filter(_is_pattern, lines))), *rules]
        except OSError as failure:
            if theirs:
                unreadable(folder, failure)
            continue
        glances -= 0 if theirs else len(paths)
        for path in paths:
            # os.path's, which are false for a link that leads nowhere or to itself.
            is_folder = os.path.isdir(path)
            hidden = ignored or _is_ignored(path, is_folder, rules)
            if not is_folder and os.path.isfile(path):
                yield path, hidden and path not in tracked
            elif path.is_symlink() and Path(os.path.realpath(path)).is_relative_to(root.resolve()):
                # What it leads to is found under its own name.
                continue
            elif is_folder and path not in left_out and not is_foreign_folder(path):
                waiting.append((path, rules, hidden))


def tracked_below(root: Path) -> set[Path]:
    """Return the files that git tracks. Raise GitError if it cannot read the repository."""
    if not is_in_a_repository(root):
        return set()
    listed = git(root, "ls-files", "-z", "--recurse-submodules")
    return {root / os.fsdecode(name) for name in listed.split(b"\0") if name}


def _is_pattern(line: str) -> bool:
    """git passes over a pattern that it cannot read, such as a folder with Windows' backslash."""
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True


def _is_ignored(path: Path, is_folder: bool, rules: list[tuple[Path, GitIgnoreSpec]]) -> bool:
    for folder, spec in rules:
        verdict = spec.check_file(str(path.relative_to(folder)) + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False
