"""Makes the runs of two sources comparable: the old side's values move to the sites of the new side."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from harness.analysis.edits.edit import SourceEdit
from harness.comparison.values.call_data import NUMBERS_LABEL, as_execution, numbers_handed_over
from harness.comparison.values.file_pairs import pair_files
from harness.comparison.values.label_pairs import FirstExecutions, pair_labels
from harness.comparison.values.recording import Execution, Recording
from harness.comparison.values.rewritten_prints import MadeSite, RewrittenPrints
from harness.comparison.values.site_pairs import SitePairs
from harness.comparison.values.tolerance import Tolerance
from harness.guest.watch.events import ASSIGNED, FORM, HANDED_OVER, LEFT_AT_END, LINK, PRINTED, REACHED, Site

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
    keeps_its_count: bool = True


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
        # The old calls that have a partner, and numbers that have none.
        self._partly_compared: list[Site] = []

    def paired(self) -> PairedRuns:
        self._plan_moves()
        made_sites = self._compare_the_numbers_of_calls()
        prints = self._rewritten_prints()
        related = [site.key for site in prints.old_sites if self._has_a_successor(site, prints.new_sites)]
        made_of_prints, lost, added = prints.compare(related)
        lost += self._results_among(self._ran_before, self._old_sites, self._old_moves, self._old)
        added += self._results_among(self._runs_now, self._new_sites, self._new_moves, self._new)
        runs = PairedRuns(
            [_moved(run, self._old_moves, {}) for run in self._old],
            [_moved(run, self._new_moves, run.sites) for run in self._new],
        )
        for made in (*made_sites, *made_of_prints):
            _add_site(runs, made)
        runs.uncompared = [Uncompared(site, is_old=True) for site in (*lost, *self._partly_compared)]
        runs.uncompared += [Uncompared(site, is_old=False) for site in added]
        runs.uncompared += [Uncompared(*file) for file in pair_files(runs.old, runs.new, self._edit)]
        names = {name for site in lost if site.role != HANDED_OVER for name in self._pairs.reads_of(site)}
        for site in prints.old_sites:
            # A text may round or leave out what tells two values of a printed variable apart.
            renamed = self._pairs.new_names(site)
            names.update(renamed.get(label, label) for label in site.labels)
        for key in self._last_assignments_to(names):
            if runs.old[0].counts.get(key) == runs.new[0].counts.get(key):
                runs.doubts[key] = FEEDS_WHAT_IS_GONE
        return runs

    def _plan_moves(self) -> None:
        """Decide where each site's values go."""
        for key, pair in self._pairs.by_old_key.items():
            old = self._old_sites[key]
            is_no_longer_a_result = old.role == LEFT_AT_END and pair.new.key not in self._runs_now
            if old.role in (LINK, REACHED) or is_no_longer_a_result:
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
                continue
            if not pair.is_edited:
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

    def _rewritten_prints(self) -> RewrittenPrints:
        """Take the prints that have no partner, and those whose work another has taken over."""
        old_sites = _prints_among(self._ran_before, self._old_sites, self._old_moves)
        new_sites = _prints_among(self._runs_now, self._new_sites, self._new_moves)
        uneven = {
            key: move.site
            for key, move in self._old_moves.items()
            if move.site.role == PRINTED
            and _times_printed(self._old[0], key) != _times_printed(self._new[0], move.site.key)
        }

        def together_with(pairs: Mapping[str, Site]) -> RewrittenPrints:
            before = [*old_sites, *(self._old_sites[key] for key in pairs)]
            return RewrittenPrints(self._edit, self._old, self._new, before, [*new_sites, *pairs.values()])

        prints = together_with(uneven)
        explained = {
            key: site for key, site in uneven.items() if prints.is_all_printed_again(self._old_sites[key])
        }
        # One that the old side never ran has no labels to find again, and counts as it does without an edit.
        explained = {key: site for key, site in explained.items() if key in self._ran_before}
        for key, site in explained.items():
            del self._old_moves[key]
            self._new_moves.pop(site.key, None)
        return prints if len(explained) == len(uneven) else together_with(explained)

    def _has_a_successor(self, old: Site, added: Sequence[Site]) -> bool:
        """Return whether one of the added prints reads a name that an old print read."""
        names = self._pairs.reads_of(old)
        return any(names & self._pairs.new_reads_of(site) for site in added)

    def _compare_the_numbers_of_calls(self) -> list[MadeSite]:
        """Return a site for each edited call whose numbers now stand in other arguments or calls."""
        made = []
        for key, move in list(self._old_moves.items()):
            old = self._old_sites[key]
            if old.role != HANDED_OVER or old.into_an_object or not self._pairs.by_old_key[key].is_edited:
                continue
            is_even = self._old[0].counts.get(key) == self._new[0].counts.get(move.site.key)
            labels = (move.labels or {}) if is_even else {}
            before = [numbers_handed_over(run, key, labels) for run in self._old]
            after = [numbers_handed_over(run, move.site.key, labels.values()) for run in self._new]
            has_other_data = before[0] != numbers_handed_over(self._old[0], key, ())
            if before[0] and (has_other_data or len(before[0]) != len(after[0])):
                # Beside the data that has paired, these may be settings.
                self._partly_compared.append(old)
            elif before[0]:
                site = replace(move.site, names=[NUMBERS_LABEL])
                made.append(MadeSite(site, list(map(as_execution, [*before, *after]))))
                self._old_moves[key] = _Move(move.site, {}, keeps_plain_text=False, keeps_its_count=False)
                self._new_moves[move.site.key] = self._old_moves[key]
        return made

    def _is_recorded_on_both_sides(self, old: Site, new: Site) -> bool:
        """Return false for an edited call that goes to a library, and so is recorded, on one side alone."""
        return old.role != HANDED_OVER or (old.key in self._ran_before) == (new.key in self._runs_now)

    @staticmethod
    def _results_among(
        keys: Iterable[str], sites: Mapping[str, Site], moves: Mapping[str, _Move], runs: Sequence[Recording]
    ) -> list[Site]:
        """Return those of these sites, other than prints, that have results and no partner."""
        unpaired = [sites[key] for key in keys if key in sites and key not in moves]
        return [
            site for site in unpaired if site.role not in (ASSIGNED, PRINTED) and _has_values(runs[0], site)
        ]

    def _last_assignments_to(self, names: set[str]) -> list[str]:
        """Return the keys of the new side's last assignments to these names."""
        last = {}
        for key in self._runs_now:
            site = self._new_sites.get(key)
            if site and site.role == ASSIGNED:
                last.update(dict.fromkeys(names.intersection(site.names), key))
        return list(last.values())


def _prints_among(keys: Iterable[str], sites: Mapping[str, Site], moves: Mapping[str, _Move]) -> list[Site]:
    return [sites[key] for key in keys if key in sites and key not in moves and sites[key].role == PRINTED]


def _times_printed(run: Recording, key: str) -> int:
    """Return how often a site printed. A write that is found on the stack is known only to have run."""
    return run.counts.get(key, 0) or int(key in run.texts)


def _add_site(runs: PairedRuns, made: MadeSite) -> None:
    key = made.site.key
    for run, execution in zip([*runs.old, *runs.new], made.executions, strict=True):
        run.sites[key] = made.site
        run.executions[key] = [execution]
        run.counts[key] = 1
    if made.doubt:
        runs.doubts[key] = made.doubt


def _keys_that_ran(runs: Sequence[Recording]) -> dict[str, None]:
    """Return the keys of the sites that recorded something, in the order in which they first did."""
    return dict.fromkeys(key for run in runs for key in (*run.executions, *run.texts))


def _first_execution(runs: Sequence[Recording], key: str) -> Execution:
    return next((run.executions[key][0] for run in runs if run.executions.get(key)), _NO_EXECUTION)


def _has_values(run: Recording, site: Site) -> bool:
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
        counts={
            keys[key]: count
            for key, count in run.counts.items()
            if key in keys and moves[key].keeps_its_count
        },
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
