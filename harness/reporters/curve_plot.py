"""Lays out the old and the new side's curve in one plot. A template draws it as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, TypeGuard

from harness.formats.gate import Curve

WIDTH = 420
HEIGHT = 230
# The edges of the area that holds the curves.
LEFT = 66
RIGHT = 405
TOP = 14
BOTTOM = 190
# With more points than this, their dots would hide the line.
MOST_DOTS = 40
# Positive numbers that span more than this factor get a logarithmic axis, so that the small ones show too.
WIDEST_LINEAR_SPAN = 1000
_LARGEST_NUMBER = 1e300


class PlotPoint(NamedTuple):
    x: float
    y: float


class AxisTick(NamedTuple):
    position: float
    label: str


@dataclass(frozen=True)
class PlottedSide:
    """One side's curve. It breaks into several `lines` at the `gaps`, where a number is not finite."""

    lines: list[list[PlotPoint]]
    dots: list[PlotPoint]
    gaps: list[float]


@dataclass(frozen=True)
class CurvePlot:
    old: PlottedSide
    new: PlottedSide
    x_ticks: list[AxisTick]
    y_ticks: list[AxisTick]
    is_logarithmic: bool

    width = WIDTH
    height = HEIGHT
    left = LEFT
    right = RIGHT
    top = TOP
    bottom = BOTTOM


@dataclass(frozen=True)
class _Axis:
    """The range from `low` to `high`, which lies from `start` to `end` in the picture."""

    low: float
    high: float
    start: float
    end: float

    def position(self, number: float) -> float:
        share = (number - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)

    def round_numbers(self, smallest_step: float = 0) -> list[float]:
        """Return a few evenly spaced round numbers of its range."""
        rough_step = (self.high - self.low) / 6
        power = 10.0 ** math.floor(math.log10(rough_step))
        step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= rough_step)
        step = max(step, smallest_step)
        return [count * step for count in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


def plot_of(curve: Curve) -> CurvePlot:
    """Return both sides' curves on the same axes. The first number of each is at 1."""
    numbers = [number for number in (*curve.old, *curve.new) if _is_finite(number)]
    is_logarithmic = bool(numbers) and min(numbers) > 0 and max(numbers) > WIDEST_LINEAR_SPAN * min(numbers)
    old = _heights(curve.old, is_logarithmic=is_logarithmic)
    new = _heights(curve.new, is_logarithmic=is_logarithmic)
    x_axis = _Axis(0.8, max(len(old), len(new), 1) + 0.2, LEFT, RIGHT)
    y_axis = _y_axis([height for height in (*old, *new) if height is not None])

    y_numbers = y_axis.round_numbers(smallest_step=1 if is_logarithmic else 0)
    y_labels = [f"1e{number:.0f}" for number in y_numbers] if is_logarithmic else _distinct_labels(y_numbers)
    return CurvePlot(
        old=_plotted(old, x_axis, y_axis),
        new=_plotted(new, x_axis, y_axis),
        x_ticks=[AxisTick(x_axis.position(number), f"{number:.0f}") for number in x_axis.round_numbers(1)],
        y_ticks=list(map(AxisTick, map(y_axis.position, y_numbers), y_labels)),
        is_logarithmic=is_logarithmic,
    )


def _is_finite(number: float | None) -> TypeGuard[float]:
    return number is not None and abs(number) < _LARGEST_NUMBER


def _heights(numbers: Sequence[float | None], *, is_logarithmic: bool) -> list[float | None]:
    heights: list[float | None] = []
    for number in numbers:
        if not _is_finite(number):
            heights.append(None)
        else:
            heights.append(math.log10(number) if is_logarithmic else number)
    return heights


def _y_axis(heights: Sequence[float]) -> _Axis:
    low = min(heights, default=0)
    high = max(heights, default=1)
    margin = (high - low) / 20
    if margin <= max(abs(high) * 1e-12, 1 / _LARGEST_NUMBER):
        # A flat line goes in the middle.
        margin = max(abs(high) / 10, 1e-9)
    return _Axis(low - margin, high + margin, BOTTOM, TOP)


def _distinct_labels(numbers: Sequence[float]) -> list[str]:
    """Return the numbers with the fewest digits that tell them apart."""
    for digits in range(4, 17):
        labels = [f"{number:.{digits}g}" for number in numbers]
        if len(set(labels)) == len(labels):
            break
    return labels


def _plotted(heights: Sequence[float | None], x_axis: _Axis, y_axis: _Axis) -> PlottedSide:
    points: list[PlotPoint | None] = []
    gaps = []
    for count, height in enumerate(heights, 1):
        if height is None:
            points.append(None)
            gaps.append(x_axis.position(count))
        else:
            points.append(PlotPoint(x_axis.position(count), y_axis.position(height)))
    runs = groupby(points, key=lambda point: point is not None)
    lines = [list(filter(None, run)) for has_points, run in runs if has_points]
    dots = [point for line in lines for point in line if len(line) == 1 or len(heights) <= MOST_DOTS]
    return PlottedSide(lines, dots, gaps)
