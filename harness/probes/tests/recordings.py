"""Reads what `guest/watch/suite.py` recorded during one run of pytest, test by test. It runs nothing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.comparison.values.event_reading import events_in, keep_numbers, recording_of
from harness.comparison.values.recording import Recording
from harness.guest.watch.events import FORM, GIVEN, RETURNED, SUITE_EVENTS_PREFIX, Leaves, Site

Event = dict[str, Any]
_ROLES_BY_EVENT = {"result": RETURNED, "arguments": GIVEN}


@dataclass(frozen=True)
class Exchange:
    """The values that a test gave to a function of the team's in one call, or those that it got back."""

    # It is on the function's first line. Its role is GIVEN or RETURNED, and its name is the function's.
    site: Site
    values: dict[str, Leaves]
    # Otherwise a library called the function on the test's behalf.
    is_direct: bool = True
    # Whether a framework had drawn random numbers by then, which differ between its releases.
    follows_a_draw: bool = False

    @property
    def shows_something(self) -> bool:
        """Whether the gate could read more of its values than None or a type."""
        leaves = [leaf for value in self.values.values() for leaf in value.values()]
        return any(kind != FORM and content is not None for kind, content in leaves)


@dataclass
class SuiteValues:
    """What was recorded of one test in one run, with what its file and its fixtures did before it."""

    exchanges: list[Exchange] = field(default_factory=list)
    # Whether some results were left out, for their size or for lack of time.
    is_incomplete: bool = False
    # Whether a framework drew random numbers, and whether the team's source has a word that hints at chance.
    has_drawn: bool = False
    may_depend_on_chance: bool = False
    # The events about the code, which all tests of a process share, and those of the test's assignments.
    code_events: Sequence[Event] = ()
    inner_events: list[Event] = field(default_factory=list)

    @property
    def results(self) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if exchange.site.role == RETURNED]

    def inner_recording(self) -> Recording:
        """Return the assignments and the warnings inside the team's functions."""
        return recording_of([*self.code_events, *self.inner_events])


def read_suite_values(outputs: Path, store: Path) -> dict[str, SuiteValues]:
    """Return the values of each test by its id, and move the files of numbers to the store."""
    values: dict[str, SuiteValues] = {}
    for events_file in sorted(outputs.glob(f"{SUITE_EVENTS_PREFIX}*")):
        reader = _ProcessReader()
        for event in events_in(events_file):
            reader.read(event)
        values |= reader.values_by_test
        events_file.unlink()
    keep_numbers(outputs, store)
    return values


class _ProcessReader:
    """Sorts the events of one process of pytest by their owners, and puts those of each test together."""

    def __init__(self) -> None:
        self.values_by_test: dict[str, SuiteValues] = {}
        self._events_by_owner: dict[str, list[Event]] = defaultdict(list)
        self._owner = ""
        self._code_events: list[Event] = []
        self._may_depend_on_chance = False

    def read(self, event: Event) -> None:
        kind = event["event"]
        if kind == "owner":
            self._owner = event["name"]
        elif kind == "forget":
            self._events_by_owner.pop(event["name"], None)
        elif kind == "code":
            self._code_events.append(event)
            self._may_depend_on_chance |= event.get("draws", False)
        elif kind == "test":
            self.values_by_test[event["name"]] = self._values_of([*event["relies_on"], event["name"]])
            self._events_by_owner.pop(event["name"], None)
        else:
            self._events_by_owner[self._owner].append(event)

    def _values_of(self, owners: Sequence[str]) -> SuiteValues:
        values = SuiteValues(code_events=self._code_events, may_depend_on_chance=self._may_depend_on_chance)
        for owner in dict.fromkeys(owners):
            for event in self._events_by_owner.get(owner, ()):
                _add_event(values, event)
        return values


def _add_event(values: SuiteValues, event: Event) -> None:
    kind = event["event"]
    if kind in _ROLES_BY_EVENT:
        site = Site(**{**event["site"], "role": _ROLES_BY_EVENT[kind]})
        values.exchanges.append(Exchange(site, event["values"], event["is_direct"], values.has_drawn))
    elif kind == "draws":
        values.has_drawn = True
    elif kind == "omits":
        values.is_incomplete = True
    else:
        values.inner_events.append(event)
