"""Goes from the results that differ back to the first lines at which the sides part. It runs nothing."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from harness.analysis.edits.changes import Change
from harness.comparison.error import printed_error
from harness.comparison.values.curves import curves_behind
from harness.comparison.values.data_flow import DataFlow
from harness.comparison.values.edited_lines import changes_leading_to
from harness.comparison.values.locations import location_of_place, location_of_site
from harness.comparison.values.outcome import RUNS_WITHOUT_CHANCE, Difference, ValueComparison
from harness.comparison.values.reason_lines import ReasonLine
from harness.comparison.values.recording import Recording, Stop
from harness.comparison.values.wording import Wording, describe_change
from harness.core.location import Location
from harness.core.text import counted, shortened
from harness.guest.watch.events import ASSIGNED, FORM, LAYOUT, LEFT_AT_END, PRINTED, WRITTEN, Site

# So many edits that may lead to a difference get a line each, and so many are among its places.
MOST_EDITED_LINES = 3
MOST_EDITED_PLACES = 12


class ExplainedBreak(NamedTuple):
    """The lines about one failure, or about one place at which the sides part."""

    # It is 0 outside a notebook.
    cell: int
    lines: list[ReasonLine]


class DifferenceExplainer:
    """Makes the lines of a reason from the stops and the differences of one program."""

    def __init__(self, wording: Wording, comparison: ValueComparison, program_location: Location) -> None:
        self._wording = wording
        self._comparison = comparison
        self._program_location = program_location
        self._flow = DataFlow(comparison.sites or wording.new.sites)
        # An edit that leads to several results is named before the first.
        self._named_edits: set[Location] = set()

    def explain_breaks(self, stops: Sequence[Stop]) -> list[ExplainedBreak]:
        """Return the stops and the results that block, in the order of their cells."""
        unrun_assignments = self._assignments_not_run_in({stop.cell for stop in stops} - {None})
        breaks = []
        for index, stop in enumerate(stops):
            sources = self._flow.sources_of(self._flow.sites_around(stop.locations))
            # A later cell may only miss what a failed one was to make.
            missed = [sources[key] for key in unrun_assignments.intersection(sources)]
            if index == 0 or all(site.place.cell == stop.cell or _is_in(site, stop) for site in missed):
                breaks.append(ExplainedBreak(stop.cell or 0, self._explain_stop(stop)))
        named = {line.location.whole_line() for found in breaks for line in found.lines if line.location}
        breaks += self._explain_results(unrun_assignments, named)
        return sorted(breaks, key=lambda explained: explained.cell)

    def explain_doubts(self) -> list[ReasonLine]:
        """Return a line for each result that differs in a way that the gate cannot judge."""
        doubtful = [difference for difference in self._confirmed() if difference.is_in_a_result]
        lines = []
        for difference in _clearest_of_each_site(doubtful):
            text = f"{self._wording.describe(difference)}; {difference.gap.doubt}"
            lines.append(self._line_about(difference, text))
        return lines

    def explain_changes(self) -> list[ReasonLine]:
        """Return a line for each line of code with a difference, given that none blocks or leaves a doubt."""
        # After one or two runs, a random value that agreed by chance would look changed.
        without_chance = [
            difference
            for difference in self._comparison.differences
            if difference.gap.is_steady and difference.runs_needed == RUNS_WITHOUT_CHANCE
        ]
        lines: dict[Location, ReasonLine] = {}
        for difference in _clearest_of_each_site(without_chance):
            location = self._location_of(difference)
            if location.whole_line() in lines:
                continue
            text = self._wording.describe(difference)
            if not difference.gap.is_only_in_form:
                text += ", which changes no result"
            lines[location.whole_line()] = self._line_about(difference, text)
        return list(lines.values())

    def _explain_stop(self, stop: Stop) -> list[ReasonLine]:
        """Return the line of a stop, after that of the first changed value that may lead to it."""
        message = shortened(self._wording.secrets.masked(stop.message))
        error = printed_error(message)
        if not stop.locations:
            return [ReasonLine(message, error=error)]
        line = self._line(stop.locations[0], message)._replace(error=error)
        origin = self._origin_of(stop)
        if origin is None:
            return [line]
        return [self._line_about(origin, self._wording.describe(origin)), line]

    def _origin_of(self, stop: Stop) -> Difference | None:
        feeding = sources_of_a_stop(stop, self._flow, self._wording.new)
        for difference in self._differing_assignments():
            has_run = difference.execution_index < self._wording.new.counts.get(difference.site.key, 0)
            if difference.site.key in feeding and has_run and self._comparison.confirms(difference):
                return difference
        # A value that has only changed its class leads to an error that names the new class.
        sources = self._flow.sources_of(self._flow.sites_around(stop.locations))
        for difference in self._comparison.differences:
            if difference.site.key in sources and difference.new[0].kind == FORM:
                new_class = str(difference.new[0].content).rpartition(".")[2]
                if f"'{new_class}'" in stop.message or f".{new_class}'" in stop.message:
                    return difference
        return None

    def _explain_results(
        self, unrun_assignments: set[str], named_lines: Collection[Location]
    ) -> Iterator[ExplainedBreak]:
        """Yield a break for each further line at which the sides part on the way to a result that blocks."""
        assignments = self._differing_assignments()
        results = _clearest_of_each_site(difference for difference in self._confirmed() if difference.blocks)
        # What is printed, written or passed on comes before what is only left at the end.
        results.sort(key=lambda result: result.site.role == LEFT_AT_END)

        explained_lines = set(named_lines)
        for result in results:
            sources = self._sources_of_result(result)
            if not unrun_assignments.isdisjoint(sources):
                # It only follows from a failure.
                continue
            differing_sources = (assignment for assignment in assignments if assignment.site.key in sources)
            origin = next(differing_sources, result)
            origin_line = self._location_of(origin).whole_line()
            if origin_line not in explained_lines:
                explained_lines.add(origin_line)
                yield self._explain_result(result, origin)

    def _explain_result(self, result: Difference, origin: Difference) -> ExplainedBreak:
        origin_location = self._location_of(origin)
        result_location = self._location_of(result)
        curves = curves_behind(result, origin, self._wording.old, self._wording.new)
        lines = [self._line_about(origin, self._wording.describe(origin))._replace(curves=curves)]
        if self._comparison.edit:
            lines = self._with_edited_lines(origin, lines[0])
        if result_location.whole_line() != origin_location.whole_line():
            lines.append(self._line_about(result, self._wording.describe_as_a_consequence(result)))
        return ExplainedBreak(origin.site.cell or 0, lines)

    def _with_edited_lines(self, origin: Difference, line: ReasonLine) -> list[ReasonLine]:
        """Return the line of the first difference with the edits that lead to it. An edited line is first."""
        edit = self._comparison.edit
        location = self._location_of(origin)
        own_change = edit.change_at(location)
        if own_change and (own_change.new is None or own_change.is_only_indented):
            own_change = None
        changes = changes_leading_to(origin.site, edit, self._flow, self._comparison.equal_sites)
        value = origin.label + origin.path
        # Of a helper's calls, the likeliest has the word after which the value was printed.
        changes.sort(key=lambda change: not any(f"'{text.lower()}'" in value for text in change.either.texts))
        others: dict[Location, Change] = {}
        for change in changes:
            if own_change is None or change.anchor is not own_change.anchor:
                others.setdefault(change.location_naming(value), change)
        lines = [
            ReasonLine(describe_change(change, place, location), place)
            for place, change in others.items()
            if place not in self._named_edits
        ]
        self._named_edits.update(others)
        if len(lines) > MOST_EDITED_LINES + 1:
            places = [
                further.location
                for further in lines[MOST_EDITED_LINES:MOST_EDITED_PLACES]
                if further.location
            ]
            text = f"so may {counted(len(lines) - MOST_EDITED_LINES, 'more edited line')}"
            lines[MOST_EDITED_LINES:] = [ReasonLine(text, further_locations=places)]
        if own_change is None:
            return [*lines, line]
        own_line = own_change.location_naming(value)
        if own_line != location.whole_line():
            moved = self._line(own_line, self._wording.describe(origin))
            line = line._replace(text=moved.text, location=own_line)
        # A print, or a call of a function that is new, only shows what was worked out before it.
        new_functions = {
            change.anchor.scope.own_name for change in changes if edit.is_new(change.anchor.scope)
        }
        is_only_shown = origin.site.role == PRINTED and any(change.new for change in others.values())
        if is_only_shown or own_change.anchor.callee in new_functions - {""}:
            return [*lines, line]
        return [line, *lines]

    def _confirmed(self) -> list[Difference]:
        return list(filter(self._comparison.confirms, self._comparison.differences))

    def _differing_assignments(self) -> list[Difference]:
        """Return a difference for each assignment that may be the origin of others, the earliest first."""
        differences = []
        for difference in self._comparison.differences:
            if difference.site.role != ASSIGNED or difference.gap.is_only_in_form:
                continue
            # A release that comes with a port raises its version, which every module may seem to read.
            if self._comparison.edit and any("version" in name.lower() for name in difference.site.names):
                continue
            if difference.gap.is_steady or self._comparison.confirms(difference):
                differences.append(difference)
        if self._comparison.edit:
            # A right port changes the parts of a library's objects too, as when a model is built later.
            of_data = [
                difference for difference in differences if not _is_in_the_parts_of_an_object(difference)
            ]
            return [*_clearest_of_each_site(of_data), *_clearest_of_each_site(differences)]
        return _clearest_of_each_site(differences)

    def _assignments_not_run_in(self, cells: Collection[int | None]) -> set[str]:
        """Return the keys of the assignments in these cells that the new side never got to."""
        return {
            key
            for key, site in self._flow.sites.items()
            if site.role == ASSIGNED and site.cell in cells and key not in self._wording.new.counts
        }

    def _sources_of_result(self, result: Difference) -> dict[str, Site]:
        if result.site.role == WRITTEN:
            # Any value may be in a file.
            return self._flow.sites
        return self._flow.sources_of([result.site])

    def _location_of(self, difference: Difference) -> Location:
        if difference.site.role == WRITTEN:
            return self._comparison.writing_lines.get(difference.site.key, self._program_location)
        return location_of_site(difference.site)

    def _line(self, location: Location, text: str) -> ReasonLine:
        return ReasonLine(self._wording.with_place_and_warnings(text, location), location)

    def _line_about(self, difference: Difference, text: str) -> ReasonLine:
        location = self._location_of(difference)
        return self._line(location, text)._replace(values=self._wording.side_by_side(difference, location))


def sources_of_a_stop(stop: Stop, flow: DataFlow, failing: Recording) -> set[str]:
    """Return the keys of the assignments that the `failing` run made, and that may cause its stop."""
    if printed_error(stop.message).is_about_a_name:
        # A library refuses a name or an argument whatever the values are.
        return set()
    sources = flow.sources_of(flow.sites_around(stop.locations))
    return {key for key, site in sources.items() if site.role == ASSIGNED and key in failing.counts}


def _is_in(site: Site, stop: Stop) -> bool:
    """Return whether a site is in one of the statements that were running when the program stopped."""
    return location_of_place(site.place) in stop.locations


def _is_in_the_parts_of_an_object(difference: Difference) -> bool:
    """Return whether the difference is in which weights a model has, or which metrics a history has."""
    leaves = (difference.old[0], difference.new[0])
    # The layout of data is given as "the shape", "the keys" or "the columns".
    return all(leaf.kind == LAYOUT and not str(leaf.content).startswith("the ") for leaf in leaves)


def _clearest_of_each_site(differences: Iterable[Difference]) -> list[Difference]:
    """Return for each site the difference that tells a reader most."""
    by_site: dict[str, list[Difference]] = {}
    for difference in differences:
        by_site.setdefault(difference.site.key, []).append(difference)
    return [min(differences_of_site, key=_obscurity) for differences_of_site in by_site.values()]


def _obscurity(difference: Difference) -> tuple[bool, bool, int, bool, bool]:
    """Return a key that sorts first what is in a value, steady, early, in a shape, and in no large block."""
    leaf = difference.old[0]
    return (
        difference.gap.is_only_in_form,
        not difference.gap.is_steady,
        difference.execution_index,
        leaf.kind != LAYOUT,
        isinstance(leaf.content, list),
    )
