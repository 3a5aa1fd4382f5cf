"""The lines of a finding's reason, and what a finding takes from them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from harness.comparison.error import Error
from harness.core.location import Location
from harness.formats.gate import Curve, ValuePair


class ReasonLine(NamedTuple):
    """One line of a finding's reason."""

    text: str
    # The team's code that it is about.
    location: Location | None = None
    # For a line about a failure: what the program raised there.
    error: Error | None = None
    # For a line that stands for several: their places.
    further_locations: Sequence[Location] = ()
    # For a line about a difference: what a page shows of it.
    values: ValuePair | None = None
    curves: Sequence[Curve] = ()


def locations_in(lines: Iterable[ReasonLine]) -> list[Location]:
    """Return the first location that these lines have on each line of code."""
    by_line: dict[Location, Location] = {}
    for line in lines:
        for location in filter(None, [line.location, *line.further_locations]):
            by_line.setdefault(location.whole_line(), location)
    return list(by_line.values())


def values_in(lines: Iterable[ReasonLine]) -> list[ValuePair]:
    """Return both sides' texts of the values that these lines are about."""
    return [line.values for line in lines if line.values]


def curves_in(lines: Iterable[ReasonLine]) -> list[Curve]:
    """Return the curves of these lines, each once."""
    curves = {(curve.place, curve.label): curve for line in lines for curve in line.curves}
    return list(curves.values())
