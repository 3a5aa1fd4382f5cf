"""Text as its words and its numbers, without the run's own folders."""

from __future__ import annotations

import re
from typing import Mapping

# Digits after a leading zero are a code, such as a postcode, and no number.
_NUMBER = re.compile(r"(?<![\w.])[-+]?(?!0\d+(?![\d.]))(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\d.]*_)")
_NUMPY_SCALAR = re.compile(
    r"\b(?:np|numpy)\.(?:(?:u?int|float|complex|str_|bytes_)\d*\(([^()]*)\)|(True|False)_)"
)
_TYPE = re.compile(r",\s*dtype=[\w'<>|.]+")
# A tab divides columns, and so is no padding.
_PADDING = re.compile(r"[^\S\t]+")


class Masks:
    """Replaces exact texts, such as this run's own folders. Nothing is masked for how it looks."""

    def __init__(self, stand_ins: Mapping[str, str]) -> None:
        self._stand_ins = sorted(stand_ins.items(), key=lambda pair: -len(pair[0]))

    def masked(self, text: str) -> str:
        for own, stand_in in self._stand_ins:
            text = text.replace(own, stand_in)
        return text


def without_types(text: str) -> str:
    """NumPy 2 prints `np.float32(1.0)` for `1.0`."""
    return _TYPE.sub("", _NUMPY_SCALAR.sub(lambda found: found[1] or found[2] or "", text))


def number_in(text: str) -> float:
    """Raises ValueError. Python refuses to read a very long integer."""
    return int(text) if text.lstrip("+-").isdigit() and len(text) < 100 else float(text)


def words_of(text: str) -> list[str]:
    """What stands before, between and after its numbers. Padding depends on the numbers, and is left out."""
    parts = _NUMBER.split(text)
    return list(map(without_padding, parts)) if parts[1:] else parts


def without_padding(text: str) -> str:
    return _PADDING.sub(" ", text).strip(" ")


def numbers_of(text: str) -> list[float]:
    return list(map(number_in, _NUMBER.findall(text)))
