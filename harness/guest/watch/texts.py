"""Text without what differs from run to run, or from release to release, and means nothing."""

from __future__ import annotations

import os
import re
import time
from typing import Sequence

_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\d.]*_)")
_NUMPY_SCALAR = re.compile(
    r"\b(?:np|numpy)\.(?:(?:u?int|float|complex|str_|bytes_)\d*\(([^()]*)\)|(True|False)_)"
)
_TYPE = re.compile(r",\s*dtype=[\w'<>|.]+")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?")
_VERSION = r"(?<![\d.])(?:(?:0|[1-9]\d?)\.){2}(?:0|[1-9]\d?)(?:(?:a|b|rc|\.post|\.dev)\d+|\+\w+)*(?!\.?\d)"
_SPACING = re.compile(r"\s+")
_DAY_FORMATS = ("%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%d %b %Y", "%b %d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y")


class Masks:
    """`folders` are this run's own."""

    def __init__(self, folders: Sequence[str]) -> None:
        days = sorted({time.strftime(one) for one in _DAY_FORMATS})
        self._today = re.compile("|".join(map(re.escape, days)))
        paths = "|".join(map(re.escape, sorted({"/tmp", *folders}, key=len, reverse=True)))
        self._here = os.getcwd()
        self._varying = re.compile(
            rf"\b0x[0-9a-f]{{6,}}|(?<![\w.])(?:{paths})/[^\s'\",;)]*|\bpid[=: ]+\d+|{_VERSION}"
        )

    def masked(self, text: str) -> str:
        text = self._varying.sub("…", text.replace(self._here, "."))
        # Other times of day are data.
        return _TIME_OF_DAY.sub("…", self._today.sub("…", text)) if self._today.search(text) else text

    def masked_name(self, name: str) -> str:
        """A file may be named after the moment of its run, or get a random name."""
        dated = self._today.search(name)
        name = re.sub(r"\d", "0", name) if dated else name
        return re.sub(r"(?<![0-9a-f])(?=[a-f-]*\d)[0-9a-f-]{10,}(?![0-9a-f])", "…", self.masked(name))


def without_types(text: str) -> str:
    """NumPy 2 prints `np.float32(1.0)` for `1.0`."""
    return _TYPE.sub("", _NUMPY_SCALAR.sub(lambda found: found[1] or found[2] or "", text))


def number_in(text: str) -> float:
    """Raises ValueError. Python refuses to read a very long integer."""
    return int(text) if text.lstrip("+-").isdigit() and len(text) < 100 else float(text)


def words_of(text: str) -> list[str]:
    """What stands before, between and after its numbers. Padding depends on the numbers, and is left out."""
    parts = _NUMBER.split(text)
    return [_SPACING.sub(" ", part).strip() for part in parts] if parts[1:] else parts


def numbers_of(text: str) -> list[float]:
    return list(map(number_in, _NUMBER.findall(text)))
