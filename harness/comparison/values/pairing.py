"""Makes the runs of two sources comparable: the old side's values move to the sites of the new side."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from harness.analysis.edits.edit import SourceEdit
from harness.comparison.values.file_pairs import pair_files
from harness.comparison.values.label_pairs import FirstExecutions, pair_labels
from harness.comparison.values.locations import location_of_place, location_of_site
from harness.comparison.values.printed_numbers import PrintedNumbers, printed_numbers
from harness.comparison.values.recording import Execution, Recording
from harness.comparison.values.site_pairs import SitePairs
from harness.comparison.values.tolerance import Tolerance
from harness.guest.watch.events import ASSIGNED, FORM, HANDED_OVER, LINK, PRINTED, REACHED, Site

NOT_FOUND_AGAIN = "the edit has rewritten what is printed, and this number is not in it"
FEEDS_WHAT_IS_GONE = "it went into a result that the edit has removed or rewritten"
_NO_EXECUTION = Execution({})


class Uncompared(NamedTuple):
    """A result that only one side's code has. Its site has that side's place."""

    site: Site
    is_old: bool


@dataclass
class PairedRuns:
    """The runs of both sides, in which a site has one key, and what was left out of them."""

    old: Sequence[Recording]
    new: Sequence[Recording]
    uncompared: list[Uncompared] = field(default_factory=list)
    # By their keys, the sites whose differences leave no answer, each with the reason.
    doubts: dict[str, str] = field(default_factory=dict)


class _Move(NamedTuple):
    """The site to which values go, and their labels there. Without `labels`, all stay as they are."""

    site: Site
    labels: Mapping[str, str] | None = None
    # What has become plain text holds all of the site's values, and so needs a partner for each.
    keeps_plain_text: bool = True


def paired_runs(
    old: Sequence[Recording], new: Sequence[Recording], edit: SourceEdit, tolerance: Tolerance
) -> PairedRuns:
    """Return the runs of both sides, with only those values that have a partner on the other side."""
    return _Pairing(old, new, edit, tolerance).paired()


class _Pairing:
    def __init__(
        self, old: Sequence[Recording], new: Sequence[Recording], edit: SourceEdit, tolerance: Tolerance
    ) -> None:
        self._old = old
        self._new = new
        self._edit = edit
        self._tolerance = tolerance
        self._old_sites = {key: site for run in old for key, site in run.sites.items()}
        self._new_sites = {key: site for run in new for key, site in run.sites.items()}
        self._ran_before = _keys_that_ran(old)
        self._runs_now = _keys_that_ran(new)
        self._pairs = SitePairs(edit, self._old_sites, self._new_sites, self._ran_before, self._runs_now)
        self._old_moves: dict[str, _Move] = {}
        self._new_moves: dict[str, _Move] = {}

    def paired(self) -> PairedRuns:
        rewritten_prints = self._plan_moves()
        lost = self._results_among(self._ran_before, self._old_sites, self._old_moves, self._old)
        added = self._results_among(self._runs_now, self._new_sites, self._new_moves, self._new)
        runs = PairedRuns(
            [_moved(run, self._old_moves, {}) for run in self._old],
            [_moved(run, self._new_moves, run.sites) for run in self._new],
        )
        for old_site in [site for site in lost if site.role == PRINTED]:
            successors = self._successors_of(old_site, rewritten_prints.get(old_site.key), added)
            is_paired = old_site.key in rewritten_prints or self._shows_the_same_names(old_site, successors)
            if self._compare_by_numbers(runs, old_site, successors, is_paired=is_paired):
                lost.remove(old_site)
        compared = runs.new[0].counts
        runs.uncompared = [Uncompared(site, is_old=True) for site in lost]
        runs.uncompared += [
            Uncompared(site, is_old=False) for site in added if _numbers_site(site).key not in compared
        ]
        for key in self._assignments_read_by(site for site in lost if site.role != HANDED_OVER):
            runs.doubts[key] = FEEDS_WHAT_IS_GONE
        runs.uncompared += [Uncompared(*file) for file in pair_files(runs.old, runs.new, self._edit)]
        return runs

    def _plan_moves(self) -> dict[str, Site]:
        """Decide where each site's values go, and return the pairs of prints whose values do not pair."""
        rewritten_prints = {}
        for key, pair in self._pairs.by_old_key.items():
            old = self._old_sites[key]
            if old.role in (LINK, REACHED):
                continue
            if pair.new.key == key and not pair.is_edited and old.labels == pair.new.labels:
                self._old_moves[key] = _Move(pair.new)
                self._new_moves[key] = _Move(pair.new)
                continue
            first = FirstExecutions(
                _first_execution(self._old, key), _first_execution(self._new, pair.new.key)
            )
            labels = pair_labels(old, pair, self._pairs.new_names(old), first, self._tolerance)
            if labels is None:
                rewritten_prints[key] = pair.new
            elif not pair.is_edited:
                self._old_moves[key] = _Move(pair.new, None if old.role == PRINTED else labels)
                self._new_moves[pair.new.key] = _Move(pair.new)
            elif self._is_recorded_on_both_sides(old, pair.new):
                is_whole = all(label in labels for label in first.old.values)
                is_whole = is_whole and len(first.old.values) == len(first.new.values)
                self._old_moves[key] = _Move(pair.new, labels, is_whole)
                self._new_moves[pair.new.key] = _Move(
                    pair.new, {now: now for now in labels.values()}, is_whole
                )
        for key, site in self._new_sites.items():
            if key not in self._new_moves and not self._pairs.is_added(site):
                self._new_moves[key] = _Move(site)
        return rewritten_prints

    def _is_recorded_on_both_sides(self, old: Site, new: Site) -> bool:
        """Return false for an edited call that goes to a library, and so is recorded, on one side alone."""
        return old.role != HANDED_OVER or (old.key in self._ran_before) == (new.key in self._runs_now)

    @staticmethod
    def _results_among(
        keys: Iterable[str], sites: Mapping[str, Site], moves: Mapping[str, _Move], runs: Sequence[Recording]
    ) -> list[Site]:
        """Return those of these sites that have no partner, though they have values that are results."""
        unpaired = [sites[key] for key in keys if key in sites and key not in moves]
        return [site for site in unpaired if site.role != ASSIGNED and _has_values(runs[0], site)]

    def _successors_of(self, old: Site, partner: Site | None, added: Sequence[Site]) -> list[Site]:
        """Return the prints of the new side that may show what an old one did, its partner first."""
        names = self._pairs.reads_of(old)
        statement_partner = self._edit.new_location(location_of_site(old))
        others = [
            site
            for site in added
            if site.role == PRINTED
            and (location_of_place(site.place) == statement_partner or names & self._pairs.new_reads_of(site))
        ]
        return [partner, *(site for site in others if site is not partner)] if partner else others

    def _shows_the_same_names(self, old: Site, successors: Sequence[Site]) -> bool:
        """Return whether just one print has taken an old one's place, and reads all that it read."""
        names = self._pairs.reads_of(old)
        return len(successors) == 1 and bool(names) and names <= self._pairs.new_reads_of(successors[0])

    def _compare_by_numbers(
        self, runs: PairedRuns, old: Site, successors: Sequence[Site], *, is_paired: bool
    ) -> bool:
        """Give each run the numbers of an old print or of its successors. Return whether both have some."""
        before = [printed_numbers(run, [old.key]) for run in self._old]
        numbers = PrintedNumbers(before, [[]])
        for sites in (successors[:1], successors):
            after = [printed_numbers(run, [site.key for site in sites]) for run in self._new]
            numbers = PrintedNumbers(before, after)
            if numbers.pair_by_position and is_paired:
                break
        if not numbers.old[0] or not numbers.new[0]:
            return False
        site = _numbers_site(successors[0])
        for run, execution in zip([*runs.old, *runs.new], numbers.as_executions(), strict=True):
            run.sites[site.key] = site
            run.executions.setdefault(site.key, []).append(execution)
            run.counts[site.key] = len(run.executions[site.key])
        if not (is_paired and numbers.pair_by_position):
            runs.doubts[site.key] = NOT_FOUND_AGAIN
        return True

    def _assignments_read_by(self, lost: Iterable[Site]) -> list[str]:
        """Return the keys of the new side's last assignments to the names that these old results read."""
        names = {name for site in lost for name in self._pairs.reads_of(site)}
        last = {}
        for key in self._runs_now:
            site = self._new_sites.get(key)
            if site and site.role == ASSIGNED:
                last.update(dict.fromkeys(names.intersection(site.names), key))
        return list(last.values())


def _numbers_site(printing: Site) -> Site:
    """Return the site that holds the numbers in the text of a print."""
    return replace(printing, labels=["what it prints"], names=["its numbers"])


def _keys_that_ran(runs: Sequence[Recording]) -> dict[str, None]:
    """Return the keys of the sites that recorded something, in the order in which they first did."""
    return dict.fromkeys(key for run in runs for key in (*run.executions, *run.texts))


def _first_execution(runs: Sequence[Recording], key: str) -> Execution:
    return next((run.executions[key][0] for run in runs if run.executions.get(key)), _NO_EXECUTION)


def _has_values(run: Recording, site: Site) -> bool:
    if site.role == PRINTED and site.column < 0:
        return bool(printed_numbers(run, [site.key]))
    values = [
        leaves for execution in run.executions.get(site.key, []) for leaves in execution.values.values()
    ]
    return any(kind != FORM for leaves in values for kind, _ in leaves.values())


def _moved(run: Recording, moves: Mapping[str, _Move], further_sites: Mapping[str, Site]) -> Recording:
    """Return a copy of the run with only the values of the sites that have a move, each at its new site."""
    keys = {key: move.site.key for key, move in moves.items()}
    executions = {}
    for key, recorded in run.executions.items():
        if key in moves:
            executions[keys[key]] = [_relabelled(execution, moves[key].labels) for execution in recorded]
    return replace(
        run,
        sites={**further_sites, **{move.site.key: move.site for move in moves.values()}},
        executions=executions,
        texts={
            keys[key]: text for key, text in run.texts.items() if key in keys and moves[key].keeps_plain_text
        },
        counts={keys[key]: count for key, count in run.counts.items() if key in keys},
        parallel_sites={keys[key] for key in run.parallel_sites if key in keys},
        called_back_sites={keys[key] for key in run.called_back_sites if key in keys},
        abandoned_calls={keys[key]: library for key, library in run.abandoned_calls.items() if key in keys},
        files=dict(run.files),
    )


def _relabelled(execution: Execution, labels: Mapping[str, str] | None) -> Execution:
    if labels is None:
        return execution
    values = {now: execution.values[was] for was, now in labels.items() if was in execution.values}
    return replace(execution, values=dict(sorted(values.items())))
