"""What the team's rewritten code calls. rewriting.py shows where each hook stands."""

from __future__ import annotations

import contextlib
import inspect
import operator
import sys
from typing import Any, Callable, Iterator

from .allowed import RUNNING_METHODS, full_name, is_a_layer, is_a_model, is_symbolic, may_be_called
from .attempt import EndOfAttempt, SliceAttempt
from .calls import SlicedCall
from .model_files import ModelFiles
from .unknown import ABSENT, NotKnown, UnknownValue, derived_from, text_or_unknown

MOST_ROUNDS = 200
# A model is as good for the rest of the slice without these calls of its methods.
_DISPENSABLE = (
    *RUNNING_METHODS,
    *("compile", "summary", "save", "save_weights", "export", "load_weights", "set_weights"),
    *("add_loss", "add_metric", "add_update"),
)


class SliceHooks:
    """The hooks of one attempt."""

    absent = ABSENT

    def __init__(self, attempt: SliceAttempt, is_imported: Callable[[str, int], bool]) -> None:
        self._attempt = attempt
        self._is_imported = is_imported
        self.files = ModelFiles(attempt)
        # The truth of the last condition, and the value that the last lost statement leaves.
        self.answer = False
        self.unknown = ABSENT
        # The exception that is on its way out of a function, with the frame of that function.
        self._leaving: tuple[object, object] = (None, None)
        self._rounds: dict[str, int] = {}

    # These stand around statements.

    def start(self, site: str) -> None:
        self._attempt.started.add(site)

    def lost(self, site: str, word: str, is_judged: bool) -> bool:  # noqa: FBT001
        """Deal with the exception that has ended a statement. Return whether the function goes on."""
        attempt = self._attempt
        failure = sys.exc_info()[1]
        frame = sys._getframe(1)
        attempt.unfinished.add(site)
        unknown = None
        if isinstance(failure, NotKnown):
            attempt.calls_left_out += 1
            unknown = derived_from(failure.value)
        elif isinstance(failure, Exception) and (failure, frame) != self._leaving:
            unknown = attempt.after_failure(failure, site, word, is_judged=is_judged)
        if unknown is None:
            self._leaving = (failure, frame)
            return False
        self.unknown = unknown
        return True

    def raising(self) -> None:
        """Let what a `raise` statement raises leave its function."""
        self._leaving = (sys.exc_info()[1], sys._getframe(1))

    def end(self) -> None:
        raise EndOfAttempt

    def importing(self, module: str, level: int) -> None:
        """Leave out the import that follows, unless the slice needs that module."""
        if self._is_imported(module, level):
            return
        if self._attempt.guards and not level and self._attempt.runs_own_code:
            # Whether it fails decides what the team's handler does.
            __import__(module)
        raise NotKnown(ABSENT)

    def decide(self, condition: Any) -> None:
        self.answer = bool(condition)

    def assigned(self, site: str, value: Any) -> Any:
        if isinstance(value, UnknownValue):
            self._attempt.unfinished.add(site)
            return self._attempt.like_the_old_value(site, value)
        self._attempt.note_value(site, value)
        return value

    def returned(self, value: Any) -> Any:
        """Return a function's result. A library never gets an unknown one."""
        return self.known(value) if self._attempt.library_call else value

    def doubted(self, value: Any) -> Any:
        """Return a variable's value after a block that may have assigned it. A tensor takes the other way."""
        return value if is_symbolic(value) and not self.unknown._is_broken else self.unknown

    def spoil(self, receiver: Any, method: str) -> None:
        """Make an object unknown, since a call of this method did not happen."""
        is_shared = inspect.ismodule(receiver) or inspect.isclass(receiver)
        is_plain = isinstance(receiver, (UnknownValue, str, int, float, tuple, type(None)))
        if not (is_shared or is_plain or (is_a_layer(receiver) and method in _DISPENSABLE)):
            self._attempt.spoil(receiver, is_broken=self.unknown._is_broken)

    @contextlib.contextmanager
    def guard(self, caught: Callable[[], Any]) -> Iterator[None]:
        """Run a block whose failures the team's own handler may catch. `answer` says if any was left out."""
        attempt = self._attempt
        left_out_before = attempt.calls_left_out
        attempt.guards.append(caught)
        try:
            yield
        finally:
            attempt.guards.remove(caught)
        self.answer = attempt.calls_left_out > left_out_before
        self.unknown = ABSENT

    def rounds(self, items: Any) -> Iterator[Any]:
        """Yield the items of a `for`. An absent collection has one item, and a training has one round."""
        if isinstance(items, UnknownValue) and not items._is_broken:
            items = [ABSENT]
        trainings_before = self._attempt.trainings_left_out
        for number, item in enumerate(items):
            if number == MOST_ROUNDS or self._attempt.trainings_left_out > trainings_before:
                raise NotKnown(ABSENT)
            yield item

    def goes_on(self, site: str, condition: Any) -> Any:
        self._rounds[site] = self._rounds.get(site, 0) + 1
        if self._rounds[site] > MOST_ROUNDS:
            raise NotKnown(ABSENT)
        return condition

    def defined(self, site: str) -> Callable[[Any], Any]:
        """Return the innermost decorator of a function."""

        def keep(function: Any) -> Any:
            self._attempt.functions[site] = function
            return self.own(function)

        return keep

    def own(self, function: Any) -> Any:
        return function if self._attempt.runs_own_code else ABSENT

    def defining_a_class(self) -> None:
        if not self._attempt.runs_own_code:
            raise NotKnown(ABSENT)

    # These stand in expressions.

    def value(self, value: Any) -> Any:
        """Return what a name or an attribute gives. A function that may not be called is not passed on."""
        if inspect.isroutine(value):
            name = full_name(value)
            if name.rpartition(".")[0] not in self._attempt.own_modules and not may_be_called(name):
                return ABSENT
        elif is_a_model(value):
            self._attempt.model_classes.add(type(value).__name__)
        return self._attempt.current(value)

    def known(self, value: Any) -> Any:
        """Return a value that the statement cannot do without, nor without any part of it."""
        unknowns = self._attempt.unknowns_in(value)
        if unknowns:
            raise NotKnown(derived_from(*unknowns))
        return value

    def whole(self, value: Any) -> Any:
        """Return a value that the statement cannot do without, though parts of it may be unknown."""
        if isinstance(value, UnknownValue):
            raise NotKnown(value)
        return value

    def text(self, text: str) -> Any:
        return text_or_unknown(text)

    def operate(self, name: str, left: Any, right: Any) -> Any:
        """Return the result of an operator with two operands."""
        joins_sequences = isinstance(left, (list, tuple)) and isinstance(right, (list, tuple, int))
        unknowns = [] if joins_sequences else self._attempt.unknowns_in([left, right])
        if not unknowns:
            return getattr(operator, name)(left, right)
        ending = ""
        if isinstance(right, str) and name in ("add", "truediv"):
            ending = right if name == "add" else f"/{right}"
        return UnknownValue(is_broken=derived_from(*unknowns)._is_broken, ending=ending)

    def call(self, site: str, word: str, function: Any) -> Callable[..., Any]:
        """Return what the team's code calls in place of `function`."""
        call = SlicedCall(self._attempt, self.files, site, word, function)
        return lambda *args, **kwargs: call.result(list(args), kwargs)
