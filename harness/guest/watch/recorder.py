"""What rewritten code calls. It keeps no value, and spends a bounded share of the program's time."""

from __future__ import annotations

import sys
import time
import warnings
from collections import Counter
from typing import Callable, Iterable, Mapping, TypeVar

from .events import ASSIGNED, PRINTED, Site
from .handing import Handing
from .process import Process
from .summaries import is_model

# Assigned values only show where the sides part, so a site stops early, and all of them when time is short.
MOST_VALUES, MOST_LEAVES, MOST_ITEMS, MOST_LEAVES_IN_ALL = 100, 2000, 10**6, 200_000
SPARE_SECONDS, SHARE_OF_THE_TIME = 0.1, 0.05
# A run that has more seconds to spare also takes this many times the items and leaves.
THOROUGH = 20
MOST_WARNINGS = 200
Value = TypeVar("Value")


class Recorder:
    """`ran` is told each site that is reached."""

    def __init__(self, process: Process, ran: Callable[[Site], None], more_seconds: float) -> None:
        self._events, self._outputs, self._own = process.events, process.outputs, process.own
        self._summariser, self._ran = process.summariser, ran
        self._spare, self._scale = SPARE_SECONDS + more_seconds, THOROUGH if more_seconds else 1
        self.live: list[bool] = []
        self._sites: list[Site] = []
        self.handing = Handing(self._own, self._events, self._outputs, process.writes, self._sites, self.live)
        self._announced = 0
        # By the number of a site, and under None for all of them.
        self._leaves: Counter[int | None] = Counter()
        self._warned: set[tuple[str, str]] = set()
        self._times: Counter[str] = Counter()
        self._clock = time.perf_counter
        self._started, self._spent = self._clock(), 0.0

    def register(self, site: Site) -> int:
        self._sites.append(site)
        self.live.append(True)
        if site.role == PRINTED:
            self._outputs.print_lines |= {
                (site.file, site.cell, line) for line in range(site.line, site.last_line + 1)
            }
        return len(self._sites) - 1

    def announce(self, **about: object) -> None:
        """Report the sites of the code that has just been rewritten."""
        sites, self._announced = self._sites[self._announced :], len(self._sites)
        self._events.write("code", sites={site.key: vars(site) for site in sites}, **about)

    def listen_to_warnings(self) -> None:
        show = warnings._showwarnmsg  # type: ignore[attr-defined]

        def warned(message: warnings.WarningMessage) -> None:
            self._warning(message)
            show(message)

        warnings._showwarnmsg = warned  # type: ignore[attr-defined]

    def reached(self, number: int) -> None:
        self.live[number] = False
        self._ran(self._sites[number])
        if not self._outputs.is_parallel():
            self._events.write("reached", site=self._sites[number].key)

    def assigned(self, number: int, *values: object) -> None:
        site, started = self._sites[number], self._clock()
        only_locates = site.role == ASSIGNED
        if only_locates and self._outputs.is_parallel():
            # Their order is chance.
            self.live[number] = False
            return
        if self._outputs.thread.busy:
            return
        is_late = self._spent > self._spare + SHARE_OF_THE_TIME * (started - self._started)
        if only_locates and (is_late or self._leaves[None] > MOST_LEAVES_IN_ALL * self._scale):
            self.live[number] = False
            self._events.write("cut")
            return
        limit = MOST_ITEMS * self._scale if only_locates else float("inf")
        found = {label: self._outputs.summary(value, limit) for label, value in zip(site.labels, values)}
        if not only_locates:
            self._outputs.record(site.key, found, None, None)
            return
        self._events.write("values", site=site.key, values=found)
        if self._summariser.was_cut:
            self._summariser.was_cut = False
            self._events.write("cut")
        size = sum(
            len(content[1]) if isinstance(content, list) else 1
            for leaves in found.values()
            for _, content in leaves.values()
        )
        self._times[site.key] += 1
        self._leaves.update({number: size, None: size})
        self._spent += self._clock() - started
        self.live[number] = (
            self._times[site.key] < MOST_VALUES and self._leaves[number] < MOST_LEAVES and size > 0
        )

    def returned(self, number: int, value: Value) -> Value:
        self.assigned(number, value)
        return value

    def shown(self, number: int, position: int, value: Value) -> Value:
        thread = self._outputs.thread
        if not thread.busy:
            thread.pieces[number][str(position)] = self._outputs.summary(value, printed=True)
        return value

    def printed(self, number: int, result: Value) -> Value:
        thread = self._outputs.thread
        if not thread.busy:
            text, thread.text = thread.text, ""
            self._outputs.record(
                self._sites[number].key, thread.pieces.pop(number, {}), text, sys._getframe(1)
            )
        return result

    def function_ends(self, numbers: Iterable[int]) -> None:
        failure = sys.exc_info()[1]
        if failure is None or isinstance(failure, SystemExit):
            self.left(numbers, sys._getframe(1).f_locals)

    def left(self, numbers: Iterable[int], names: Mapping[str, object]) -> None:
        for number in numbers:
            site = self._sites[number]
            (name,) = site.names
            if name in names and (site.result or is_model(names[name])):
                self.assigned(number, names[name])

    def _warning(self, message: warnings.WarningMessage) -> None:
        site = self._own.caller(sys._getframe()).site
        said = f"{message.category.__name__}: {' '.join(str(message.message).split())[:300]}"
        if (
            site
            and not self._outputs.thread.busy
            and len(self._warned) < MOST_WARNINGS
            and (site.key, said) not in self._warned
        ):
            self._warned.add((site.key, said))
            self._events.write("warning", file=site.file, cell=site.cell, line=site.line, said=said)
