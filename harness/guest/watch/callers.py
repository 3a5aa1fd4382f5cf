"""Telling whose code a frame runs: the team's, a library's, or Python's own."""

from __future__ import annotations

import os
import sys
from types import FrameType
from typing import Iterator, NamedTuple, Sequence

from .events import PRINTED, Site

_PYTHONS_OWN = (os.path.dirname(os.__file__) + os.sep, "<frozen ")
_THE_WATCHERS = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Caller(NamedTuple):
    """`site` is the team's innermost line. `library` is the package that this line called, if one acts.

    `standard` has the modules of Python's own that the call went through.
    """

    site: Site | None
    library: str | None
    standard: frozenset[str]

    @property
    def is_the_team(self) -> bool:
        return self.site is not None and self.library is None


class OwnCode:
    """The files below the `roots`. Their names start from the folder `start`."""

    def __init__(self, roots: Sequence[str], start: str) -> None:
        self._roots = tuple(os.path.join(root, "") for root in roots)
        self._start = start
        # By the name under which code was compiled: its file, its cell and the cell's line numbers.
        self._units: dict[str, tuple[str, int | None, Sequence[int]] | None] = {}

    def name_of(self, path: str) -> str:
        return os.path.relpath(os.path.realpath(path), self._start)

    def is_own(self, path: str) -> bool:
        real = os.path.realpath(path)
        return (
            real.startswith(self._roots)
            and "-packages/" not in real
            and not real.startswith((sys.base_prefix + "/lib/", sys.prefix + "/"))
        )

    def add_unit(self, filename: str, file: str, cell: int | None, lines: Sequence[int]) -> None:
        self._units[filename] = (file, cell, lines)

    def site_at(self, filename: str, line: int) -> Site | None:
        """Return the site of what this line prints, or None if it is not the team's."""
        if filename not in self._units:
            is_own = (
                os.path.isfile(filename) and not filename.startswith(_THE_WATCHERS) and self.is_own(filename)
            )
            self._units[filename] = (self.name_of(filename), None, ()) if is_own else None
        unit = self._units[filename]
        if unit is None:
            return None
        file, cell, lines = unit
        line = lines[min(line, len(lines)) - 1] if lines else line
        return Site(PRINTED, file, cell, line, -1, line)

    def site_of(self, frame: FrameType) -> Site | None:
        filename = frame.f_code.co_filename
        if filename in ("<string>", "<stdin>") and frame.f_back is None:
            return Site(PRINTED, "python -c", None, 1, -1, 1)
        return self.site_at(filename, frame.f_lineno or 1)

    def caller(self, frame: FrameType | None) -> Caller:
        """Return on whose behalf this frame acts."""
        library = None
        standard: set[str] = set()
        for outer in frames(frame):
            site = self.site_of(outer)
            if site:
                return Caller(site, library, frozenset(standard))
            package = str(outer.f_globals.get("__name__")).partition(".")[0]
            if is_standard(outer.f_code.co_filename):
                standard.add(package)
            elif not outer.f_code.co_filename.startswith((_THE_WATCHERS, "<")) and not package.startswith(
                "_repro_"
            ):
                library = package
        return Caller(None, library, frozenset(standard))

    def is_called_back(self, frame: FrameType | None) -> bool:
        """Return whether other code lies between two of the team's frames."""
        owners = [self.site_of(outer) is not None for outer in frames(frame)]
        return any(outer and not inner for inner, outer in zip(owners, owners[1:]))


def is_standard(filename: str) -> bool:
    return filename.startswith(_PYTHONS_OWN) and "-packages/" not in filename


def frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back
