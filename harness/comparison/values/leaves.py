"""Decides whether one part of a value differs between the sides, beyond how it differs between runs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from harness.comparison.values.large_values import (
    Blocks,
    differ_beyond_doubt,
    differ_in_a_steady_byte,
    have_same_numbers,
)
from harness.comparison.values.lines import Lines
from harness.comparison.values.text_gaps import are_same_lines, gap_of_lines
from harness.comparison.values.tolerance import Gap, Tolerance
from harness.guest.watch.events import FORM, LAYOUT, NUMBER, OPAQUE, STATISTIC, SUMS, TEXT

# The kinds of a leaf that only the harness makes.
LINES = "lines"  # A long text.
BYTES = "bytes"  # The digest of a file that the gate cannot read.


class Leaf(NamedTuple):
    """One part of a value, such as a number or a shape. `guest/watch/events.py` lists most of its kinds."""

    kind: str
    content: Any


def is_same_leaf(old: Leaf, new: Leaf, tolerance: Tolerance) -> bool:
    """Return whether two leaves are equal, or differ only in what the tolerance allows."""
    if old == new:
        return True
    if old.kind != new.kind:
        return False
    if old.kind in (NUMBER, STATISTIC):
        return tolerance.are_close(old.content, new.content)
    if old.kind in (TEXT, OPAQUE):
        return _is_same_text_or_version(old.content, new.content, tolerance)
    if old.kind == LINES:
        return are_same_lines(old.content, new.content, tolerance)
    if old.kind == SUMS:
        return have_same_numbers(Blocks(*old.content), Blocks(*new.content), tolerance)
    return False


def gap_of_leaves(old: Sequence[Leaf], new: Sequence[Leaf], tolerance: Tolerance) -> Gap | None:
    """Return how the sides differ, or None if they do not. Each side has the leaf of each of its runs."""
    kinds = _kinds_of([*old, *new])
    if kinds == {LINES}:
        return gap_of_lines(_contents_of(old), _contents_of(new), tolerance)
    if any(is_same_leaf(old_leaf, new_leaf, tolerance) for old_leaf in old for new_leaf in new):
        return None
    if kinds in ({NUMBER}, {STATISTIC}):
        return tolerance.gap_of_numbers(_contents_of(old), _contents_of(new), is_rough=STATISTIC in kinds)
    if kinds <= {TEXT, OPAQUE}:
        return _gap_of_texts(_contents_of(old), _contents_of(new), tolerance, is_opaque=OPAQUE in kinds)
    return _gap_without_a_distance(old, new, tolerance)


def _gap_without_a_distance(old: Sequence[Leaf], new: Sequence[Leaf], tolerance: Tolerance) -> Gap | None:
    """Return the gap of leaves that can only be the same or not, given that no run of the sides agrees."""
    kinds = _kinds_of([*old, *new])
    old_is_steady = _do_runs_agree(old, tolerance)
    new_is_steady = _do_runs_agree(new, tolerance)
    if FORM in kinds or OPAQUE in kinds:
        if old_is_steady and new_is_steady:
            return Gap(is_steady=True, is_only_in_form=True)
        return None
    # A number that has become an array, say, differs whatever its value.
    if LAYOUT in kinds and _kinds_of(old).isdisjoint(_kinds_of(new)):
        return Gap(is_steady=True)

    if not old_is_steady:
        # Random bytes may still have a result among them.
        if kinds != {BYTES}:
            return None
        if not differ_in_a_steady_byte(_contents_of(old), _contents_of(new), tolerance.store):
            return None
    if BYTES in kinds:
        return Gap(is_steady=old_is_steady and new_is_steady, doubt="the gate cannot read it")
    if kinds == {SUMS}:
        old_blocks = Blocks(*old[0].content)
        new_blocks = Blocks(*new[0].content)
        if not differ_beyond_doubt(old_blocks, new_blocks, tolerance.store):
            return Gap(is_steady=new_is_steady, doubt="it is too large to be compared number by number")
    return Gap(is_steady=new_is_steady)


def _gap_of_texts(
    old: Sequence[str], new: Sequence[str], tolerance: Tolerance, *, is_opaque: bool
) -> Gap | None:
    gap = gap_of_lines(list(map(Lines.from_text, old)), list(map(Lines.from_text, new)), tolerance)
    if not (gap and gap.is_in_words and is_opaque):
        return gap
    # By Python's convention, an object that is shown in angle brackets does not show its value.
    shows_no_value = old[0].startswith("<") and new[0].startswith("<")
    if not shows_no_value:
        return replace(gap, doubt="it is a library's object, whose values the gate cannot read")
    if gap.is_steady:
        return replace(gap, is_only_in_form=True)
    return None


def _is_same_text_or_version(old: str, new: str, tolerance: Tolerance) -> bool:
    if tolerance.is_same_text(old, new):
        return True
    # A value that is a text, and nothing but a version, is taken for one.
    is_one_word = " " not in old.strip()
    return tolerance.is_a_new_version(old, new, context="version" if is_one_word else old)


def _do_runs_agree(leaves: Sequence[Leaf], tolerance: Tolerance) -> bool:
    return all(is_same_leaf(leaves[0], leaf, tolerance) for leaf in leaves)


def _kinds_of(leaves: Sequence[Leaf]) -> set[str]:
    return {leaf.kind for leaf in leaves}


def _contents_of(leaves: Sequence[Leaf]) -> list[Any]:
    return [leaf.content for leaf in leaves]
