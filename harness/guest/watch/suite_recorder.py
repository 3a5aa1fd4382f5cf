"""The recorder for a test suite: it records what the team's functions hand to the code of the tests.

Each event belongs to the latest owner that was announced: a test, a shared fixture, or a file that is being
collected. A run that confirms a difference also records the functions' arguments and their assignments.
"""

from __future__ import annotations

import dis
import inspect
import sys
from collections import Counter
from types import CodeType, FrameType
from typing import Any, Callable, TypeVar

from .events import FORM, ITS_DEFAULT, LAYOUT, OWN_OBJECT_MARK, RETURNED_LABEL, Leaves
from .process import Process
from .recorder import MOST_ITEMS_PER_VALUE, THOROUGH_FACTOR, Recorder
from .result_rewriting import NOT_A_LITERAL, WatchedFunction
from .shared_chance import SharedChance
from .summaries import NO_LIMIT

# In one test, a function is no longer watched after this many results, or this many calls by other code.
MOST_RESULTS_PER_TEST = 20
MOST_OTHER_CALLS_PER_TEST = 50
# A function's first results are always recorded. Later ones get these seconds and this share of the time.
RESULTS_AT_ANY_PRICE = 3
SPARE_SECONDS = 0.25
SHARE_OF_THE_TIME = 0.12
# It follows a generator's last value, so that one which ends early is seen to differ.
END_OF_A_GENERATOR = "the end of what it yields"
Value = TypeVar("Value")


class SuiteRecorder(Recorder):
    """The object that rewritten code knows as `_repro_watch`, in a process of pytest."""

    def __init__(self, process: Process, chance: SharedChance) -> None:
        self.is_confirming: bool = process.order["shift"] > 0
        super().__init__(process, process.order["more_seconds"] if self.is_confirming else 0)
        self._shift = process.order["shift"]
        self._chance = chance
        self._functions: dict[int, WatchedFunction] = {}
        # The files of the code under test. Any other file of the team's belongs to its tests.
        self.watched_files: set[str] = set()
        self._results_in_all: Counter[int] = Counter()
        self._seconds_on_results = 0.0

        # The rest starts anew with each owner.
        self._owner = ""
        self._has_drawn = False
        self._results: Counter[int] = Counter()
        self._other_calls: Counter[int] = Counter()
        self._switched_off: list[int] = []
        self._seedings = 0

    def register_function(self, function: WatchedFunction) -> int:
        """Add the site of a function's results, and return its number."""
        number = self.register(function.site)
        self._functions[number] = function
        return number

    def begin(self, owner: str) -> None:
        """Give the next events to this owner, for which every site is live again."""
        self._events.write("owner", name=owner)
        self._owner = owner
        self._has_drawn = False
        self._results.clear()
        self._other_calls.clear()
        self._seedings = 0
        for number in self._switched_off:
            self.live[number] = True
        self._switched_off.clear()
        if self.is_confirming:
            self.start_counting_anew()

    def note_draw(self) -> None:
        """Report that a framework draws random numbers, which other releases of it do otherwise."""
        if not self._has_drawn:
            self._has_drawn = True
            self._events.write("draws")

    def record_result(self, number: int, value: Value) -> Value:
        """Record what a function returns or yields if it goes to a test, and pass it on."""
        self._quietly(self._record_result, number, sys._getframe(1), value)
        return value

    def record_end(self, number: int) -> None:
        """Record that a function ends without a value."""
        frame = sys._getframe(1)
        is_a_generator = frame.f_code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR)
        self._quietly(self._record_result, number, frame, END_OF_A_GENERATOR if is_a_generator else None)

    def record_arguments(self, number: int) -> None:
        """Record the arguments of a function that a test has just called."""
        self._quietly(self._record_arguments, number, sys._getframe(1))

    def _quietly(self, record: Callable[..., None], *arguments: Any) -> None:
        if self._outputs.thread.busy or self._outputs.is_parallel():
            return
        try:
            record(*arguments)
        except Exception:
            # A test may have replaced what the recorder uses. It must not fail for that.
            return

    def _record_result(self, number: int, frame: FrameType, value: object) -> None:
        is_direct = self._is_called_directly(frame)
        if not is_direct and not self._is_called_through_a_library(number, frame):
            self._count(number, self._other_calls, MOST_OTHER_CALLS_PER_TEST)
            return
        values = {RETURNED_LABEL: value}
        if value is None and is_direct:
            values.update(_arguments_changed_in_place(frame))
        summaries = self._summarise_results(number, values)
        if is_direct or _has_data(summaries):
            self._write("result", number, summaries, is_direct=is_direct)
            self._count(number, self._results, MOST_RESULTS_PER_TEST)
        else:
            self._count(number, self._other_calls, MOST_OTHER_CALLS_PER_TEST)
        if self.is_confirming:
            self._seed_anew("for the test")

    def _record_arguments(self, number: int, frame: FrameType) -> None:
        is_direct = self._is_called_directly(frame)
        if not is_direct and not self._is_called_through_a_library(number, frame):
            return
        defaults = self._functions[number].defaults
        summaries = {}
        for name, value in _arguments_of(frame).items():
            if defaults.get(name) is NOT_A_LITERAL:
                # Nothing shows whether the test gave it, or the code under test.
                continue
            if name in defaults and type(value) is type(defaults[name]) and value == defaults[name]:
                summaries[name] = {"": [FORM, ITS_DEFAULT]}
            elif type(value).__module__ in self._summariser.own_modules:
                summaries[name + OWN_OBJECT_MARK] = self._summarise_public_parts(value, NO_LIMIT)
            else:
                summaries[name] = self._summarise_public_parts(value, NO_LIMIT)
        if is_direct or _has_data(summaries):
            self._write("arguments", number, summaries, is_direct=is_direct)
        # What the code under test draws by itself varies from run to run, and so is seen to be chance.
        self._seed_anew(f"for the code, in run {self._shift}")

    def _seed_anew(self, purpose: str) -> None:
        self._seedings += 1
        self._chance.start_anew(f"{self._owner} {self._seedings} {purpose}")

    def _write(self, event: str, number: int, values: dict[str, Leaves], *, is_direct: bool) -> None:
        self._events.write(event, site=vars(self._sites[number]), values=values, is_direct=is_direct)

    def _count(self, number: int, counts: Counter[int], most: int) -> None:
        counts[number] += 1
        if counts[number] >= most:
            self.live[number] = False
            self._switched_off.append(number)

    def _is_called_directly(self, frame: FrameType) -> bool:
        caller = frame.f_back
        if caller is None or caller.f_code.co_filename in self.watched_files:
            return False
        return self._own_code.site_of(caller) is not None

    def _is_called_through_a_library(self, number: int, frame: FrameType) -> bool:
        """Return whether a test called a library, and that this function, with none of the team's between."""
        if not self._functions[number].may_be_called_through:
            return False
        caller = frame.f_back
        while caller and caller.f_code.co_filename not in self.watched_files:
            if self._own_code.site_of(caller):
                return True
            caller = caller.f_back
        return False

    def _summarise_results(self, number: int, values: dict[str, object]) -> dict[str, Leaves]:
        """Summarise the values as far as there is time. The harness is told of what is left out."""
        started = self._clock()
        self._results_in_all[number] += 1
        most_items: float = MOST_ITEMS_PER_VALUE
        if self.is_confirming:
            most_items = NO_LIMIT
        elif self._results_in_all[number] <= RESULTS_AT_ANY_PRICE:
            most_items *= THOROUGH_FACTOR
        elif self._seconds_on_results > SPARE_SECONDS + SHARE_OF_THE_TIME * (started - self._start_time):
            self._events.write("omits")
            return {}
        summaries = {name: self._summarise_public_parts(value, most_items) for name, value in values.items()}
        if self._summariser.was_cut:
            self._summariser.was_cut = False
            self._events.write("omits")
        self._seconds_on_results += self._clock() - started
        return summaries

    def _summarise_public_parts(self, value: object, most_items: float) -> Leaves:
        """Summarise a value without its private attributes, which a port may change as it likes."""
        leaves = self._outputs.summarise(value, most_items)
        return {path: leaf for path, leaf in leaves.items() if "._" not in path}


def _has_data(summaries: dict[str, Leaves]) -> bool:
    """Return whether there is more than None, a type or a shape. A tensor that is traced has no more."""
    leaves = (leaf for value in summaries.values() for leaf in value.values())
    return any(kind not in (FORM, LAYOUT) and content is not None for kind, content in leaves)


def _arguments_of(frame: FrameType) -> dict[str, object]:
    arguments = inspect.getargvalues(frame)
    names = [*arguments.args, arguments.varargs, arguments.keywords]
    return {name: arguments.locals[name] for name in names if name and name in arguments.locals}


def _arguments_changed_in_place(frame: FrameType) -> dict[str, object]:
    """Return the arguments through which a function that returns nothing can give its result."""
    if frame.f_code.co_name == "__init__":
        return {}
    left_out = {"self", "cls", *_assigned_names(frame.f_code)}
    return {
        name: value
        for name, value in _arguments_of(frame).items()
        if name not in left_out and not isinstance(value, (int, float, str, bytes, type(None)))
    }


_assigned_names_by_code: dict[CodeType, set[str]] = {}


def _assigned_names(code: CodeType) -> set[str]:
    """Return the variables that a function assigns. Such a parameter no longer holds the test's object."""
    if code not in _assigned_names_by_code:
        names: set[str] = set()
        for instruction in dis.get_instructions(code):
            if instruction.opname.startswith(("STORE_FAST", "STORE_DEREF")):
                # From Python 3.13 on, one instruction may have two names.
                stored = instruction.argval
                names.update(stored if isinstance(stored, tuple) else [stored])
        _assigned_names_by_code[code] = names
    return _assigned_names_by_code[code]
