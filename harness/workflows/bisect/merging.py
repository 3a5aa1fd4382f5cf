"""Works out what a case's `affected` becomes, given the runs of a finished search. Pure.

It changes only where a run contradicts it. So the conditions on other packages, the far end of a range and
the alternatives that the search did not reach all stay.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from harness.core.conditions import (
    PYTHON,
    RUNNER,
    Clause,
    Condition,
    Present,
    all_hold,
    asks_for_python_patch,
)
from harness.core.early_builds import nightly_build_date
from harness.core.model import Case
from harness.formats.bisect import BisectReport, Culprit
from harness.workflows.bisect.spans import Span, release_of, version_in

# One condition: each name with its specifier, or `runner` with a runner's name.
Clauses = Mapping[str, str]


class CannotMerge(Exception):
    """Raised when no true `affected` follows from a search. The message says why."""


@dataclass(frozen=True)
class Edge:
    """Two neighbouring releases of a package, and its newest one if that was looked up."""

    package: str
    good: Version
    bad: Version
    newest: Version | None

    @classmethod
    def of(cls, culprit: Culprit) -> "Edge":
        if not culprit.good or not culprit.bad:
            raise CannotMerge(f"{culprit.package} is absent at one end, so none of its releases is to blame")
        if nightly_build_date(culprit.good) or nightly_build_date(culprit.bad):
            raise CannotMerge("no range of releases follows from a nightly build")
        good = release_of(culprit.good)
        bad = release_of(culprit.bad)
        if good == bad:
            raise CannotMerge(f"a condition cannot tell two builds of {culprit.package} {bad} apart")
        newest = release_of(culprit.newest) if culprit.newest else None
        return cls(culprit.package, good, bad, newest)

    @property
    def is_fix(self) -> bool:
        return self.good > self.bad

    @property
    def bound(self) -> str:
        """Return the bound that the bad side meets."""
        return f"<{self.good}" if self.is_fix else f">={self.bad}"

    def has_on_its_good_side(self, run: Present) -> bool:
        return self.package in run and not Clause(self.package, self.bound).holds(run)


class Merge:
    """A case's `affected`, merged with the runs of a search.

    In `conditions`, the case's own keep their indexes, with None for one that goes. New ones follow them.
    """

    def __init__(self, case: Case, search: BisectReport, runner: str) -> None:
        _check_mergeable(case, search)
        self._case = case
        self.edges = [Edge.of(culprit) for culprit in search.culprits]
        self._good_runs = _runs_with_answer(search, "good", runner)
        # The runs at an edge come first.
        self._bad_runs = sorted(
            _runs_with_answer(search, "bad", runner), key=self._is_at_an_edge, reverse=True
        )
        self._reported_versions = {need.name: need.pin for need in case.reported.packages if need.pin}
        self._reported_versions[PYTHON] = case.reported.python.minor
        self.conditions: list[Clauses | None] = list(map(clauses_of, case.affected))

        self._main_index = self._choose_main_condition()
        self._widen_to_bad_runs()
        self._leave_out_good_runs()
        self._settle_ends()
        self._check_agreement()
        self._fill_free_places()

    @property
    def affected(self) -> list[Clauses]:
        return [clauses for clauses in self.conditions if clauses is not None]

    def only_seen_as_far_as(self, edge: Edge) -> Version | None:
        """Return the far end of an edge's range, if that is no known edge but the last version seen."""
        span = self._span(self._main_index, edge.package)
        if not edge.is_fix:
            return span.last
        # A lower bound is spelled alike whether it is known or not.
        if any(self._has_version(run, edge.package, span.first) for run in self._bad_runs):
            return span.first
        return None

    def is_newest_good(self, edge: Edge) -> bool:
        return any(self._has_version(run, edge.package, edge.newest) for run in self._good_runs)

    def expects_bug_in(self, edge: Edge, version: str) -> bool:
        """Return whether the merged `affected` covers this version of the edge's package."""
        return self._expects_bug({**self._bad_runs[0], edge.package: version})

    def _choose_main_condition(self) -> int:
        """Return the index of the condition that the search was about, which may have to be a new one."""
        for run in self._bad_runs:
            for index, clauses in enumerate(self.affected):
                if self._holds(clauses, run):
                    return index
        for index, clauses in enumerate(self.affected):
            if self._is_one_more_bad_run(clauses):
                return index
        # What the other conditions depend on may matter here too, so it is held to the versions seen.
        run = self._bad_runs[0]
        names = [name for clauses in self.affected for name in clauses]
        names += [edge.package for edge in self.edges]
        versions_seen = {}
        for name in names:
            if name in run:
                versions_seen[name] = run[name] if name == RUNNER else f"=={release_of(run[name])}"
        self.conditions.append(versions_seen)
        return len(self.conditions) - 1

    def _is_one_more_bad_run(self, clauses: Clauses) -> bool:
        """Return whether it names one version, as `repro new` does, that lies on the bad side."""
        versions_seen = {}
        for edge in self.edges:
            span = Span.of(clauses.get(edge.package, ""))
            versions_seen[edge.package] = str(span.first)
            if not span.is_one_version or edge.has_on_its_good_side(versions_seen):
                return False
        return any(self._holds(clauses, {**run, **versions_seen}) for run in self._bad_runs)

    def _widen_to_bad_runs(self) -> None:
        for run in self._bad_runs:
            if self._expects_bug(run):
                continue
            widened = dict(self.conditions[self._main_index] or {})
            for clause in self._clauses_in_force(widened, run):
                if clause.name not in run:
                    del widened[clause.name]
                elif not clause.holds(run):
                    span = Span.of(clause.wanted).including(clause.name, run[clause.name])
                    widened[clause.name] = str(span)
            self.conditions[self._main_index] = widened

    def _leave_out_good_runs(self) -> None:
        for edge in self.edges:
            good_runs = list(filter(edge.has_on_its_good_side, self._good_runs))
            for index, clauses in enumerate(list(self.conditions)):
                if clauses is not None and any(self._holds(clauses, run) for run in good_runs):
                    self._cut_good_releases(index, clauses, edge, good_runs)

    def _cut_good_releases(
        self, index: int, clauses: Clauses, edge: Edge, good_runs: Sequence[Present]
    ) -> None:
        """Take the good releases out of a condition, which may leave a part on either side of them."""
        name = edge.package
        span = Span.of(clauses.get(name, ""))
        versions = [release_of(run[name]) for run in good_runs]
        beyond = span.with_end(f">{max(versions)}" if edge.is_fix else f"<{min(versions)}")
        far_part = None if beyond.is_empty else {**clauses, name: str(beyond)}
        if not any(self._holds(clauses, run) for run in self._bad_runs):
            self.conditions[index] = far_part
            return
        self.conditions[index] = {**clauses, name: str(span.with_end(edge.bound))}
        # As a rule the old bound was a guess at this edge. These are the signs of a bug that came back.
        has_gap = any(edge.has_on_its_good_side({name: str(version_in(gap))}) for gap in span.gaps)
        if far_part and (
            has_gap or (name in self._reported_versions and self._fits_reported_versions(far_part))
        ):
            self.conditions.append(far_part)

    def _settle_ends(self) -> None:
        """Turn "up to the last bad release seen" into "before the fix", or into no end at the newest."""
        for edge in self.edges:
            span = self._span(self._main_index, edge.package)
            is_newest_bad = any(self._has_version(run, edge.package, edge.newest) for run in self._bad_runs)
            if edge.is_fix and span.last == edge.bad:
                span = span.with_end(edge.bound)
            elif not edge.is_fix and is_newest_bad and span.last == edge.newest:
                span = replace(span, upper=())
            else:
                continue
            self.conditions[self._main_index] = {
                **(self.conditions[self._main_index] or {}),
                edge.package: str(span),
            }

    def _check_agreement(self) -> None:
        if any(map(self._expects_bug, self._good_runs)) or not all(map(self._expects_bug, self._bad_runs)):
            raise CannotMerge("no one range agrees with all the runs, so the bug depends on more than this")
        was_expected = any(
            self._fits_reported_versions(clauses_of(condition)) for condition in self._case.affected
        )
        if was_expected and not any(map(self._fits_reported_versions, self.affected)):
            raise CannotMerge(
                "the range would leave out the versions in the case's own `dependencies`. "
                "So the bug also depends on something in which those differ from the search's"
            )

    def _fill_free_places(self) -> None:
        """Put a new condition where one went, so that a single table stays one."""
        while None in self.conditions and len(self.conditions) > len(self._case.affected):
            free_index = self.conditions.index(None)
            if self._main_index == len(self.conditions) - 1:
                self._main_index = free_index
            self.conditions[free_index] = self.conditions[-1]
            self.conditions.pop()

    def _span(self, index: int, name: str) -> Span:
        return Span.of((self.conditions[index] or {}).get(name, ""))

    def _is_at_an_edge(self, run: Present) -> bool:
        return any(self._has_version(run, edge.package, edge.bad) for edge in self.edges)

    @staticmethod
    def _has_version(run: Present, name: str, version: Version | None) -> bool:
        return name in run and release_of(run[name]) == version

    def _expects_bug(self, run: Present) -> bool:
        return any(self._holds(clauses, run) for clauses in self.affected)

    def _holds(self, clauses: Clauses, run: Present) -> bool:
        return all_hold(self._clauses_in_force(clauses, run), run)

    def _clauses_in_force(self, clauses: Clauses, run: Present) -> Condition:
        """Return the clauses, less those on a package that the case does `without` in this run."""
        return replace(self._case, affected=(condition_of(clauses),)).for_packages(run).affected[0]

    def _fits_reported_versions(self, clauses: Clauses) -> bool:
        """Return whether the header's own pins meet the condition, as far as they say."""
        known = [clause for clause in condition_of(clauses) if clause.name in self._reported_versions]
        return all_hold(tuple(known), self._reported_versions)


def clauses_of(condition: Condition) -> dict[str, str]:
    return {clause.name: clause.wanted for clause in condition}


def condition_of(clauses: Clauses) -> Condition:
    return tuple(Clause(name, wanted) for name, wanted in clauses.items())


def _runs_with_answer(search: BisectReport, answer: str, runner: str) -> list[Present]:
    """Return the package versions, the Python and the runner of each run that gave this answer."""
    trials = [trial for trial in search.probes if trial.answer == answer]
    return [{**trial.packages, PYTHON: trial.python, RUNNER: runner} for trial in trials]


def _check_mergeable(case: Case, search: BisectReport) -> None:
    if not search.culprits or any(culprit.between for culprit in search.culprits):
        raise CannotMerge("the search found no exact edge")
    outcomes = {trial.outcome for trial in search.probes if trial.answer != "untestable"}
    if outcomes != {"clean", "reproduced"}:
        raise CannotMerge("the search was for another failure than the case's bug")
    clauses = [clause for condition in case.affected for clause in condition]
    if any(clause.name == PYTHON and asks_for_python_patch(clause.wanted) for clause in clauses):
        raise CannotMerge("`affected` names a patch release of Python, and a search knows only minor ones")
