"""Compares the prints that an edit has rewritten, joined, split or put into a helper, by their texts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from harness.analysis.edits.edit import SourceEdit
from harness.comparison.values.locations import location_of_site
from harness.comparison.values.printed_items import OutputReader, PrintedItem, PrintedOutput, words_in
from harness.comparison.values.recording import Execution, Recording
from harness.guest.watch.events import DIGESTS, NUMBER, SUMS, Leaves, Site

NOT_FOUND_AGAIN = "the edit has rewritten what is printed, so the gate cannot tell whether that is meant"


class MadeSite(NamedTuple):
    """A site that holds printed values, with one execution for each run. Those of the old side are first."""

    site: Site
    executions: Sequence[Execution]
    doubt: str = ""


@dataclass
class RewrittenPrints:
    """The `old_sites` and `new_sites` of the prints that do not pair one to one, in the runs of each side."""

    edit: SourceEdit
    old: Sequence[Recording]
    new: Sequence[Recording]
    old_sites: Sequence[Site]
    new_sites: Sequence[Site]

    def __post_init__(self) -> None:
        statements = [*self.edit.old.statements(), *self.edit.new.statements()]
        self._reader = OutputReader(text for statement in statements for text in statement.texts)
        self._known_labels: dict[tuple[int, str], set[str]] = {}
        self._before = [self._read(run, self.old_sites) for run in self.old]
        # Fewer decimals must not hide a change in those that the old side showed.
        self._after = [self._read(run, self.new_sites, unrounded=True) for run in self.new]
        # These labels have values on both sides, which therefore pair.
        self._labels = [label for label in self._before[0].items if label in self._after[0].items]

    def is_all_printed_again(self, site: Site) -> bool:
        """Return whether the labels and words of an old print are printed as often as they were."""
        own = self._read(self.old[0], [site])
        before = self._before[0]
        after = self._after[0]
        has_its_items = all(
            len(before.items.get(label, [])) == len(after.items.get(label, [])) for label in own.items
        )
        return has_its_items and (
            bool(own.items) or all(before.words[word] == after.words[word] for word in own.words)
        )

    def compare(self, related: Collection[str]) -> tuple[list[MadeSite], list[Site], list[Site]]:
        """Return sites with the printed values that pair, and the old and the new prints of which none does.

        The old prints with the keys in `related` read a name that one of the new prints reads too.
        """
        made = [site for label in self._labels for site in self._compare_labels([label], [label])]
        old_labels = set(self._labels)
        new_labels = set(self._labels)
        old_rest = self._before[0].items.keys() - old_labels
        new_rest = self._after[0].items.keys() - new_labels
        if old_rest and self._has_successors(old_rest, new_rest, related):
            made += self._compare_labels(old_rest, new_rest)
            old_labels |= old_rest
            new_labels |= new_rest
        made += self._texts_no_longer_printed()
        made += self._compare_large_values()
        old_left = self._printing(self.old[0], self.old_sites, old_rest - old_labels)
        return made, old_left, self._printing(self.new[0], self.new_sites, new_rest - new_labels)

    def _has_successors(self, old_labels: set[str], new_labels: set[str], related: Collection[str]) -> bool:
        """Return whether the new labels may have the values of the old ones, in other words."""
        after = self._after[0]
        if any(after.words[label] for label in old_labels):
            return True
        shares_a_name = any(
            site.key in related for site in self._printing(self.old[0], self.old_sites, old_labels)
        )
        has_the_values = _is_among(self._before[0].items_under(old_labels), after.items_under(new_labels))
        return bool(new_labels) and (shares_a_name or has_the_values)

    def _compare_labels(self, old_labels: Collection[str], new_labels: Collection[str]) -> list[MadeSite]:
        before = [output.items_under(old_labels) for output in self._before]
        after = [output.items_under(new_labels) for output in self._after]
        is_reworded = old_labels != new_labels
        name = (
            "what it prints"
            if is_reworded or not any(old_labels)
            else f"what it prints after '{min(old_labels)}'"
        )
        printing = self._printing(self.new[0], self.new_sites, new_labels) or self.new_sites
        site = replace(printing[0], labels=[name], names=[name])
        if len(before[0]) == len(after[0]):
            executions = [Execution({"0": _leaves_of(items, before[0])}) for items in (*before, *after)]
            # With other words, another order may be meant.
            is_reordered = is_reworded and all(_is_among([item], after[0]) for item in before[0])
            return [MadeSite(site, executions, NOT_FOUND_AGAIN if is_reordered else "")]
        if is_reworded and _is_among(before[0], after[0]):
            return [
                MadeSite(site, [Execution({"0": _leaves_of(before[0], before[0])})] * len([*before, *after]))
            ]
        site = replace(site, labels=[f"the number of values in {name}"])
        counts = [Execution({"0": {"": [NUMBER, len(items)]}}) for items in (*before, *after)]
        return [MadeSite(site, counts, NOT_FOUND_AGAIN)]

    def _compare_large_values(self) -> list[MadeSite]:
        """Return a site for the large values, which pair by their order if both sides print as many."""
        by_run = [_large_values(run, self.old_sites) for run in self.old]
        by_run += [_large_values(run, self.new_sites) for run in self.new]
        counts = set(map(len, by_run))
        if len(counts) > 1 or not by_run[0]:
            return []
        made = []
        printing = next(site for site in self.new_sites if _large_values(self.new[0], [site]))
        for position, values in enumerate(zip(*by_run, strict=True), 1):
            name = f"large value {position} that it prints"
            site = replace(printing, labels=[name], names=[name])
            made.append(MadeSite(site, [Execution({"0": leaves}) for leaves in values], NOT_FOUND_AGAIN))
        return made

    def _texts_no_longer_printed(self) -> list[MadeSite]:
        """Return a site for each old text that the edited code still has, and does not print."""
        printed = {word for _, text in self.new[0].prints for word in words_in(text)}
        gone = self._before[0].words.keys() - printed
        sites = {location_of_site(site).whole_line(): site for site in self.new[0].sites.values()}
        made = []
        for old_site in self.old_sites if gone else ():
            statement = self.edit.old.statement_at(location_of_site(old_site))
            words = {word for text in (statement.texts if statement else ()) for word in words_in(text)}
            for change in self.edit.changes if words & gone else ():
                kept = {word for text in (change.new.texts if change.new else ()) for word in words_in(text)}
                line = change.anchor.location
                if words <= kept and change.new:
                    name = f"how often it prints '{min(words & gone)}'"
                    place = sites.get(line) or replace(
                        old_site, file=str(line.path), cell=line.cell, line=line.line or 0
                    )
                    site = replace(place, role=old_site.role, labels=[name], names=[name])
                    counts = [output.words[min(words & gone)] for output in (*self._before, *self._after)]
                    made.append(
                        MadeSite(
                            site,
                            [Execution({"0": {"": [NUMBER, count]}}) for count in counts],
                            NOT_FOUND_AGAIN,
                        )
                    )
                    break
        return made

    def _printing(self, run: Recording, sites: Sequence[Site], labels: Collection[str]) -> list[Site]:
        """Return those of the sites that printed a value under one of these labels."""
        return [site for site in sites if self._labels_of(run, site).intersection(labels)]

    def _labels_of(self, run: Recording, site: Site) -> set[str]:
        key = (id(run), site.key)
        if key not in self._known_labels:
            self._known_labels[key] = set(self._read(run, [site]).items)
        return self._known_labels[key]

    def _read(self, run: Recording, sites: Sequence[Site], *, unrounded: bool = False) -> PrintedOutput:
        keys = {site.key for site in sites}
        numbers = _floats_by_text(_executions_of(run, sites)) if unrounded else {}
        return self._reader.read([text for key, text in run.prints if key in keys], numbers)


def _executions_of(run: Recording, sites: Sequence[Site]) -> list[Execution]:
    return [execution for site in sites for execution in run.executions.get(site.key, [])]


def _floats_by_text(executions: Sequence[Execution]) -> dict[str, set[float]]:
    """Return the floats that went into each printed text."""
    floats: dict[str, set[float]] = {}
    for execution in executions:
        contents = [content for leaves in execution.values.values() for _, content in leaves.values()]
        floats.setdefault(execution.text or "", set()).update(
            content for content in contents if isinstance(content, float)
        )
    return floats


def _large_values(run: Recording, sites: Sequence[Site]) -> list[Leaves]:
    """Return the printed values that are so large that their texts may leave most of them out."""
    values = [leaves for execution in _executions_of(run, sites) for leaves in execution.values.values()]
    return [leaves for leaves in values if any(kind in (SUMS, DIGESTS) for kind, _ in leaves.values())]


def _is_among(wanted: Sequence[PrintedItem], items: Sequence[PrintedItem]) -> bool:
    """Return whether the wanted items are among the others, in their order."""
    remaining = iter(items)
    return all(any(item.is_shown_as(other) for other in remaining) for item in wanted)


def _leaves_of(items: Sequence[PrintedItem], first: Sequence[PrintedItem]) -> Leaves:
    """Return a leaf for each item. One that only shows the first run's item otherwise counts as that."""
    leaves: Leaves = {}
    for position, (item, reference) in enumerate(zip(items, first, strict=False), 1):
        path = f", value {position}," if len(first) > 1 else ""
        leaves[path] = (reference if reference.is_shown_as(item) else item).as_leaf()
    return leaves
