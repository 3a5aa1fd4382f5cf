"""A place in a team's code, as a value."""

from dataclasses import dataclass
from pathlib import PurePath


@dataclass(frozen=True)
class Location:
    """A file, a line of it, or a span that starts on that line.

    `path` starts at the folder in which the team runs its code, so it is the same on every side. In a
    notebook, `line` counts from the top of `cell`. Lines and cells count from 1, and columns from 0, as in
    Python's syntax trees.
    """

    path: PurePath
    line: int | None = None
    cell: int | None = None
    column: int | None = None
    end_column: int | None = None

    def whole_line(self) -> "Location":
        """Return the same place without its columns."""
        return Location(self.path, self.line, self.cell)
