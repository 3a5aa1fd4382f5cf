"""The conditions under which a line of the team's code runs, and whether they hold on one side.

A condition says that a line *can* run. A test of the program's input lets both of its branches run, so it
adds nothing to a condition.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

from harness.core.markers import EVERY_PYTHON, Pythons

# A condition that nests more deeply is given up on.
DEEPEST_CONDITION = 40


class CheckKind(IntEnum):
    """What a test asks about. A test with several parts is of the last kind among them."""

    # Nothing that a side could tell, such as the program's input.
    OTHER = 0
    # A library's constant, or Python's version. If a side has no answer, both branches count.
    CONSTANT = 1
    # What a library may change while it runs. It counts as a check only where the sides answer differently.
    STATE = 2
    # The installed versions. If a side has no answer, neither branch is sure to run.
    VERSION = 3


@dataclass(frozen=True)
class Check:
    """A test in the file at `path`, as an expression that guest/api/checks.py can evaluate."""

    expression: str
    kind: CheckKind
    path: Path


class Condition:
    """What has to hold on a side for a line to run there."""

    kind = CheckKind.OTHER
    depth = 0


ALWAYS = Condition()
NEVER = Condition()


class _Unsure(Condition):
    """A condition of which no side can say whether it holds."""

    kind = CheckKind.VERSION


# The condition of code under a check of versions that no side can be asked about.
UNSURE: Condition = _Unsure()
# The condition of code after a `try` of which it is not known whether it fails.
UNSURE_ATTEMPT: Condition = _Unsure()


@dataclass(frozen=True)
class OnPythons(Condition):
    """Holds on a side that has one of these Pythons."""

    pythons: Pythons
    kind = CheckKind.CONSTANT


@dataclass(frozen=True)
class CheckOutcome(Condition):
    """Holds on a side where the truth of the check equals `holds`."""

    check: Check
    holds: bool

    @property
    def kind(self) -> CheckKind:  # type: ignore[override]
        return self.check.kind


class Combined(Condition):
    """Holds where all of the parts do, or without `needs_all`, where any of them does."""

    def __init__(self, parts: Sequence[Condition], *, needs_all: bool) -> None:
        self.parts = parts
        self.needs_all = needs_all
        self.kind = max(part.kind for part in parts)
        self.depth = 1 + max(part.depth for part in parts)


def on_pythons(pythons: Pythons) -> Condition:
    """Return the simplest condition that holds on just these Pythons."""
    if not pythons:
        return NEVER
    if pythons == EVERY_PYTHON:
        return ALWAYS
    return OnPythons(pythons)


def all_of(*conditions: Condition) -> Condition:
    return _combined(conditions, needs_all=True)


def any_of(*conditions: Condition) -> Condition:
    return _combined(conditions, needs_all=False)


def _combined(conditions: Sequence[Condition], *, needs_all: bool) -> Condition:
    """Return the conditions joined by `and` or by `or`, simplified."""
    if needs_all:
        neutral = ALWAYS
        deciding = NEVER
    else:
        neutral = NEVER
        deciding = ALWAYS
    relevant = [condition for condition in conditions if condition is not neutral]
    if not relevant:
        return neutral
    if len(relevant) == 1:
        return relevant[0]
    parts: list[Condition] = []
    for condition in relevant:
        if condition is deciding:
            return deciding
        if isinstance(condition, Combined) and condition.needs_all == needs_all:
            parts += condition.parts
        else:
            parts.append(condition)
    combined = Combined(list(dict.fromkeys(parts)), needs_all=needs_all)
    if combined.depth <= DEEPEST_CONDITION:
        return combined
    return UNSURE


def checks_in(conditions: Sequence[Condition]) -> Iterator[Check]:
    """Yield the checks that the conditions depend on, in their order."""
    visited: set[Condition] = set()
    waiting = list(reversed(conditions))
    while waiting:
        condition = waiting.pop()
        if condition in visited:
            continue
        visited.add(condition)
        if isinstance(condition, CheckOutcome):
            yield condition.check
        elif isinstance(condition, Combined):
            waiting += reversed(condition.parts)


@dataclass
class Branches:
    """The branches that one side takes. Without arguments, nothing is known of the side.

    `answers` are the side's own, and `other_answers` those of the side that it is compared with.
    With `follows_attempts`, the caller finds out by itself whether a `try` fails.
    """

    python: str = ""
    answers: Mapping[Check, bool] = field(default_factory=dict)
    other_answers: Mapping[Check, bool] = field(default_factory=dict)
    follows_attempts: bool = False
    # For each function, class and module that was asked about, whether the side can get to it.
    reached: dict[object, bool | None] = field(default_factory=dict, init=False)
    _results: dict[Condition, bool | None] = field(default_factory=dict, init=False)

    def surely(self, condition: Condition) -> bool:
        """Return whether the condition is known to hold."""
        return self.holds(condition) is True

    def possibly(self, condition: Condition) -> bool:
        """Return whether the condition is not known to fail."""
        return self.holds(condition) is not False

    def holds(self, condition: Condition) -> bool | None:
        """Return whether the side can run code under this condition, or None if that is not known."""
        if condition not in self._results:
            self._results[condition] = self._evaluate(condition)
        return self._results[condition]

    def _evaluate(self, condition: Condition) -> bool | None:
        if isinstance(condition, Combined):
            results = {self.holds(part) for part in condition.parts}
            deciding = not condition.needs_all
            if deciding in results:
                return deciding
            if None in results:
                return None
            return condition.needs_all
        if isinstance(condition, CheckOutcome):
            return self._has_outcome(condition)
        if isinstance(condition, OnPythons):
            return not self.python or self.python in condition.pythons
        if condition is UNSURE_ATTEMPT and self.follows_attempts:
            return True
        if isinstance(condition, _Unsure):
            return None
        return condition is ALWAYS

    def _has_outcome(self, outcome: CheckOutcome) -> bool | None:
        check = outcome.check
        answer = self.answers.get(check)
        if answer is None:
            if check.kind == CheckKind.VERSION:
                return None
            return True
        if check.kind == CheckKind.STATE and self.other_answers.get(check, answer) == answer:
            return True
        return answer == outcome.holds


def all_hold(*answers: bool | None) -> bool | None:
    """Return whether all of some things hold, where None stands for not known."""
    if False in answers:
        return False
    return None if None in answers else True
