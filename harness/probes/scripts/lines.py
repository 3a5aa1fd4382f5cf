"""Where the sides' texts differ, beyond what differs between runs. It knows no format.

A line is cut into its shape and its fields. A field is a word with a digit, or a word that some run lacks.
Lines of one shape make a table, whose columns are compared apart. So a time hides nothing beside it.
"""

import math
import re
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, zip_longest
from typing import NamedTuple

from harness.guest.watch.texts import numbers_of, without_numpy_types, without_padding, words_of
from harness.probes.scripts.tolerance import Excerpt, Gap, Tolerance

# So many lines that differ are in memory at once, for each run.
AT_ONCE = 20_000
# Texts whose lines cannot be paired by their numbers are compared up to this length.
MOST_UNPAIRED = 500_000
# A longer column counts as random as a whole, once this share of it varies between runs.
SHORT, RANDOM_SHARE = 64, 0.1
_WORD = re.compile(r"[-+]?\.?\w(?:[\w.:/+-]*\w)?")
_JOINT = re.compile(r"[/:_]|(?<=\w)-")
_DIGIT = re.compile(r"\d")
_FIELD = "\0"


@dataclass(frozen=True)
class Lines:
    """A text that may be too large to hold. Two with one `key` are equal. `read` starts it anew."""

    key: str
    read: Callable[[], Iterable[str]] = field(compare=False)
    # Whether threads or processes decide the order of its lines.
    any_order: bool = False
    # In a file, indentation may carry meaning, as it does in YAML.
    is_a_file: bool = False

    @classmethod
    def of(cls, text: str, any_order: bool = False) -> "Lines":
        return cls(text, lambda: text.split("\n"), any_order)


class _Line(NamedTuple):
    number: int
    text: str


class _Row(NamedTuple):
    line: _Line
    fields: list[str]


def same_lines(old: Lines, new: Lines, rule: Tolerance) -> bool:
    """Return whether two texts have the same words and close numbers, line by line."""
    if old == new:
        return True
    return all(
        before is not None
        and after is not None
        and rule.same_text(*map(without_numpy_types, (before.text, after.text)))
        for before, after in zip_longest(_numbered(old), _numbered(new))
        if before != after
    )


def gap_of_lines(old: Sequence[Lines], new: Sequence[Lines], rule: Tolerance) -> Gap | None:
    """Return the first gap between the texts of each side's runs, or the first steady one if there is one."""
    gap = _gap_of_content(old, new, rule)
    if gap or not old[0].is_a_file or not set(old).isdisjoint(new):
        return gap
    return _gap_of_indentation(old, new)


def _gap_of_indentation(old: Sequence[Lines], new: Sequence[Lines]) -> Gap | None:
    """Return a doubt at the first line that the new side steadily indents in another way."""
    for lines in zip(*map(_numbered, [*old, *new]), strict=False):
        before, after = (
            {line.text.rstrip() for line in side} for side in (lines[: len(old)], lines[len(old) :])
        )
        if len(before) == len(after) == 1 and before != after:
            first, last = lines[0].text.strip(), lines[-1].text.strip()
            # A number may be padded to the width of its column.
            if first == last and first[0] not in "0123456789+-.[":
                excerpt = Excerpt(lines[-1].number, lines[0].text, lines[-1].text)
                return Gap(steady=True, excerpt=excerpt, doubt="only its indentation differs")
    return None


def _gap_of_content(old: Sequence[Lines], new: Sequence[Lines], rule: Tolerance) -> Gap | None:
    if any(same_lines(before, after, rule) for before in set(old) for after in set(new)):
        return None
    texts = [*old, *new]
    any_order = any(text.any_order for text in texts)
    lengths = {text: sum(1 for _ in _numbered(text)) for text in set(texts)}
    is_shuffled = len(set(old)) > 1 and len({_sum_of_lines(text) for text in set(old)}) == 1
    if len(set(lengths.values())) == 1 and not is_shuffled and not (any_order and lengths[old[0]] > AT_ONCE):
        parts = _lines_that_differ(texts)
    elif max(lengths.values()) <= MOST_UNPAIRED:
        parts = iter([[list(_numbered(text)) for text in texts]])
    elif gap := rule.gap_of_numbers([lengths[text] for text in old], [lengths[text] for text in new]):
        return replace(gap, in_words=True, excerpt=_first_unequal(old[0], new[0]))
    elif is_shuffled and _sum_of_lines(old[0]) == _sum_of_lines(new[0]):
        return None
    else:
        return Gap(steady=True, doubt="it has too many lines to be compared in any order")

    found = None
    for part in parts:
        for gap in _Tables(part, len(old), rule, any_order or is_shuffled).gaps():
            if gap.steady:
                return gap
            found = found or gap
    return found


def _numbered(text: Lines) -> Iterator[_Line]:
    return (_Line(number, line) for number, line in enumerate(text.read(), 1) if line.strip())


def _sum_of_lines(text: Lines) -> int:
    return sum(hash(line.text) for line in _numbered(text))


def _first_unequal(old: Lines, new: Lines) -> Excerpt:
    for before, after in zip_longest(_numbered(old), _numbered(new)):
        if not before or not after or before.text != after.text:
            return Excerpt((after or before).number, before and before.text, after and after.text)
    return Excerpt(1, None, None)


def _lines_that_differ(texts: Sequence[Lines]) -> Iterator[list[list[_Line]]]:
    """Yield, some at a time, each run's lines at the positions where not all runs have the same."""
    distinct = list(dict.fromkeys(texts))
    rows = zip(*map(_numbered, distinct), strict=True)
    differing = (row for row in rows if any(line.text != row[0].text for line in row))
    while some := list(islice(differing, AT_ONCE)):
        yield [[row[distinct.index(text)] for row in some] for text in texts]


class _Tables:
    """The lines of each run, by their shapes. The first `old_runs` are the old side's."""

    def __init__(self, runs: list[list[_Line]], old_runs: int, rule: Tolerance, any_order: bool) -> None:
        self._old_runs = old_runs
        self._rule = rule
        self._any_order = any_order
        words = [{word for line in lines for word in _WORD.findall(line.text)} for lines in runs]
        lasting = set.intersection(*words[:old_runs]) | set.intersection(*words[old_runs:])
        self._tables: dict[str, list[list[_Row]]] = {}
        self._orders: list[list[tuple[str, _Line]]] = [[] for _ in runs]
        for run, lines in enumerate(runs):
            for line in lines:
                shape, fields = _cut(line.text, lasting)
                self._tables.setdefault(shape, [[] for _ in runs])[run].append(_Row(line, fields))
                self._orders[run].append((shape, line))

    def gaps(self) -> Iterator[Gap]:
        gone_or_new = list(self._gaps_in_shapes())
        yield from self._joined(gone_or_new)
        for table in self._tables.values():
            if len(set(map(len, table))) == 1:
                yield from self._gaps_in_columns(self._in_a_lasting_order(table))
        if not gone_or_new and not self._any_order:
            yield from self._gap_in_order()

    def _gaps_in_shapes(self) -> Iterator[Gap]:
        for table in self._tables.values():
            old, new = table[: self._old_runs], table[self._old_runs :]
            gap = self._rule.gap_of_numbers(list(map(len, old)), list(map(len, new)))
            if gap:
                shared = min(len(old[0]), len(new[0]))
                before = old[0][shared].line if old[0][shared:] else None
                after = new[0][shared].line if new[0][shared:] else None
                line = after or before
                excerpt = Excerpt(line.number if line else 1, before and before.text, after and after.text)
                yield replace(gap, excerpt=excerpt, in_words=True)

    def _joined(self, gaps: Sequence[Gap]) -> Iterator[Gap]:
        """Tell of a line that is gone together with the first one that is new."""
        new_lines = (gap.excerpt.new for gap in gaps if gap.excerpt and gap.excerpt.new)
        first_new = next(new_lines, None)
        for gap in gaps:
            if gap.excerpt and not gap.excerpt.new:
                yield replace(gap, excerpt=gap.excerpt._replace(new=first_new))
            else:
                yield gap

    def _gap_in_order(self) -> Iterator[Gap]:
        shapes = [[shape for shape, _ in order] for order in self._orders]
        old, new = shapes[: self._old_runs], shapes[self._old_runs :]
        if all(order == old[0] for order in old) and old[0] not in new:
            for before, after in zip(self._orders[0], self._orders[self._old_runs], strict=False):
                if before[0] != after[0] and sorted(old[0]) == sorted(new[0]):
                    excerpt = Excerpt(after[1].number, before[1].text, after[1].text)
                    yield Gap(steady=True, excerpt=excerpt, in_words=True)
                    return

    def _in_a_lasting_order(self, table: list[list[_Row]]) -> list[list[_Row]]:
        """Sort the rows by the columns that vary only in their order, if the old side has such."""
        old = table[: self._old_runs]
        columns = [[[row.fields[at] for row in rows] for rows in old] for at in range(len(old[0][0].fields))]
        lasting = [
            at for at, runs in enumerate(columns) if all(sorted(run) == sorted(runs[0]) for run in runs)
        ]
        is_shuffled = any(run != columns[at][0] for at in lasting for run in columns[at])
        if not is_shuffled and not self._any_order:
            return table
        return [sorted(rows, key=lambda row: [row.fields[at] for at in lasting]) for rows in table]

    def _gaps_in_columns(self, table: list[list[_Row]]) -> Iterator[Gap]:
        old_runs, rule = self._old_runs, self._rule
        for column in range(len(table[0][0].fields)):
            entries = list(zip(*([row.fields[column] for row in rows] for rows in table), strict=True))
            varying = [
                not all(rule.same_text(entry[0], word) for word in entry[:old_runs]) for entry in entries
            ]
            is_long = len(entries) > SHORT
            if is_long and sum(varying) > RANDOM_SHARE * len(entries):
                gaps = [(0, self._gap_of_averages(entries))]
            else:
                gaps = [
                    (at, self._gap_of_words(entry, table[0][at].line.text))
                    for at, entry in enumerate(entries)
                    if entry[0] != entry[old_runs] and not (is_long and varying[at])
                ]
            for at, gap in gaps:
                if gap:
                    before, after = table[0][at].line, table[old_runs][at].line
                    excerpt = Excerpt(after.number, before.text, after.text)
                    yield replace(gap, excerpt=excerpt, among_random=any(varying))

    def _gap_of_words(self, entry: Sequence[str], line: str) -> Gap | None:
        rule, old, new = self._rule, entry[: self._old_runs], entry[self._old_runs :]
        if any(rule.same_text(before, after) for before in old for after in new):
            return None
        if rule.is_a_new_version(old[0], new[0], line):
            return None
        if numbers := _single_numbers(entry):
            return rule.gap_of_numbers(numbers[: self._old_runs], numbers[self._old_runs :])
        if all(rule.same_text(old[0], word) for word in old):
            return Gap(steady=len(set(new)) == 1, in_words=True)
        # A word such as `order/5f3a9c/100` may hold a result beside its random part.
        parts = [_JOINT.split(word) for word in entry]
        if len(set(map(len, parts))) == 1:
            for part in zip(*parts, strict=True):
                before, after = set(part[: self._old_runs]), set(part[self._old_runs :])
                is_steady = len(before) == len(after) == 1
                is_same = rule.same_text(part[0], part[-1]) or rule.is_a_new_version(part[0], part[-1], line)
                if is_steady and not is_same:
                    return Gap(steady=True, in_words=True)
        return None

    def _gap_of_averages(self, entries: Sequence[Sequence[str]]) -> Gap | None:
        rows = list(filter(None, map(_single_numbers, entries)))
        if len(rows) < len(entries):
            return None
        sizes = [
            math.sqrt(statistics.fmean(min(abs(number), 1e150) ** 2 for number in run))
            for run in zip(*rows, strict=True)
        ]
        return self._rule.gap_of_numbers(sizes[: self._old_runs], sizes[self._old_runs :], is_rough=True)


def _cut(line: str, lasting: set[str]) -> tuple[str, list[str]]:
    """Return a line's shape and its fields. Padding depends on the fields, and is left out."""
    fields = []

    def as_shape(word: re.Match[str]) -> str:
        if word[0] in lasting and not _DIGIT.search(word[0]):
            return word[0]
        fields.append(word[0])
        return _FIELD

    parts = _WORD.sub(as_shape, without_numpy_types(line).replace(_FIELD, " ")).split(_FIELD)
    return _FIELD.join(map(without_padding, parts)), fields


def _single_numbers(words: Sequence[str]) -> list[float] | None:
    """Return the number in each word, if each has just one, with the same unit or label."""
    numbers = list(map(numbers_of, words))
    if all(len(found) == 1 for found in numbers) and len({tuple(words_of(word)) for word in words}) == 1:
        return [found[0] for found in numbers]
    return None
