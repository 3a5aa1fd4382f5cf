"""Compares the lines of several runs column by column, so that a time hides nothing beside it.

A line is cut into its shape and its fields. A field is a word with a digit, or a word that some run of each
side lacks. The shape is all the rest. Lines of one shape make a table, whose columns are compared apart.
"""

import math
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from harness.comparison.values.lines import NumberedLine
from harness.comparison.values.tolerance import Excerpt, Gap, Tolerance
from harness.guest.watch.texts import numbers_of, without_numpy_types, without_padding, words_of

# A column with more rows than this counts as random as a whole,
LONGEST_SHORT_COLUMN = 64
# once this share of them varies between runs.
RANDOM_SHARE = 0.1
# The square of a larger number may overflow.
_LARGEST_SQUARED = 1e150
_WORD = re.compile(r"[-+]?\.?\w(?:[\w.:/+-]*\w)?")
_JOINT_IN_A_WORD = re.compile(r"[/:_]|(?<=\w)-")
_DIGIT = re.compile(r"\d")
# It stands for each field in a shape.
_FIELD_MARK = "\0"


class _TableRow(NamedTuple):
    line: NumberedLine
    shape: str
    fields: list[str]


# For each run, its rows of one shape.
_LineTable = list[list[_TableRow]]
# One field of one row, as each run has it.
_Entry = Sequence[str]


class LineTables:
    """The lines of each run, by their shapes. The first `old_run_count` runs are the old side's."""

    def __init__(
        self, runs: list[list[NumberedLine]], old_run_count: int, tolerance: Tolerance, *, is_unordered: bool
    ) -> None:
        self._old_run_count = old_run_count
        self._tolerance = tolerance
        self._is_unordered = is_unordered

        words = list(map(_words_in, runs))
        lasting_words = set.intersection(*words[:old_run_count]) | set.intersection(*words[old_run_count:])
        self._rows_by_run = [[_as_row(line, lasting_words) for line in lines] for lines in runs]
        self._tables: dict[str, _LineTable] = {}
        for run_index, rows in enumerate(self._rows_by_run):
            for row in rows:
                if row.shape not in self._tables:
                    self._tables[row.shape] = [[] for _ in runs]
                self._tables[row.shape][run_index].append(row)

    def gaps(self) -> Iterator[Gap]:
        """Yield the gaps of lines that are gone or new, then those in fields, and last one in the order."""
        gaps_in_counts = list(self._gaps_in_row_counts())
        yield from _with_replacing_line(gaps_in_counts)
        for table in self._tables.values():
            if all(len(rows) == len(table[0]) for rows in table):
                yield from self._gaps_in_table(self._in_a_lasting_order(table))
        if not gaps_in_counts and not self._is_unordered:
            gap = self._gap_in_order()
            if gap:
                yield gap

    def _gaps_in_row_counts(self) -> Iterator[Gap]:
        """Yield a gap for each shape of which one side has more lines than the other."""
        for table in self._tables.values():
            counts = [len(rows) for rows in table]
            gap = self._tolerance.gap_of_numbers(counts[: self._old_run_count], counts[self._old_run_count :])
            if gap:
                old_rows = table[0]
                new_rows = table[self._old_run_count]
                first_unpaired = min(len(old_rows), len(new_rows))
                excerpt = excerpt_of(_line_at(old_rows, first_unpaired), _line_at(new_rows, first_unpaired))
                yield replace(gap, excerpt=excerpt, is_in_words=True)

    def _gap_in_order(self) -> Gap | None:
        """Return a gap if the new side has the same shapes, but never in the old side's steady order."""
        orders = [[row.shape for row in rows] for rows in self._rows_by_run]
        old_orders = orders[: self._old_run_count]
        new_orders = orders[self._old_run_count :]
        if any(order != old_orders[0] for order in old_orders) or old_orders[0] in new_orders:
            return None
        if sorted(old_orders[0]) != sorted(new_orders[0]):
            return None
        old_rows = self._rows_by_run[0]
        new_rows = self._rows_by_run[self._old_run_count]
        for old_row, new_row in zip(old_rows, new_rows, strict=True):
            if old_row.shape != new_row.shape:
                return Gap(is_steady=True, excerpt=excerpt_of(old_row.line, new_row.line), is_in_words=True)
        return None

    def _in_a_lasting_order(self, table: _LineTable) -> _LineTable:
        """Sort the rows by the columns that vary only in their order, if the old side has such."""
        lasting_columns = []
        is_shuffled = False
        for column in range(_column_count(table)):
            first, *others = _column_of_each_run(table[: self._old_run_count], column)
            if all(sorted(words) == sorted(first) for words in others):
                lasting_columns.append(column)
                if any(words != first for words in others):
                    is_shuffled = True
        if not is_shuffled and not self._is_unordered:
            return table

        def lasting_fields(row: _TableRow) -> list[str]:
            return [row.fields[column] for column in lasting_columns]

        return [sorted(rows, key=lasting_fields) for rows in table]

    def _gaps_in_table(self, table: _LineTable) -> Iterator[Gap]:
        old_rows = table[0]
        new_rows = table[self._old_run_count]
        for column in range(_column_count(table)):
            entries = list(zip(*_column_of_each_run(table, column), strict=True))
            varying_rows = {index for index, entry in enumerate(entries) if self._varies(entry)}
            for index, gap in self._gaps_in_column(entries, varying_rows, old_rows):
                excerpt = excerpt_of(old_rows[index].line, new_rows[index].line)
                yield replace(gap, excerpt=excerpt, is_in_a_random_column=bool(varying_rows))

    def _gaps_in_column(
        self, entries: Sequence[_Entry], varying_rows: set[int], old_rows: Sequence[_TableRow]
    ) -> Iterator[tuple[int, Gap]]:
        """Yield each gap with the index of its row."""
        is_long = len(entries) > LONGEST_SHORT_COLUMN
        if is_long and len(varying_rows) > RANDOM_SHARE * len(entries):
            gap = self._gap_of_averages(entries)
            if gap:
                yield 0, gap
            return
        for index, entry in enumerate(entries):
            if entry[0] == entry[self._old_run_count] or (is_long and index in varying_rows):
                continue
            gap = self._gap_of_entry(entry, old_rows[index].line.text)
            if gap:
                yield index, gap

    def _varies(self, entry: _Entry) -> bool:
        """Return whether an entry differs between the runs of the old side."""
        return not all(self._tolerance.is_same_text(entry[0], word) for word in entry[: self._old_run_count])

    def _gap_of_entry(self, entry: _Entry, line: str) -> Gap | None:
        tolerance = self._tolerance
        old_words = entry[: self._old_run_count]
        new_words = entry[self._old_run_count :]
        if any(tolerance.is_same_text(before, after) for before in old_words for after in new_words):
            return None
        if tolerance.is_a_new_version(old_words[0], new_words[0], line):
            return None
        numbers = _single_numbers(entry)
        if numbers:
            return tolerance.gap_of_numbers(numbers[: self._old_run_count], numbers[self._old_run_count :])
        if not self._varies(entry):
            return Gap(is_steady=len(set(new_words)) == 1, is_in_words=True)
        if self._differs_in_a_steady_part(entry, line):
            return Gap(is_steady=True, is_in_words=True)
        return None

    def _differs_in_a_steady_part(self, entry: _Entry, line: str) -> bool:
        """Return whether a word such as `order/5f3a9c/100` holds a changed result beside its random part."""
        parts_by_run = [_JOINT_IN_A_WORD.split(word) for word in entry]
        if any(len(parts) != len(parts_by_run[0]) for parts in parts_by_run):
            return False
        for part_of_each_run in zip(*parts_by_run, strict=True):
            old_parts = set(part_of_each_run[: self._old_run_count])
            new_parts = set(part_of_each_run[self._old_run_count :])
            if len(old_parts) > 1 or len(new_parts) > 1:
                continue
            (before,) = old_parts
            (after,) = new_parts
            is_a_version = self._tolerance.is_a_new_version(before, after, line)
            if not is_a_version and not self._tolerance.is_same_text(before, after):
                return True
        return False

    def _gap_of_averages(self, entries: Sequence[_Entry]) -> Gap | None:
        """Compare a random column by the typical size of its numbers. One with other words has no gap."""
        numbers_by_row = []
        for entry in entries:
            numbers = _single_numbers(entry)
            if numbers is None:
                return None
            numbers_by_row.append(numbers)
        sizes = [_root_mean_square(numbers_of_run) for numbers_of_run in zip(*numbers_by_row, strict=True)]
        old_sizes = sizes[: self._old_run_count]
        new_sizes = sizes[self._old_run_count :]
        return self._tolerance.gap_of_numbers(old_sizes, new_sizes, is_rough=True)


def excerpt_of(old: NumberedLine | None, new: NumberedLine | None) -> Excerpt:
    """Return two lines as an excerpt, with the number of the new one if there is one."""
    if old and new:
        return Excerpt(new.number, old.text, new.text)
    if new:
        return Excerpt(new.number, None, new.text)
    if old:
        return Excerpt(old.number, old.text, None)
    return Excerpt(1, None, None)


def _with_replacing_line(gaps: Sequence[Gap]) -> Iterator[Gap]:
    """Show each line that is gone together with the first one that is new."""
    new_lines = (gap.excerpt.new for gap in gaps if gap.excerpt and gap.excerpt.new)
    first_new_line = next(new_lines, None)
    for gap in gaps:
        if gap.excerpt and not gap.excerpt.new:
            yield replace(gap, excerpt=gap.excerpt._replace(new=first_new_line))
        else:
            yield gap


def _words_in(lines: Sequence[NumberedLine]) -> set[str]:
    return {word for line in lines for word in _WORD.findall(line.text)}


def _as_row(line: NumberedLine, lasting_words: set[str]) -> _TableRow:
    """Cut a line into its shape and its fields. Padding depends on the fields, and is left out."""
    fields = []

    def mark_if_a_field(match: re.Match[str]) -> str:
        word = match[0]
        if word in lasting_words and not _DIGIT.search(word):
            return word
        fields.append(word)
        return _FIELD_MARK

    text = without_numpy_types(line.text).replace(_FIELD_MARK, " ")
    between_fields = _WORD.sub(mark_if_a_field, text).split(_FIELD_MARK)
    shape = _FIELD_MARK.join(map(without_padding, between_fields))
    return _TableRow(line, shape, fields)


def _line_at(rows: Sequence[_TableRow], index: int) -> NumberedLine | None:
    if index < len(rows):
        return rows[index].line
    return None


def _column_count(table: _LineTable) -> int:
    rows_of_first_run = table[0]
    return len(rows_of_first_run[0].fields)


def _column_of_each_run(table: _LineTable, column: int) -> list[list[str]]:
    return [[row.fields[column] for row in rows] for rows in table]


def _single_numbers(words: Sequence[str]) -> list[float] | None:
    """Return the number in each word, if each has just one, with the same unit or label."""
    numbers_by_word = list(map(numbers_of, words))
    if any(len(numbers) != 1 for numbers in numbers_by_word):
        return None
    labels = {tuple(words_of(word)) for word in words}
    if len(labels) != 1:
        return None
    return [number for (number,) in numbers_by_word]


def _root_mean_square(numbers: Sequence[float]) -> float:
    squares = (min(abs(number), _LARGEST_SQUARED) ** 2 for number in numbers)
    return math.sqrt(statistics.fmean(squares))
