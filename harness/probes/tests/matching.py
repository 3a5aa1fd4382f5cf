"""Finds for each test of the old side what the new side shows of it, across an edit of the tests."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from harness.analysis.edits.edit import SourceEdit
from harness.comparison.finding import Finding
from harness.comparison.observation import Observation, Observations
from harness.comparison.prepared_side import PreparedSide
from harness.core.text import counted, shortened
from harness.probes.tests.edited_tests import EditedSuite, fails_a_check, successors_of
from harness.probes.tests.ids import file_of, paired_with_the_old, without_parameters
from harness.probes.tests.other_version import SuiteVersion, edited_files_of_the_suite, tests_affected_by
from harness.probes.tests.result_reruns import PairOfTests
from harness.probes.tests.running import SuiteCommand, SuiteRun
from harness.probes.tests.watching_faults import without_faults_of_watching

# The key of a new side's results that holds its MatchedRuns.
MATCHED = "the runs of the tests, matched with the old side's"


@dataclass(frozen=True)
class WatchedPairs:
    """Tests that passed in a watched run of the old code, and in one of the new code."""

    old: SuiteRun
    new: SuiteRun
    pairs: Sequence[PairOfTests]
    # The version of the tests that both runs had. Without one, each side had its own.
    version: SuiteVersion | None = None


@dataclass
class MatchedRuns:
    """What the new side shows under the old side's names, and the runs whose values can be compared."""

    observations: dict[str, Observation]
    watched: list[WatchedPairs] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # The tests whose observations come from their old version.
    in_their_old_version: Collection[str] = ()

    def without_a_vain_bisection(self, finding: Finding) -> Finding:
        """Return a finding without its bisection if that would run another version of the test."""
        return replace(finding, bisection=()) if finding.name in self.in_their_old_version else finding


@dataclass(frozen=True)
class RunMatching:
    """The runs of the suite on two sides, with what it takes to run either version of it on the other."""

    command: SuiteCommand
    start: Path
    edit: SourceEdit
    old_side: PreparedSide
    new_side: PreparedSide
    old: SuiteRun
    new: SuiteRun

    def matched(self, old: Observations, is_wanted: Callable[[str], bool]) -> MatchedRuns:
        """Return the match. The old version of each wanted test that was edited runs on the new side."""
        matched = MatchedRuns(paired_with_the_old(self.new.observations, old, self._successors))
        if unwatched := sorted({*self.old.unwatched, *self.new.unwatched}):
            matched.notes.append(
                f"The values in these tests were not compared, since they fail when they are watched: "
                f"{shortened(', '.join(unwatched))}"
            )
        pairs = {name: PairOfTests(name, self._successors.get(name, name)) for name in self.old.values}
        affected = tests_affected_by(self._edited_files, self.old, self.new)
        to_judge = [
            name
            for name in affected
            if self.old.has_passed(name)
            and is_wanted(name)
            and _may_hide_a_failure(matched.observations[name])
        ]
        if to_judge:
            self._judge_edited_tests(to_judge, matched, pairs)
        matched.watched.append(_that_pass(self.old, self.new, pairs.values()))
        if self.command.watching and self._edited_files:
            self._try_added_tests(matched)
        return matched

    def _judge_edited_tests(
        self, names: Sequence[str], matched: MatchedRuns, pairs: dict[str, PairOfTests]
    ) -> None:
        """Run the old version of these tests on the new side, and update the match and the `pairs` by it."""
        version = SuiteVersion("old", self.edit.old_tree, self._edited_files)
        old_version = self._run(
            version, self.new_side, {file_of(name) for name in names}, checks_failures=True
        )
        suite = EditedSuite(self.edit, self._edited_files, self.old, self.new, old_version)
        lost = [name for name in names if matched.observations[name].state != "passed"]
        matched.in_their_old_version = set(names)
        matched.observations |= suite.judged(names, matched.observations)

        passing = list(filter(old_version.has_passed, names))
        same_pairs = [PairOfTests(name, name) for name in passing]
        matched.watched.append(_that_pass(self.old, old_version, same_pairs, version))
        for name in pairs.keys() & names:
            if old_version.has_passed(name) or matched.observations[name].state == "failed":
                del pairs[name]
            else:
                pairs[name] = replace(pairs[name], edit=suite.edit_of(name))

        if other_inputs := [
            name for name in passing if name not in lost and suite.edit_of(name).changes_inputs
        ]:
            matched.notes.append(
                "The values of these tests were not compared for their edited inputs, but only for the old "
                f"ones: {_listed(other_inputs)}"
            )
        if still_passing := [name for name in lost if old_version.has_passed(name)]:
            matched.notes.append(
                f"The edit removes, replaces or skips {counted(len(still_passing), 'test')}, whose old "
                f"version passes on the new side: {_listed(still_passing)}"
            )

    def _try_added_tests(self, matched: MatchedRuns) -> None:
        """Run the tests that the edit adds on the old code, so that their values can be compared too."""
        known = {*self.old.observations, *self._successors.values()}
        added = [
            name
            for name in tests_affected_by(self._edited_files, self.new, self.old)
            if name not in known
            and self.new.has_passed(name)
            and name in self.new.values
            and self.new.values[name].results
        ]
        if not added:
            return
        version = SuiteVersion("new", self.edit.new_tree, self._edited_files)
        selection = {without_parameters(name) for name in added}
        on_the_old_code = self._run(version, self.old_side, selection, checks_failures=False)
        pairs = [PairOfTests(name, name) for name in added]
        matched.watched.append(_that_pass(on_the_old_code, self.new, pairs, version))

    def _run(
        self, version: SuiteVersion, side: PreparedSide, selection: Collection[str], *, checks_failures: bool
    ) -> SuiteRun:
        """Return a run of some tests of one version. Those that fail may need others, so then all run."""
        with_the_version = version.on(side)
        command = replace(self.command, selection=selection)
        try:
            run = command.run(with_the_version, self.start)
            if not checks_failures:
                return run
            if _has_failed_a_check(run) and len(run.ids) < len(self.old.ids):
                with_the_version.discard_workspace()
                command = self.command
                run = command.run(with_the_version, self.start)
            return without_faults_of_watching(
                run, command, with_the_version, self.start, self.old.observations
            )
        finally:
            with_the_version.discard_workspace()

    @cached_property
    def _successors(self) -> dict[str, str]:
        return successors_of(self.old, self.new, self.edit)

    @cached_property
    def _edited_files(self) -> set[Path]:
        return edited_files_of_the_suite(self.edit, self.old, self.new) if self.edit else set()


def _has_failed_a_check(run: SuiteRun) -> bool:
    return any(fails_a_check(seen) for name, seen in run.observations.items() if name in run.ids)


def _may_hide_a_failure(now: Observation) -> bool:
    """Return false for a test that fails, or that another failure keeps from running."""
    if now.state == "gone":
        return now.error is None
    return now.state in ("passed", "skipped")


def _that_pass(
    old: SuiteRun, new: SuiteRun, pairs: Collection[PairOfTests], version: SuiteVersion | None = None
) -> WatchedPairs:
    """Return those of the pairs that passed in both runs, and were watched in both."""
    passing = [
        pair
        for pair in pairs
        if old.has_passed(pair.old_name)
        and pair.old_name in old.values
        and new.has_passed(pair.new_name)
        and pair.new_name in new.values
    ]
    return WatchedPairs(old, new, passing, version)


def _listed(names: Sequence[str]) -> str:
    return shortened(", ".join(dict.fromkeys(map(without_parameters, names))))
