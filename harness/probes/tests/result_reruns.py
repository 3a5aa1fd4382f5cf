"""Runs again the tests whose results differ, on both sides, until it is clear whether that is chance.

Each round has other seeds and a steady clock, and runs only the tests that are still in question. The suite's
own runs do not count among these, since there the tests had other company and the real clock.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from harness.analysis.edits.edit import SourceEdit
from harness.comparison.values.tolerance import Tolerance
from harness.probes.tests.expectations import EditOfATest
from harness.probes.tests.recordings import SuiteValues
from harness.probes.tests.result_differences import ResultComparison, ResultDifference, Spot, compare_results
from harness.probes.tests.running import SuiteRun

# With the last way of rerunning, a test has no answer once more than this many of its rounds were of no use.
MOST_LOST_ROUNDS = 2


class RerunMode(IntEnum):
    """The ways to run a test again. One that stops early with one of them goes on to the next."""

    STEADY_CLOCK = 0
    REAL_CLOCK = 1
    # The test may need those before it. Nothing but the results and the arguments is watched.
    WHOLE_SUITE = 2


@dataclass(frozen=True)
class PairOfTests:
    """A test by its name on each side."""

    old_name: str
    new_name: str
    edit: EditOfATest = field(default_factory=EditOfATest)


@dataclass
class Inquiry:
    """The reruns of one test, and what they show so far."""

    pair: PairOfTests
    # How many results it gives when it runs to its end, if that is known.
    result_count: int = 0
    mode: RerunMode = RerunMode.STEADY_CLOCK
    old: list[SuiteValues] = field(default_factory=list)
    new: list[SuiteValues] = field(default_factory=list)
    comparison: ResultComparison = field(default_factory=ResultComparison)
    lost_rounds: int = 0
    # A search already knows the mode that works, and takes one lost round for an answer.
    is_persistent: bool = True
    # A search also knows where the value does not vary by itself, so that one round shows a difference there.
    steady_spots: Collection[Spot] = ()
    # Whether any difference is taken after one round, by a caller that has another way to know it.
    takes_one_round: bool = False
    # The logs of its latest runs on the new side and on the old one.
    log: str | None = None
    old_log: str | None = None
    # Whether its id is no longer the same, as when a parameter is random.
    is_untraceable: bool = False

    @property
    def has_no_answer(self) -> bool:
        return self.lost_rounds > (MOST_LOST_ROUNDS if self.is_persistent else 0)

    @property
    def confirmed(self) -> list[ResultDifference]:
        """The differences that stand."""
        if self.takes_one_round:
            return self._in_question()
        return [
            found
            for found in self._in_question()
            if found.runs_needed <= len(self.new) or found.spot in self.steady_spots
        ]

    def for_a_search(self) -> "Inquiry":
        """Return a new inquiry into the same test, for other sides, that makes use of what this one found."""
        steady_spots = {found.spot for found in self.confirmed if found.difference.gap.is_steady}
        return Inquiry(
            self.pair, self.result_count, self.mode, is_persistent=False, steady_spots=steady_spots
        )

    def is_settled(self) -> bool:
        if self.has_no_answer or self.is_untraceable:
            return True
        if not self.new:
            return False
        in_question = self._in_question()
        if self.pair.edit.changes_inputs and all(found.in_the_inputs for found in in_question):
            return True
        confirmed = self.confirmed
        blocks = any(found.difference.blocks and not found.in_the_inputs for found in confirmed)
        return blocks or len(confirmed) == len(in_question)

    def add_round(self, old: SuiteRun, new: SuiteRun, tolerance: Tolerance, edit: SourceEdit) -> None:
        """Take the test's values from one more run of each side."""
        names = [(old, self.pair.old_name), (new, self.pair.new_name)]
        if observation := new.observations.get(self.pair.new_name):
            self.log = observation.log
        if observation := old.observations.get(self.pair.old_name):
            self.old_log = observation.log
        if any(_has_another_id(name, run) for run, name in names):
            self.is_untraceable = True
        elif all(self._ran_to_its_end(run, name) for run, name in names):
            self.old.append(old.values[self.pair.old_name])
            self.new.append(new.values[self.pair.new_name])
            self.comparison = compare_results(
                self.old, self.new, tolerance, edit, has_edited_inputs=self.pair.edit.changes_inputs
            )
        elif self.mode is RerunMode.WHOLE_SUITE or not self.is_persistent:
            self.lost_rounds += 1
        else:
            self.mode = RerunMode(self.mode + 1)
            self.old.clear()
            self.new.clear()

    def _ran_to_its_end(self, run: SuiteRun, name: str) -> bool:
        """Return whether the test gave all its results. With other seeds, its last check may well fail."""
        if name not in run.values:
            return False
        return run.has_passed(name) or 0 < self.result_count <= len(run.values[name].results)

    def _in_question(self) -> list[ResultDifference]:
        differences = self.comparison.differences
        if self.mode is RerunMode.STEADY_CLOCK or len(self.new) < 2:
            return list(differences)
        # With the real clock, a step that is slower on one side is so in every run.
        return [found for found in differences if found.difference.gap.is_steady]


# It runs these tests on both sides, in this mode and with this shift of the seeds.
RunBothSides = Callable[[Collection[PairOfTests], RerunMode, int], Sequence[SuiteRun]]


def settle(inquiries: Sequence[Inquiry], run: RunBothSides, tolerance: Tolerance, edit: SourceEdit) -> None:
    """Add rounds to the inquiries until further ones would change nothing."""
    shift = 0
    while unsettled := [inquiry for inquiry in inquiries if not inquiry.is_settled()]:
        shift += 1
        for mode in RerunMode:
            group = [inquiry for inquiry in unsettled if inquiry.mode is mode]
            if group:
                old, new = run([inquiry.pair for inquiry in group], mode, shift)
                for inquiry in group:
                    inquiry.add_round(old, new, tolerance, edit)


def _has_another_id(name: str, run: SuiteRun) -> bool:
    """Return whether a run lacks the test, though nothing kept it from being collected and run."""
    is_cut_short = any(seen.hides or seen.state == "error" for seen in run.observations.values())
    return name not in run.observations and not is_cut_short
