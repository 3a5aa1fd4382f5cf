"""The team's own files, as one side has them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from harness.core.text import digest
from harness.formats.gate import THE_FOLDER

# Linux gives up after as many links that lead to one another.
_MOST_LINKS = 40


@dataclass(frozen=True)
class SourceTree:
    """A side's source: what is on disk, but for the files that are `replaced` or `removed`.

    The team's commands run in `folder`, and every path that the team typed, and every location, starts there.
    """

    folder: Path
    # What --from-source would take to name it, and its commit if it is one.
    name: str = THE_FOLDER
    commit: str | None = None
    # For each file that the disk lacks or has otherwise, a file or link elsewhere that stands in for it.
    replaced: Mapping[Path, Path] = field(default_factory=dict)
    # The files and folders of the disk that it lacks.
    removed: frozenset[Path] = frozenset()
    # The contents of the side's dependency files. They go on top of all else, and are no code.
    dependency_files: Mapping[Path, bytes] = field(default_factory=dict)

    @cached_property
    def code_key(self) -> str:
        """A digest that is the same for trees that differ only in their `dependency_files`."""
        replaced = {str(path): str(stand_in) for path, stand_in in self.replaced.items()}
        return digest(str(self.folder), replaced, sorted(map(str, self.removed)))

    def with_dependency_files(self, files: Mapping[Path, bytes]) -> "SourceTree":
        """Return the tree in which these dependency files have these contents."""
        return replace(self, dependency_files={**self.dependency_files, **files})

    def with_file_of_the_disk(self, path: Path) -> "SourceTree":
        """Return the tree that has this file as it is on disk."""
        return replace(self, replaced={**self.replaced, path: path.resolve()})

    def located(self, path: Path) -> Path | None:
        """Return the file on this machine that has the content of this path, or None if the tree lacks it."""
        for _ in range(_MOST_LINKS):
            stand_in = self.replaced.get(path)
            if stand_in is None:
                return path if os.path.isfile(path) and not self._is_removed(path) else None
            if not stand_in.is_symlink():
                return stand_in
            path = Path(os.path.normpath(path.parent / os.readlink(stand_in)))
        return None

    def is_file(self, path: Path) -> bool:
        return self.located(path) is not None

    def is_folder(self, path: Path) -> bool:
        return path in self._restored_folders or (os.path.isdir(path) and not self._is_removed(path))

    def read(self, path: Path) -> bytes:
        """Return a file's content, or nothing if the tree lacks it. Raises OSError."""
        located = self.located(path)
        return located.read_bytes() if located else b""

    def _is_removed(self, path: Path) -> bool:
        return bool(self.removed) and not self.removed.isdisjoint([path, *path.parents])

    @cached_property
    def _restored_folders(self) -> frozenset[Path]:
        return frozenset(folder for path in self.replaced for folder in path.parents)
