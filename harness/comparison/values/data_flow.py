"""Tells which sites' values can reach which others. It goes by the names that they change and read."""

from collections import defaultdict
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

    def sources_of(self, sites: Sequence[Site], ending_at: Collection[str] = ()) -> dict[str, Site]:
        """Return the sites whose values can reach these, by their keys, other than through `ending_at`."""
        # A line that logs, or that prints in another way, has its names in the site of its call.
        lines_found_on_the_stack = [location_of_place(site.place) for site in sites if site.column < 0]
        readers = [*sites, *self.sites_on(lines_found_on_the_stack)]
        known_names = {name for site in readers for name in site.reads}
        names_to_follow = list(known_names)
        sources = {}
        while names_to_follow:
            for source in self._sites_by_changed_name[names_to_follow.pop()]:
                if source.key in ending_at:
                    continue
                sources[source.key] = source
                names_to_follow += set(source.reads) - known_names
                known_names.update(source.reads)
        return sources
