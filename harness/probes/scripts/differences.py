"""Where the runs of the new side differ from those of the old."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from harness.guest.watch.events import (
    ASSIGNED,
    FIRST_THOROUGH_SHIFT,
    FORM,
    HANDED_OVER,
    LAYOUT,
    NAMELESS_LABEL,
    NUMBER,
    PRINTED,
    STATISTIC,
    TEXT,
    WRITTEN,
    Leaves,
    Site,
)
from harness.guest.watch.texts import without_numpy_types
from harness.probes.scripts.leaves import LINES, Leaf, gap_of, same
from harness.probes.scripts.lines import Lines
from harness.probes.scripts.recording import Execution, Recording
from harness.probes.scripts.tolerance import Gap, Tolerance
from harness.probes.scripts.written_files import with_their_files

# How many runs of each side confirm a difference: in a program without chance, in a value that never
# varies, in one that does, and in a narrow gap. A coin sets 7 runs apart from 7 others once in 8,192 times.
PLAIN, STEADY, RANDOM, NARROW = 3, 5, 7, 10
# Where the first runs left assigned values out, two thorough ones show where the sides part.
CUT = FIRST_THOROUGH_SHIFT + 2
# The paths of what is no part of a value: how often a site ran, and the text that a print made.
COUNT, PRINTED_TEXT = "<count>", "<text>"
Item = TypeVar("Item")


@dataclass(frozen=True)
class Difference:
    """`path` leads from the value with this `label`, at this `time` that the site ran, to a leaf.

    `old` and `new` have that leaf of each run. It stands once each side has run `needs` times.
    """

    site: Site
    time: int
    label: str
    path: str
    old: Sequence[Leaf]
    new: Sequence[Leaf]
    gap: Gap
    needs: int = PLAIN
    # It is rounded away, is never saved, or follows how often a library calls the team's function.
    harmless: bool = False
    # For a print, what each side's first run printed, if that differs.
    texts: tuple[Leaf, Leaf] | None = None

    @property
    def is_in_a_result(self) -> bool:
        return self.site.role != ASSIGNED and not self.gap.of_form and not self.harmless

    @property
    def blocks(self) -> bool:
        return self.is_in_a_result and not self.gap.doubt


@dataclass
class Comparison:
    """`differences` are in the order in which the new side met them. Of the `values`, some are `random`."""

    differences: list[Difference] = field(default_factory=list)
    runs: int = 0
    values: int = 0
    random: int = 0
    # By the site of a file, the line that wrote it.
    writers: dict[str, str] = field(default_factory=dict)


def compare(old: Sequence[Recording], new: Sequence[Recording], rule: Tolerance, whole: bool) -> Comparison:
    """Unless the runs are `whole`, what only one side got to is left out."""
    runs = with_their_files([*old, *new], len(old), rule)
    old, new = runs[: len(old)], runs[len(old) :]
    writers = {key: file.place for key, file in new[0].file_sites.items() if file.place}
    found, sites = Comparison(runs=len(new), writers=writers), old[0].sites | new[0].sites
    at = FIRST_THOROUGH_SHIFT if len(new) >= CUT and (old[0].is_cut or new[0].is_cut) else 0
    executed = {**new[at].executions, **old[at].executions, **new[0].executions, **old[0].executions}
    for key in dict.fromkeys([*executed, *new[0].texts, *old[0].texts]):
        if key in sites:
            first = at if sites[key].role == ASSIGNED else 0
            _Site(sites[key], old[first:], new[first:], rule).compare(found, whole)
    return found


class _Site:
    def __init__(
        self, site: Site, old: Sequence[Recording], new: Sequence[Recording], rule: Tolerance
    ) -> None:
        self._site, self._runs, self._rule, self._olds = site, [*old, *new], rule, len(old)
        self._draws = any(one.draws for one in self._runs)
        self._executions = self._in_a_lasting_order([one.executions.get(site.key, []) for one in self._runs])
        # A library calls `call` or `build` as often as it likes, and with shapes of its choice.
        has_floats = any(
            kind == NUMBER and isinstance(content, float)
            for some in self._executions
            for one in some
            for leaves in one.values.values()
            for kind, content in leaves.values()
        )
        is_called_back = any(site.key in run.called_back for run in self._runs)
        self._is_traced = is_called_back and not has_floats

    def compare(self, found: Comparison, whole: bool) -> None:
        site, counts = self._site, [[NUMBER, one.counts.get(self._site.key, 0)] for one in self._runs]
        uneven = any(one != counts[0] for one in counts)
        if not whole and uneven and any(site.key in one.parallel for one in self._runs):
            return
        differences: list[Difference] = []
        for time, executions in enumerate(zip(*self._executions, strict=False)):
            differences += self._at(time, executions, found)
        is_complete = whole and not any(site.key in run.stopped for run in self._runs)
        differences += self._of_the_text(found, is_complete)
        is_counted = site.role in (PRINTED, WRITTEN) or (site.role == HANDED_OVER and not site.into_an_object)
        if is_complete and is_counted and (gap := gap_of(*self._sides(counts), self._rule)):
            needs = self._needs(gap, varies=False, is_layout=False)
            differences.append(Difference(site, 0, "", COUNT, *self._sides(counts), gap, needs))

        is_never_saved = site.into_an_object and not any(run.saves_objects for run in self._runs)
        file = self._runs[-1].file_sites.get(site.key)
        for difference in differences:
            if is_never_saved or (self._is_traced and uneven):
                difference = replace(difference, harmless=True)
            if file and file.doubt:
                difference = replace(difference, gap=replace(difference.gap, doubt=file.doubt))
            found.differences.append(difference)

    def _of_the_text(self, found: Comparison, is_complete: bool) -> list[Difference]:
        """Compare the site's plain text. Of runs that were cut short, take the lines that all have."""
        texts = [run.texts.get(self._site.key, Lines.of("")) for run in self._runs]
        if not any(text.key for text in texts):
            return []
        found.values += 1
        if not is_complete:
            rows = list(zip(*(list(text.read())[:-1] for text in texts), strict=False))
            texts = [Lines.of("\n".join(row[run] for row in rows)) for run in range(len(texts))]
        old, new = self._sides([[LINES, text] for text in texts])
        gap = gap_of(old, new, self._rule)
        if gap is None:
            return []
        label = "what it prints" if self._site.role == PRINTED else "what it passes on"
        if self._executions[0]:
            label += " later"
        needs = self._needs(gap, varies=False, is_layout=False)
        return [Difference(self._site, len(self._executions[0]), label, "", old, new, gap, needs)]

    def _at(self, time: int, executions: Sequence[Execution], found: Comparison) -> list[Difference]:
        differences: list[Difference] = []
        texts: list[Leaf] = [[TEXT, one.text] for one in executions if one.text is not None]
        for label in executions[0].values:
            values = [one.values.get(label, {}) for one in executions]
            found.values += any(values)
            if all(one == values[0] for one in values):
                continue
            varies = not all(self._is_steady(side) for side in self._sides(values))
            found.random += varies
            differences += self._of_a_value(time, label, values, varies)
        if len(texts) < len(executions):
            return differences
        old, new = self._sides(texts)
        if len({without_numpy_types(text) for _, text in texts}) == 1:
            differences = [
                replace(one, harmless=True) if one.old[0][0] == NUMBER and not one.path else one
                for one in differences
            ]
        if old[0] == new[0]:
            return differences
        differences = [replace(one, texts=(old[0], new[0])) for one in differences]
        is_steady = all(one == side[0] for side in (old, new) for one in side)
        if (
            is_steady
            and gap_of(old, new, self._rule) is None
            and without_numpy_types(old[0][1]) != without_numpy_types(new[0][1])
        ):
            return differences
        if is_steady and all(one.gap.of_form for one in differences):
            gap = Gap(steady=True, of_form=True)
            return [
                Difference(self._site, time, "", PRINTED_TEXT, old, new, gap, texts=(old[0], new[0])),
                *differences,
            ]
        return differences

    def _of_a_value(
        self, time: int, label: str, values: Sequence[Leaves], varies: bool
    ) -> Iterator[Difference]:
        site = self._site
        name = label
        if site.role == PRINTED:
            # What is not rewritten, such as a call of `logging`, has no names for its values.
            name = site.labels[int(label)] if site.labels else NAMELESS_LABEL
        for path, first in values[0].items():
            if first == values[self._olds].get(path, first) or not all(path in one for one in values):
                continue
            old, new = self._sides([one[path] for one in values])
            gap = gap_of(old, new, self._rule)
            # A statistic stands in only where a value is random.
            if gap and (varies or first[0] != STATISTIC):
                needs = self._needs(gap, varies, is_layout=first[0] in (LAYOUT, FORM))
                yield Difference(site, time, name, path, old, new, gap, needs)

    def _needs(self, gap: Gap, varies: bool, is_layout: bool) -> int:
        if gap.excerpt:
            # Of a text, only the column in question counts.
            varies = gap.among_random
        if gap.steady and (is_layout or not (self._draws or varies)):
            return PLAIN
        return STEADY if gap.steady and not varies else NARROW if gap.is_narrow else RANDOM

    def _is_steady(self, values: Sequence[Leaves]) -> bool:
        """A thorough run has more leaves of an assigned value."""
        first = values[0]
        return all(
            (one.keys() == first.keys() or self._site.role == ASSIGNED)
            and all(same(leaf, one.get(path, leaf), self._rule) for path, leaf in first.items())
            for one in values[1:]
        )

    def _in_a_lasting_order(self, executions: list[list[Execution]]) -> list[list[Execution]]:
        """Sorted where threads or a set decide the order, or where nothing else tells the runs apart."""
        if all(len(some) < 2 for some in executions) or all(some == executions[0] for some in executions):
            return executions
        ordered = [sorted(some, key=lambda one: json.dumps(one.values)) for some in executions]
        old, old_ordered = executions[: self._olds], ordered[: self._olds]
        shuffled = any(some != old[0] for some in old) and all(some == old_ordered[0] for some in old_ordered)
        by_keys = self._site.unordered and ordered[0] == ordered[-1]
        in_parallel = any(self._site.key in one.parallel for one in self._runs)
        return ordered if shuffled or by_keys or in_parallel else executions

    def _sides(self, items: Sequence[Item]) -> tuple[Sequence[Item], Sequence[Item]]:
        return items[: self._olds], items[self._olds :]
