"""Finds the team's own modules as Python would, and so tells them from packages of the same names."""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.analysis.imports.statements import ImportUse


class ModuleHome(NamedTuple):
    """The team's folder in which an import finds its module."""

    folder: Path
    # Whether the module is found there even where an installed package has the same name.
    is_certain: bool


class OwnModules:
    """The team's files, as modules.

    `scripts` are the files that are run by their paths. `importable` are the folders that come after the
    installed packages on Python's path.
    """

    def __init__(
        self,
        files: Collection[Path],
        scripts: set[Path],
        importable: Sequence[Path],
        uses: Iterable[ImportUse],
    ) -> None:
        self._files = files
        self._scripts = scripts
        self._importable = importable
        self._names = {part.removesuffix(".py") for path in files for part in path.parts}
        parents = {path.parent for path in files}
        self._folders = {folder for parent in parents for folder in (parent, *parent.parents)}
        self._files_by_stem: dict[str, Path] = {}
        # Packages come last, since one wins over a module of the same name.
        for path in sorted(files, key=lambda path: path.stem == "__init__"):
            if path.suffix == ".py":
                module = path.parent if path.stem == "__init__" else path
                self._files_by_stem[str(module).removesuffix(".py")] = path
        self._namespaces = self._imported_folders(uses)
        self._search_paths: dict[Path, list[Path]] = {}
        self._tops: dict[Path, Path] = {}

    def file_at(self, stem: Path) -> Path | None:
        """Return the file of the module whose path, without a suffix, is `stem`."""
        return self._files_by_stem.get(str(stem))

    def has_module(self, stem: Path) -> bool:
        """Return whether the team has a module, or a folder of them, at this path without a suffix."""
        return stem in self._folders or self.file_at(stem) is not None

    def home_of(self, importer: Path, level: int, parts: Sequence[str]) -> ModuleHome | None:
        """Return where a file's import finds a module of the team's, or None if it finds none."""
        if level:
            return ModuleHome(importer.parents[min(level, len(importer.parents)) - 1], is_certain=True)
        if parts[0] not in self._names:
            return None
        folders = self._search_path(importer)
        first_folder = folders[0]
        for folder in folders:
            files = self.files_along(folder, parts)
            # A file does not import itself.
            if files and files != [importer]:
                # A folder without __init__.py gives way to a package.
                is_certain = folder == first_folder and bool(self.files_along(folder, parts[:1]))
                return ModuleHome(folder, is_certain)
        return None

    def files_along(self, folder: Path, parts: Sequence[str]) -> list[Path]:
        """Return the files that run when a dotted name is imported from this folder, the outermost first."""
        files = []
        stem = str(folder).removesuffix(os.sep)
        for part in parts:
            stem = f"{stem}{os.sep}{part}"
            if stem in self._files_by_stem:
                files.append(self._files_by_stem[stem])
        return files

    def files_run_before(self, file: Path) -> list[Path]:
        """Return a test's conftest.py files, and the __init__.py files of a module's packages."""
        earlier: list[Path] = []
        if file.name.startswith("test_") or file.stem.endswith("_test"):
            earlier += [folder / "conftest.py" for folder in reversed(file.parents)]
        if file not in self._scripts:
            top = self._first_on_the_path(file)
            earlier += self.files_along(top, file.parent.relative_to(top).parts)
        return [path for path in earlier if path in self._files and path != file]

    def _search_path(self, importer: Path) -> list[Path]:
        """Return the team's folders in which a file's imports are looked for, in their order."""
        if importer not in self._search_paths:
            folders = [self._first_on_the_path(importer)]
            if importer in self._scripts or importer.parent / "__init__.py" not in self._files:
                folders.append(importer.parent)
            folders += [folder for folder in self._importable if not self._is_package(folder)]
            self._search_paths[importer] = folders
        return self._search_paths[importer]

    def _imported_folders(self, uses: Iterable[ImportUse]) -> set[Path]:
        """Return the folders that are imported by name, which makes them packages without an __init__.py."""
        dotted_names = {tuple(str(use.imported).split(".")) for use in uses if not use.level}
        folders: set[Path] = set()
        for top in self._importable:
            found = [parts for parts in dotted_names if self.files_along(top, parts)]
            outer_names = {parts[:length] for parts in found for length in range(1, len(parts))}
            folders.update(top.joinpath(*parts) for parts in outer_names)
        return folders

    def _first_on_the_path(self, file: Path) -> Path:
        """Return the folder that is first on Python's path when this file runs."""
        if file.suffix != ".py":
            return file.parent
        parent = file.parent
        if parent not in self._tops:
            self._tops[parent] = next(
                (folder for folder in file.parents if not self._is_package(folder)), parent
            )
        return self._tops[parent]

    def _is_package(self, folder: Path) -> bool:
        return folder / "__init__.py" in self._files or folder in self._namespaces
