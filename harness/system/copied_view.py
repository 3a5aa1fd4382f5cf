"""A view made by copying, for containers and for systems without overlays."""

import os
import shutil
import stat
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from harness.system.threads import check_interrupted
from harness.system.view import View, entries_below

# How much a copy holds beyond the team's code, where the rest can be linked safely.
COPIED_BYTES = 200 * 2**20
# The same, where nothing protects a linked file, so that the rest is withheld.
COPIED_BYTES_UNPROTECTED = 2 * 2**30
# A folder outside the repository with more entries than this is linked as a whole.
MOST_ENTRIES_OUTSIDE = 20_000
_CODE_SUFFIXES = (".py", ".ipynb", ".toml", ".cfg", ".ini")
_NOT_COPIED = (".tox", ".nox")
_LINKED_WHOLE = ("node_modules",)


def copied_view(folder: Path, roots: Sequence[Path], left_out: Collection[Path], *, protected: bool) -> View:
    """Copy the roots, and what their symbolic links lead to, into a new view.

    What does not fit is linked if the real files are `protected` from the view's jobs, and else withheld.
    """
    (folder / "home").mkdir(parents=True, exist_ok=True)
    copier = _Copier(View(folder, roots), {*left_out, folder.parent}, protected=protected)
    copier.make_folders()
    copier.copy_files()
    view = replace(copier.view, links=copier.links)
    if not protected:
        return replace(view, withheld=copier.not_copied)
    for path in copier.not_copied:
        view.stored_path(path).symlink_to(path)
    return replace(view, linked=copier.not_copied)


class _Copier:
    """Fills a view's folder. Its trees are the roots, and the folders outside them that links lead to."""

    def __init__(self, view: View, left_out: Collection[Path], *, protected: bool) -> None:
        self.view = view
        self.links: dict[Path, Path] = {}
        self.not_copied: list[Path] = []
        self._left_out = left_out
        self._protected = protected
        self._trees = list(view.roots)
        self._file_sizes: dict[Path, int] = {}

    def make_folders(self) -> None:
        """Make the copy's folders and links, and find its files."""
        linked_whole = _LINKED_WHOLE if self._protected else ()
        # Links add to the trees while this goes through them.
        for tree in self._trees:
            self.view.stored_path(tree).mkdir(parents=True, exist_ok=True)
            for path, status in entries_below(tree, self._left_out, (*_NOT_COPIED, *linked_whole)):
                if stat.S_ISLNK(status.st_mode):
                    self._copy_link(path)
                elif path.name in linked_whole:
                    self.not_copied.append(path)
                elif stat.S_ISDIR(status.st_mode) and path.name not in _NOT_COPIED:
                    self.view.stored_path(path).mkdir(exist_ok=True)
                elif stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK):
                    self._file_sizes[path] = status.st_size

    def copy_files(self) -> None:
        """Copy all code, then the smallest folders, so that what is left is a data set."""
        folder_sizes = Counter[Path]()
        for path, size in self._file_sizes.items():
            folder_sizes[path.parent] += size
        room = COPIED_BYTES if self._protected else COPIED_BYTES_UNPROTECTED
        smallest_first = sorted(
            self._file_sizes, key=lambda file: (folder_sizes[file.parent], self._file_sizes[file])
        )
        for path in smallest_first:
            check_interrupted()
            if path.suffix in _CODE_SUFFIXES:
                shutil.copy2(path, self.view.stored_path(path))
            elif self._file_sizes[path] <= room:
                shutil.copy2(path, self.view.stored_path(path))
                room -= self._file_sizes[path]
            else:
                self.not_copied.append(path)

    def _copy_link(self, link: Path) -> None:
        """Make the link lead to the copy of its target."""
        copy = self.view.stored_path(link)
        if os.path.lexists(copy):
            return
        target = Path(os.path.normpath(link.parent / os.readlink(link)))
        if not self._is_in_a_tree(target):
            target = Path(os.path.realpath(link))
        if self._is_in_a_tree(target) or self._add_target(target, link):
            copy.symlink_to(os.path.relpath(target, link.parent))
        else:
            self.not_copied.append(link)

    def _add_target(self, target: Path, link: Path) -> bool:
        """Make a place outside the trees part of the copy, and return whether that is possible."""
        if os.path.isdir(target):
            if _has_too_many_entries(target):
                return False
            self._trees.append(target)
        elif os.path.isfile(target) and os.access(target, os.R_OK):
            # A program, such as a virtual environment's Python, finds its other files from its own path.
            if self._protected and os.access(target, os.X_OK):
                return False
            self._file_sizes[target] = target.stat().st_size
        elif os.path.exists(target):
            return False
        self.view.stored_path(target).parent.mkdir(parents=True, exist_ok=True)
        self.links.setdefault(target, link)
        return True

    def _is_in_a_tree(self, path: Path) -> bool:
        return any(path.is_relative_to(tree) for tree in self._trees)


def _has_too_many_entries(folder: Path) -> bool:
    entries_past_the_limit = islice(entries_below(folder), MOST_ENTRIES_OUTSIDE, None)
    return any(entries_past_the_limit)
