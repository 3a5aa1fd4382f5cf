"""A copy of a team's project, in which its own tool changes the dependency files.

uv, Poetry, PDM and Pipenv write several files one after another, and some of them in place. On a copy, it
does not matter where they fail or are killed.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from uv import find_uv_bin

from harness.backends.host import scratch_folder
from harness.core.errors import SetupError
from harness.depfiles.interface import Upgrade
from harness.depfiles.origin import Origin
from harness.depfiles.reading import DeclaredSide, format_of
from harness.system.files import real_path
from harness.system.replacing import FileChange
from harness.system.source_files import files_below, is_foreign_folder, repository_of
from harness.system.tools import run_tool

PROJECT_FILES = ("pyproject.toml", "Pipfile", "pixi.toml")
_TOOLS_FILES = (*PROJECT_FILES, "uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pixi.lock")
# A tool may build a project to learn its version or its requirements, and a build may write to these.
_SOURCE_SUFFIXES = (".py", ".toml", ".cfg", ".in", ".md", ".rst")
_TOOLS_STATE = (".pdm-python",)
_LEFT_BY_TOOLS = re.compile(r"__pycache__|__pypackages__|\.pixi|\.pdm-build|\.eggs|.*\.egg-info")
# The tools then make their environments in the copy, and these go with it.
_TOOL_VARIABLES = {
    "POETRY_VIRTUALENVS_IN_PROJECT": "true",
    "PDM_VENV_IN_PROJECT": "true",
    "PIPENV_VENV_IN_PROJECT": "1",
    "PIXI_NO_INSTALL": "true",
}
# These would lead a tool back to the real project.
_PLACE_VARIABLES = ("UV_PROJECT", "UV_WORKING_DIR", "PDM_PROJECT", "PIPENV_PIPFILE", "PIXI_PROJECT_MANIFEST")
_UPWARD_PATH = re.compile(rb"""(?<![\w.])(?:\.\./)+[^"'\s]*""")


def dependency_files(declared: DeclaredSide) -> list[Path]:
    """Return the files that an upgrade of this side may change, whether or not they exist."""
    folders = [declared.path.parent, declared.here, *declared.listing.projects]
    beside = [folder / name for folder in folders for name in _TOOLS_FILES]
    return list(dict.fromkeys([declared.path, *declared.listing.files, *beside]))


class ToolCopy:
    """The team's folders, each at its whole path below `top`, so that relative paths lead where they did.

    Folders with source or dependency files are made anew, with copies of those. All else is a link.
    """

    def __init__(self, declared: DeclaredSide, top: Path, python: Path) -> None:
        self._origin = declared.origin
        self._top = top
        self._python = python
        self._here = declared.here
        # The content of each dependency file when the copy was made.
        self._before: dict[Path, bytes] = {}
        dependency_paths = dependency_files(declared)
        self._dependency_files = set(map(_in_its_real_folder, dependency_paths))
        sources = set(map(_in_its_real_folder, _source_files(declared)))
        self._folders = _real_folders_above([*dependency_paths, *sources])
        for folder in sorted(self._folders):
            self._fill(folder, sources)

    def copy_of(self, path: Path) -> Path:
        """Return the place in the copy that stands for an absolute path."""
        return self._top / path.relative_to("/")

    def make(self, upgrade: Upgrade) -> None:
        """Run the commands with which the tool makes this upgrade."""
        listing = replace(upgrade.listing, projects=list(map(self.copy_of, upgrade.listing.projects)))
        if listing.fork:
            listing.fork = replace(listing.fork, project=self.copy_of(listing.fork.project))
        in_the_copy = replace(
            upgrade,
            here=self.copy_of(self._here),
            file=self.copy_of(upgrade.file),
            origin=Origin(),
            listing=listing,
            locks_only=True,
        )
        commands = format_of(listing).commands(in_the_copy)
        for command in commands or ():
            self.run(command, self._here)

    def run(self, command: str, folder: Path) -> None:
        """Run a command in the copy of that folder, with the team's own uv if it has one."""
        # The copy has no environment from which a tool could take its Python.
        programs = [os.environ.get("PATH", os.defpath), Path(find_uv_bin()).parent, self._python.parent]
        variables = {
            "PIPENV_DEFAULT_PYTHON_VERSION": str(self._python),
            **os.environ,
            **_TOOL_VARIABLES,
            "PATH": os.pathsep.join(map(str, programs)),
        }
        for name in _PLACE_VARIABLES:
            if os.path.isabs(variables.get(name, "")):
                variables[name] = str(self.copy_of(Path(variables[name])))
        try:
            run_tool(f"run `{command}`", ["bash", "-c", command], self.copy_of(folder), variables)
        except SetupError as failure:
            top = str(self._top)
            raise SetupError(str(failure).replace(top, ""), failure.transcript.replace(top, "")) from None

    def changes(self) -> list[FileChange]:
        """Return what the tool has done to the dependency files so far."""
        changes = []
        for path in sorted({*self._before, *self._dependency_files}):
            copy = self.copy_of(path)
            if not copy.is_file():
                continue
            content = copy.read_bytes()
            if content != self._before.get(path):
                # An edit since the search began counts as one since the copy was made.
                before = self._origin.contents.get(real_path(path), self._before.get(path))
                changes.append(FileChange(path, before, self._for_the_real_place(content, path.parent)))
        return changes

    def _fill(self, folder: Path, sources: Collection[Path]) -> None:
        """Make the folder in the copy. What a tool may change is copied, and the rest is linked."""
        self.copy_of(folder).mkdir(exist_ok=True)
        is_a_project = any(os.path.exists(folder / name) for name in (*PROJECT_FILES, "setup.py"))
        for path in _list_folder(folder, self._dependency_files):
            if (
                path in self._folders
                or path == self._top
                or _is_left_by_a_tool(path, in_a_project=is_a_project)
            ):
                continue
            if real_path(path) in self._folders:
                self.copy_of(path).symlink_to(self.copy_of(real_path(path)))
            elif not os.path.isfile(path) or not os.access(path, os.R_OK):
                self.copy_of(path).symlink_to(path)
            elif path in self._dependency_files or path.name in _TOOLS_FILES:
                self._before[path] = path.read_bytes()
                self.copy_of(path).write_bytes(self._before[path])
            elif path in sources or path.name in _TOOLS_STATE:
                shutil.copyfile(path, self.copy_of(path))
            else:
                self.copy_of(path).symlink_to(path)

    def _for_the_real_place(self, content: bytes, folder: Path) -> bytes:
        """Return the content without paths into the copy, or from the copy out to a real file."""

        def from_the_real_folder(match: re.Match[bytes]) -> bytes:
            target = Path(os.path.normpath(self.copy_of(folder) / os.fsdecode(match[0])))
            if target.is_relative_to(self._top):
                return match[0]
            return os.fsencode(os.path.relpath(target, folder))

        return _UPWARD_PATH.sub(from_the_real_folder, content).replace(bytes(self._top), b"")


@contextlib.contextmanager
def tool_copy(declared: DeclaredSide, python: Path) -> Iterator[ToolCopy]:
    """Make a copy around this side's file. `python` is for a tool that finds no other."""
    with scratch_folder() as top:
        try:
            copy = ToolCopy(declared, real_path(Path(top)), python)
        except OSError as failure:
            raise SetupError(f"no copy of the project could be made in {top}: {failure.strerror}") from None
        yield copy


def _in_its_real_folder(path: Path) -> Path:
    return real_path(path.parent) / path.name


def _real_folders_above(paths: Collection[Path]) -> set[Path]:
    """Return every existing folder above these paths with its links resolved, and every folder above that."""
    folders = {folder for path in paths for folder in path.parents}
    real_folders = {real_path(folder) for folder in folders if os.path.isdir(folder)}
    return real_folders.union(*(folder.parents for folder in real_folders))


def _source_files(declared: DeclaredSide) -> set[Path]:
    """Return the files of the team's projects that a build may write to."""
    roots = set(declared.listing.projects)
    for folder in (declared.here, declared.path.parent):
        # A repository of the user's settings is no project's.
        repository = repository_of(folder)
        roots.add(folder if repository == Path.home() else repository)
    sources = set()
    for root in roots:
        if not any(parent in roots for parent in root.parents):
            for path, is_ignored in files_below(root, (), lambda *_: None):
                # A build writes files such as _version.py, which git is told to ignore.
                if path.suffix == ".py" or (path.suffix in _SOURCE_SUFFIXES and not is_ignored):
                    sources.add(path)
    return sources


def _list_folder(folder: Path, known: Collection[Path]) -> list[Path]:
    try:
        return list(folder.iterdir())
    except PermissionError:
        # A folder above the project may let one through without listing itself.
        return [path for path in known if path.parent == folder and os.path.exists(path)]


def _is_left_by_a_tool(path: Path, *, in_a_project: bool) -> bool:
    """Return whether a tool would write into this folder if the copy had a link to it."""
    if _LEFT_BY_TOOLS.fullmatch(path.name):
        return True
    if path.name == ".git":
        # A project's version may come from its history.
        return False
    return in_a_project and os.path.isdir(path) and (path.name == "build" or is_foreign_folder(path))
