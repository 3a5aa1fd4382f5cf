"""What rewritten code calls. It keeps no value, and spends a bounded share of the program's time."""

from __future__ import annotations

import os
import sys
import threading
import time
import warnings
from collections import Counter, defaultdict
from types import FrameType
from typing import Any, Callable, Iterable, Iterator, Mapping, TypeVar

from .events import ASSIGNED, NUMBER, PRINTED, TEXT, Events, Leaves, Site
from .summaries import Summariser, is_model

# Assigned values only show where the sides part, so a site stops early, and all of them when time is short.
MOST_VALUES, MOST_LEAVES, MOST_ITEMS, MOST_LEAVES_IN_ALL = 100, 2000, 10**6, 200_000
SPARE_SECONDS, SHARE_OF_THE_TIME = 0.1, 0.05
# A run that has more seconds to spare also takes this many times the items and leaves.
THOROUGH = 20
# Later prints of a site are recorded in batches.
MOST_PRINTS, BATCH, LONGEST_TEXT = 200, 4096, 2000
MOST_HANDED_OVER, MOST_WARNINGS, MOST_WRITES = 3, 200, 2000
Value = TypeVar("Value")


class _OfAThread(threading.local):
    def __init__(self) -> None:
        self.busy, self.text = False, ""
        self.pieces: dict[int, dict[str, Leaves]] = defaultdict(dict)


class Recorder:
    """`place_of` gives the site of a frame's line, in the team's code. `ran` is told each reached site."""

    def __init__(
        self,
        events: Events,
        summariser: Summariser,
        place_of: Callable[[FrameType], Site | None],
        ran: Callable[[Site], None],
        more_seconds: float,
    ) -> None:
        self._events, self._summariser, self._place_of, self._ran = events, summariser, place_of, ran
        self._spare, self._scale = SPARE_SECONDS + more_seconds, THOROUGH if more_seconds else 1
        self.live: list[bool] = []
        self._sites: list[Site] = []
        self._announced, self._leaves, self._warned = 0, Counter(), set()  # type: int, Counter[Any], set[Any]
        self._times: Counter[str] = Counter()
        self._batches: dict[str, list[Any]] = defaultdict(list)
        self._print_lines: set[tuple[str, int | None, int]] = set()
        self._started, self._spent = time.perf_counter(), 0.0
        self._process, self._thread, self._own = os.getpid(), threading.get_ident(), _OfAThread()

    def register(self, site: Site) -> int:
        self._sites.append(site)
        self.live.append(True)
        if site.role == PRINTED:
            self._print_lines |= {
                (site.file, site.cell, line) for line in range(site.line, site.last_line + 1)
            }
        return len(self._sites) - 1

    def announce(self, **about: object) -> None:
        """The sites of the code that has just been rewritten."""
        sites, self._announced = self._sites[self._announced :], len(self._sites)
        self._events.write("code", sites={one.key: vars(one) for one in sites}, **about)

    def listen(self) -> None:
        """To standard output and to warnings, which go on as they would."""
        write, show = sys.stdout.write, warnings._showwarnmsg  # type: ignore[attr-defined]

        def written(text: str) -> int:
            self._written(text, sys._getframe().f_back)
            return write(text)

        def warned(message: warnings.WarningMessage) -> None:
            self._warning(message)
            show(message)

        sys.stdout.write, warnings._showwarnmsg = written, warned  # type: ignore[method-assign, attr-defined]

    def note_who_writes(self) -> None:
        """Which line opens each file for writing. The hook slows every audited call, `id` among them."""
        seen: set[tuple[str, str]] = set()
        start = os.getcwd()

        def audited(event: str, given: tuple[Any, ...]) -> None:
            if event == "os.rename" or (event == "open" and given[2] & (os.O_WRONLY | os.O_RDWR)):
                path, site = given[event != "open"], self._innermost_site()
                if site and not isinstance(path, int) and len(seen) < MOST_WRITES:
                    name = self._summariser.masks.masked_name(os.path.relpath(os.fsdecode(path), start))
                    if (name, site.place) not in seen:
                        seen.add((name, site.place))
                        self._events.write("writes", name=name, place=site.place)

        if sys.version_info >= (3, 8):
            sys.addaudithook(audited)

    def reached(self, number: int) -> None:
        self.live[number] = False
        self._ran(self._sites[number])
        if not self._is_parallel():
            self._events.write("reached", site=self._sites[number].key)

    def assigned(self, number: int, *values: object) -> None:
        site, started = self._sites[number], time.perf_counter()
        only_locates = site.role == ASSIGNED
        if only_locates and self._is_parallel():
            # Their order is chance.
            self.live[number] = False
            return
        if self._own.busy:
            return
        is_late = self._spent > self._spare + SHARE_OF_THE_TIME * (started - self._started)
        if only_locates and (is_late or self._leaves[None] > MOST_LEAVES_IN_ALL * self._scale):
            self.live[number] = False
            self._events.write("cut")
            return
        limit = MOST_ITEMS * self._scale if only_locates else float("inf")
        found = {label: self._summary(one, limit) for label, one in zip(site.labels, values)}
        self._events.write("values", site=site.key, values=found, parallel=self._is_parallel())
        if self._summariser.was_cut:
            self._summariser.was_cut = False
            self._events.write("cut")
        size = sum(
            len(one[1][1]) if isinstance(one[1], list) else 1
            for some in found.values()
            for one in some.values()
        )
        self._times[site.key] += 1
        self._leaves.update({number: size, None: size})
        self._spent += time.perf_counter() - started
        if only_locates:
            self.live[number] = (
                self._times[site.key] < MOST_VALUES and self._leaves[number] < MOST_LEAVES and size > 0
            )
        else:
            self.live[number] = self._times[site.key] < MOST_HANDED_OVER

    def returned(self, number: int, value: Value) -> Value:
        self.assigned(number, value)
        return value

    def shown(self, number: int, position: int, value: Value) -> Value:
        if not self._own.busy:
            self._own.pieces[number][str(position)] = self._summary(value, printed=True)
        return value

    def printed(self, number: int, result: Value) -> Value:
        own = self._own
        if not own.busy:
            text, own.text = own.text, ""
            self._print(self._sites[number].key, own.pieces.pop(number, {}), text, sys._getframe().f_back)
        return result

    def function_ends(self, numbers: Iterable[int]) -> None:
        failure = sys.exc_info()[1]
        if failure is None or isinstance(failure, SystemExit):
            self.left(numbers, sys._getframe(1).f_locals)

    def left(self, numbers: Iterable[int], names: Mapping[str, object]) -> None:
        for number in numbers:
            site = self._sites[number]
            (name,) = site.names
            if self.live[number] and name in names and (site.result or is_model(names[name])):
                self.assigned(number, names[name])

    def flush(self) -> None:
        for key in list(self._batches):
            self._flush(key)

    def _summary(self, value: object, most_items: float = float("inf"), printed: bool = False) -> Leaves:
        self._own.busy = True
        try:
            return self._summariser.summary(value, most_items, printed)
        finally:
            self._own.busy = False

    def _innermost_site(self) -> Site | None:
        return next(filter(None, map(self._place_of, _frames(sys._getframe()))), None)

    def _is_parallel(self) -> bool:
        return threading.get_ident() != self._thread or os.getpid() != self._process

    def _print(self, key: str, pieces: dict[str, Leaves], text: str, frame: FrameType | None) -> None:
        if "\r" in text.replace("\r\n", ""):
            # It draws a progress bar.
            return
        self._times[key] += 1
        if self._times[key] <= MOST_PRINTS:
            owners = [self._place_of(one) is not None for one in _frames(frame)]
            self._events.write(
                "values",
                site=key,
                values=pieces,
                text=self._summariser.masks.masked(text[:LONGEST_TEXT]),
                parallel=self._is_parallel(),
                called_back=any(outer and not inner for inner, outer in zip(owners, owners[1:])),
            )
            return
        batch = self._batches[key]
        batch.append(
            tuple([one for kind, one in some.values() if kind in (NUMBER, TEXT)] for some in pieces.values())
        )
        if len(batch) >= BATCH:
            self._flush(key)

    def _flush(self, key: str) -> None:
        batch = self._batches.pop(key, [])
        self._events.write(
            "batch", site=key, count=len(batch), values={"what it prints later": self._summary(batch)}
        )

    def _written(self, text: object, frame: FrameType | None) -> None:
        """What a library prints by itself, such as a progress bar or a log, is left out."""
        own = self._own
        if own.busy or not isinstance(text, str):
            return
        for depth, one in enumerate(_frames(frame)):
            site = self._place_of(one)
            if site and (site.file, site.cell, site.line) in self._print_lines:
                own.text += text[: max(LONGEST_TEXT - len(own.text), 0)]
            elif site and not depth and text.strip():
                # From a lambda, say, or through another name for `print`.
                if not self._times[site.key]:
                    self._events.write("code", sites={site.key: vars(site)})
                self._print(site.key, {"0": self._summary(text)}, text, frame)
            if site:
                return

    def _warning(self, message: warnings.WarningMessage) -> None:
        site = self._innermost_site()
        said = f"{message.category.__name__}: {' '.join(str(message.message).split())[:300]}"
        if (
            site
            and not self._own.busy
            and len(self._warned) < MOST_WARNINGS
            and (site.key, said) not in self._warned
        ):
            self._warned.add((site.key, said))
            self._events.write("warning", file=site.file, cell=site.cell, line=site.line, said=said)


def _frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back
