"""Compares the values of a program that fails on a side: as far as it got, or on past its failures."""

from collections.abc import Sequence
from dataclasses import replace

from harness.comparison.going_on.search import GoingOn
from harness.comparison.going_on.stepping import SAVING
from harness.comparison.values.data_flow import DataFlow
from harness.comparison.values.differences import compare_runs
from harness.comparison.values.locations import location_of_place
from harness.comparison.values.outcome import Difference, ValueComparison
from harness.comparison.values.recording import Recording, Stop
from harness.comparison.values.root_cause import sources_of_a_stop
from harness.guest.watch.events import WRITTEN
from harness.probes.scripts.confirming import compare_until_settled
from harness.probes.scripts.sides import NotComparable, ProgramSides


def compare_up_to_the_old_failure(sides: ProgramSides) -> ValueComparison:
    """Return the comparison of what both sides worked out before the old one failed."""
    new = sides.run_new().recording
    return compare_until_settled(sides, lambda differences: _apart_from_the_failure(differences, new))


def compare_around_a_new_failure(
    sides: ProgramSides, stops: Sequence[Stop], going_on: GoingOn | None
) -> ValueComparison:
    """Return the steady differences of a program that fails on the new side.

    The verdict is known, so the many runs that a random value needs are left for when the failure is mended.
    """
    failing = sides.run_new().recording
    flow = DataFlow(failing.sites)
    feeding = {key for stop in stops for key in sources_of_a_stop(stop, flow, failing)}

    def that_count(differences: Sequence[Difference]) -> list[Difference]:
        return [
            replace(difference, stands_for_a_result=True) if difference.site.key in feeding else difference
            for difference in _apart_from_the_failure(differences, failing)
            if difference.gap.is_steady
        ]

    steppings = going_on.skipping_all_failures() if going_on else None
    if going_on and steppings:
        # The runs that were made to go on mostly show that no further one is needed.
        old = [sides.run_old().recording, sides.step_old(SAVING).recording]
        new = [sides.step_new(going_on.new_stepping).recording]
        so_far = compare_runs(old, new, sides.tolerance, ran_to_the_end=False, edit=sides.edit)
        if not any(difference.blocks for difference in that_count(so_far.differences)):
            in_form = [difference for difference in so_far.differences if difference.gap.is_only_in_form]
            return replace(so_far, differences=in_form)
        sides = replace(sides, old_stepping=steppings[0], new_stepping=steppings[1])
        sides.start_both(shift=0)
    try:
        return compare_until_settled(sides, that_count)
    except NotComparable:
        return ValueComparison()


def _apart_from_the_failure(differences: Sequence[Difference], new: Recording) -> list[Difference]:
    """Leave out the files, which may be half written, and what handlers and `finally` blocks show."""
    return [
        difference
        for difference in differences
        if difference.site.role != WRITTEN
        and location_of_place(difference.site.place) not in new.cleanup_lines
    ]
