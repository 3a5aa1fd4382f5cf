"""Lets a program go on past statements that fail. `step_rewriting.py` adds the calls of this to its code."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import traceback
from collections import Counter
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Sequence, TypeVar

from .callers import OwnCode
from .carried_values import ValueSaver, load_value, read_saved
from .events import EventWriter, Place
from .handlers import Handlers
from .seen_classes import importable_names
from .step_events import CARRIED_FILE, MOST_RAISES, STEPS_FILE, StatementId

# A loop may never end once its condition is stepped over.
MOST_STEPS = 20_000
MOST_FRAMES = 20
Value = TypeVar("Value")


class SteppedStatement(NamedTuple):
    """A wrapped statement, with its own lines and the names that it gives a value."""

    identity: StatementId
    first_line: int
    last_line: int
    names: Sequence[str]


class SteppedOver(Exception):
    """Raised in place of a statement that is skipped, or of a value that it would have returned."""


class Stepper:
    """The object that rewritten code knows as `_repro_steps`. It refers to each statement by its number.

    `order` has the fields of `harness.comparison.going_on.stepping.Stepping`.
    """

    def __init__(self, job_folder: Path, order: dict[str, Any], own_code: OwnCode) -> None:
        self.saves_values: bool = order["saves_values"]
        self.handlers = Handlers(own_code)
        self._goes_on = order["goes_on"]
        self._own_code = own_code
        self._events = EventWriter(job_folder / "out" / STEPS_FILE)
        self._saver = ValueSaver(job_folder / "out" / CARRIED_FILE)
        self._saved = read_saved(job_folder / "in" / CARRIED_FILE)
        self._saved_as = {StatementId(*own): StatementId(*old) for own, old in order["carried"]}
        self._fatal_places = {Place(*place) for place in order["fatal"]}
        # For each statement that is skipped, the first of its executions that is.
        self._skipped_from = {StatementId(*statement): first for statement, first in order["skips"]}
        self._process_and_thread = (os.getpid(), threading.get_ident())

        self._statements: list[SteppedStatement] = []
        self._executions: list[int] = []
        self._reported: set[tuple[str, int]] = set()
        self._times_raised: Counter[int] = Counter()
        self._seen_owners: set[tuple[int, str, int, int]] = set()
        # By its id, since a class need not be hashable. It is kept, so that no other gets that id.
        self._names_of_classes: dict[int, tuple[type, list[tuple[str, str]]]] = {}
        self._lost_names: set[str] = set()
        self._step_count = 0
        # The latest failure that was left to go up the stack.
        self._let_through: BaseException | None = None
        atexit.register(self._report_counts)

    def register(self, statement: SteppedStatement) -> int:
        """Add a statement, and return its number."""
        self._statements.append(statement)
        self._executions.append(0)
        return len(self._statements) - 1

    def begin(self, number: int) -> None:
        """Count an execution of a statement, and raise SteppedOver if it is to be skipped."""
        if not self._is_in_the_main_thread():
            return
        statement = self._statements[number]
        execution = self._executions[number]
        self._executions[number] += 1
        if execution == 0:
            self._report("began", number, first_line=statement.first_line, last_line=statement.last_line)
        if execution >= self._skipped_from.get(statement.identity, execution + 1):
            raise SteppedOver

    def save(self, number: int, value: Value) -> Value:
        """Save the value that a statement is about to assign or return, and pass it on."""
        identity = self._statements[number].identity
        if self._is_in_the_main_thread() and self._saver.save(identity, self._executions[number] - 1, value):
            self._report("saved", number)
        return value

    def note_owner(self, number: int, line: int, attribute: str, value: Value) -> Value:
        """Report the class of a value whose attribute a statement is about to take, and pass it on."""
        cls = type(value)
        if (number, attribute, line, id(cls)) not in self._seen_owners:
            self._seen_owners.add((number, attribute, line, id(cls)))
            if id(cls) not in self._names_of_classes:
                self._names_of_classes[id(cls)] = (cls, importable_names(cls))
            _, names = self._names_of_classes[id(cls)]
            if names:
                identity = self._statements[number].identity
                self._events.write("class", statement=identity, line=line, attribute=attribute, names=names)
        return value

    def steps_over(self, number: int) -> bool:
        """Return whether the program goes on after the exception that this statement has just raised."""
        failure = sys.exc_info()[1]
        if not isinstance(failure, Exception) or not self._is_in_the_main_thread():
            return False
        if self._times_raised[number] < MOST_RAISES:
            self._times_raised[number] += 1
            identity = self._statements[number].identity
            self._events.write("raised", statement=identity, execution=self._executions[number] - 1)
        if not self._goes_on or isinstance(failure, (StopIteration, StopAsyncIteration)):
            return False
        if not self._follows_from_an_earlier_step(failure):
            places = self._places_of(failure)
            frame = sys._getframe(1)
            if places and places[0] in self._fatal_places:
                self.handlers.note_fatal(failure, frame)
            if self.handlers.may_handle(failure, frame):
                self._let_through = failure
                return False
            self._note_failure(number, failure, places)

        self._step_count += 1
        if self._step_count > MOST_STEPS:
            os._exit(1)
        return True

    def carried(self, number: int) -> object:
        """Return the value that this execution of a statement had on the old side. Raises SteppedOver."""
        content = self._saved_value(number)
        if content is None:
            raise SteppedOver
        try:
            return load_value(content)
        except Exception:
            self._report("lost", number)
            raise SteppedOver from None

    def note_lost(self, number: int) -> None:
        """Note that a statement was stepped over with nothing in the place of its work."""
        self._lost_names.update(self._statements[number].names)
        if self._saved_value(number):
            self._report("lost", number)

    def _saved_value(self, number: int) -> bytes | None:
        saved_as = self._saved_as.get(self._statements[number].identity)
        return self._saved.get((saved_as, self._executions[number] - 1)) if saved_as else None

    def _is_in_the_main_thread(self) -> bool:
        return (os.getpid(), threading.get_ident()) == self._process_and_thread

    def _follows_from_an_earlier_step(self, failure: Exception) -> bool:
        for link in _chain_of(failure):
            if isinstance(link, SteppedOver):
                return True
            if isinstance(link, NameError) and any(f"'{name}'" in str(link) for name in self._lost_names):
                return True
        return False

    def _places_of(self, failure: Exception) -> list[Place]:
        """Return the team's lines from the statement down to where it failed, the innermost first."""
        lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(failure.__traceback__)]
        sites = [self._own_code.site_at(filename, line) for filename, line in reversed(lines)]
        return list(dict.fromkeys(site.place for site in sites if site))

    def _note_failure(self, number: int, failure: Exception, places: list[Place]) -> None:
        """Report a failure, and skip its statement from now on."""
        # That module imports multiprocessing, which has to wait until the process is listened to.
        from .workers import describe_failure

        execution = self._executions[number] - 1
        self._skipped_from[self._statements[number].identity] = execution
        # Whole frames are left out, since no mask would find the rest of a secret in a line that was cut.
        frames = "".join(traceback.format_tb(failure.__traceback__, limit=-MOST_FRAMES))
        self._report(
            "failed",
            number,
            execution=execution,
            message=describe_failure(failure),
            frames=frames,
            places=places,
            came_from_inside=any(link is self._let_through for link in _chain_of(failure)),
        )
        traceback.print_exception(type(failure), failure, failure.__traceback__, file=sys.__stderr__)

    def _report_counts(self) -> None:
        if self._is_in_the_main_thread():
            for number, count in enumerate(self._executions):
                if count > 1:
                    self._report("ran", number, count=count)

    def _report(self, event: str, number: int, **content: object) -> None:
        """Write an event, unless this statement has had one of its kind."""
        if (event, number) not in self._reported:
            self._reported.add((event, number))
            self._events.write(event, statement=self._statements[number].identity, **content)


class IdleStepper:
    """The stepper of another Python, which was sent a function. Its statements fail as they always do."""

    def begin(self, number: int) -> None:
        pass

    def save(self, number: int, value: Value) -> Value:
        return value

    def note_owner(self, number: int, line: int, attribute: str, value: Value) -> Value:
        return value

    def steps_over(self, number: int) -> bool:
        return False


def _chain_of(failure: BaseException) -> Iterator[BaseException]:
    """Yield an exception and those that led to it, since a library may raise one of its own for another."""
    seen = set()
    link: BaseException | None = failure
    while link is not None and id(link) not in seen:
        seen.add(id(link))
        yield link
        link = link.__cause__ or link.__context__
