"""Splits a text into its words and its numbers, and masks the run's own folders in it."""

from __future__ import annotations

import re
from typing import Mapping, Sequence

# Digits after a leading zero are a code, such as a postcode, and no number.
_NUMBER = re.compile(r"(?<![\w.])[-+]?(?!0\d+(?![\d.]))(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\d.]*_)")
# The same as a group, after a look at one character, which is all that most positions need.
_NUMBER_AS_A_GROUP = re.compile(rf"(?=[-+.\d])({_NUMBER.pattern})")
# Unicode reserves these two for a program's own use.
_END_OF_A_TEXT = "\uffff"
_IN_PLACE_OF_A_NUMBER = "\ufffe"
_NUMPY_SCALAR = re.compile(
    r"\b(?:np|numpy)\.(?:(?:u?int|float|complex|str_|bytes_)\d*\(([^()]*)\)|(True|False)_)"
)
_DTYPE = re.compile(r",\s*dtype=[\w'<>|.]+")
# A tab divides columns, and so is no padding.
_PADDING = re.compile(r"[^\S\t]+")


class Masks:
    """Replaces exact texts, such as this run's own folders. Nothing is masked for how it looks."""

    def __init__(self, stand_ins: Mapping[str, str]) -> None:
        longest_first = sorted(stand_ins, key=len, reverse=True)
        self._replacements = [(original, stand_ins[original]) for original in longest_first]
        self._shortest = min(map(len, stand_ins), default=0)

    def masked(self, text: str) -> str:
        if len(text) < self._shortest:
            return text
        for original, stand_in in self._replacements:
            text = text.replace(original, stand_in)
        return text


def without_numpy_types(text: str) -> str:
    """Remove the names of NumPy's types, since NumPy 2 prints `np.float32(1.0)` for `1.0`."""
    # Looking for a word takes a fraction of the time of a pattern.
    if "np." in text or "numpy." in text:
        text = _NUMPY_SCALAR.sub(_bare_scalar, text)
    if "dtype=" in text:
        return _DTYPE.sub("", text)
    return text


def _bare_scalar(match: re.Match[str]) -> str:
    return match[1] or match[2] or ""


def words_of(text: str) -> list[str]:
    """Return what stands before, between and after the text's numbers.

    Padding depends on the numbers, and so is left out of a text that has any.
    """
    return _unpadded(_NUMBER.split(text))


def _unpadded(words: list[str]) -> list[str]:
    if len(words) == 1:
        return words
    return list(map(without_padding, words))


def words_and_numbers_of(texts: Sequence[str]) -> tuple[str, list[float]]:
    """Return the words of all these texts as one text, and all of their numbers.

    That is `words_of` and `numbers_of` for each, in one pass.
    """
    parts = _NUMBER_AS_A_GROUP.split(_END_OF_A_TEXT.join(texts))
    forms = _IN_PLACE_OF_A_NUMBER.join(parts[::2]).split(_END_OF_A_TEXT)
    # Many texts differ only in their numbers.
    unpadded = {
        form: _IN_PLACE_OF_A_NUMBER.join(_unpadded(form.split(_IN_PLACE_OF_A_NUMBER))) for form in set(forms)
    }
    return _END_OF_A_TEXT.join(map(unpadded.__getitem__, forms)), list(map(float, parts[1::2]))


def without_padding(text: str) -> str:
    """Reduce each run of white space to one space, and remove it at both ends. Tabs stay."""
    return _PADDING.sub(" ", text).strip(" ")


def numbers_of(text: str) -> list[float]:
    """Return the numbers that are written in the text, in order."""
    return list(map(_parse_number, _NUMBER.findall(text)))


def _parse_number(text: str) -> float:
    # Python refuses to read a very long integer.
    if text.lstrip("+-").isdigit() and len(text) < 100:
        return int(text)
    return float(text)
