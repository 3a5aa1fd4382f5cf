"""Splits a text into its words and its numbers, and masks the run's own folders in it."""

from __future__ import annotations

import re
from typing import Mapping

# Digits after a leading zero are a code, such as a postcode, and no number.
_NUMBER = re.compile(r"(?<![\w.])[-+]?(?!0\d+(?![\d.]))(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\d.]*_)")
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

    def masked(self, text: str) -> str:
        for original, stand_in in self._replacements:
            text = text.replace(original, stand_in)
        return text


def without_numpy_types(text: str) -> str:
    """Remove the names of NumPy's types, since NumPy 2 prints `np.float32(1.0)` for `1.0`."""
    return _DTYPE.sub("", _NUMPY_SCALAR.sub(_bare_scalar, text))


def _bare_scalar(match: re.Match[str]) -> str:
    return match[1] or match[2] or ""


def words_of(text: str) -> list[str]:
    """Return what stands before, between and after the text's numbers.

    Padding depends on the numbers, and so is left out of a text that has any.
    """
    parts = _NUMBER.split(text)
    if len(parts) == 1:
        return parts
    return list(map(without_padding, parts))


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
