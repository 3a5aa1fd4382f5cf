"""Finds the series of numbers that a page plots for a difference, such as a training's losses."""

import math
from collections.abc import Iterator, Sequence

from harness.comparison.values.data_flow import DataFlow
from harness.comparison.values.locations import location_of_site
from harness.comparison.values.outcome import Difference
from harness.comparison.values.recording import Execution, Recording
from harness.formats.gate import Curve
from harness.formats.places import place_text
from harness.guest.watch.events import NUMBER, Site

MOST_CURVES = 2
FEWEST_POINTS = 2


def curves_behind(result: Difference, origin: Difference, old: Recording, new: Recording) -> list[Curve]:
    """Return the losses of each training that leads to the result, or else the series of its origin."""
    curves: list[Curve] = []
    flow = DataFlow(new.sites)
    names = {*flow.names_behind([result.site]), *result.site.names}
    # A port may have moved a training to another line, so they pair by their order.
    for before, (key, after) in zip(old.losses.values(), new.losses.items(), strict=False):
        site = new.sites[key]
        if before != after and not names.isdisjoint([*site.names, *site.reads]):
            curves.append(_curve(site, "loss", before, after))
    curves = curves or list(_series_of(origin, old, new)) or list(_series_of(result, old, new))
    return [curve for curve in curves if len(curve.old) >= FEWEST_POINTS][:MOST_CURVES]


def _series_of(difference: Difference, old: Recording, new: Recording) -> Iterator[Curve]:
    """Yield the curve of a float that its line has worked out several times."""
    site = difference.site
    # The recorder labels a printed value by its position.
    labels = [difference.label]
    if difference.label in site.labels:
        labels.append(str(site.labels.index(difference.label)))
    for label in labels:
        before = _floats_in(old.executions.get(site.key, []), label, difference.path)
        after = _floats_in(new.executions.get(site.key, []), label, difference.path)
        if len(before) > FEWEST_POINTS and after:
            yield _curve(site, difference.label, before, after)


def _floats_in(executions: Sequence[Execution], label: str, path: str) -> list[float]:
    leaves = [execution.values.get(label, {}).get(path, [None, None]) for execution in executions]
    return [content for kind, content in leaves if kind == NUMBER and isinstance(content, float)]


def _curve(site: Site, label: str, old: Sequence[float], new: Sequence[float]) -> Curve:
    return Curve(place=place_text(location_of_site(site)), label=label, old=_points(old), new=_points(new))


def _points(numbers: Sequence[float]) -> list[float | None]:
    return [number if math.isfinite(number) else None for number in numbers]
