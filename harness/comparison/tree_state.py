"""A digest of all the files that a side's code finds in the team's folders."""

import os
import stat
from collections.abc import Collection
from pathlib import Path

from harness.comparison.layout import Layout
from harness.core.text import digest
from harness.system.digests import file_digest
from harness.system.view import entries_below

MOST_ENTRIES = 20_000
# A small file goes by its content, since an edit replaces it by its copy from the last commit.
LARGEST_READ = 2**18


def tree_state(layout: Layout, left_out: Collection[Path]) -> str | None:
    """Return a digest that changes with any file of the layout's tree, or None if there are too many."""
    tree = layout.tree
    states: dict[str, object] = {}
    unseen = {*left_out, *layout.environments(), *tree.removed}
    for root in layout.roots:
        for path, _ in entries_below(root, unseen, not_entered=(".git", "__pycache__")):
            states[str(path)] = _state_of(path)
            if len(states) > MOST_ENTRIES:
                return None
    for path in tree.replaced:
        located = tree.located(path)
        states[str(path)] = located and _state_of(located)
    return digest(states)


def file_stamp(path: str | Path) -> list[int] | None:
    """Return what changes when a file is written or replaced, or None if there is no such file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_ino, status.st_size, status.st_mtime_ns]


def _state_of(path: Path) -> object:
    try:
        status = path.stat()
        if stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_READ:
            return file_digest(path)
    except OSError:
        return None
    if stat.S_ISDIR(status.st_mode) and not path.is_symlink():
        return "a folder"
    return file_stamp(path)
