"""A long sequence as a bounded number of blocks, in which one changed item still shows.

Each number is put on a scale on which the tolerance is about 1, and gets a weight of either sign. So
differences within the tolerance mostly cancel in a block's sum, and a changed or moved number does not.
"""

from __future__ import annotations

import math
import struct
import zlib
from typing import Any, Sequence

from .events import DIGESTS, STATISTIC, SUMS, Leaves
from .texts import numbers_of, words_of

MOST_BLOCKS, SMALLEST_BLOCK = 1024, 16
_AT_ONCE = 2**18
_GOLDEN = (math.sqrt(5) - 1) / 2
# On the scale before it is divided by rtol, no finite number comes near these.
_MISSING, _INFINITE = 2000.0, 1000.0


def noise_of(step: int) -> float:
    """How far the sums of two blocks that agree may be apart."""
    return 2 * math.sqrt(step)


class Blocks:
    def __init__(self, rtol: float, atol: float) -> None:
        self._rtol = max(rtol, 1e-11)
        self._unit = max(atol, 1e-30) / self._rtol

    def of_items(self, path: str, items: Sequence[Any]) -> Leaves:
        """Each is a number, None or a text, whose own numbers have the tolerance too."""
        step, sums, words, exact = _step(len(items)), [], [], []
        numbers = [one for one in items if not isinstance(one, str)]
        integers = bool(numbers) and all(isinstance(one, int) for one in numbers)
        for start in range(0, len(items), step):
            total, digest, whole = 0.0, 0, 0
            for at, item in enumerate(items[start : start + step], start):
                if isinstance(item, str):
                    digest = zlib.crc32(ascii(words_of(item)).encode(), digest)
                    for offset, one in enumerate(numbers_of(item)):
                        total += _weight(at + 7 * offset) * self._scaled(one)
                else:
                    total += _weight(at) * self._scaled(item)
                    whole = zlib.crc32(struct.pack("<Q", item % 2**64), whole) if integers else 0
            sums.append(total)
            words.append(digest)
            exact.append(whole)
        finite = [one for one in numbers if one is not None and abs(one) < 1e150]
        totals = (len(finite), math.fsum(finite), math.fsum(one * one for one in finite))
        found = _leaves(path, step, sums, exact if integers else None, len(numbers), *totals)
        return {**found, f"{path} words": [DIGESTS, [step, words]]}

    def of_array(self, path: str, array: Any, np: Any) -> Leaves:
        """The same as `of_items` gives for its numbers, in bounded memory."""
        step, sums, exact, integers = _step(array.size), [], [], array.dtype.kind in "biu"
        count, total, squares = 0, 0.0, 0.0
        at_once = max(_AT_ONCE // step, 1) * step
        flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
        with np.errstate(all="ignore"):
            for start in range(0, array.size, at_once):
                part = flat[start : start + at_once]
                floats, starts = part.astype("float64"), range(0, len(part), step)
                scaled = np.clip(np.arcsinh(floats / self._unit), -_INFINITE, _INFINITE)
                scaled[np.isnan(scaled)] = _MISSING
                turns = np.arange(start, start + len(part)) * _GOLDEN
                turns -= np.floor(turns) + 0.5
                scaled *= turns + np.copysign(0.5, turns)
                sums += (np.add.reduceat(scaled, starts) / self._rtol).tolist()
                if integers:
                    whole = part.astype("<u8")
                    exact += [zlib.crc32(whole[at : at + step].tobytes()) for at in starts]
                finite = floats[np.abs(floats) < 1e150]
                count, total = count + finite.size, total + float(finite.sum())
                squares += float((finite * finite).sum())
        found = _leaves(path, step, sums, exact if integers else None, array.size, count, total, squares)
        return {**found, f"{path} words": [DIGESTS, [step, [0] * len(sums)]]}

    def _scaled(self, number: float | None) -> float:
        if number is None or number != number:
            return _MISSING / self._rtol
        return max(-_INFINITE, min(_INFINITE, math.asinh(number / self._unit))) / self._rtol


def _step(size: int) -> int:
    return max(SMALLEST_BLOCK, -(-size // MOST_BLOCKS))


def _weight(at: int) -> float:
    turn = at * _GOLDEN % 1 - 0.5
    return turn + math.copysign(0.5, turn)


def _leaves(
    path: str,
    step: int,
    sums: list[float],
    exact: list[int] | None,
    size: int,
    finite: int,
    total: float,
    squares: float,
) -> Leaves:
    found: Leaves = {f"{path} numbers": [SUMS, [step, [round(one, 1) for one in sums]]]}
    if exact:
        found[f"{path} integers"] = [DIGESTS, [step, exact]]
    if size:
        found[f"{path}, in its share of missing numbers,"] = [STATISTIC, 1 - finite / size]
    if finite:
        found[f"{path}, on average,"] = [STATISTIC, total / finite]
        found[f"{path}, in its root mean square,"] = [STATISTIC, math.sqrt(squares / finite)]
    return found
