"""Whether one part of a value differs between the sides, beyond how it differs between runs."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.guest.watch.blocks import allowed_block_distance
from harness.guest.watch.events import DIGESTS, FORM, LAYOUT, NUMBER, OPAQUE, STATISTIC, SUMS, TEXT
from harness.probes.scripts.lines import Lines, gap_of_lines, same_lines
from harness.probes.scripts.tolerance import Gap, Tolerance

# Kinds of leaves that only the harness makes: a long text, and the digest of a file that it cannot read.
LINES, BYTES = "lines", "bytes"
# One number that is beyond the tolerance moves its block's sum by twice this, or more.
SMALLEST_TRACE = 0.25
_NUMBERS_AT_ONCE = 2**20
Leaf = Sequence[Any]


def same(old: Leaf, new: Leaf, rule: Tolerance) -> bool:
    (kind, before), (new_kind, after) = old, new
    if old == new or kind != new_kind:
        return old == new
    if kind in (NUMBER, STATISTIC):
        return rule.close(before, after)
    if kind in (TEXT, OPAQUE):
        return rule.same_text(before, after) or rule.is_a_new_version(before, after, _context_of(before))
    if kind == LINES:
        return same_lines(before, after, rule)
    return kind == SUMS and _same_numbers(before, after, rule)


def gap_of(old: Sequence[Leaf], new: Sequence[Leaf], rule: Tolerance) -> Gap | None:
    """Return how the sides differ. Each has the leaf of each of its runs."""
    kinds = {kind for kind, _ in (*old, *new)}
    before, after = ([content for _, content in side] for side in (old, new))
    if kinds == {LINES}:
        return gap_of_lines(before, after, rule)
    if any(same(old_leaf, new_leaf, rule) for old_leaf in old for new_leaf in new):
        return None
    if kinds in ({NUMBER}, {STATISTIC}):
        return rule.gap_of_numbers(before, after, is_rough=STATISTIC in kinds)
    if kinds <= {TEXT, OPAQUE}:
        return _gap_of_texts(before, after, rule, is_opaque=OPAQUE in kinds)
    old_is_steady, new_is_steady = (all(same(side[0], leaf, rule) for leaf in side) for side in (old, new))
    if kinds & {FORM, OPAQUE}:
        return Gap(steady=True, of_form=True) if old_is_steady and new_is_steady else None
    # A number that has become an array, say, differs whatever its value.
    is_another_kind = {kind for kind, _ in old}.isdisjoint(kind for kind, _ in new)
    if is_another_kind and LAYOUT in kinds:
        return Gap(steady=True)
    if not old_is_steady and not (kinds == {BYTES} and _a_steady_byte_differs(before, after, rule.store)):
        return None
    if BYTES in kinds:
        return Gap(old_is_steady and new_is_steady, doubt="the gate cannot read it")
    if kinds == {SUMS} and not _is_beyond_doubt(before[0], after[0], rule):
        return Gap(new_is_steady, doubt="it is too large to be compared number by number")
    return Gap(new_is_steady)


def block_apart(old: Leaf, new: Leaf) -> range:
    """Return the items of two large values among which they first differ clearly, or else differ most."""
    (step, before, *_), (_, after, *_) = old[1], new[1]
    noise = 0 if old[0] == DIGESTS else allowed_block_distance(step)
    distances = [abs(first - second) for first, second in zip(before, after, strict=False)]
    clear = (at for at, distance in enumerate(distances) if distance > noise)
    block = next(clear, distances.index(max(distances)) if distances else 0)
    return range(block * step, (block + 1) * step)


def _context_of(text: str) -> str:
    """A value that is a text, and nothing but a version, is taken for one."""
    return text if " " in text.strip() else "version"


def _gap_of_texts(old: Sequence[str], new: Sequence[str], rule: Tolerance, is_opaque: bool) -> Gap | None:
    gap = gap_of_lines(list(map(Lines.of, old)), list(map(Lines.of, new)), rule)
    if gap and gap.in_words and is_opaque:
        # By Python's convention, an object that is shown in angle brackets does not show its value.
        if old[0].startswith("<") and new[0].startswith("<"):
            return replace(gap, of_form=True) if gap.steady else None
        return replace(gap, doubt="it is a library's object, whose values the gate cannot read")
    return gap


def _a_steady_byte_differs(old: Sequence[str], new: Sequence[str], store: Path) -> bool:
    """Return whether, at some position of these files, each side always has a byte of its own."""
    import numpy

    paths = [store / name for name in (*old, *new)]
    if len({path.stat().st_size for path in paths}) > 1:
        return False
    for start in range(0, paths[0].stat().st_size, _NUMBERS_AT_ONCE):
        runs = numpy.stack([numpy.fromfile(path, "u1", _NUMBERS_AT_ONCE, offset=start) for path in paths])
        before, after = runs[: len(old)], runs[len(old) :]
        if ((before == before[0]).all(0) & (after == after[0]).all(0) & (before[0] != after[0])).any():
            return True
    return False


def _same_numbers(old: Sequence[Any], new: Sequence[Any], rule: Tolerance) -> bool:
    """Compare number by number where that is possible, and by the blocks' sums where it is not."""
    (step, _, old_file), (_, _, new_file) = old, new
    distance = _largest_distance(old, new)
    if not old_file or not new_file:
        return distance <= allowed_block_distance(step)
    if _are_kept(old, new, rule):
        return _all_close(rule.store / old_file, rule.store / new_file, rule.rtol, rule.atol)
    return distance < SMALLEST_TRACE


def _is_beyond_doubt(old: Sequence[Any], new: Sequence[Any], rule: Tolerance) -> bool:
    return _largest_distance(old, new) > allowed_block_distance(old[0]) or _are_kept(old, new, rule)


def _are_kept(old: Sequence[Any], new: Sequence[Any], rule: Tolerance) -> bool:
    return all(name and (rule.store / name).exists() for name in (old[2], new[2]))


def _largest_distance(old: Sequence[Any], new: Sequence[Any]) -> float:
    if old[0] != new[0] or len(old[1]) != len(new[1]):
        return float("inf")
    return float(max((abs(before - after) for before, after in zip(old[1], new[1], strict=True)), default=0))


@functools.lru_cache(maxsize=4096)
def _all_close(old: Path, new: Path, rtol: float, atol: float) -> bool:
    """Compare two files of numbers. Their names are digests, so an answer stays true."""
    import numpy

    if old.stat().st_size != new.stat().st_size:
        return False
    with old.open("rb") as old_file, new.open("rb") as new_file:
        while (before := numpy.fromfile(old_file, count=_NUMBERS_AT_ONCE)).size:
            after = numpy.fromfile(new_file, count=_NUMBERS_AT_ONCE)
            with numpy.errstate(all="ignore"):
                if not numpy.allclose(after, before, rtol, atol, equal_nan=True):
                    return False
    return True
