"""Turns the places that the recorder reports into locations."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from harness.core.location import Location
from harness.guest.watch.events import Place, Site

# A `Place`, or the list that stands for one in an event.
RecordedPlace = Sequence[Any]


def location_of_place(recorded: RecordedPlace) -> Location:
    """Return the location of a whole line, or of a whole program."""
    place = Place(*recorded)
    return Location(PurePath(place.file), place.line, place.cell)


def location_of_site(site: Site) -> Location:
    """Return where a site starts, with its column if that is known."""
    # The stack gives only a line, and IPython may have moved a cell's line, as by dropping `%time`.
    if site.column < 0 or site.cell is not None:
        return location_of_place(site.place)
    return Location(PurePath(site.file), site.line, column=site.column)
