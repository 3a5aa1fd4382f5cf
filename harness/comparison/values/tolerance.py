"""Decides when two numbers or two words are the same, and when two sets of runs lie apart."""

import math
import re
import statistics
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from harness.analysis.edits.file_endings import has_a_new_ending
from harness.guest.watch.texts import numbers_of, words_of

# A random number differs when it lies outside the old side's range by this many times that range,
RANGES_APART = 2
# and by this share of its size.
LEAST_SHARE_APART = 0.05
# A gap is narrow if the nearest runs of the two sides are fewer than this many such ranges apart.
RANGES_IN_A_WIDE_GAP = 4
_LIKE_A_NUMBER = re.compile(r"\d+(\.\d+)?")
Answer = TypeVar("Answer")


class Excerpt(NamedTuple):
    """The first lines at which two texts part. A line that a side lacks is None."""

    line_number: int
    old: str | None
    new: str | None


@dataclass(frozen=True)
class Gap:
    """The way in which one part of a value differs between the sides."""

    # Whether the runs of each side agree among themselves. Otherwise the value is random.
    is_steady: bool
    # Whether the values are the same, and only their type or their printed form differs.
    is_only_in_form: bool = False
    # Whether the sides' nearest runs are close, as those of a value with a long tail may be by chance.
    is_narrow: bool = False
    # Why the gate cannot tell whether the values differ, though something does.
    doubt: str = ""

    # For a text: where it differs.
    excerpt: Excerpt | None = None
    # For a text: whether its words differ, and not only its numbers.
    is_in_words: bool = False
    # For a text: whether the same column of some line varies between runs.
    is_in_a_random_column: bool = False


class VersionChange(NamedTuple):
    """A package's version on each side, as a program may print it."""

    package: str
    old: str
    new: str


@dataclass(frozen=True)
class Tolerance:
    """The differences between the sides that do not count, and what is needed to check for them."""

    rtol: float
    atol: float
    # The folder with the programs' written files, and with the numbers of their large values.
    store: Path
    version_changes: Sequence[VersionChange] = ()
    # The endings that an edit has given to the names of files.
    new_endings: Collection[str] = ()
    # An edit may lose a seed, and so make a steady number a random one.
    has_an_edit: bool = False
    # What has been found out about long texts, which are compared again after each further run.
    known_answers: dict[Hashable, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    def answer_once(self, question: Hashable, find_out: Callable[[], Answer]) -> Answer:
        """Return the answer to a question that depends on nothing but its own values and this tolerance."""
        if question not in self.known_answers:
            self.known_answers[question] = find_out()
        answer: Answer = self.known_answers[question]
        return answer

    def are_close(self, old: float | None, new: float | None) -> bool:
        """Return whether two numbers count as the same. Integers must be equal, and None is like NaN."""
        # Only NaN differs from itself.
        if old is None or new is None or old != old or new != new:
            return _is_missing(old) and _is_missing(new)
        if old == new:
            return True
        if isinstance(old, int) and isinstance(new, int):
            return False
        return math.isfinite(old) and abs(old - new) <= self.atol + self.rtol * abs(old)

    def is_same_text(self, old: str, new: str) -> bool:
        """Return whether the words of two texts are equal, and their numbers close."""
        if old == new:
            return True
        if words_of(old) != words_of(new):
            return self._differ_in_endings(old.split(), new.split())
        return all(map(self.are_close, numbers_of(old), numbers_of(new)))

    def is_a_new_version(self, old: str, new: str, context: str) -> bool:
        """Return whether two words differ only by a package's old and new version.

        A version such as 2.0 may as well be a result, unless the `context` says what it is.
        """
        for change in self.version_changes:
            if change.old not in old:
                continue
            is_named = change.package in context.lower() or "version" in context.lower()
            if is_named or not _LIKE_A_NUMBER.fullmatch(change.old):
                whole_old_version = rf"(?<![\d.]){re.escape(change.old)}(?!\.?\d)"
                if re.sub(whole_old_version, change.new, old) == new:
                    return True
        return False

    def gap_of_numbers(self, old: Sequence[Any], new: Sequence[Any], *, is_rough: bool = False) -> Gap | None:
        """Return how one number of each run sets the sides apart, or None if it does not.

        A number that `is_rough` is the average of a random value, and so is never steady.
        """
        if any(self.are_close(before, after) for before in old for after in new):
            return None
        is_steady = not is_rough and self._do_runs_agree(old) and self._do_runs_agree(new)
        if self.has_an_edit and not is_rough and len(old) > 1 and len(set(old)) == 1:
            return Gap(is_steady=is_steady)
        if all(map(_is_finite, [*old, *new])):
            return _gap_of_ranges(old, new, is_steady=is_steady)
        if _is_finite_only_at_times(old) or _is_finite_only_at_times(new):
            return None
        return Gap(is_steady=is_steady)

    def _differ_in_endings(self, old: Sequence[str], new: Sequence[str]) -> bool:
        """Return whether two lists of words differ only in names of files that have got a new ending."""
        if old == new or len(old) != len(new):
            return False
        return all(
            was == now or has_a_new_ending(was, now, self.new_endings)
            for was, now in zip(old, new, strict=True)
        )

    def _do_runs_agree(self, numbers: Sequence[Any]) -> bool:
        return all(self.are_close(numbers[0], number) for number in numbers)


def _gap_of_ranges(old: Sequence[float], new: Sequence[float], *, is_steady: bool) -> Gap | None:
    """Return a gap if the new side's numbers lie well outside the range of the old side's."""
    old_lowest = min(old)
    old_highest = max(old)
    if min(new) <= old_highest and max(new) >= old_lowest:
        return None

    old_range = old_highest - old_lowest
    new_median = statistics.median(new)
    least_distance = RANGES_APART * old_range
    if not is_steady:
        size = max(abs(old_lowest), abs(old_highest), abs(new_median))
        least_distance = max(least_distance, LEAST_SHARE_APART * size)
    if max(new_median - old_highest, old_lowest - new_median) <= least_distance:
        return None

    distance_of_nearest_runs = max(min(new) - old_highest, old_lowest - max(new))
    is_narrow = not is_steady and distance_of_nearest_runs < RANGES_IN_A_WIDE_GAP * old_range
    return Gap(is_steady=is_steady, is_narrow=is_narrow)


def _is_missing(number: float | None) -> bool:
    return number is None or number != number


def _is_finite(number: float | None) -> bool:
    return number is not None and math.isfinite(number)


def _is_finite_only_at_times(numbers: Sequence[float | None]) -> bool:
    return any(map(_is_finite, numbers)) and not all(map(_is_finite, numbers))
