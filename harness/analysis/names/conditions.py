"""When a line of the team's code runs, and whether that is so on one side.

A condition says that a line *can* run. A test of the program's input lets both of its branches run, so it
adds nothing to a condition.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

from harness.core.markers import EVERY_PYTHON, Pythons

# A condition that nests more deeply is given up on.
DEEPEST = 40


class Kind(IntEnum):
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
    kind: Kind
    path: Path


class Condition:
    kind = Kind.OTHER
    depth = 0


ALWAYS, NEVER = Condition(), Condition()


class _Unsure(Condition):
    kind = Kind.VERSION


# Under a check of versions that no side can be asked about.
UNSURE: Condition = _Unsure()
# After a `try` of which it is not known whether it fails.
UNSURE_ATTEMPT: Condition = _Unsure()


@dataclass(frozen=True)
class OnPythons(Condition):
    pythons: Pythons
    kind = Kind.CONSTANT


@dataclass(frozen=True)
class CheckOutcome(Condition):
    """The check comes out as true if `holds`, and otherwise as false."""

    check: Check
    holds: bool

    @property
    def kind(self) -> Kind:  # type: ignore[override]
        return self.check.kind


class Combined(Condition):
    """All of the parts hold if `needs_all`, and otherwise one of them."""

    def __init__(self, parts: Sequence[Condition], needs_all: bool) -> None:
        self.parts = parts
        self.needs_all = needs_all
        self.kind = max(part.kind for part in parts)
        self.depth = 1 + max(part.depth for part in parts)


def on_pythons(pythons: Pythons) -> Condition:
    if not pythons:
        return NEVER
    return ALWAYS if pythons == EVERY_PYTHON else OnPythons(pythons)


def all_of(*conditions: Condition) -> Condition:
    return _combined(conditions, needs_all=True)


def any_of(*conditions: Condition) -> Condition:
    return _combined(conditions, needs_all=False)


def _combined(conditions: Sequence[Condition], needs_all: bool) -> Condition:
    neutral, deciding = (ALWAYS, NEVER) if needs_all else (NEVER, ALWAYS)
    telling = [condition for condition in conditions if condition is not neutral]
    if len(telling) <= 1:
        return telling[0] if telling else neutral
    parts: list[Condition] = []
    for condition in telling:
        if condition is deciding:
            return deciding
        if isinstance(condition, Combined) and condition.needs_all == needs_all:
            parts += condition.parts
        else:
            parts.append(condition)
    combined = Combined(list(dict.fromkeys(parts)), needs_all)
    return combined if combined.depth <= DEEPEST else UNSURE


def checks_in(conditions: Sequence[Condition]) -> Iterator[Check]:
    seen: set[Condition] = set()
    waiting = list(reversed(conditions))
    while waiting:
        condition = waiting.pop()
        if condition in seen:
            continue
        seen.add(condition)
        if isinstance(condition, CheckOutcome):
            yield condition.check
        elif isinstance(condition, Combined):
            waiting += reversed(condition.parts)


@dataclass
class Branches:
    """The branches that one side takes. Without arguments, nothing is known of the side.

    `answers` are the side's own, and `others` those of the side that it is compared with. With
    `follows_attempts`, the caller finds out by itself whether a `try` fails.
    """

    python: str = ""
    answers: Mapping[Check, bool] = field(default_factory=dict)
    others: Mapping[Check, bool] = field(default_factory=dict)
    follows_attempts: bool = False
    # For each function, class and module that was asked about, whether the side can get to it.
    reached: dict[object, bool | None] = field(default_factory=dict, init=False)
    _known: dict[Condition, bool | None] = field(default_factory=dict, init=False)

    def surely(self, condition: Condition) -> bool:
        return self.holds(condition) is True

    def possibly(self, condition: Condition) -> bool:
        return self.holds(condition) is not False

    def holds(self, condition: Condition) -> bool | None:
        """Return whether the side can run code under this condition, or None if that is not known."""
        if condition not in self._known:
            self._known[condition] = self._evaluated(condition)
        return self._known[condition]

    def _evaluated(self, condition: Condition) -> bool | None:
        if isinstance(condition, Combined):
            results = {self.holds(part) for part in condition.parts}
            deciding = not condition.needs_all
            if deciding in results:
                return deciding
            return None if None in results else condition.needs_all
        if isinstance(condition, CheckOutcome):
            return self._has_outcome(condition)
        if isinstance(condition, OnPythons):
            return not self.python or self.python in condition.pythons
        if condition is UNSURE_ATTEMPT and self.follows_attempts:
            return True
        return None if isinstance(condition, _Unsure) else condition is ALWAYS

    def _has_outcome(self, outcome: CheckOutcome) -> bool | None:
        check = outcome.check
        answer = self.answers.get(check)
        if answer is None:
            return None if check.kind == Kind.VERSION else True
        if check.kind == Kind.STATE and self.others.get(check, answer) == answer:
            return True
        return answer == outcome.holds


def both(first: bool | None, second: bool | None) -> bool | None:
    """Return whether two things hold, where None is not known."""
    if first is False or second is False:
        return False
    return first and second
