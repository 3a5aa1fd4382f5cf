"""Makes later breaks of what a program met after its first failure, and looks for them on other sides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from harness.comparison.error import Error
from harness.comparison.going_on.later_break import LaterBreak, LookAgain, Retrials
from harness.comparison.going_on.search import GoingOn
from harness.comparison.values.differences import compare_runs
from harness.comparison.values.locations import location_of_place
from harness.comparison.values.reason_lines import ReasonLine, curves_in, locations_in, values_in
from harness.comparison.values.wording import Wording
from harness.core.location import Location
from harness.formats.gate import Category
from harness.probes.scripts.sides import ProgramSides
from harness.sides.side import Side


@dataclass(frozen=True)
class FurtherBreaks:
    """What came of going on from an `old` side to a `new` one. `sides_with` gives the program on others."""

    going_on: GoingOn
    sides_with: Callable[[Side], ProgramSides]
    old: Side
    new: Side

    def later_breaks(
        self, later_values: Sequence[Sequence[ReasonLine]], wording: Wording
    ) -> list[LaterBreak]:
        """Return the later failures, and the values that differ apart from the first failure."""
        return [*self._retrials().later_breaks(wording), *map(self._of_values, later_values)]

    def look_again_at_the_first(self) -> LookAgain | None:
        """Return a way to look for the program's first failure, if it was stepped over."""
        if not self.going_on.new.failures:
            return None
        return partial(self._retrials().look_again, self.going_on.new.failures[0])

    def _retrials(self) -> Retrials:
        return Retrials(
            self.going_on,
            lambda side, stepping: self.sides_with(side).step_new(stepping).steps,
            self.old,
            self.new,
        )

    def _of_values(self, lines: Sequence[ReasonLine]) -> LaterBreak:
        locations = locations_in(lines)
        return LaterBreak(
            after="differs",
            reason="\n".join(line.text for line in lines),
            error=Error(lines[0].text, sort="differs"),
            locations=locations,
            log=self.going_on.new.log,
            old_log=self.going_on.old.log,
            look_again=partial(self._look_again_at_values, {location.whole_line() for location in locations}),
            values=values_in(lines),
            curves=curves_in(lines),
        )

    def _look_again_at_values(self, lines: set[Location], side: Side) -> Category:
        """Return whether a value on these lines still differs. One run shows that, since it is steady."""
        steppings = self.going_on.skipping_all_failures()
        if steppings is None or side.source.code_key != self.new.source.code_key:
            return "unknown"
        sides = self.sides_with(side)
        old = sides.step_old(steppings[0]).recording
        new = sides.step_new(steppings[1]).recording
        comparison = compare_runs([old], [new], sides.tolerance, ran_to_the_end=False, edit=sides.edit)
        differing = [found.site for found in comparison.differences if not found.gap.is_only_in_form]
        if any(location_of_place(site.place) in lines for site in differing):
            return "introduced"
        equal = [comparison.sites[key] for key in comparison.equal_sites]
        return "unchanged" if any(location_of_place(site.place) in lines for site in equal) else "unknown"
