"""What one run of a program recorded. Pure."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from harness.guest.watch.events import WRITTEN, Leaves, Site, place


@dataclass(frozen=True)
class Execution:
    """A site's values at one time, by their labels. For a print, also its `text`."""

    values: dict[str, Leaves]
    text: str | None = None


@dataclass(frozen=True)
class Raised:
    """`places` are the team's lines that led to it, the innermost first. So many sites had been `reached`."""

    cell: int | None
    said: str
    places: list[str]
    reached: int


@dataclass
class Recording:
    """Sites go by their keys. `executions` are in the order in which each site first ran."""

    sites: dict[str, Site] = field(default_factory=dict)
    executions: dict[str, list[Execution]] = field(default_factory=dict)
    # How often each site ran, with the prints that were recorded in batches.
    counts: dict[str, int] = field(default_factory=dict)
    # The sites that ran in another thread or process, and the prints in functions that a library called.
    parallel: set[str] = field(default_factory=set)
    called_back: set[str] = field(default_factory=set)
    reached: list[str] = field(default_factory=list)
    warnings: list[tuple[str, str]] = field(default_factory=list)
    raised: list[Raised] = field(default_factory=list)
    # What was not watched or not run, in words.
    left_out: list[str] = field(default_factory=list)
    volatile_keys: list[str] = field(default_factory=list)
    # The place that last wrote each file.
    writers: dict[str, str] = field(default_factory=dict)
    draws: bool = False
    reads_a_clock: bool = False
    # Whether some assigned values were left out, for their size or for lack of time.
    is_cut: bool = False

    def read(self, lines: Iterable[str]) -> None:
        """A program that is killed may leave half a line."""
        for event in (json.loads(line) for line in lines if line.endswith("\n")):
            getattr(self, f"_{event.pop('event')}")(**event)

    def last_place(self) -> str | None:
        return self.sites[self.reached[-1]].place if self.reached else None

    def _code(
        self,
        sites: dict[str, dict[str, Any]],
        unwatched: Iterable[str] = (),
        draws: bool = False,
        reads_a_clock: bool = False,
        volatile_keys: Iterable[str] = (),
    ) -> None:
        self.sites |= {key: Site(**one) for key, one in sites.items()}
        self.left_out += [f"the compiled function {one}" for one in unwatched]
        self.volatile_keys = sorted({*self.volatile_keys, *volatile_keys})
        self.draws |= draws
        self.reads_a_clock |= reads_a_clock

    def _reached(self, site: str) -> None:
        self.reached.append(site)

    def _values(
        self,
        site: str,
        values: dict[str, Leaves],
        text: str | None = None,
        parallel: bool = False,
        called_back: bool = False,
    ) -> None:
        self._batch(site, 1, values, text)
        self.parallel |= {site} if parallel else set()
        self.called_back |= {site} if called_back else set()

    def _batch(self, site: str, count: int, values: dict[str, Leaves], text: str | None = None) -> None:
        self.executions.setdefault(site, []).append(Execution(values, text))
        self.counts[site] = self.counts.get(site, 0) + count

    def _warning(self, file: str, cell: int | None, line: int, said: str) -> None:
        self.warnings.append((place(file, cell, line), said))

    def _failure(self, cell: int | None, said: str, places: list[str]) -> None:
        self.raised.append(Raised(cell, said, places, len(self.reached)))

    def _cut(self) -> None:
        self.is_cut = True

    def _writes(self, name: str, place: str) -> None:
        self.writers[name] = place

    def _skipped(self, what: str) -> None:
        self.left_out.append(what)

    def _file(self, name: str, leaves: Leaves) -> None:
        site = Site(WRITTEN, name, None, 0, 0, 0, labels=[name])
        self.sites[site.key] = site
        self._values(site.key, {name: leaves})
