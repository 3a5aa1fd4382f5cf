"""What one run of an entry knows, and what it has seen so far.

A site is a statement, as its file and its first line: `net.py:12`. A step is a site, or one of its calls by
the last name of what is called: `net.py:12 save_weights`.
"""

from __future__ import annotations

import importlib
import os
import sys
import traceback
from typing import Any, Callable

from .allowed import is_a_model
from .failures import frames_of, message_of, missing_attribute, wrapped_in
from .stand_ins import Guesses, description_of, made_like
from .unknown import ABSENT, BROKEN, MARKS, UnknownValue, parts_of

# These come from the limits of the job, or from an unknown value that got into a library.
_SAYS_NOTHING = ("MemoryError", "ResourceExhaustedError", "UnknownValue", *MARKS.values())


class EndOfAttempt(BaseException):
    """Raised to end an attempt early. What it has seen until then stands."""


class SliceAttempt:
    """The state of one run. On the new side, `old` is what the old side saw of the same entry.

    A failure in a method that a library calls is raised as usual, since the library may catch it. Once it
    is seen to come out of the library, its site is `fatal`, and the next attempt goes on past it.
    """

    def __init__(
        self, order: dict[str, Any], root: str, guesses: Guesses, old: Any, fatal: list[str]
    ) -> None:
        self.root = root
        self.guesses = guesses
        self.runs_own_code: bool = order["runs_own_code"]
        self.switches = {name: os.environ.get(name) for name in order["switches"]}
        self.fatal = set(fatal)
        self._proven = set(old["proven"]) if old else set()
        self._old_values = old["values"] if old else {}

        self.own_modules: set[str] = set()
        # The team's functions by their sites, without their decorators.
        self.functions: dict[str, Any] = {}
        self.model_classes: set[str] = set()
        self.own_layers: list[Any] = []
        # While a module is imported only for what it defines, its own models are not built.
        self.only_defines = False
        self.keras_name = "keras"
        self.has_loose_tensors = False
        self.ran_out_of_time = False
        self.calls_left_out = 0
        self.trainings_left_out = 0
        # For each `try` that is running, a function that gives the exceptions that it catches.
        self.guards: list[Callable[[], Any]] = []
        # The site and the last name of the call through which a library is running.
        self.library_call: tuple[str, str] | None = None

        self.started: set[str] = set()
        self.unfinished: set[str] = set()
        self.keras_sites: set[str] = set()
        self._failed: set[str] = set()
        self._values: dict[str, Any] = {}
        self._breaks: list[dict[str, str]] = []
        self._spoiled: dict[int, tuple[object, UnknownValue]] = {}
        self._thrown: list[tuple[BaseException, str, str]] = []

    def result(self) -> dict[str, Any]:
        proven = self.started - self.unfinished
        built = {
            base for layer in self.own_layers if vars(layer).get("built") for base in type(layer).__mro__
        }
        return {
            "proven": sorted(proven),
            "keras_sites": sorted(self.keras_sites & proven),
            "failures": len(self._failed),
            "values": {site: value for site, value in self._values.items() if value},
            "breaks": self._breaks,
            "ran_out_of_time": self.ran_out_of_time,
            "fatal": sorted(self.fatal),
            "used_the_rank": self.guesses.used_the_rank,
            "covered": sorted({*self.started, *(base.__name__ for base in built)}),
        }

    def keras(self) -> Any:
        """Return the Keras that the program last called."""
        return importlib.import_module(self.keras_name)

    def spoil(self, value: object, *, is_broken: bool) -> None:
        """Make an object unknown from now on, since something that would have changed it did not run."""
        unknown = UnknownValue(
            is_broken=is_broken, is_a_model=is_a_model(value) and self._saves_as_usual(value)
        )
        self._spoiled.setdefault(id(value), (value, unknown))

    def current(self, value: Any) -> Any:
        """Return the value, or the unknown one that has taken its place."""
        spoiled = self._spoiled.get(id(value))
        return spoiled[1] if spoiled else value

    def unknowns_in(self, value: Any) -> list[UnknownValue]:
        return [part for part in map(self.current, parts_of(value)) if isinstance(part, UnknownValue)]

    def note_value(self, site: str, value: Any) -> None:
        """Describe what a site assigns. One that assigns unlike values gets no description."""
        description = description_of(value)
        if self._values.setdefault(site, description) != description:
            self._values[site] = None

    def like_the_old_value(self, site: str, unknown: UnknownValue) -> Any:
        """Return a value like the one that the old side assigned here, if a break has taken it."""
        description = self._old_values.get(site)
        if not unknown._is_broken or not description:
            return unknown
        try:
            value = made_like(description, self.keras())
        except Exception:
            return unknown
        if description[0] == "tensor":
            self.has_loose_tensors = True
        return value

    def after_failure(
        self, failure: Exception, site: str, word: str, *, is_judged: bool = True, is_a_guess: bool = False
    ) -> UnknownValue | None:
        """Note a failure, and return the value to go on with. None means that it has to be raised.

        `is_a_guess` says that the call was not the team's, so only a line of the team's below it can break.
        """
        self.unfinished.update([site, f"{site} {word}"])
        self._thrown.append((failure, site, word))
        if self._is_caught(failure) or (self.library_call and site not in self.fatal):
            return None
        self._failed.add(site)
        outer_site, outer_word = self.library_call or (site, word)
        if self._proven.isdisjoint([outer_site, f"{outer_site} {outer_word}"]):
            print(f"Left out: {site}: {message_of(failure)}")
            return ABSENT
        innermost_site, innermost_word = self._origin_of(failure)
        if is_judged and not (is_a_guess and innermost_site == site) and self._says_something(failure):
            self._note_break(failure, innermost_site, innermost_word)
            if innermost_site != site:
                self.fatal.add(innermost_site)
        return BROKEN

    def _saves_as_usual(self, model: Any) -> bool:
        methods = (type(model).save, type(model).save_weights)
        return not any(method.__module__ in self.own_modules for method in methods)

    def _is_caught(self, failure: Exception) -> bool:
        for guard in self.guards:
            try:
                if isinstance(failure, guard()):
                    return True
            except Exception:
                # The handler names an exception of a library that the slice leaves out.
                return True
        return False

    def _origin_of(self, failure: Exception) -> tuple[str, str]:
        """Return the first site, and the name that it called, through which this failure went."""
        chain = wrapped_in(failure)
        return next((site, word) for thrown, site, word in self._thrown if thrown in chain)

    def _says_something(self, failure: Exception) -> bool:
        if any(os.environ.get(name) != value for name, value in self.switches.items()):
            # The program chose another Keras than the one that this process had loaded.
            return False
        if self._may_be_set_later(failure):
            return False
        return not any(words in message_of(failure) for words in _SAYS_NOTHING)

    def _may_be_set_later(self, failure: Exception) -> bool:
        """Return whether it reads what a call that was left out gives a model, as `fit` gives `history`."""
        missing = missing_attribute(failure)
        if not missing or not self.calls_left_out or missing[0] not in self.model_classes:
            return False
        return not any(f".{missing[1]}(" in (frame.line or "") for frame in frames_of(failure))

    def _note_break(self, failure: Exception, site: str, word: str) -> None:
        callers = [frame for frame in traceback.extract_stack() if frame.filename.startswith(self.root)]
        frames = frames_of(failure)
        if frames and callers and _function_of(frames[0]) == _function_of(callers[-1]):
            # The function that caught it has moved on to its handler.
            callers.pop()
        own_frames = [frame for frame in (*callers, *frames) if frame.filename.startswith(self.root)]
        place = site
        if own_frames:
            place = f"{os.path.relpath(own_frames[-1].filename, self.root)}:{own_frames[-1].lineno}"
        lines = "".join(traceback.format_list([*callers, *frames])).replace(self.root + os.sep, "")
        message = message_of(failure)
        text = f"Traceback (most recent call last):\n{lines}"
        print(f"{text}{message}\n", file=sys.stderr)
        missing = missing_attribute(failure)
        word = missing[1] if missing else word
        self._breaks.append(
            {"site": site, "place": place, "word": word, "message": message, "traceback": text}
        )


def _function_of(frame: traceback.FrameSummary) -> tuple[str, str]:
    return frame.filename, frame.name
