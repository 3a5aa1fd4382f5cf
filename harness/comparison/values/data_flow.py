"""Tells which sites' values can reach which others. It goes by the names that they change and read."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Sequence

from harness.comparison.values.locations import location_of_place
from harness.core.location import Location
from harness.guest.watch.events import ASSIGNED, LINK, Site


class DataFlow:
    """The sites of a program, with the links between them."""

    def __init__(self, sites: dict[str, Site]) -> None:
        self.sites = sites
        self._sites_by_line: dict[Location, list[Site]] = defaultdict(list)
        self._sites_by_changed_name: dict[str, list[Site]] = defaultdict(list)
        for site in sites.values():
            self._sites_by_line[location_of_place(site.place)].append(site)
            if site.role in (ASSIGNED, LINK):
                for name in site.names:
                    self._sites_by_changed_name[name].append(site)

    def sites_on(self, locations: Iterable[Location]) -> list[Site]:
        """Return the sites that start on the lines of these locations."""
        return [site for location in locations for site in self._sites_by_line[location.whole_line()]]

    def sites_around(self, locations: Iterable[Location]) -> list[Site]:
        """Return the sites of the statements that have these lines among their own."""
        return [
            site
            for location in locations
            for site in self.sites.values()
            if (site.file, site.cell) == (str(location.path), location.cell)
            and site.line <= (location.line or 0) <= site.last_line
        ]

    def sources_of(self, sites: Sequence[Site]) -> dict[str, Site]:
        """Return the sites whose values can reach these, by their keys."""
        return {
            source.key: source
            for name in self.names_behind(sites)
            for source in self._sites_by_changed_name[name]
        }

    def names_behind(self, sites: Sequence[Site], ending_at: Collection[str] = ()) -> dict[str, int]:
        """Return the names whose values can reach these sites, each with the number of steps between.

        The sites with the keys in `ending_at` pass nothing on.
        """
        # A line that logs, or that prints in another way, has its names in the site of its call.
        lines_found_on_the_stack = [location_of_place(site.place) for site in sites if site.column < 0]
        readers = [*sites, *self.sites_on(lines_found_on_the_stack)]
        steps = {name: 0 for site in readers for name in site.reads}
        names_to_follow = deque(steps)
        while names_to_follow:
            name = names_to_follow.popleft()
            for source in self._sites_by_changed_name[name]:
                further = (
                    [] if source.key in ending_at else [read for read in source.reads if read not in steps]
                )
                steps.update(dict.fromkeys(further, steps[name] + 1))
                names_to_follow += further
        return steps
