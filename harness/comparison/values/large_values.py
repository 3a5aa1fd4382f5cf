"""Compares values that are too large for an event: by their blocks' sums, or by their files in the store."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from harness.comparison.values.tolerance import Tolerance
from harness.guest.watch.blocks import allowed_block_distance

# One number that is beyond the tolerance moves its block's sum by twice this, or more.
SMALLEST_TRACE = 0.25
_NUMBERS_AT_ONCE = 2**20


class Blocks(NamedTuple):
    """The content of a leaf that sums up a large value."""

    items_per_block: int
    # For each block, its sum or its digest.
    totals: Sequence[float]
    # For a result: the name of the file that gets all of its numbers, if there is room for that.
    file: str | None = None


def have_same_numbers(old: Blocks, new: Blocks, tolerance: Tolerance) -> bool:
    """Compare number by number where that is possible, and by the blocks' sums where it is not."""
    if not old.file or not new.file:
        return _largest_distance(old, new) <= allowed_block_distance(old.items_per_block)
    if _is_stored(old, tolerance.store) and _is_stored(new, tolerance.store):
        old_file = tolerance.store / old.file
        new_file = tolerance.store / new.file
        return _are_all_close(old_file, new_file, tolerance.rtol, tolerance.atol)
    return _largest_distance(old, new) < SMALLEST_TRACE


def differ_beyond_doubt(old: Blocks, new: Blocks, store: Path) -> bool:
    """Return whether two values that were not found to be the same are known to differ."""
    if _largest_distance(old, new) > allowed_block_distance(old.items_per_block):
        return True
    return _is_stored(old, store) and _is_stored(new, store)


def first_differing_items(old: Blocks, new: Blocks, *, are_digests: bool) -> range:
    """Return the items of the block in which two values first differ clearly, or else differ most."""
    noise = 0 if are_digests else allowed_block_distance(old.items_per_block)
    distances = [abs(before - after) for before, after in zip(old.totals, new.totals, strict=False)]
    clear_blocks = [index for index, distance in enumerate(distances) if distance > noise]
    if clear_blocks:
        block = clear_blocks[0]
    elif distances:
        block = distances.index(max(distances))
    else:
        block = 0
    first_item = block * old.items_per_block
    return range(first_item, first_item + old.items_per_block)


def differ_in_a_steady_byte(old_files: Sequence[str], new_files: Sequence[str], store: Path) -> bool:
    """Return whether, at some position of these files, each side always has a byte of its own."""
    import numpy

    paths = [store / name for name in (*old_files, *new_files)]
    size = paths[0].stat().st_size
    if any(path.stat().st_size != size for path in paths):
        return False
    for offset in range(0, size, _NUMBERS_AT_ONCE):
        # It has a row for each run.
        table = numpy.stack([numpy.fromfile(path, "u1", _NUMBERS_AT_ONCE, offset=offset) for path in paths])
        old = table[: len(old_files)]
        new = table[len(old_files) :]
        is_steady = (old == old[0]).all(axis=0) & (new == new[0]).all(axis=0)
        if (is_steady & (old[0] != new[0])).any():
            return True
    return False


def _is_stored(blocks: Blocks, store: Path) -> bool:
    if not blocks.file:
        return False
    return (store / blocks.file).exists()


def _largest_distance(old: Blocks, new: Blocks) -> float:
    if old.items_per_block != new.items_per_block or len(old.totals) != len(new.totals):
        return math.inf
    distances = (abs(before - after) for before, after in zip(old.totals, new.totals, strict=True))
    return max(distances, default=0)


@functools.lru_cache(maxsize=4096)
def _are_all_close(old: Path, new: Path, rtol: float, atol: float) -> bool:
    """Compare two files of numbers. Their names are digests, so an answer stays true."""
    import numpy

    if old.stat().st_size != new.stat().st_size:
        return False
    with old.open("rb") as old_file, new.open("rb") as new_file, numpy.errstate(all="ignore"):
        while True:
            old_numbers = numpy.fromfile(old_file, count=_NUMBERS_AT_ONCE)
            new_numbers = numpy.fromfile(new_file, count=_NUMBERS_AT_ONCE)
            if old_numbers.size == 0:
                return True
            if not numpy.allclose(new_numbers, old_numbers, rtol, atol, equal_nan=True):
                return False
