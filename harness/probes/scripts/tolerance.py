"""When two numbers or two words are the same, and when two sets of runs are apart. Pure."""

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from harness.guest.watch.texts import numbers_of, words_of

# A random number differs when it is this many times the old side's range outside that range,
FAR = 2
# and by this share of its size.
LEAST_SHARE = 0.05
_LIKE_A_NUMBER = re.compile(r"\d+(\.\d+)?")


class Excerpt(NamedTuple):
    """The first lines at which two texts part. One that a side lacks is None."""

    number: int
    old: str | None
    new: str | None


@dataclass(frozen=True)
class Gap:
    """One that is not `steady` is of a random value. One `of_form` has the same values."""

    steady: bool
    of_form: bool = False
    # The nearest runs of the two sides are close, as those of a value with a long tail may be by chance.
    is_narrow: bool = False
    # Why the gate cannot tell whether the values differ, though something does.
    doubt: str = ""
    # For a text: where it differs, whether that is in its words, and whether its like varies between runs.
    excerpt: Excerpt | None = None
    in_words: bool = False
    among_random: bool = False


class VersionChange(NamedTuple):
    package: str
    old: str
    new: str


@dataclass(frozen=True)
class Tolerance:
    """`versions` are those that differ between the sides. `store` has the files of large values' numbers."""

    rtol: float
    atol: float
    versions: Sequence[VersionChange] = ()
    store: Path = Path()

    def close(self, old: float | None, new: float | None) -> bool:
        if old is None or new is None or old != old or new != new:
            return _is_missing(old) and _is_missing(new)
        if isinstance(old, int) and isinstance(new, int):
            return old == new
        return old == new or (math.isfinite(old) and abs(old - new) <= self.atol + self.rtol * abs(old))

    def same_text(self, old: str, new: str) -> bool:
        """Return whether the words are equal, and the numbers close."""
        if old == new:
            return True
        pairs = zip(numbers_of(old), numbers_of(new), strict=False)
        return words_of(old) == words_of(new) and all(self.close(*pair) for pair in pairs)

    def is_a_new_version(self, old: str, new: str, context: str) -> bool:
        """Return whether two words differ only by a package's old and new version.

        A version such as 2.0 may as well be a result, unless the `context` says what it is.
        """
        for package, before, after in self.versions:
            is_named = package in context.lower() or "version" in context.lower()
            if before in old and (is_named or not _LIKE_A_NUMBER.fullmatch(before)):
                pattern = rf"(?<![\d.]){re.escape(before)}(?!\.?\d)"
                if re.sub(pattern, after, old) == new:
                    return True
        return False

    def gap_of_numbers(self, old: Sequence[Any], new: Sequence[Any], is_rough: bool = False) -> Gap | None:
        """Return how one number of each run sets the sides apart. A rough one is a random value's average."""
        if any(self.close(before, after) for before in old for after in new):
            return None
        steady = all(self.close(side[0], number) for side in (old, new) for number in side) and not is_rough
        finite = [
            [not _is_missing(number) and math.isfinite(number) for number in side] for side in (old, new)
        ]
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


def _is_missing(number: float | None) -> bool:
    return number is None or number != number
