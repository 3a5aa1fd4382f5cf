"""Tells whose code a frame runs: the team's, a library's, or Python's own."""

from __future__ import annotations

import os
import sys
from types import FrameType
from typing import Iterator, NamedTuple, Sequence

from .events import PRINTED, Site

_STANDARD_PREFIXES = (os.path.dirname(os.__file__) + os.sep, "<frozen ")
_WATCHER_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Caller(NamedTuple):
    """The code on whose behalf a frame acts."""

    # The team's innermost line on the stack.
    site: Site | None
    # The package that this line called, if it is a library that acts.
    library: str | None
    # The modules of the standard library that the call went through.
    standard_modules: frozenset[str]

    @property
    def is_the_team(self) -> bool:
        return self.site is not None and self.library is None


class _CompiledUnit(NamedTuple):
    """One of the team's files, or one cell of a notebook."""

    file: str
    cell: int | None = None
    # For each line of a cell's compiled code, the line in the cell.
    cell_lines: Sequence[int] = ()


class OwnCode:
    """The team's code: the files below the `roots`, named relative to `start_folder`."""

    def __init__(self, roots: Sequence[str], start_folder: str) -> None:
        self._roots = tuple(os.path.join(root, "") for root in roots)
        self._start_folder = start_folder
        # The key is the name under which code was compiled. None stands for code that is not the team's.
        self._units: dict[str, _CompiledUnit | None] = {}
        self._sites: dict[tuple[str, int], Site] = {}

    def name_of(self, path: str) -> str:
        """Return the name that the harness knows this file by."""
        return os.path.relpath(os.path.realpath(path), self._start_folder)

    def is_own(self, path: str) -> bool:
        """Return whether this file is the team's, and no part of an environment in the team's folder."""
        real_path = os.path.realpath(path)
        return (
            real_path.startswith(self._roots)
            and "-packages/" not in real_path
            and not real_path.startswith((sys.base_prefix + "/lib/", sys.prefix + "/"))
        )

    def add_unit(self, filename: str, file: str, cell: int | None, cell_lines: Sequence[int]) -> None:
        """Note which of the team's files or cells is compiled under `filename`."""
        self._units[filename] = _CompiledUnit(file, cell, cell_lines)
        self._sites.clear()

    def site_at(self, filename: str, line: int) -> Site | None:
        """Return the site of what this line prints, or None if the line is not the team's.

        Every caller gets the same object, and so must not change it.
        """
        if filename not in self._units:
            self._units[filename] = self._find_unit(filename)
        unit = self._units[filename]
        if unit is None:
            return None
        site = self._sites.get((filename, line))
        if site is None:
            line_in_unit = line_in_cell(line, unit.cell_lines)
            site = Site(PRINTED, unit.file, unit.cell, line_in_unit, -1, line_in_unit)
            self._sites[filename, line] = site
        return site

    def site_of(self, frame: FrameType) -> Site | None:
        """Return the site of the line that this frame is running, or None if it is not the team's."""
        filename = frame.f_code.co_filename
        if filename in ("<string>", "<stdin>") and frame.f_back is None:
            return Site(PRINTED, "python -c", None, 1, -1, 1)
        return self.site_at(filename, frame.f_lineno or 1)

    def caller(self, frame: FrameType | None) -> Caller:
        """Return on whose behalf this frame acts."""
        library = None
        standard_modules: set[str] = set()
        for outer_frame in frames_outwards(frame):
            site = self.site_of(outer_frame)
            if site:
                return Caller(site, library, frozenset(standard_modules))
            package = str(outer_frame.f_globals.get("__name__")).partition(".")[0]
            filename = outer_frame.f_code.co_filename
            if is_standard(filename):
                standard_modules.add(package)
            elif not filename.startswith((_WATCHER_FOLDER, "<")) and not package.startswith("_repro_"):
                library = package
        return Caller(None, library, frozenset(standard_modules))

    def is_called_back(self, frame: FrameType | None) -> bool:
        """Return whether the team's code called other code on the way to this frame."""
        are_own = [self.site_of(outer_frame) is not None for outer_frame in frames_outwards(frame)]
        return any(
            outer_is_own and not inner_is_own for inner_is_own, outer_is_own in zip(are_own, are_own[1:])
        )

    def _find_unit(self, filename: str) -> _CompiledUnit | None:
        if os.path.isfile(filename) and not is_the_watchers(filename) and self.is_own(filename):
            return _CompiledUnit(self.name_of(filename))
        return None


def is_the_watchers(filename: str) -> bool:
    """Return whether this file belongs to the watcher itself."""
    return filename.startswith(_WATCHER_FOLDER)


def is_standard(filename: str) -> bool:
    """Return whether this file belongs to the standard library."""
    return filename.startswith(_STANDARD_PREFIXES) and "-packages/" not in filename


def line_in_cell(line: int, cell_lines: Sequence[int]) -> int:
    """Map a line of compiled code to the line in its cell. In a file, `cell_lines` is empty."""
    if not cell_lines:
        return line
    return cell_lines[min(line, len(cell_lines)) - 1]


def frames_outwards(frame: FrameType | None) -> Iterator[FrameType]:
    """Yield a frame, and then each of its callers."""
    while frame:
        yield frame
        frame = frame.f_back
