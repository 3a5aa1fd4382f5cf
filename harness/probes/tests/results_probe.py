"""Compares what the team's functions return to its tests, which often check no more than a shape."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from harness.comparison.additions import NoPytest
from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation
from harness.comparison.finding import Finding
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.values.tolerance import Tolerance
from harness.comparison.values.versions import version_changes
from harness.formats.gate import FindingRecord
from harness.guest.watch.suite_files import is_part_of_a_suite
from harness.probes.interface import Probe
from harness.probes.tests.choosing import START, SuiteSettings, suite_command_of
from harness.probes.tests.matching import MATCHED, MatchedRuns, WatchedPairs
from harness.probes.tests.other_version import SuiteVersion, edited_files_of_the_suite
from harness.probes.tests.result_differences import compare_results
from harness.probes.tests.result_findings import RESULT, ResultJudge
from harness.probes.tests.result_notes import ResultTally
from harness.probes.tests.result_reruns import Inquiry, PairOfTests, RerunMode, settle
from harness.probes.tests.running import SuiteCommand, SuiteRun
from harness.probes.tests.together import can_run_together
from harness.probes.tests.watching import watching_of
from harness.sides.sources import CODE_SUFFIXES
from harness.system.threads import in_parallel

# A run with a steady clock may wait for it in vain. It gets this many times the suite's own time, and more.
STEADY_TIME_FACTOR = 3
STEADY_SPARE_SECONDS = 60


class _Recipe(NamedTuple):
    """How a whole gate came by a finding, so that a search can look for it again on other sides."""

    inquiry: Inquiry
    version: SuiteVersion | None = None
    # How long the suite's own run took.
    seconds: float | None = None


@dataclass(frozen=True)
class SuiteResults(Probe):
    """Takes the values of the suite's own runs, and reruns the tests in which they differ."""

    command: SuiteCommand
    kind = RESULT
    settings_class = SuiteSettings

    @classmethod
    def for_gate(cls, comparison: Comparison) -> Self | None:
        command = suite_command_of(comparison)
        return cls(command) if command else None

    def compare(self, comparison: Comparison) -> Evaluation:
        try:
            check = _ResultCheck(self.command, comparison)
        except NoPytest:
            # The probe of the tests says so.
            return Evaluation()
        if comparison.only is None:
            return check.compare_all()
        return check.look_again(comparison.only)

    def recheck(self, comparison: Comparison, earlier: Sequence[FindingRecord]) -> Evaluation:
        """Run each side once. A difference that comes again to the last digit needs no further run."""
        names = [record.name for record in earlier]
        after_one_round = _ResultCheck(self.command, comparison).look_again(names, takes_one_round=True)
        known = {(record.name, record.reason) for record in earlier}
        findings = after_one_round.findings_in("introduced")
        if same := [finding for finding in findings if (finding.name, finding.reason) in known]:
            return Evaluation(same)
        return self.compare(comparison)


class _ResultCheck:
    """The comparison of the tests' results between two sides."""

    def __init__(self, command: SuiteCommand, comparison: Comparison) -> None:
        self._command = command
        self._comparison = comparison
        self._old_side = comparison.prepared_in_folder(comparison.old)
        self._new_side = comparison.prepared_in_folder(comparison.new)
        self._recipes: dict[str, _Recipe] = comparison.workbench.once(_Recipe, dict)
        self._tally = ResultTally()

        session = comparison.session
        settings = session.settings.of(SuiteSettings)
        self._watching = watching_of(comparison)
        versions = version_changes(comparison.prepared(comparison.old), comparison.prepared(comparison.new))
        self._tolerance = Tolerance(settings.rtol, settings.atol, self._watching.store, versions)
        self._edit = comparison.edit
        edits_code = any(
            file.suffix in CODE_SUFFIXES and not is_part_of_a_suite(file) for file in self._edit.files
        )
        # It takes several runs to measure a random value, which is worth their time where a slip is likely.
        self._measures_random_values = edits_code or settings.strict
        self._judge = ResultJudge(
            self._tolerance,
            self._edit,
            edits_code,
            session.secrets,
            lambda: session.secrets_read.any_was_read,
        )

    def compare_all(self) -> Evaluation:
        """Return what the suite's own runs show, once the tests whose results differ have been run again."""
        matched: MatchedRuns | None = self._new_side.results.get_if_computed(MATCHED)
        findings = []
        for watched in matched.watched if matched else ():
            inquiries = list(filter(None, (self._screen(pair, watched) for pair in watched.pairs)))
            seconds = max(watched.old.seconds, watched.new.seconds)
            findings += self._settle(inquiries, watched.version, seconds)
            for inquiry in [inquiry for inquiry in inquiries if inquiry.confirmed]:
                self._recipes[inquiry.pair.new_name] = _Recipe(inquiry, watched.version, seconds)
        # Both versions of one test may show the same.
        by_name = {
            finding.name: finding
            for finding in sorted(findings, key=lambda found: found.category == "introduced")
        }
        return Evaluation(list(by_name.values()), notes=self._tally.as_notes())

    def look_again(self, names: Collection[str], *, takes_one_round: bool = False) -> Evaluation:
        """Return what the reruns of these tests show, which is all that a search needs."""
        groups: dict[tuple[SuiteVersion | None, float | None], list[Inquiry]] = {}
        # Without a whole gate before it, nothing is known of edited tests, so both sides get the old ones.
        edited_files = edited_files_of_the_suite(self._edit)
        version = SuiteVersion("old", self._edit.old_tree, edited_files) if edited_files else None
        for name in sorted(names):
            recipe = self._recipes.get(name) or _Recipe(Inquiry(PairOfTests(name, name)), version)
            inquiry = replace(recipe.inquiry.for_a_search(), takes_one_round=takes_one_round)
            groups.setdefault((recipe.version, recipe.seconds), []).append(inquiry)
        return Evaluation([found for key, group in groups.items() for found in self._settle(group, *key)])

    def _screen(self, pair: PairOfTests, watched: WatchedPairs) -> Inquiry | None:
        """Compare a test's results in the suite's own runs, and return an inquiry if they need reruns."""
        old = watched.old.values[pair.old_name]
        new = watched.new.values[pair.new_name]
        if old.is_incomplete or new.is_incomplete:
            self._tally.incomplete.append(pair.new_name)
        compared = compare_results([old], [new], self._tolerance, self._edit)
        self._tally.unpaired_functions += compared.unpaired
        if not compared.differences:
            self._tally.equal_value_count += compared.value_count
            return None
        if not self._measures_random_values and all(
            found.may_be_chance_alone for found in compared.differences
        ):
            self._tally.roughly_compared.append(pair.new_name)
            return None
        return Inquiry(pair, result_count=min(len(old.results), len(new.results)))

    def _settle(
        self,
        inquiries: Sequence[Inquiry],
        version: SuiteVersion | None,
        seconds: float | None,
    ) -> list[Finding]:
        """Rerun the tests of these inquiries in one version of the suite, and return their findings."""
        if not inquiries:
            return []

        def run_both_sides(pairs: Collection[PairOfTests], mode: RerunMode, shift: int) -> list[SuiteRun]:
            sides = [self._old_side, self._new_side]
            thread_count = (
                len(sides) if can_run_together(self._old_side) and mode is RerunMode.STEADY_CLOCK else 1
            )

            def run(side: PreparedSide) -> SuiteRun:
                names = {name for pair in pairs for name in (pair.old_name, pair.new_name)}
                command = self._rerun_command(names, mode, shift, seconds)
                key = (version, frozenset(names), mode, shift)
                made: SuiteRun = side.results.get(key, lambda: self._rerun(command, side, version))
                return _with_both_names(made, pairs)

            return in_parallel(run, sides, thread_count)

        with self._comparison.session.activity.step("rerunning the tests whose values differ"):
            settle(inquiries, run_both_sides, self._tolerance, self._edit)
        findings = []
        for inquiry in inquiries:
            if finding := self._judge.finding_of(inquiry):
                findings.append(finding)
            elif inquiry.is_untraceable or any(
                found.in_the_inputs for found in inquiry.comparison.differences
            ):
                self._tally.other_inputs.append(inquiry.pair.new_name)
            else:
                self._tally.equal_value_count += inquiry.comparison.value_count
        return findings

    def _rerun_command(
        self, names: Collection[str], mode: RerunMode, shift: int, seconds: float | None
    ) -> SuiteCommand:
        watching = replace(self._watching, shift=shift)
        if mode is RerunMode.WHOLE_SUITE:
            return replace(self._command, watching=replace(watching, watches_assignments=False))
        if mode is RerunMode.STEADY_CLOCK:
            limit = None if seconds is None else STEADY_TIME_FACTOR * seconds + STEADY_SPARE_SECONDS
            watching = replace(watching, has_steady_gauges=True, time_limit=limit)
        return replace(self._command, watching=watching, selection=names)

    def _rerun(self, command: SuiteCommand, side: PreparedSide, version: SuiteVersion | None) -> SuiteRun:
        assert command.watching
        clean_side = replace(side, words=f"{side.words}, run {command.watching.shift + 1}", traced={})
        if version:
            clean_side = version.on(clean_side)
        start = self._old_side.results.get_if_computed(START) or Path()
        try:
            return command.run(clean_side, side.layout.here / start, alone=not can_run_together(side))
        finally:
            clean_side.discard_workspace()


def _with_both_names(run: SuiteRun, pairs: Collection[PairOfTests]) -> SuiteRun:
    """Return a run that knows a renamed test by both names. In a search, a side may have either source."""
    observations = dict(run.observations)
    values = dict(run.values)
    for pair in pairs:
        for name, other_name in ((pair.old_name, pair.new_name), (pair.new_name, pair.old_name)):
            if name in run.observations:
                observations.setdefault(other_name, run.observations[name])
            if name in run.values:
                values.setdefault(other_name, run.values[name])
    return replace(run, observations=observations, values=values)
