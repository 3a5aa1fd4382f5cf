"""Runs the team's pytest suite on both sides, and compares each test."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Self

from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation, Exercised
from harness.comparison.observation import Observations
from harness.comparison.own_tests import own_tests
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.settings import Option, Settings, Texts, require_paths
from harness.core.errors import UsageError
from harness.core.model import Need
from harness.core.text import counted, shortened
from harness.formats.gate import WHOLE, FindingRecord
from harness.formats.kinds import Kind
from harness.probes.observing import ObservingProbe
from harness.probes.tests.ids import absent, file_of, paired_with_the_old, with_lasting_addresses
from harness.probes.tests.rechecking import addresses_of, failing_again
from harness.probes.tests.running import SuiteCommand
from harness.probes.tests.together import (
    DISTURBED,
    can_run_together,
    failures,
    may_have_suffered,
    run_together,
)
from harness.probes.tests.variables import WithheldVariables
from harness.sides.additions import pytest_needed

# Keys of a side's results. This one holds its observations from when both sides ran at once.
_RAN_AHEAD = "tests that ran ahead"
# This is set if the old side ran beside it.
_HAD_COMPANY = "tests that had company"
# This holds the folder from which the old side's tests ran.
_START = "the folder that tests start in"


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


class SuiteSettings(Settings):
    tests: Annotated[Texts, Option("PATH", "Your pytest suite. Arguments after -- go to pytest.")] = []
    pytest_args: Texts = []

    def validate_together(self, here: Path) -> None:
        super().validate_together(here)
        if self.pytest_args and not self.tests:
            raise UsageError(
                "arguments after -- are for pytest, and need --tests. Give each package its own --upgrade."
            )
        require_paths("tests", map(file_of, self.tests), here)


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
        settings = comparison.session.settings.of(SuiteSettings)
        source = comparison.code.source
        layout = comparison.workbench.layout(comparison.new)
        paths: Sequence[str] = settings.tests
        # Nobody asked for it, so it must not be able to reach a server.
        if not settings.asked_to_run() and not settings.no_run and comparison.session.backend.isolates():
            paths = own_tests(source, layout)
        if not paths:
            return None
        return cls(SuiteCommand(paths, settings.pytest_args, WithheldVariables(source)), layout.here)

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
        old_side.results.keep(_START, Path())
        before, after = run_together(self.command, old_side, new_side)
        if failures(before):
            old_side.discard_workspace()
        else:
            old_side.results.keep(_RAN_AHEAD, before)
        if may_have_suffered(after, before):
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
        if (failures(before) | failures(after)).isdisjoint(flaky):
            return None
        return DISTURBED

    def observe(self, side: PreparedSide, comparison: Comparison, old: Observations | None) -> Observations:
        """Run the whole suite, whatever is wanted, since a test may depend on those before it."""
        observations: Observations | None = side.results.get_if_computed(_RAN_AHEAD)
        side.results.forget(_RAN_AHEAD)
        if observations is None:
            start = self._start(comparison)
            if start is None:
                observations = self._run_where_most_pass(side)
            else:
                observations = self.command.run(side, side.layout.here / start)
        if only := self.command.only:
            return {only: absent(only, observations), **observations}
        if old is None:
            return with_lasting_addresses(observations)
        return paired_with_the_old(observations, old)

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
        problems = []
        if not any(observation.state == "passed" and observation.counts for observation in old.values()):
            reasons = (observation.reason for observation in old.values() if observation.reason)
            problems.append(f"No test passed on the old side. {next(reasons, 'None was collected.')}")
        exercised = Exercised(test_suite=bool(evaluation.findings))
        return replace(evaluation, notes=notes, problems=problems, exercised=exercised)

    def _start(self, comparison: Comparison) -> Path | None:
        """Return the folder from which the old side's tests ran, as the team would type it."""
        start: Path | None = self.prepared(comparison, comparison.old).results.get_if_computed(_START)
        return start

    def _run_where_most_pass(self, side: PreparedSide) -> Observations:
        """Run the suite, and note its folder.

        A service's tests may be written to run from the service's own.
        """
        layout = side.layout
        start = layout.here
        observations = self.command.run(side, start)
        if layout.service and self._lies_in(layout.service) and _passed(observations) < len(observations):
            trial = replace(side, words=f"{side.words}, from {layout.relative(layout.service)}")
            passed_there = _passed(self.command.run(trial, layout.service))
            trial.discard_workspace()
            if passed_there > _passed(observations):
                start = layout.service
                side.discard_workspace()
                observations = self.command.run(side, start)
        side.results.keep(_START, layout.from_here(start))
        return observations

    def _lies_in(self, folder: Path) -> bool:
        files = [(self.folder / file_of(path)).resolve() for path in self.command.paths]
        return all(file.is_relative_to(folder) for file in files)


def _passed(observations: Observations) -> int:
    return len([observation for observation in observations.values() if observation.state == "passed"])
