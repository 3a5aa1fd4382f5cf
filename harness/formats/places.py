"""A location as the text that reports store and show, such as `train.py:9`."""

import re
from pathlib import PurePath

from harness.core.location import Location

_PLACE = re.compile(
    r"(?P<path>.+?)(?::(?P<line>\d+)|, cell (?P<cell>\d+), line (?P<cell_line>\d+))?", re.DOTALL
)


def place_text(location: Location) -> str:
    """Return the text of a location, which leaves out its columns."""
    if location.line is None:
        return str(location.path)
    if location.cell is None:
        return f"{location.path}:{location.line}"
    return f"{location.path}, cell {location.cell}, line {location.line}"


def read_place(text: str) -> Location:
    """Return the location that a stored report names with this text."""
    match = _PLACE.fullmatch(text)
    assert match, "any text that is not empty is at least a path"
    path = PurePath(match["path"])
    if match["cell"]:
        return Location(path, int(match["cell_line"]), int(match["cell"]))
    if match["line"]:
        return Location(path, int(match["line"]))
    return Location(path)
