"""Finds where the sides' texts differ, beyond what differs between the runs of one side.

It knows no format. This module pairs the lines of the runs, and `line_tables.py` compares them.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, islice, tee, zip_longest

from harness.comparison.values.line_tables import LineTables, excerpt_of
from harness.comparison.values.lines import Lines, NumberedLine
from harness.comparison.values.rounding import differ_only_by_rounding
from harness.comparison.values.tolerance import Excerpt, Gap, Tolerance
from harness.guest.watch.texts import without_numpy_types

# This many lines that differ are in memory at once, for each run.
LINES_PER_BATCH = 20_000
# This many lines are first compared as a whole.
LINES_AT_A_GLANCE = 500
# Texts whose lines cannot be paired by their numbers are compared up to this length.
MOST_UNPAIRED_LINES = 500_000
_FIRST_CHARACTERS_OF_NUMBERS = "0123456789+-.["

# For each run, the lines that are compared together. The old side's runs come first.
_Batch = list[list[NumberedLine]]


def are_same_lines(old: Lines, new: Lines, tolerance: Tolerance) -> bool:
    """Return whether two texts have the same words and close numbers, line by line."""
    if old == new:
        return True
    return tolerance.answer_once(("same lines", old, new), lambda: _have_no_mismatch(old, new, tolerance))


def _have_no_mismatch(old: Lines, new: Lines, tolerance: Tolerance) -> bool:
    return next(_positions_of_mismatches(old, new, tolerance), None) is None


def _positions_of_mismatches(old: Lines, new: Lines, tolerance: Tolerance) -> Iterator[int]:
    """Yield where the lines that are not blank differ beyond the tolerance, and where one text ends early."""
    old_reader = old.filled()
    new_reader = new.filled()
    for start in count(0, LINES_AT_A_GLANCE):
        old_lines = list(islice(old_reader, LINES_AT_A_GLANCE))
        new_lines = list(islice(new_reader, LINES_AT_A_GLANCE))
        if not old_lines and not new_lines:
            return
        if old_lines == new_lines or differ_only_by_rounding(old_lines, new_lines, tolerance):
            continue
        for position, (old_line, new_line) in enumerate(zip_longest(old_lines, new_lines), start):
            if old_line is None or new_line is None:
                yield position
                return
            if not tolerance.is_same_text(without_numpy_types(old_line), without_numpy_types(new_line)):
                yield position


def gap_of_lines(old: Sequence[Lines], new: Sequence[Lines], tolerance: Tolerance) -> Gap | None:
    """Return the first steady gap between the texts of each side's runs, or else the first gap of all."""
    if _is_steady(old, new):
        # More runs with the same text add nothing.
        old = old[:2]
        new = new[:1]
    question = ("gap of lines", tuple(old), tuple(new))
    return tolerance.answer_once(question, lambda: _find_gap(old, new, tolerance))


def _is_steady(old: Sequence[Lines], new: Sequence[Lines]) -> bool:
    """Return whether the runs of each side have one and the same text."""
    return len(set(old)) == 1 and len(set(new)) == 1


def _find_gap(old: Sequence[Lines], new: Sequence[Lines], tolerance: Tolerance) -> Gap | None:
    gap = _gap_of_content(old, new, tolerance)
    if gap is None and old[0].is_a_file and set(old).isdisjoint(new):
        return _gap_of_indentation(old, new)
    return gap


def _gap_of_indentation(old: Sequence[Lines], new: Sequence[Lines]) -> Gap | None:
    """Return a doubt at the first line that the new side steadily indents in another way."""
    texts = [*old, *new]
    # Only a line that starts with white space on one side can be indented in another way.
    pairs = enumerate(zip(old[0].filled(), new[-1].filled(), strict=False))
    positions = (at for at, (was, now) in pairs if was != now and (was[0].isspace() or now[0].isspace()))
    for line_of_each_run in _rows_at(texts, positions):
        old_forms = {line.text.rstrip() for line in line_of_each_run[: len(old)]}
        new_forms = {line.text.rstrip() for line in line_of_each_run[len(old) :]}
        if len(old_forms) > 1 or len(new_forms) > 1 or old_forms == new_forms:
            continue
        old_line = line_of_each_run[0]
        new_line = line_of_each_run[-1]
        content = old_line.text.strip()
        # A number may be padded to the width of its column.
        if content == new_line.text.strip() and content[0] not in _FIRST_CHARACTERS_OF_NUMBERS:
            excerpt = excerpt_of(old_line, new_line)
            return Gap(is_steady=True, excerpt=excerpt, doubt="only its indentation differs")
    return None


def _gap_of_content(old: Sequence[Lines], new: Sequence[Lines], tolerance: Tolerance) -> Gap | None:
    if any(are_same_lines(before, after, tolerance) for before in set(old) for after in set(new)):
        return None
    texts = [*old, *new]
    lengths = {text: text.length for text in set(texts)}
    is_shuffled = _differ_only_in_order(old)
    is_parallel = any(text.is_unordered for text in texts)
    # Lines in any order have to be in one batch.
    is_too_long_for_any_order = is_parallel and lengths[old[0]] > LINES_PER_BATCH

    batches: Iterable[_Batch]
    if len(set(lengths.values())) == 1 and not is_shuffled and not is_too_long_for_any_order:
        batches = _batches_of_differing_lines(old, new, tolerance, is_parallel=is_parallel)
    elif max(lengths.values()) <= MOST_UNPAIRED_LINES:
        all_lines = [list(text.numbered()) for text in texts]
        batches = [all_lines]
    else:
        return _gap_of_huge_texts(old, new, lengths, tolerance, is_shuffled=is_shuffled)

    first_gap = None
    for batch in batches:
        tables = LineTables(batch, len(old), tolerance, is_unordered=is_parallel or is_shuffled)
        for gap in tables.gaps():
            if gap.is_steady:
                return gap
            if first_gap is None:
                first_gap = gap
    return first_gap


def _gap_of_huge_texts(
    old: Sequence[Lines],
    new: Sequence[Lines],
    lengths: dict[Lines, int],
    tolerance: Tolerance,
    *,
    is_shuffled: bool,
) -> Gap | None:
    """Compare texts whose lines can be neither paired nor held, by their lengths and their hashes."""
    gap = tolerance.gap_of_numbers([lengths[text] for text in old], [lengths[text] for text in new])
    if gap:
        return replace(gap, is_in_words=True, excerpt=_first_unequal_lines(old[0], new[0]))
    if is_shuffled and _hash_in_any_order(old[0]) == _hash_in_any_order(new[0]):
        return None
    return Gap(is_steady=True, doubt="it has too many lines to be compared in any order")


def _differ_only_in_order(texts: Sequence[Lines]) -> bool:
    distinct_texts = set(texts)
    return len(distinct_texts) > 1 and len(set(map(_hash_in_any_order, distinct_texts))) == 1


def _hash_in_any_order(text: Lines) -> int:
    return sum(map(hash, text.filled()))


def _first_unequal_lines(old: Lines, new: Lines) -> Excerpt:
    for old_line, new_line in zip_longest(old.numbered(), new.numbered()):
        if old_line is None or new_line is None or old_line.text != new_line.text:
            return excerpt_of(old_line, new_line)
    return excerpt_of(None, None)


def _batches_of_differing_lines(
    old: Sequence[Lines], new: Sequence[Lines], tolerance: Tolerance, *, is_parallel: bool
) -> Iterator[_Batch]:
    """Yield each run's lines at the positions where not all runs have the same. The lengths must be equal."""
    texts = [*old, *new]
    if _is_steady(old, new) and not is_parallel:
        # No line varies by chance, so those that are only rounded otherwise say nothing about the rest.
        positions = _positions_of_mismatches(old[0], new[0], tolerance)
    else:
        all_rows = enumerate(zip(*(text.filled() for text in set(texts)), strict=True))
        positions = (position for position, row in all_rows if row.count(row[0]) < len(row))
    rows = _rows_at(texts, positions)
    while next_rows := list(islice(rows, LINES_PER_BATCH)):
        yield [list(lines) for lines in zip(*next_rows, strict=True)]


def _rows_at(texts: Sequence[Lines], positions: Iterable[int]) -> Iterator[list[NumberedLine]]:
    """Yield the line of each text at each position, as far as all of them go."""
    # Texts that are equal are read only once.
    distinct_texts = list(dict.fromkeys(texts))
    index_of_each_run = [distinct_texts.index(text) for text in texts]
    readers = map(Lines.at, distinct_texts, tee(positions, len(distinct_texts)))
    for row in zip(*readers, strict=False):
        yield [row[index] for index in index_of_each_run]
