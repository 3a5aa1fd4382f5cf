"""From the results that differ, back to the first lines at which the sides part. Pure."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from harness.comparison.error import Error, printed_error
from harness.core.text import shortened
from harness.guest.watch.events import (
    ASSIGNED,
    HANDED_OVER,
    LAYOUT,
    LEFT_AT_END,
    LINK,
    PRINTED,
    WRITTEN,
    Site,
)
from harness.probes.scripts.differences import COUNT, PLAIN, Comparison, Difference
from harness.probes.scripts.leaves import LINES
from harness.probes.scripts.recording import Raised
from harness.probes.scripts.wording import Wording

_WHAT_BECOMES_OF_IT = {
    PRINTED: "printed",
    WRITTEN: "written",
    HANDED_OVER: "passed on",
    LEFT_AT_END: "left at the end",
}


class Line(NamedTuple):
    place: str
    text: str
    # For a line about a failure: what the program raised there.
    error: Error | None = None


class Teller:
    """It goes by names alone to tell which sites' values can reach which."""

    def __init__(self, words: Wording, comparison: Comparison, program: str) -> None:
        self._words, self._comparison, self._program = words, comparison, program
        self._sites = words.old.sites | words.new.sites
        self._giving: dict[str, list[Site]] = {}
        for site in self._sites.values():
            for name in site.names if site.role in (ASSIGNED, LINK) else ():
                self._giving.setdefault(name, []).append(site)

    def breaks(self, stops: Sequence[Raised]) -> list[Line]:
        """A later cell misses the names and columns that a failed one was to make, which is no break."""
        own = [*stops[:1], *(one for one in stops[1:] if not one.said.startswith(("NameError", "KeyError")))]
        groups = [(one.cell or 0, [self._stop(one)]) for one in own]
        groups += self._results({one.cell for one in stops})
        return [line for _, lines in sorted(groups, key=lambda one: one[0]) for line in lines]

    def doubts(self) -> list[Line]:
        """Return a line for each result that differs in a way that the gate cannot judge."""
        runs = self._comparison.runs
        doubtful = (one for one in self._comparison.differences if one.is_in_a_result and one.needs <= runs)
        return [
            self._line(
                self._place(difference), f"{self._words.difference(difference)}; {difference.gap.doubt}", []
            )
            for difference in _one_a_site(doubtful)
        ]

    def changes(self) -> list[Line]:
        """After one or two runs, a random value that agreed by chance would look changed."""
        lines: dict[str, Line] = {}
        for one in _one_a_site(
            one for one in self._comparison.differences if one.gap.steady and one.needs == PLAIN
        ):
            said = self._words.difference(one) + ", which changes no result" * (not one.gap.of_form)
            lines.setdefault(self._place(one), self._line(self._place(one), said, [one.site]))
        return list(lines.values())

    def _stop(self, one: Raised) -> Line:
        said = shortened(self._words.secrets.masked(one.said))
        if not one.places:
            return Line("", said, printed_error(said))
        sites = [site for site in self._sites.values() if site.place in one.places]
        return self._line(one.places[0], said, sites)._replace(error=printed_error(said))

    def _results(self, failed: set[int | None]) -> Iterator[tuple[int, list[Line]]]:
        """For each origin, its cell and its lines."""
        differences, runs, origins = self._comparison.differences, self._comparison.runs, set()
        assigned = _one_a_site(
            one
            for one in differences
            if one.site.role == ASSIGNED and not one.gap.of_form and (one.needs <= runs or one.gap.steady)
        )
        undone = {
            key
            for key, site in self._sites.items()
            if site.role == ASSIGNED and site.cell in failed and key not in self._words.new.counts
        }
        results = _one_a_site(one for one in differences if one.blocks and one.needs <= runs)
        for result in sorted(results, key=lambda one: one.site.role == LEFT_AT_END):
            # Any value may be in a file.
            sources = self._sites.keys() if result.site.role == WRITTEN else self._sources([result.site])
            origin = next((one for one in assigned if one.site.key in sources), result)
            if (place := self._place(origin)) in origins or not undone.isdisjoint(sources):
                continue
            origins.add(place)
            lines = [self._line(place, self._words.difference(origin), [origin.site])]
            if self._place(result) != place:
                said = self._words.difference(result)
                said = (
                    said
                    if result.path == COUNT or result.old[0][0] == LINES
                    else f"{_WHAT_BECOMES_OF_IT[result.site.role]}: {said}"
                )
                said = self._words.printed(*result.texts) if result.texts else said
                lines.append(self._line(self._place(result), said, []))
            yield origin.site.cell or 0, lines

    def _sources(self, sites: Sequence[Site]) -> set[str]:
        """The keys of the sites whose values can reach these."""
        # A line that logs, or that prints in another way, has its names in the site of its call.
        places = {site.place for site in sites if site.column < 0}
        calls = [site for site in self._sites.values() if site.place in places] if places else []
        found, seen = set(), {name for site in (*sites, *calls) for name in site.reads}
        waiting = list(seen)
        while waiting:
            for one in self._giving.get(waiting.pop(), ()):
                found.add(one.key)
                waiting += set(one.reads) - seen
                seen.update(one.reads)
        return found

    def _line(self, place: str, said: str, sites: Sequence[Site]) -> Line:
        sources = [*sites, *(self._sites[key] for key in self._sources(sites))]
        return Line(place, self._words.line(place, said, {one.place for one in sources}))

    def _place(self, one: Difference) -> str:
        if one.site.role == WRITTEN:
            return self._comparison.writers.get(one.site.key, self._program)
        return one.site.place


def _one_a_site(differences: Iterable[Difference]) -> list[Difference]:
    """The one that tells most, at the first time that the site differs."""
    by_site: dict[str, list[Difference]] = {}
    for one in differences:
        by_site.setdefault(one.site.key, []).append(one)

    def rank(one: Difference) -> tuple[object, ...]:
        kind, content = one.old[0]
        return one.gap.of_form, not one.gap.steady, one.time, kind != LAYOUT, isinstance(content, list)

    return [min(some, key=rank) for some in by_site.values()]
