"""Finds where the runs of the new side differ from those of the old, site by site."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from harness.analysis.edits.edit import NO_EDIT, SourceEdit
from harness.comparison.values.file_sites import with_file_sites
from harness.comparison.values.leaves import LINES, Leaf, gap_of_leaves, is_same_leaf
from harness.comparison.values.lines import Lines
from harness.comparison.values.outcome import (
    COUNT_PATH,
    PRINTED_TEXT_PATH,
    RUNS_FOR_A_NARROW_GAP,
    RUNS_FOR_A_RANDOM_VALUE,
    RUNS_FOR_A_STEADY_VALUE,
    RUNS_FOR_ALL_ASSIGNED_VALUES,
    RUNS_WITHOUT_CHANCE,
    Difference,
    PrintedTexts,
    ValueComparison,
)
from harness.comparison.values.pairing import PairedRuns, paired_runs
from harness.comparison.values.recording import Execution, Recording
from harness.comparison.values.respelling import is_respelled, may_hold_settings
from harness.comparison.values.tolerance import Gap, Tolerance, VersionChange
from harness.guest.watch.events import (
    ASSIGNED,
    FIRST_THOROUGH_SHIFT,
    FORM,
    HANDED_OVER,
    LAYOUT,
    NAMELESS_LABEL,
    NUMBER,
    OPAQUE,
    PRINTED,
    STATISTIC,
    TEXT,
    WRITTEN,
    Leaves,
    Site,
)
from harness.guest.watch.texts import without_numpy_types

OfARun = TypeVar("OfARun")


def compare_runs(
    old: Sequence[Recording],
    new: Sequence[Recording],
    tolerance: Tolerance,
    *,
    ran_to_the_end: bool,
    edit: SourceEdit = NO_EDIT,
) -> ValueComparison:
    """Compare the runs of two sides. Unless both `ran_to_the_end`, what only one got to is left out."""
    paired = PairedRuns(old, new)
    if edit:
        own_versions = [VersionChange("version", *texts) for texts in edit.own_versions]
        versions = [*tolerance.version_changes, *own_versions]
        tolerance = replace(
            tolerance, version_changes=versions, new_endings=edit.new_endings, has_an_edit=True
        )
        paired = paired_runs(old, new, edit, tolerance)
    old, new = with_file_sites(paired.old, paired.new, tolerance)
    sites = old[0].sites | new[0].sites
    comparison = ValueComparison(run_count=len(new), sites=sites, edit=edit, uncompared=paired.uncompared)
    for key, file in new[0].files_by_site.items():
        if file.location:
            comparison.writing_lines[key] = file.location

    first_run_for_assigned = 0
    lacks_assigned_values = old[0].lacks_assigned_values or new[0].lacks_assigned_values
    if lacks_assigned_values and len(new) >= RUNS_FOR_ALL_ASSIGNED_VALUES:
        first_run_for_assigned = FIRST_THOROUGH_SHIFT
    keys = [
        *new[first_run_for_assigned].executions,
        *old[first_run_for_assigned].executions,
        *new[0].executions,
        *old[0].executions,
        *new[0].texts,
        *old[0].texts,
    ]
    for key in dict.fromkeys(keys):
        if key not in sites:
            continue
        first_run = first_run_for_assigned if sites[key].role == ASSIGNED else 0
        comparer = _SiteComparer(sites[key], old[first_run:], new[first_run:], tolerance)
        differences = comparer.find_differences(ran_to_the_end=ran_to_the_end)
        if doubt := paired.doubts.get(key):
            differences = [
                replace(_with_doubt(found, doubt), stands_for_a_result=True) for found in differences
            ]
        if edit and may_hold_settings(sites[key], edit):
            differences = [_excused_if_respelled(found, edit) for found in differences]
        comparison.differences += differences
        if comparer.has_data_on_both_sides() and all(found.gap.is_only_in_form for found in differences):
            comparison.equal_sites.add(key)
        comparison.value_count += comparer.value_count
        comparison.random_value_count += comparer.random_value_count
    return comparison


class _SiteComparer:
    """Compares one site. Each of its lists has something of every run, those of the old side first."""

    def __init__(
        self, site: Site, old: Sequence[Recording], new: Sequence[Recording], tolerance: Tolerance
    ) -> None:
        self.value_count = 0
        self.random_value_count = 0
        self._site = site
        self._key = site.key
        self._runs = [*old, *new]
        self._old_run_count = len(old)
        self._tolerance = tolerance
        self._may_depend_on_chance = any(run.may_depend_on_chance for run in self._runs)
        self._is_parallel = any(self._key in run.parallel_sites for run in self._runs)
        self._counts = [run.counts.get(self._key, 0) for run in self._runs]
        self._has_uneven_counts = len(set(self._counts)) > 1
        self._executions = self._in_a_lasting_order([run.executions.get(self._key, []) for run in self._runs])

    def find_differences(self, *, ran_to_the_end: bool) -> list[Difference]:
        """Return the site's differences, and count the values that were compared."""
        if not ran_to_the_end and self._has_uneven_counts and self._is_parallel:
            # It is chance which of the workers got this far.
            return []
        differences = []
        for index, executions in enumerate(zip(*self._executions, strict=False)):
            differences += self._compare_execution(index, executions)
        was_abandoned = any(self._key in run.abandoned_calls for run in self._runs)
        is_complete = ran_to_the_end and not was_abandoned
        differences += self._compare_plain_text(is_complete=is_complete)
        if is_complete:
            differences += self._compare_counts()

        if differences and (self._is_never_saved() or self._follows_a_librarys_calls()):
            differences = [replace(difference, is_harmless=True) for difference in differences]
        file = self._runs[-1].files_by_site.get(self._key)
        if file and file.doubt:
            differences = [_with_doubt(difference, file.doubt) for difference in differences]
        return differences

    def has_data_on_both_sides(self) -> bool:
        """Return whether more than a type or a shape was compared, as a traced tensor has no more."""
        if all(self._key in run.texts for run in self._runs):
            return True
        for executions in zip(*self._executions, strict=False):
            for label, leaves in executions[0].values.items():
                other = executions[-1].values.get(label, {})
                if any(
                    kind not in (FORM, LAYOUT, OPAQUE) and path in other for path, (kind, _) in leaves.items()
                ):
                    return True
        return False

    def _is_never_saved(self) -> bool:
        return self._site.into_an_object and not any(run.saves_objects for run in self._runs)

    def _follows_a_librarys_calls(self) -> bool:
        """Return whether the site only shows how often, and with which shapes, a library calls the team.

        A library calls `call` or `build` as it likes. A site that has floats shows results all the same.
        """
        is_called_back = any(self._key in run.called_back_sites for run in self._runs)
        if not is_called_back or not self._has_uneven_counts:
            return False
        return not any(_has_a_float(execution) for executions in self._executions for execution in executions)

    def _compare_counts(self) -> list[Difference]:
        """Compare how often the site ran, if that is a result."""
        site = self._site
        is_sent_away = site.role == HANDED_OVER and not site.into_an_object
        if site.role not in (PRINTED, WRITTEN) and not is_sent_away:
            return []
        return self._compare_whole_site(0, "", COUNT_PATH, [Leaf(NUMBER, count) for count in self._counts])

    def _compare_plain_text(self, *, is_complete: bool) -> list[Difference]:
        """Compare the site's plain text. Of runs that were cut short, take the lines that all have."""
        texts = [run.texts.get(self._key, Lines.from_text("")) for run in self._runs]
        if not any(text.key for text in texts):
            return []
        self.value_count += 1
        if not is_complete:
            texts = _cut_to_the_shortest(texts)
        label = "what it prints" if self._site.role == PRINTED else "what it passes on"
        earlier_executions = self._executions[0]
        if earlier_executions:
            label += " later"
        leaves = [Leaf(LINES, text) for text in texts]
        return self._compare_whole_site(len(earlier_executions), label, "", leaves)

    def _compare_whole_site(self, index: int, label: str, path: str, leaves: list[Leaf]) -> list[Difference]:
        """Return the difference in a leaf that sums up many executions, if there is one."""
        old, new = self._by_side(leaves)
        gap = gap_of_leaves(old, new, self._tolerance)
        if gap is None:
            return []
        runs_needed = self._runs_needed(gap, is_random=False, is_layout=False)
        return [Difference(self._site, index, label, path, old, new, gap, runs_needed)]

    def _compare_execution(self, index: int, executions: Sequence[Execution]) -> list[Difference]:
        differences: list[Difference] = []
        for label in executions[0].values:
            values = [execution.values.get(label, {}) for execution in executions]
            if any(values):
                self.value_count += 1
            if any(value != values[0] for value in values):
                differences += self._compare_value(index, label, values)

        texts = [execution.text for execution in executions if execution.text is not None]
        if len(texts) < len(executions):
            return differences
        if differences and len(set(map(without_numpy_types, texts))) == 1:
            differences = list(map(_excused_if_rounded_away, differences))
        return self._with_printed_texts(index, texts, differences)

    def _compare_value(self, index: int, label: str, values: Sequence[Leaves]) -> Iterator[Difference]:
        """Yield a difference for each leaf that sets the sides apart, of a value that is not always equal."""
        old_values, new_values = self._by_side(values)
        is_random = not (self._do_runs_agree(old_values) and self._do_runs_agree(new_values))
        if is_random:
            self.random_value_count += 1
        for path, first_leaf in old_values[0].items():
            if first_leaf == new_values[0].get(path) or not all(path in value for value in values):
                continue
            old, new = self._by_side([Leaf(*value[path]) for value in values])
            # A statistic stands in only where a value is random.
            if old[0].kind == STATISTIC and not is_random:
                continue
            gap = gap_of_leaves(old, new, self._tolerance)
            if gap:
                is_layout = old[0].kind in (LAYOUT, FORM)
                runs_needed = self._runs_needed(gap, is_random=is_random, is_layout=is_layout)
                yield Difference(self._site, index, self._name_of(label), path, old, new, gap, runs_needed)

    def _with_printed_texts(
        self, index: int, texts: Sequence[str], differences: list[Difference]
    ) -> list[Difference]:
        """Add a print's texts to the differences in its values, and add one if only its form has changed."""
        old_texts, new_texts = self._by_side(texts)
        printed = PrintedTexts(old_texts[0], new_texts[0])
        if printed.old == printed.new:
            return differences
        differences = [replace(difference, printed_texts=printed) for difference in differences]
        is_steady = len(set(old_texts)) == 1 and len(set(new_texts)) == 1
        if not is_steady or not all(difference.gap.is_only_in_form for difference in differences):
            return differences

        old, new = self._by_side([Leaf(TEXT, text) for text in texts])
        differs_only_in_types = without_numpy_types(printed.old) == without_numpy_types(printed.new)
        if not differs_only_in_types and gap_of_leaves(old, new, self._tolerance) is None:
            # Its numbers are close, or it shows a package's version.
            return differences
        gap = Gap(is_steady=True, is_only_in_form=True)
        in_form = Difference(self._site, index, "", PRINTED_TEXT_PATH, old, new, gap, printed_texts=printed)
        return [in_form, *differences]

    def _name_of(self, label: str) -> str:
        """Return the name of a value for messages. The recorder labels a printed one by its position."""
        if self._site.role != PRINTED:
            return label
        if not self._site.labels:
            # What is not rewritten, such as a call of `logging`, has no names for its values.
            return NAMELESS_LABEL
        return self._site.labels[int(label)]

    def _runs_needed(self, gap: Gap, *, is_random: bool, is_layout: bool) -> int:
        if gap.excerpt:
            # Of a text, only the column in question counts.
            is_random = gap.is_in_a_random_column
        if gap.is_steady:
            if is_layout or not (is_random or self._may_depend_on_chance):
                return RUNS_WITHOUT_CHANCE
            if not is_random:
                return RUNS_FOR_A_STEADY_VALUE
        if gap.is_narrow:
            return RUNS_FOR_A_NARROW_GAP
        return RUNS_FOR_A_RANDOM_VALUE

    def _do_runs_agree(self, values: Sequence[Leaves]) -> bool:
        """Return whether a value is the same in all runs of one side."""
        first_value, *later_values = values
        for value in later_values:
            # A thorough run has more leaves of an assigned value.
            if value.keys() != first_value.keys() and self._site.role != ASSIGNED:
                return False
            for path, first_leaf in first_value.items():
                leaf = value.get(path, first_leaf)
                if leaf != first_leaf and not is_same_leaf(Leaf(*first_leaf), Leaf(*leaf), self._tolerance):
                    return False
        return True

    def _in_a_lasting_order(self, by_run: list[list[Execution]]) -> list[list[Execution]]:
        """Sort each run's executions if threads or a set decide their order, or only that varies."""
        if all(len(executions) < 2 for executions in by_run) or _are_all_equal(by_run):
            return by_run
        sorted_by_run = [sorted(executions, key=_values_as_text) for executions in by_run]
        old, _ = self._by_side(by_run)
        sorted_old, _ = self._by_side(sorted_by_run)
        is_shuffled = not _are_all_equal(old) and _are_all_equal(sorted_old)
        follows_order_of_keys = self._site.unordered and sorted_by_run[0] == sorted_by_run[-1]
        if is_shuffled or follows_order_of_keys or self._is_parallel:
            return sorted_by_run
        return by_run

    def _by_side(self, by_run: Sequence[OfARun]) -> tuple[Sequence[OfARun], Sequence[OfARun]]:
        """Split what each run has into the old side's and the new side's."""
        return by_run[: self._old_run_count], by_run[self._old_run_count :]


def _are_all_equal(by_run: Sequence[list[Execution]]) -> bool:
    return all(executions == by_run[0] for executions in by_run)


def _values_as_text(execution: Execution) -> str:
    return json.dumps(execution.values)


def _has_a_float(execution: Execution) -> bool:
    for leaves in execution.values.values():
        if any(kind == NUMBER and isinstance(content, float) for kind, content in leaves.values()):
            return True
    return False


def _cut_to_the_shortest(texts: Sequence[Lines]) -> list[Lines]:
    """Return the texts with as many lines as all of them have. The last line may be half written."""
    whole_lines = [list(text.read())[:-1] for text in texts]
    length = min(map(len, whole_lines))
    return [Lines.from_text("\n".join(lines[:length])) for lines in whole_lines]


def _excused_if_rounded_away(difference: Difference) -> Difference:
    """Mark a difference in a bare number as harmless, given that its print always makes the same text."""
    if difference.old[0].kind == NUMBER and not difference.path:
        return replace(difference, is_harmless=True)
    return difference


def _excused_if_respelled(difference: Difference, edit: SourceEdit) -> Difference:
    """Mark a respelled setting as harmless, since what it does shows in other results."""
    if is_respelled(difference.old[0], difference.new[0], edit.edited_words):
        return replace(difference, is_harmless=True)
    return difference


def _with_doubt(difference: Difference, doubt: str) -> Difference:
    return replace(difference, gap=replace(difference.gap, doubt=doubt))
