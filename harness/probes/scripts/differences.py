"""Where the runs of the new side differ from those of the old. Pure."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from harness.guest.watch.events import (
    ASSIGNED,
    FIRST_THOROUGH,
    FORM,
    LAYOUT,
    NUMBER,
    PRINTED,
    STATISTIC,
    TEXT,
    WRITTEN,
    Leaves,
    Site,
)
from harness.guest.watch.texts import without_types, words_of
from harness.probes.scripts.leaves import Gap, Leaf, Tolerance
from harness.probes.scripts.recording import Execution, Recording

# How many runs of each side confirm a difference: in a program without chance, in a value that never
# varies, in one that does, and in a narrow gap. A coin sets 7 runs apart from 7 others once in 8,192 times.
PLAIN, STEADY, RANDOM, NARROW = 3, 5, 7, 10
# Where the first runs left assigned values out, two thorough ones show where the sides part.
CUT = FIRST_THOROUGH + 2
# The paths of what is no part of a value: how often a site ran, and the text that a print made.
COUNT, PRINTED_TEXT = "<count>", "<text>"
Item = TypeVar("Item")
_OF_THE_MACHINE = re.compile(r"(?<![a-z])(p?pid|process.id|thread.id|port)(?![a-z])", re.IGNORECASE)
_OF_TIME = re.compile(
    r"(?<![a-z])(time\w*|elapsed|duration|took|sec(ond)?s?|[mµn]?s|latency|throughput|speed\w*|eta|rss|memory)(?![a-z])",
    re.IGNORECASE,
)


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
    # It is rounded away, or is in a print that follows how often a library calls the team's function.
    harmless: bool = False
    # For a print, what each side's first run printed, if that differs.
    texts: tuple[Leaf, Leaf] | None = None

    @property
    def blocks(self) -> bool:
        return self.site.role != ASSIGNED and not self.gap.of_form and not self.harmless


@dataclass
class Comparison:
    """`differences` are in the order in which the new side met them. Of the `values`, some are `random`."""

    differences: list[Difference] = field(default_factory=list)
    runs: int = 0
    values: int = 0
    random: int = 0
    writers: dict[str, str] = field(default_factory=dict)


def compare(old: Sequence[Recording], new: Sequence[Recording], rule: Tolerance, whole: bool) -> Comparison:
    """Unless the runs are `whole`, what only one side got to is left out."""
    writers = {name: place for one in (*old, *new) for name, place in one.writers.items()}
    found, sites = Comparison(runs=len(new), writers=writers), old[0].sites | new[0].sites
    at = FIRST_THOROUGH if len(new) >= CUT and (old[0].is_cut or new[0].is_cut) else 0
    for key in {**new[at].executions, **old[at].executions, **new[0].executions, **old[0].executions}:
        if key in sites and not sites[key].incidental:
            first = at if sites[key].role == ASSIGNED else 0
            _Site(sites[key], old[first:], new[first:], rule).compare(found, whole)
    return found


class _Site:
    def __init__(
        self, site: Site, old: Sequence[Recording], new: Sequence[Recording], rule: Tolerance
    ) -> None:
        self._site, self._runs, self._rule, self._olds = site, [*old, *new], rule, len(old)
        self._draws = any(one.draws for one in self._runs)
        self._has_a_clock = any(one.reads_a_clock for one in self._runs)
        self._executions = self._in_a_lasting_order([one.executions.get(site.key, []) for one in self._runs])
        # A library calls `call` or `build` as often as it likes, and with shapes of its choice.
        self._is_traced = any(site.key in one.called_back for one in self._runs) and not any(
            kind == NUMBER and isinstance(content, float)
            for some in self._executions
            for one in some
            for leaves in one.values.values()
            for kind, content in leaves.values()
        )

    def compare(self, found: Comparison, whole: bool) -> None:
        site, counts = self._site, [[NUMBER, one.counts.get(self._site.key, 0)] for one in self._runs]
        uneven = any(one != counts[0] for one in counts)
        if not whole and uneven and any(site.key in one.parallel for one in self._runs):
            return
        differences: list[Difference] = []
        for time, executions in enumerate(zip(*self._executions, strict=False)):
            # A run that was cut short has lost its last batch of prints.
            if whole or not uneven or site.role != PRINTED or executions[0].text is not None:
                differences += self._at(time, executions, found)
        if whole and site.role in (PRINTED, WRITTEN) and (gap := self._rule.gap(*self._sides(counts))):
            needs = self._needs(gap, varies=False, is_layout=False)
            differences.append(Difference(site, 0, "", COUNT, *self._sides(counts), gap, needs))
        harmless = self._is_traced and uneven
        found.differences += [replace(one, harmless=True) if harmless else one for one in differences]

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
            differences += self._of_a_value(time, label, values, varies, executions[0].text or "")
        if len(texts) < len(executions):
            return differences
        old, new = self._sides(texts)
        if len({without_types(text) for _, text in texts}) == 1:
            differences = [
                replace(one, harmless=True) if one.old[0][0] == NUMBER and not one.path else one
                for one in differences
            ]
        if old[0] == new[0]:
            return differences
        differences = [replace(one, texts=(old[0], new[0])) for one in differences]
        is_steady = all(one == side[0] for side in (old, new) for one in side)
        may_be_a_time = self._site.volatile or (
            self._has_a_clock and words_of(old[0][1]) == words_of(new[0][1])
        )
        if is_steady and not may_be_a_time and all(one.gap.of_form for one in differences):
            gap = Gap(steady=True, of_form=True)
            return [
                Difference(self._site, time, "", PRINTED_TEXT, old, new, gap, texts=(old[0], new[0])),
                *differences,
            ]
        return differences

    def _of_a_value(
        self, time: int, label: str, values: Sequence[Leaves], varies: bool, text: str
    ) -> Iterator[Difference]:
        site = self._site
        name = site.labels[int(label)] if site.role == PRINTED and label.isdigit() else label
        for path, first in values[0].items():
            if first == values[self._olds].get(path, first) or not all(path in one for one in values):
                continue
            old, new = self._sides([one[path] for one in values])
            gap = self._rule.gap(old, new)
            if gap and not self._means_nothing(name + path, first, gap, varies, text):
                needs = self._needs(gap, varies, is_layout=first[0] in (LAYOUT, FORM))
                yield Difference(site, time, name, path, old, new, gap, needs)

    def _means_nothing(self, name: str, leaf: Leaf, gap: Gap, varies: bool, text: str) -> bool:
        """A statistic stands in only where a value is random. Times differ steadily between the sides too."""
        if leaf[0] == LAYOUT:
            return False
        if leaf[0] == STATISTIC and not varies:
            return True
        words = f"{name} {leaf[1] if leaf[0] == TEXT else ''}"
        if _OF_THE_MACHINE.search(name):
            return True
        in_a_text = self._has_a_clock and leaf[0] == TEXT
        return bool(_OF_TIME.search(words) and (in_a_text or not gap.steady)) or bool(
            _OF_TIME.search(text) and self._has_a_clock and not gap.steady
        )

    def _needs(self, gap: Gap, varies: bool, is_layout: bool) -> int:
        if gap.steady and (is_layout or not (self._draws or varies)):
            return PLAIN
        return STEADY if gap.steady and not varies else NARROW if gap.is_narrow else RANDOM

    def _is_steady(self, values: Sequence[Leaves]) -> bool:
        """A thorough run has more leaves of an assigned value."""
        first = values[0]
        return all(
            (one.keys() == first.keys() or self._site.role == ASSIGNED)
            and all(self._rule.same(leaf, one.get(path, leaf)) for path, leaf in first.items())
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
