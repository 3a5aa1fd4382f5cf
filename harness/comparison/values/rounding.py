"""Tells quickly whether many lines differ only in the last digits of their numbers."""

import operator
import re
from collections.abc import Sequence
from itertools import compress

from harness.comparison.values.tolerance import Tolerance

# What stands around the numbers of a table, of JSON or of a log. None of these can be a part of a number.
_SEPARATORS = "\n\t,;:=|()[]{}\"'"
# Digits after a leading zero are a code, and no number.
_FLOAT = r"[-+]?+(?!0[0-9])[0-9]++(?:\.[0-9]++(?:[eE][-+]?+[0-9]++)?+|[eE][-+]?+[0-9]++)"
_FLOATS = re.compile(rf"(?:{_FLOAT} )*+")


def differ_only_by_rounding(old: Sequence[str], new: Sequence[str], tolerance: Tolerance) -> bool:
    """Return whether all that differs in these lines are floats that stand alone, and are close.

    If so, each pair is the same text for the tolerance. If not, it may be all the same.
    """
    old_cells = _cells_of(old)
    new_cells = _cells_of(new)
    if len(old_cells) != len(new_cells):
        return False
    differs = list(map(operator.ne, old_cells, new_cells))
    old_cells = list(compress(old_cells, differs))
    new_cells = list(compress(new_cells, differs))
    if not _FLOATS.fullmatch(" ".join([*old_cells, *new_cells, ""])):
        return False
    return all(map(tolerance.are_close, map(float, old_cells), map(float, new_cells)))


def _cells_of(lines: Sequence[str]) -> list[str]:
    """Split the lines at each space and around each separator, which is a cell of its own."""
    text = "\n".join(lines)
    for separator in _SEPARATORS:
        text = text.replace(separator, f" {separator} ")
    return text.split(" ")
