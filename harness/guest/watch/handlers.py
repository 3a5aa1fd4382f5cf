"""Tells whether anything further up the stack may handle an exception, which is then no failure."""

from __future__ import annotations

import builtins
from collections import defaultdict
from types import FrameType
from typing import NamedTuple

from .callers import OwnCode, frames_outwards, is_the_watchers
from .events import Site


class Handler(NamedTuple):
    """The lines that a `try` or a `with` of the team's covers."""

    file: str
    cell: int | None
    first_line: int
    last_line: int
    # The names of the classes that it catches, or None if it may catch any.
    caught: tuple[str, ...] | None

    def may_catch(self, failure: BaseException) -> bool:
        if self.caught is None:
            return True
        # Any other name may stand for a class of this failure.
        classes = [getattr(builtins, name, BaseException) for name in self.caught]
        return any(not isinstance(cls, type) or isinstance(failure, cls) for cls in classes)


class Handlers:
    """The team's handlers, and those of them and of libraries that were seen to let a failure through."""

    def __init__(self, own_code: OwnCode) -> None:
        self._own_code = own_code
        self._by_unit: dict[tuple[str, int | None], list[Handler]] = defaultdict(list)
        self._lets_through: set[object] = set()

    def add(self, handler: Handler) -> None:
        self._by_unit[handler.file, handler.cell].append(handler)

    def may_handle(self, failure: BaseException, frame: FrameType) -> bool:
        """Return whether this frame or one of its callers may handle the failure."""
        return not self._around(failure, frame) <= self._lets_through

    def note_fatal(self, failure: BaseException, frame: FrameType) -> None:
        """Note that this frame and its callers let the failure through, as an earlier run has shown."""
        self._lets_through |= self._around(failure, frame)

    def _around(self, failure: BaseException, frame: FrameType) -> set[object]:
        """Return what may handle the failure. A library counts where the team's code has called it."""
        found: set[object] = set()
        library_code: set[object] = set()
        for outer_frame in frames_outwards(frame):
            site = self._own_code.site_of(outer_frame)
            filename = outer_frame.f_code.co_filename
            if site:
                found |= library_code
                found.update((handler, type(failure)) for handler in self._covering(site, failure))
            elif not is_the_watchers(filename) and not filename.startswith("<frozen importlib"):
                library_code.add(outer_frame.f_code)
        return found

    def _covering(self, site: Site, failure: BaseException) -> list[Handler]:
        return [
            handler
            for handler in self._by_unit[site.file, site.cell]
            if handler.first_line <= site.line <= handler.last_line and handler.may_catch(failure)
        ]
