"""The recorder that rewritten code calls. It keeps no value, and spends a bounded share of the time."""

from __future__ import annotations

import sys
import time
import warnings
from collections import Counter
from typing import Iterable, Mapping, Sequence, TypeVar

from ..lines_run import note_line_run, unit_name
from .class_names import is_model
from .events import PRINTED, Leaves, Site
from .library_calls import LibraryCallRecorder
from .object_summaries import training_losses
from .outputs import as_line
from .process import Process
from .summaries import NO_LIMIT

# Assigned values only show where the sides part, so a site stops early, and all of them when time is short.
MOST_VALUES_PER_SITE = 100
MOST_LEAVES_PER_SITE = 2000
MOST_LEAVES_IN_ALL = 200_000
MOST_ITEMS_PER_VALUE = 10**6
# Recording them may take these seconds, and this share of the program's time besides.
SPARE_SECONDS = 0.1
SHARE_OF_THE_TIME = 0.05
# A run that has more seconds to spare also takes this many times the items and leaves.
THOROUGH_FACTOR = 20
MOST_WARNINGS = 200
LONGEST_WARNING = 300
Value = TypeVar("Value")


class Recorder:
    """The object that rewritten code knows as `_repro_watch`. It refers to each site by its number."""

    def __init__(self, process: Process, more_seconds: float) -> None:
        self._events = process.events
        self._outputs = process.outputs
        self._own_code = process.own_code
        self._summariser = process.summariser
        self._notes_lines_run = process.may_write_to_environment

        # For each site, whether it is still being recorded.
        self.live: list[bool] = []
        self._sites: list[Site] = []
        self._announced_count = 0
        # By their numbers, the keys of the prints that are no longer recorded in full.
        self._frequent_prints: dict[int, str] = {}
        self.library_calls = LibraryCallRecorder(process, self._sites, self.live)

        self._spare_seconds = SPARE_SECONDS + more_seconds
        self._limit_factor = THOROUGH_FACTOR if more_seconds else 1
        self._times_recorded: Counter[str] = Counter()
        self._leaves_by_site: Counter[int] = Counter()
        self._leaves_in_all = 0
        self._clock = time.perf_counter
        self._start_time = self._clock()
        self._seconds_spent = 0.0
        self._reported_warnings: set[tuple[str, str, str]] = set()

    def register(self, site: Site) -> int:
        """Add a site, and return its number."""
        self._sites.append(site)
        self.live.append(True)
        if site.role == PRINTED:
            for line in range(site.line, site.last_line + 1):
                self._outputs.print_lines.add((site.file, site.cell, line))
        return len(self._sites) - 1

    def announce_new_sites(self, **facts_about_the_code: object) -> None:
        """Report the sites of the code that has just been rewritten."""
        new_sites = self._sites[self._announced_count :]
        self._announced_count = len(self._sites)
        self._events.write("code", sites={site.key: vars(site) for site in new_sites}, **facts_about_the_code)

    def start_counting_anew(self) -> None:
        """Make every site live again, with all of its room for values, as for the next test of a suite."""
        self.live[:] = [True] * len(self.live)
        self._times_recorded.clear()
        self._leaves_by_site.clear()
        self._leaves_in_all = 0
        self._reported_warnings.clear()

    def listen_to_warnings(self) -> None:
        """Report each warning that is shown while the team's code is on the stack."""
        real_show = warnings._showwarnmsg  # type: ignore[attr-defined]

        def show(warning: warnings.WarningMessage) -> None:
            self._report_warning(warning)
            real_show(warning)

        warnings._showwarnmsg = show  # type: ignore[attr-defined]

    def record_reached(self, site_number: int) -> None:
        """Record that a statement is about to run for the first time."""
        site = self._sites[site_number]
        self.live[site_number] = False
        if self._notes_lines_run:
            note_line_run(unit_name(site.file, site.cell), site.line)
        if not self._outputs.is_parallel():
            self._events.write("reached", site=site.key)

    def record_values(self, site_number: int, *values: object) -> None:
        """Record the values of the names that a statement has changed."""
        started = self._clock()
        if self._outputs.is_parallel():
            # Their order is chance.
            self.live[site_number] = False
            return
        if self._outputs.thread.busy:
            return
        site = self._sites[site_number]
        if "fit" in site.reads:
            for losses in filter(None, map(training_losses, values)):
                self._events.write("losses", site=site.key, losses=losses)
        if self._is_over_budget(started):
            self.live[site_number] = False
            self._events.write("cut")
            return

        summaries = self._summarise(site, values, MOST_ITEMS_PER_VALUE * self._limit_factor)
        self._events.write("values", site=site.key, values=summaries)
        if self._summariser.was_cut:
            self._summariser.was_cut = False
            self._events.write("cut")

        leaf_count = _count_leaves(summaries)
        self._times_recorded[site.key] += 1
        self._leaves_by_site[site_number] += leaf_count
        self._leaves_in_all += leaf_count
        self._seconds_spent += self._clock() - started
        self.live[site_number] = (
            leaf_count > 0
            and self._times_recorded[site.key] < MOST_VALUES_PER_SITE
            and self._leaves_by_site[site_number] < MOST_LEAVES_PER_SITE
        )

    def record_return(self, site_number: int, value: Value) -> Value:
        """Record what a function returns, and pass it on."""
        self.record_values(site_number, value)
        return value

    def function_for_print(self, site_number: int, function: object) -> object:
        """Return what a print is to call: its own function, or a quicker one if its text is not needed."""
        if site_number in self._frequent_prints:
            return self._outputs.streams.unheard_form_of(function)
        return function

    def note_printed_value(self, site_number: int, position: int, value: Value) -> Value:
        """Summarise a value that is about to be printed, and pass it on."""
        outputs = self._outputs
        thread = outputs.thread
        if thread.busy:
            return value
        if site_number in self._frequent_prints:
            thread.printed_words[site_number][position] = outputs.text_of_printed(value)
        else:
            thread.printed_values[site_number][str(position)] = outputs.summarise(value, printed=True)
        return value

    def record_print(self, site_number: int, result: Value) -> Value:
        """Record a print that has just finished, with its values and its text, and pass on its result."""
        outputs = self._outputs
        thread = outputs.thread
        if thread.busy:
            return result
        text = thread.text
        thread.text = ""
        if site_number in self._frequent_prints:
            words = [*thread.printed_words.pop(site_number, {}).values()]
            if site_number in thread.printed_values:
                # The site has become a frequent one, in another thread, while this print was under way.
                words.insert(0, as_line(thread.printed_values.pop(site_number).values()))
            outputs.batches.add_line(self._frequent_prints[site_number], " ".join(words))
            return result
        key = self._sites[site_number].key
        outputs.record(key, thread.printed_values.pop(site_number, {}), text, sys._getframe(1))
        if not outputs.is_recorded_in_full(key):
            self._frequent_prints[site_number] = key
        return result

    def record_function_end(self, site_numbers: Iterable[int]) -> None:
        """Record what the calling function ends with, unless it is failing."""
        failure = sys.exc_info()[1]
        if failure is None or isinstance(failure, SystemExit):
            self.record_final_values(site_numbers, sys._getframe(1).f_locals)

    def record_final_values(self, site_numbers: Iterable[int], namespace: Mapping[str, object]) -> None:
        """Record the results and the models that a scope ends with, in full."""
        if self._outputs.thread.busy:
            return
        for site_number in site_numbers:
            site = self._sites[site_number]
            (name,) = site.names
            if name in namespace and (site.result or is_model(namespace[name])):
                self._outputs.record(site.key, self._summarise(site, [namespace[name]], NO_LIMIT), None, None)

    def _summarise(self, site: Site, values: Sequence[object], most_items: float) -> dict[str, Leaves]:
        return {
            label: self._outputs.summarise(value, most_items) for label, value in zip(site.labels, values)
        }

    def _is_over_budget(self, now: float) -> bool:
        seconds_allowed = self._spare_seconds + SHARE_OF_THE_TIME * (now - self._start_time)
        leaves_allowed = MOST_LEAVES_IN_ALL * self._limit_factor
        return self._seconds_spent > seconds_allowed or self._leaves_in_all > leaves_allowed

    def _report_warning(self, warning: warnings.WarningMessage) -> None:
        site = self._own_code.caller(sys._getframe()).site
        category = warning.category.__name__
        text = " ".join(str(warning.message).split())[:LONGEST_WARNING]
        if not site or self._outputs.thread.busy or len(self._reported_warnings) >= MOST_WARNINGS:
            return
        if (site.key, category, text) not in self._reported_warnings:
            self._reported_warnings.add((site.key, category, text))
            self._events.write("warning", place=site.place, category=category, text=text)


def _count_leaves(summaries: dict[str, Leaves]) -> int:
    """Count the leaves of these summaries. A leaf of blocks counts once for each block."""
    count = 0
    for leaves in summaries.values():
        for _, content in leaves.values():
            if isinstance(content, list):
                blocks = content[1]
                count += len(blocks)
            else:
                count += 1
    return count
