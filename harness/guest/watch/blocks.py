"""A long sequence as a bounded number of blocks, in which one changed item still shows.

Each number is put on a scale on which the tolerance is about 1, and gets a weight of either sign. So
differences within the tolerance mostly cancel in a block's sum, and a changed or moved number does not.
A small change can still drown in a large block, so all numbers of a result go to a file as well.
"""

from __future__ import annotations

import hashlib
import math
import struct
import zlib
from array import array as Array
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Sequence

from .events import ALL_NUMBERS, DIGESTS, STATISTIC, SUMS, Leaves
from .texts import numbers_of, words_of

MOST_BLOCKS, SMALLEST_BLOCK = 1024, 16
MOST_BYTES_KEPT = 2**30
_AT_ONCE = 2**18
_GOLDEN = (math.sqrt(5) - 1) / 2
# On the scale before it is divided by rtol, no finite number comes near these.
_MISSING, _INFINITE = 2000.0, 1000.0


def noise_of(step: int) -> float:
    """How far the sums of two blocks that agree may be apart."""
    return 2 * math.sqrt(step)


class Blocks:
    """`folder` takes the files of numbers."""

    def __init__(self, rtol: float, atol: float, folder: Path) -> None:
        self._folder, self._room = folder, MOST_BYTES_KEPT
        self._rtol = max(rtol, 1e-11)
        self._unit = max(atol, 1e-30) / self._rtol

    def of_items(self, path: str, items: Sequence[Any], is_a_result: bool) -> Leaves:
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
        kept = self._kept(lambda: [_all_numbers(items)]) if is_a_result else None
        found = _leaves(path, step, sums, kept, exact if integers else None, len(numbers), *totals)
        return {**found, f"{path} words": [DIGESTS, [step, words]]}

    def of_array(self, path: str, array: Any, np: Any, is_a_result: bool) -> Leaves:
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

        def parts() -> Iterator[bytes]:
            for start in range(0, array.size, at_once):
                yield flat[start : start + at_once].astype("float64").tobytes()

        kept = self._kept(parts) if is_a_result else None
        found = _leaves(
            path, step, sums, kept, exact if integers else None, array.size, count, total, squares
        )
        return {**found, f"{path} words": [DIGESTS, [step, [0] * len(sums)]]}

    def _kept(self, parts: Callable[[], Iterable[bytes]]) -> str:
        """Return the name of the file for these numbers, which it writes as long as there is room."""
        digest, size = hashlib.sha1(), 0
        for part in parts():
            digest.update(part)
            size += len(part)
        file = self._folder / f"{ALL_NUMBERS}{digest.hexdigest()}"
        if size <= self._room and not file.exists():
            self._room -= size
            with open(file, "wb") as numbers:
                numbers.writelines(parts())
        return file.name

    def _scaled(self, number: float | None) -> float:
        if number is None or number != number:
            return _MISSING / self._rtol
        return max(-_INFINITE, min(_INFINITE, math.asinh(number / self._unit))) / self._rtol


def _all_numbers(items: Sequence[Any]) -> bytes:
    numbers = Array("d")
    for item in items:
        if isinstance(item, str):
            numbers.extend(numbers_of(item))
        else:
            numbers.append(math.nan if item is None else item)
    return numbers.tobytes()


def _step(size: int) -> int:
    return max(SMALLEST_BLOCK, -(-size // MOST_BLOCKS))


def _weight(at: int) -> float:
    turn = at * _GOLDEN % 1 - 0.5
    return turn + math.copysign(0.5, turn)


def _leaves(
    path: str,
    step: int,
    sums: list[float],
    kept: str | None,
    exact: list[int] | None,
    size: int,
    finite: int,
    total: float,
    squares: float,
) -> Leaves:
    found: Leaves = {f"{path} numbers": [SUMS, [step, [round(one, 2) for one in sums], kept]]}
    if exact:
        found[f"{path} integers"] = [DIGESTS, [step, exact]]
    if size:
        found[f"{path}, in its share of missing numbers,"] = [STATISTIC, 1 - finite / size]
    if finite:
        found[f"{path}, on average,"] = [STATISTIC, total / finite]
        found[f"{path}, in its root mean square,"] = [STATISTIC, math.sqrt(squares / finite)]
    return found
