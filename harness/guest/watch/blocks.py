"""Summarises a long sequence as a bounded number of blocks, in which one changed item still shows.

Each number is put on a scale on which the tolerance is about 1, and gets a weight of either sign. So
differences within the tolerance mostly cancel in a block's sum, and a changed or moved number does not.
A small change can still drown in a large block, so all numbers of a result go to a file as well.
"""

from __future__ import annotations

import hashlib
import math
import operator
import zlib
from array import array as Array
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Sequence

from .events import DIGESTS, NUMBERS_FILE_PREFIX, STATISTIC, SUMS, Leaves
from .texts import words_and_numbers_of

MOST_BLOCKS = 1024
SMALLEST_BLOCK = 16
MOST_BYTES_KEPT = 2**30
# An array is read about this many numbers at a time.
_CHUNK_SIZE = 2**18
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
# On the scale before it is divided by rtol, no finite number comes near these.
_MISSING = 2000.0
_INFINITE = 1000.0
# The statistics take a larger number for a missing one, since squares would overflow.
_LARGEST_FINITE = 1e150


def allowed_block_distance(block_size: int) -> float:
    """Return how far the sums of two blocks that agree may be apart."""
    return 2 * math.sqrt(block_size)


@dataclass
class _BlockTotals:
    """What is added up while a sequence is read. Each list has an entry for each block."""

    block_size: int
    weighted_sums: list[float] = field(default_factory=list)
    word_digests: list[int] = field(default_factory=list)
    # Integers must match exactly. This stays empty unless all the numbers are integers.
    integer_digests: list[int] = field(default_factory=list)
    number_count: int = 0
    finite_count: int = 0
    finite_sum: float = 0.0
    sum_of_squares: float = 0.0

    def add_statistics(self, numbers: Sequence[float]) -> None:
        finite = [number for number in numbers if -_LARGEST_FINITE < number < _LARGEST_FINITE]
        self.number_count += len(numbers)
        self.finite_count += len(finite)
        self.finite_sum += math.fsum(finite)
        self.sum_of_squares += sum(map(operator.mul, finite, finite))

    def as_leaves(self, path: str, numbers_file: str | None) -> Leaves:
        rounded_sums = [round(block_sum, 2) for block_sum in self.weighted_sums]
        leaves: Leaves = {f"{path} numbers": [SUMS, [self.block_size, rounded_sums, numbers_file]]}
        if self.integer_digests:
            leaves[f"{path} integers"] = [DIGESTS, [self.block_size, self.integer_digests]]
        if self.number_count:
            missing_share = 1 - self.finite_count / self.number_count
            leaves[f"{path}, in its share of missing numbers,"] = [STATISTIC, missing_share]
        if self.finite_count:
            root_mean_square = math.sqrt(self.sum_of_squares / self.finite_count)
            leaves[f"{path}, on average,"] = [STATISTIC, self.finite_sum / self.finite_count]
            leaves[f"{path}, in its root mean square,"] = [STATISTIC, root_mean_square]
        leaves[f"{path} words"] = [DIGESTS, [self.block_size, self.word_digests]]
        return leaves


class BlockSummariser:
    """Makes the leaves of long sequences for one tolerance, and saves the numbers of results in `folder`."""

    def __init__(self, rtol: float, atol: float, folder: Path) -> None:
        self._folder = folder
        self._bytes_left = MOST_BYTES_KEPT
        self._rtol = max(rtol, 1e-11)
        self._unit = max(atol, 1e-30) / self._rtol

    def of_items(self, path: str, items: Sequence[Any], *, is_a_result: bool) -> Leaves:
        """Return the leaves of a list of numbers, Nones and texts.

        The numbers inside a text have the tolerance too.
        """
        totals = _BlockTotals(_block_size_for(len(items)))
        number_classes = set(map(type, items)) - {str}
        are_integers = bool(number_classes) and number_classes <= {int, bool}
        all_numbers = Array("d")
        for start in range(0, len(items), totals.block_size):
            block = items[start : start + totals.block_size]
            all_numbers += self._add_block(totals, block, start, are_integers=are_integers)

        numbers_file = None
        if is_a_result:
            numbers_file = self._save_numbers(lambda: [all_numbers.tobytes()])
        return totals.as_leaves(path, numbers_file)

    def of_array(self, path: str, array: Any, np: Any, *, is_a_result: bool) -> Leaves:
        """Return the same leaves as `of_items` would for this array's numbers, in bounded memory."""
        totals = _BlockTotals(_block_size_for(array.size), number_count=array.size)
        chunk_size = max(_CHUNK_SIZE // totals.block_size, 1) * totals.block_size
        chunk_starts = range(0, array.size, chunk_size)
        flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
        with np.errstate(all="ignore"):
            for start in chunk_starts:
                self._add_chunk(totals, flat[start : start + chunk_size], start, np)
        totals.word_digests = [0] * len(totals.weighted_sums)

        def chunks_of_doubles() -> Iterator[bytes]:
            for start in chunk_starts:
                yield flat[start : start + chunk_size].astype("float64").tobytes()

        numbers_file = None
        if is_a_result:
            numbers_file = self._save_numbers(chunks_of_doubles)
        return totals.as_leaves(path, numbers_file)

    def _add_block(
        self, totals: _BlockTotals, block: Sequence[Any], start: int, *, are_integers: bool
    ) -> Array[float]:
        """Add one block of items, and return its numbers, followed by those inside its texts."""
        classes = set(map(type, block))
        plain = block
        word_digest = 0
        numbers_in_texts: list[float] = []
        if str in classes:
            plain = [item for item in block if type(item) is not str]
            # The digest also tells where a number stands among the texts.
            texts = [item if type(item) is str else "\0" for item in block]
            words, numbers_in_texts = words_and_numbers_of(texts)
            word_digest = zlib.crc32(words.encode(errors="backslashreplace"))
        if are_integers:
            totals.integer_digests.append(zlib.crc32(Array("Q", [item % 2**64 for item in plain])))
        if type(None) in classes:
            plain = [math.nan if item is None else item for item in plain]

        numbers = Array("d", plain)
        totals.add_statistics(numbers)
        numbers.fromlist(numbers_in_texts)
        totals.weighted_sums.append(self._weighted_sum(numbers, start))
        totals.word_digests.append(word_digest)
        return numbers

    def _weighted_sum(self, numbers: Sequence[float], start: int) -> float:
        """Return the sum of the numbers on the tolerance's scale, each with the weight of its position."""
        weights = _weights_at(range(start, start + len(numbers)))
        scaled = list(map(math.asinh, map(operator.truediv, numbers, repeat(self._unit))))
        if not math.isfinite(sum(scaled)):
            scaled = list(map(_made_finite, scaled))
        return float(sum(map(operator.mul, weights, scaled))) / self._rtol

    def _add_chunk(self, totals: _BlockTotals, chunk: Any, start: int, np: Any) -> None:
        """Add several blocks of an array at once. This is `_weighted_sum`, done by NumPy."""
        block_size = totals.block_size
        block_starts = range(0, len(chunk), block_size)
        floats = chunk.astype("float64")

        scaled = np.clip(np.arcsinh(floats / self._unit), -_INFINITE, _INFINITE)
        scaled[np.isnan(scaled)] = _MISSING
        turns = np.arange(start, start + len(chunk)) * _GOLDEN_RATIO
        turns -= np.floor(turns) + 0.5
        scaled *= turns + np.copysign(0.5, turns)
        totals.weighted_sums += (np.add.reduceat(scaled, block_starts) / self._rtol).tolist()

        if chunk.dtype.kind in "biu":
            integers = chunk.astype("<u8")
            for block_start in block_starts:
                block = integers[block_start : block_start + block_size]
                totals.integer_digests.append(zlib.crc32(block.tobytes()))

        finite = floats[np.abs(floats) < _LARGEST_FINITE]
        totals.finite_count += finite.size
        totals.finite_sum += float(finite.sum())
        totals.sum_of_squares += float((finite * finite).sum())

    def _save_numbers(self, read_chunks: Callable[[], Iterable[bytes]]) -> str:
        """Write the numbers to a file if there is still room, and return its name either way."""
        digest = hashlib.sha1()
        size = 0
        for chunk in read_chunks():
            digest.update(chunk)
            size += len(chunk)
        path = self._folder / f"{NUMBERS_FILE_PREFIX}{digest.hexdigest()}"
        if size <= self._bytes_left and not path.exists():
            self._bytes_left -= size
            with open(path, "wb") as file:
                file.writelines(read_chunks())
        return path.name


def _made_finite(scaled: float) -> float:
    if math.isnan(scaled):
        return _MISSING
    return max(-_INFINITE, min(_INFINITE, scaled))


def _block_size_for(item_count: int) -> int:
    return max(SMALLEST_BLOCK, math.ceil(item_count / MOST_BLOCKS))


def _weights_at(indices: range) -> list[float]:
    """Return weights of either sign and of a size from 0.5 to 1. Neighbours get very different ones."""
    turns = [index * _GOLDEN_RATIO % 1 for index in indices]
    return [turn if turn >= 0.5 else turn - 1 for turn in turns]
