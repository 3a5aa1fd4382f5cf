"""Compares the values of the two sides, with as many further runs as their differences need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from harness.comparison.values.differences import compare_runs
from harness.comparison.values.digests import confirmed_before, confirmed_digests
from harness.comparison.values.outcome import RUNS_FOR_ALL_ASSIGNED_VALUES, Difference, ValueComparison
from harness.comparison.values.recording import Recording
from harness.probes.scripts.running import SLOW_CLOCK_SHIFT, ProgramRun
from harness.probes.scripts.sides import NotComparable, ProgramSides, SteadyingBreaksIt

# There is no answer once more runs than this have ended otherwise than the first of their side.
MOST_LOST_RUNS = 3


# It returns those of the differences that count.
DifferenceFilter = Callable[[Sequence[Difference]], list[Difference]]


def compare_until_settled(sides: ProgramSides, that_count: DifferenceFilter = list) -> ValueComparison:
    """Return the comparison of the sides' values, once further runs would not change the verdict.

    Each further run has other seeds. The old side goes first, since it alone often settles it.
    Raises NotComparable or SteadyingBreaksIt.
    """
    confirmation = _Confirmation(sides, that_count)
    settled = confirmation.settle()
    return replace(settled, digests=confirmed_digests(confirmation.first or settled, settled))


@dataclass
class _RunSeries:
    """The runs of one side that are of use, which are those that end as its first did."""

    runs: list[ProgramRun]
    # The shift of its latest run, whether or not that was of use.
    shift: int = 0

    def ends_like_the_first(self, run: ProgramRun) -> bool:
        first = self.runs[0]
        if run.timed_out and not first.timed_out:
            return False
        has_no_new_crash = run.recording.crashes.keys() <= first.recording.crashes.keys()
        return has_no_new_crash and run.failures.keys() == first.failures.keys()


class _Confirmation:
    def __init__(self, sides: ProgramSides, that_count: DifferenceFilter) -> None:
        self._sides = sides
        self._that_count = that_count
        self._old = _RunSeries([sides.run_old()])
        self._new = _RunSeries([sides.run_new()])
        states = {sides.run_old().state, sides.run_new().state}
        self._ran_to_the_end = states == {"passed"} and sides.new_stepping is None
        self._skips_first_runs = False
        self._lost_run_count = 0
        # The comparison of each side's first run.
        self.first: ValueComparison | None = None

    def settle(self) -> ValueComparison:
        while True:
            old = self._recordings_of(self._old)
            new = self._recordings_of(self._new)
            if not new:
                # Its first run has just been set aside.
                self._add_needed_run(self._new)
                continue

            comparison = compare_runs(
                old, new, self._sides.tolerance, ran_to_the_end=self._ran_to_the_end, edit=self._sides.edit
            )
            comparison.differences = self._that_count(comparison.differences)
            if self.first is None:
                self.first = comparison
                if known := confirmed_before(comparison, self._sides.confirmed_digests):
                    return known
            lacks_assigned_values = old[0].lacks_assigned_values or new[0].lacks_assigned_values
            runs_needed = _runs_needed(comparison, lacks_assigned_values=lacks_assigned_values)
            # Even a difference in no result is told only once the old side has shown whether it varies.
            has_seen_what_varies = len(self._old.runs) > 1
            if len(new) >= runs_needed and (has_seen_what_varies or not comparison.differences):
                return comparison

            series = self._new if len(old) > len(new) else self._old
            if runs_needed > len(new) and self._old.shift == self._new.shift:
                self._sides.start_both(self._old.shift + 1)
            if runs_needed:
                self._add_needed_run(series)
            elif not self._add_optional_run(series):
                # No result differs, and the other differences cannot be told from chance.
                return replace(comparison, differences=[])

    def _recordings_of(self, series: _RunSeries) -> list[Recording]:
        recordings = [run.recording for run in series.runs]
        if self._skips_first_runs:
            return recordings[1:]
        return recordings

    def _add_optional_run(self, series: _RunSeries) -> bool:
        """Make a side's next run, and return whether it is of use."""
        series.shift += 1
        run = self._latest_run(series, self._sides)
        if not series.ends_like_the_first(run):
            return False
        series.runs.append(run)
        return True

    def _add_needed_run(self, series: _RunSeries) -> None:
        """Make a side's next run, and raise if there is no hope for runs that are of use."""
        series.shift += 1
        run = self._latest_run(series, self._sides)
        if not series.ends_like_the_first(run):
            self._handle_lost_run(series, run)
            return
        series.runs.append(run)
        if series is self._old and len(series.runs) == 2 and run.recording.reads_a_gauge:
            # The first runs had the real clock, which would blur every value that is made from it.
            self._skips_first_runs = True

    def _handle_lost_run(self, series: _RunSeries, run: ProgramRun) -> None:
        if self._sides.has_steady_gauges and series.shift != SLOW_CLOCK_SHIFT:
            with_the_real_clock = self._latest_run(series, replace(self._sides, has_steady_gauges=False))
            if series.ends_like_the_first(with_the_real_clock):
                raise SteadyingBreaksIt

        self._lost_run_count += 1
        if self._lost_run_count <= MOST_LOST_RUNS:
            return
        ending = self._sides.describe(run.first_failure) if run.failures else "it was stopped at --timeout"
        reason = (
            f"its values differ, and the runs with other seeds that would confirm it do not end ({ending})"
        )
        raise NotComparable(self._old.runs[0].state, "differs", reason, run)

    def _latest_run(self, series: _RunSeries, sides: ProgramSides) -> ProgramRun:
        if series is self._old:
            return sides.run_old(series.shift)
        return sides.run_new(series.shift)


def _runs_needed(comparison: ValueComparison, *, lacks_assigned_values: bool) -> int:
    """Return how many runs of each side settle a difference that blocks, or else one that leaves a doubt."""
    in_results = [difference for difference in comparison.differences if difference.is_in_a_result]
    blocking = [difference for difference in in_results if difference.blocks]
    if not blocking:
        return min((difference.runs_needed for difference in in_results), default=0)
    runs_needed = min(difference.runs_needed for difference in blocking)
    if lacks_assigned_values:
        return max(runs_needed, RUNS_FOR_ALL_ASSIGNED_VALUES)
    return runs_needed
