"""Whether one part of a value differs between the sides, beyond how it differs between runs. Pure."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from harness.guest.watch.blocks import noise_of
from harness.guest.watch.events import DIGESTS, FORM, LAYOUT, NUMBER, OPAQUE, STATISTIC, SUMS, TEXT
from harness.guest.watch.texts import numbers_of, words_of

# A random number differs when it is this many times the old side's range outside that range,
FAR = 2
# and by this share of its size.
LEAST_SHARE = 0.05
Leaf = Sequence[Any]


@dataclass(frozen=True)
class Gap:
    """One that is not `steady` is of a random value. One `of_form` has the same values."""

    steady: bool
    of_form: bool = False
    # The nearest runs of the two sides are close, as those of a value with a long tail may be by chance.
    is_narrow: bool = False


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: float

    def same(self, one: Leaf, other: Leaf) -> bool:
        (kind, first), (other_kind, second) = one, other
        if one == other or kind != other_kind:
            return one == other
        if kind in (NUMBER, STATISTIC):
            return self._close(first, second)
        if kind in (TEXT, OPAQUE):
            pairs = zip(numbers_of(first), numbers_of(second), strict=False)
            return words_of(first) == words_of(second) and all(self._close(*pair) for pair in pairs)
        return kind == SUMS and first_block_apart(one, other) is None

    def steady(self, leaves: Sequence[Leaf]) -> bool:
        return all(self.same(leaves[0], one) for one in leaves[1:])

    def gap(self, old: Sequence[Leaf], new: Sequence[Leaf]) -> Gap | None:
        """Each has the leaf of each run."""
        if any(self.same(before, after) for before in old for after in new):
            return None
        kinds, steady = {kind for kind, _ in (*old, *new)}, self.steady(old) and self.steady(new)
        before, after = ([content for _, content in side] for side in (old, new))
        if kinds in ({NUMBER}, {STATISTIC}):
            return self._gap_of_numbers(before, after, is_rough=STATISTIC in kinds)
        if kinds <= {TEXT, OPAQUE}:
            words = [{tuple(words_of(one)) for one in side} for side in (before, after)]
            if len(words[0]) > 1 or len(words[1]) > 1:
                return None
            if words[0] != words[1]:
                return Gap(steady=True, of_form=OPAQUE in kinds)
            columns = (zip(*map(numbers_of, side), strict=True) for side in (before, after))
            gaps = filter(None, (self._gap_of_numbers(*pair) for pair in zip(*columns, strict=True)))
            return max(gaps, key=lambda one: one.steady, default=None)
        if kinds & {FORM, OPAQUE}:
            return Gap(steady=True, of_form=True) if steady else None
        # A number that has become an array, say, has whatever its value.
        other_kind = {kind for kind, _ in old}.isdisjoint(kind for kind, _ in new)
        return Gap(steady=True) if steady or (other_kind and LAYOUT in kinds) else None

    def _close(self, one: float | None, other: float | None) -> bool:
        if one is None or other is None or one != one or other != other:
            return _is_missing(one) and _is_missing(other)
        if isinstance(one, int) and isinstance(other, int):
            return one == other
        return one == other or (math.isfinite(one) and abs(one - other) <= self.atol + self.rtol * abs(one))

    def _gap_of_numbers(self, old: Sequence[Any], new: Sequence[Any], is_rough: bool = False) -> Gap | None:
        if any(self._close(before, after) for before in old for after in new):
            return None
        steady = all(self._close(side[0], one) for side in (old, new) for one in side) and not is_rough
        finite = [[not _is_missing(one) and math.isfinite(one) for one in side] for side in (old, new)]
        if not all(map(all, finite)):
            return Gap(steady) if len(set(finite[0])) == len(set(finite[1])) == 1 else None
        low, high, middle = min(old), max(old), statistics.median(new)
        if min(new) <= high and max(new) >= low:
            return None
        least = 0 if steady else LEAST_SHARE * max(abs(low), abs(high), abs(middle))
        if max(middle - high, low - middle) <= max(FAR * (high - low), least):
            return None
        between = max(min(new) - high, low - max(new))
        return Gap(steady, is_narrow=not steady and between < FAR * FAR * (high - low))


def first_block_apart(one: Leaf, other: Leaf) -> range | None:
    """The items of two large values among which they first differ."""
    (step, first), (other_step, second) = one[1], other[1]
    noise = noise_of(step) if one[0] != DIGESTS else 0
    apart = [abs(before - after) > noise for before, after in zip(first, second, strict=False)]
    apart.append(step != other_step or len(first) != len(second))
    return range(apart.index(True) * step, (apart.index(True) + 1) * step) if True in apart else None


def _is_missing(number: float | None) -> bool:
    return number is None or number != number
