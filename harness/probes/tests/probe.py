"""Runs the team's pytest suite on both sides, and compares each test."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from harness.analysis.edits.edit import NO_EDIT
from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation, Exercised
from harness.comparison.observation import Observations
from harness.comparison.prepared_side import PreparedSide
from harness.core.model import Need
from harness.core.text import counted, shortened
from harness.formats.gate import WHOLE, FindingRecord
from harness.formats.kinds import Kind
from harness.probes.observing import ObservingProbe
from harness.probes.tests.choosing import START, SuiteSettings, suite_command_of
from harness.probes.tests.going_on import with_later_breaks
from harness.probes.tests.ids import absent, file_of, with_lasting_addresses
from harness.probes.tests.matching import MATCHED, MatchedRuns, RunMatching
from harness.probes.tests.new_tests import (
    runs_only_on_the_new_side,
    with_tests_that_need_the_new_side,
    without_uncommitted_failures,
)
from harness.probes.tests.rechecking import addresses_of, failing_again
from harness.probes.tests.running import SuiteCommand, SuiteRun
from harness.probes.tests.together import (
    DISTURBED,
    can_run_together,
    failures,
    may_have_suffered,
    run_together,
)
from harness.probes.tests.watching import watching_of
from harness.probes.tests.watching_faults import without_faults_of_watching
from harness.sides.additions import pytest_needed

# Keys of a side's results. This one holds its run from when both sides ran at once.
_RAN_AHEAD = "tests that ran ahead"
# This is set if the old side ran beside it.
_HAD_COMPANY = "tests that had company"
# This holds the old side's run from then, if a test failed in it. Only its values count.
_WATCHED_AHEAD = "tests that were watched ahead"
# This holds the old side's run that the others are compared with.
_FIRST_RUN = "the first run of the tests"


def _count_tests(findings: Sequence[FindingRecord]) -> str:
    """Count the tests alone if there are any, since a file or a run of pytest is no test."""
    if tests := [finding for finding in findings if "::" in finding.name]:
        return counted(len(tests), "test")
    if [finding.name for finding in findings] == [WHOLE]:
        return "1 run of pytest"
    return counted(len(findings), "test file")


TEST = Kind(
    "test",
    "test",
    cost=60,
    rank=70,
    separators=("::", "["),
    gone_words="can no longer be collected",
    count=_count_tests,
)


@dataclass(frozen=True)
class Suite(ObservingProbe):
    """Runs the `command`, whose paths start in `folder`."""

    command: SuiteCommand
    folder: Path
    kind = TEST
    subject = "your tests"
    settings_class = SuiteSettings
    in_folder = True

    @classmethod
    def for_gate(cls, comparison: Comparison) -> Self | None:
        command = suite_command_of(comparison)
        return cls(command, comparison.new.source.folder) if command else None

    def pytest(self) -> Need:
        return pytest_needed([str(self.folder / path) for path in self.command.paths])

    def bisection(self, side: PreparedSide, address: str) -> list[str]:
        for_pytest = [f"--pytest-argument={argument}" for argument in self.command.arguments]
        return [f"--test={address}", *side.project_options(), *for_pytest]

    def head_start(self, comparison: Comparison) -> None:
        """Run both sides at once. A result that the other side may have spoiled is dropped."""
        old_side = self.prepared(comparison, comparison.old)
        new_side = self.prepared(comparison, comparison.new)
        if not can_run_together(old_side):
            return
        old_side.results.keep(START, Path())
        before, after = run_together(self._command_for(comparison), old_side, new_side)
        if failures(before.observations):
            old_side.discard_workspace()
            old_side.results.keep(_WATCHED_AHEAD, before)
        else:
            old_side.results.keep(_RAN_AHEAD, before)
        if may_have_suffered(after.observations, before.observations):
            new_side.discard_workspace()
        else:
            new_side.results.keep(_RAN_AHEAD, after)
            new_side.results.keep(_HAD_COMPANY, "the old side")

    def disturbance(self, comparison: Comparison, flaky: Collection[str]) -> str | None:
        """Return a note if a test that passed its rerun alone fails again when both sides run at once."""
        if not self.prepared(comparison, comparison.new).results.get_if_computed(_HAD_COMPANY):
            return None
        old_side = self.prepared(comparison, comparison.old).again()
        new_side = self.prepared(comparison, comparison.new).again()
        before, after = run_together(self.command, old_side, new_side)
        old_side.discard_workspace()
        new_side.discard_workspace()
        if (failures(before.observations) | failures(after.observations)).isdisjoint(flaky):
            return None
        return DISTURBED

    def observe(self, side: PreparedSide, comparison: Comparison, old: Observations | None) -> Observations:
        """Run the whole suite, whatever is wanted, since a test may depend on those before it."""
        command = self._command_for(comparison)
        run = self._run(command, side, comparison, old or {})
        if only := command.only:
            return {only: absent(only, run.observations), **run.observations}
        if old is None:
            if comparison.only is None:
                run = without_uncommitted_failures(run, comparison.edit)
                side.results.keep(_FIRST_RUN, run)
            return with_lasting_addresses(run.observations)

        old_side = self.prepared(comparison, comparison.old)
        old_run = old_side.results.get_if_computed(_FIRST_RUN) or SuiteRun(old)
        if side.layout.tree.code_key == old_side.layout.tree.code_key:
            edit = NO_EDIT
        else:
            edit = comparison.edit
        start = side.layout.here / (self._start(comparison) or Path())
        matching = RunMatching(command, start, edit, old_side, side, old_run, run)
        matched = matching.matched(old, comparison.wants)
        side.results.forget(MATCHED)
        side.results.keep(MATCHED, matched)
        return matched.observations

    def recheck(self, comparison: Comparison, earlier: Sequence[FindingRecord]) -> Evaluation:
        side = self.prepared(comparison, comparison.new)

        def run(addresses: Sequence[str]) -> Observations:
            side.discard_workspace()
            return replace(self, command=replace(self.command, paths=addresses)).observe(
                side, comparison, None
            )

        by_address = addresses_of(earlier, comparison.new.source)
        return self.still_failing(comparison, failing_again(by_address, run) if by_address else {})

    def completed(self, comparison: Comparison, evaluation: Evaluation, old: Observations) -> Evaluation:
        notes = list(evaluation.notes)
        if not comparison.session.settings.asked_to_run():
            notes.append(
                f"It found and ran your tests: {shortened(', '.join(self.command.paths))}. "
                "--tests names others, and --no-run runs none."
            )
        start = self._start(comparison)
        if start and start != Path():
            notes.append(f"Your tests ran from {start}, where more of them pass.")
        matched: MatchedRuns | None = self.prepared(comparison, comparison.new).results.get_if_computed(
            MATCHED
        )
        if matched:
            notes += matched.notes
            evaluation = replace(
                evaluation, findings=list(map(matched.without_a_vain_bisection, evaluation.findings))
            )
        evaluation = replace(evaluation, notes=notes)
        if comparison.only is None:
            evaluation = with_tests_that_need_the_new_side(evaluation, old, comparison.edit, self.kind)
        evaluation = with_later_breaks(evaluation, comparison, self.command, start or Path())

        problems = []
        has_passed_before = any(seen.state == "passed" and seen.counts for seen in old.values())
        if not has_passed_before and not runs_only_on_the_new_side(old, evaluation.observed, comparison.edit):
            reasons = (observation.reason for observation in old.values() if observation.reason)
            problems.append(f"No test passed on the old side. {next(reasons, 'None was collected.')}")
        exercised = Exercised(test_suite=bool(evaluation.findings))
        return replace(evaluation, problems=problems, exercised=exercised)

    def _command_for(self, comparison: Comparison) -> SuiteCommand:
        """Return the command, with the watcher unless this is a rerun or a search."""
        if comparison.only is None and not self.command.only:
            return replace(self.command, watching=watching_of(comparison))
        return self.command

    def _run(
        self, command: SuiteCommand, side: PreparedSide, comparison: Comparison, old: Observations
    ) -> SuiteRun:
        """Return the side's run of the suite, which may have been made ahead."""
        start = self._start(comparison)
        run: SuiteRun | None = side.results.get_if_computed(_RAN_AHEAD)
        watched: SuiteRun | None = side.results.get_if_computed(_WATCHED_AHEAD)
        side.results.forget(_RAN_AHEAD)
        side.results.forget(_WATCHED_AHEAD)
        if watched:
            # One plain run alone shows whether the company or the watching caused its failures.
            values = {name: values for name, values in watched.values.items() if watched.has_passed(name)}
            return replace(self.command.run(side, side.layout.here), values=values)
        if run is None and start is None:
            run = self._run_where_most_pass(command, side)
        folder = side.layout.here / (self._start(comparison) or Path())
        return without_faults_of_watching(run or command.run(side, folder), command, side, folder, old)

    def _start(self, comparison: Comparison) -> Path | None:
        """Return the folder from which the old side's tests ran, as the team would type it."""
        start: Path | None = self.prepared(comparison, comparison.old).results.get_if_computed(START)
        return start

    def _run_where_most_pass(self, command: SuiteCommand, side: PreparedSide) -> SuiteRun:
        """Run the suite, and note its folder.

        A service's tests may be written to run from the service's own.
        """
        layout = side.layout
        start = layout.here
        run = command.run(side, start)
        if layout.service and self._lies_in(layout.service) and _passed(run) < len(run.observations):
            trial = replace(side, words=f"{side.words}, from {layout.relative(layout.service)}")
            passed_there = _passed(self.command.run(trial, layout.service))
            trial.discard_workspace()
            if passed_there > _passed(run):
                start = layout.service
                side.discard_workspace()
                run = command.run(side, start)
        side.results.keep(START, layout.from_here(start))
        return run

    def _lies_in(self, folder: Path) -> bool:
        files = [(self.folder / file_of(path)).resolve() for path in self.command.paths]
        return all(file.is_relative_to(folder) for file in files)


def _passed(run: SuiteRun) -> int:
    return len(list(filter(run.has_passed, run.observations)))
