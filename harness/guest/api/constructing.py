"""Calls a harmless constructor with those of the code's arguments that are literals."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from inspect import Parameter
from typing import Any, Collection, Iterable

from .binding import named_parameters
from .notices import REMOVED
from .objects import MISSING, AttemptOutcome, attempt

# These are tried in turn for the arguments that are no literals.
STAND_INS = (1, 0.5, "text", True)
_NOT_TAKEN = re.compile(r"recogni[sz]ed|unexpected|(unknown|invalid) (keyword|argument)|not understood", re.I)
_GONE = re.compile(r"deprecat|removed|no longer", re.IGNORECASE)


@dataclass
class Construction:
    """What came of calling a constructor. Without a `sample` or a `refusal`, it showed nothing."""

    sample: Any = MISSING
    refusal: BaseException | None = None
    warning: str = ""
    literal_names: list[str] = field(default_factory=list)


class ConstructorTrial:
    """One call of the team's, in which each argument that is no literal is MISSING."""

    def __init__(
        self, callee: Any, positional: list[Any], keywords: dict[str, Any], *, has_more: bool
    ) -> None:
        self._callee = callee
        self._positional = positional
        self._keywords = keywords
        self._has_more = has_more
        self._parameters = named_parameters(callee)
        # Positions past the named parameters get numbers for names.
        positional_names = [*self._parameters, *map(str, range(len(positional)))]
        self._arguments = {**dict(zip(positional_names, positional)), **keywords}
        self._unknown_names = [name for name, value in self._arguments.items() if value is MISSING]
        self._literal_names = [name for name in self._arguments if name not in self._unknown_names]
        # The unknown arguments that can be left out, and at first are.
        self._optional_names = [name for name in self._unknown_names if self._is_optional_keyword(name)]

    def run(self) -> Construction:
        """Make the call. A failure counts only if it is not the doing of an argument that is no literal."""
        stand_ins = STAND_INS if self._unknown_names else STAND_INS[:1]
        failures = []
        for stand_in in stand_ins:
            outcome = self._call(stand_in, left_out=self._optional_names)
            if not outcome.failure:
                return self._describe_success(outcome, stand_in)
            failures.append(outcome.failure)
        if self._is_the_calls_own_fault(failures[0]):
            return Construction(refusal=failures[0])
        return Construction()

    def _is_optional_keyword(self, name: str) -> bool:
        parameter = self._parameters.get(name)
        return name in self._keywords and parameter is not None and parameter.default is not Parameter.empty

    def _call(self, stand_in: Any, left_out: Collection[str]) -> AttemptOutcome:
        def filled_in(value: Any) -> Any:
            return stand_in if value is MISSING else value

        args = [filled_in(value) for value in self._positional]
        kwargs = {name: filled_in(value) for name, value in self._keywords.items() if name not in left_out}
        return attempt(lambda: self._callee(*args, **kwargs))

    def _describe_success(self, outcome: AttemptOutcome, stand_in: Any) -> Construction:
        warning = outcome.warning
        if self._unknown_names and not _mentions_any(warning, [*self._literal_names, *self._keywords]):
            # It may be about a stand-in.
            warning = ""
        return Construction(
            outcome.value, self._refusal_of_optional_keyword(stand_in), warning, self._literal_names
        )

    def _refusal_of_optional_keyword(self, stand_in: Any) -> BaseException | None:
        """Return the error for a keyword that is still a parameter, only to be refused whatever its value."""
        for name in self._optional_names:
            failure = self._call(stand_in, left_out=set(self._optional_names) - {name}).failure
            if failure and _GONE.search(str(failure)) and _mentions_any(str(failure), [name]):
                return failure
        return None

    def _is_the_calls_own_fault(self, failure: BaseException) -> bool:
        """Return whether the team's call would fail so too, whatever its unknown arguments are."""
        if not self._unknown_names and not self._has_more:
            return True
        # Another value of an argument that was left out may be what makes the call right.
        if self._optional_names and any(
            self._call(value, left_out=()).failure is None for value in STAND_INS
        ):
            return False
        message = str(failure)
        extra_keywords = [name for name in self._keywords if name not in self._parameters]
        if _mentions_any(message, extra_keywords) and _NOT_TAKEN.search(message):
            return True
        if _mentions_any(message, self._keywords) and REMOVED.search(message):
            return True
        if (
            self._quotes_a_literal(message)
            and not self._has_more
            and not _mentions_any(message, self._unknown_names)
        ):
            return True
        # It may fail in the same way without any argument.
        return (
            not isinstance(failure, (TypeError, ValueError)) and str(attempt(self._callee).failure) == message
        )

    def _quotes_a_literal(self, message: str) -> bool:
        return any(
            isinstance(value, str) and len(value) > 2 and value in message
            for value in self._arguments.values()
        )


def likeness_key(value: Any) -> Any:
    """Return a key that is equal for literals that a constructor is taken to treat alike.

    Two layer sizes are alike, and so are two names such as `dense_1` and `dense_2`.
    """
    if isinstance(value, (list, tuple)):
        return (type(value), *map(likeness_key, value))
    if isinstance(value, (int, float)):
        return type(value), value < 0, value > 0, value < 1, value > 1
    if isinstance(value, str):
        return re.sub(r"(?<=[_/-])\d+", "0", value)
    return repr(value)


def _mentions_any(text: str, names: Iterable[str]) -> bool:
    return any(re.search(rf"\b{name}\b", text) for name in names)
