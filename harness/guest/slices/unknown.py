"""The value of whatever the slice did not compute."""

from __future__ import annotations

import itertools
import sys
from typing import Any, Iterator, NoReturn

# The name by which rewritten code reaches its hooks. Each of the team's modules has it.
HOOKS = "_repro_slice"
# What an unknown value leaves in a formatted text, by whether it follows from a break.
MARKS = {False: "<?absent?>", True: "<?broken?>"}
SAVING_METHODS = ("save", "save_weights")
MOST_ITEMS = 500
DEEPEST = 4


class NotKnown(BaseException):
    """Raised where a statement cannot go on without an unknown value. No `except Exception` catches it."""

    def __init__(self, value: UnknownValue) -> None:
        super().__init__()
        self.value = value


class UnknownValue:
    """Stands for data that is not there or, if `_is_broken`, for what a break kept from being computed.

    Only the first sort may get a stand-in that is guessed, since the old side has tried that too. `_ending`
    is the known end of a text, and `_is_of_a_tensor` says that it was computed from a symbolic tensor. Its
    own attributes are private, as any other name gives an unknown value.
    """

    _is_broken: bool
    _is_a_model: bool
    _is_of_a_tensor: bool
    _ending: str

    def __init__(
        self, *, is_broken: bool, is_a_model: bool = False, is_of_a_tensor: bool = False, ending: str = ""
    ) -> None:
        vars(self).update(
            _is_broken=is_broken, _is_a_model=is_a_model, _is_of_a_tensor=is_of_a_tensor, _ending=ending
        )

    def __getattr__(self, name: str) -> UnknownValue:
        if HOOKS not in sys._getframe(1).f_globals:
            # A library that looks over a layer's attributes must not take it for one of its own objects.
            raise AttributeError(f"UnknownValue has no {name}")
        if self._is_a_model and name in SAVING_METHODS:
            return self
        return derived_from(self)

    def __setattr__(self, name: str, value: object) -> None:
        pass

    def __setitem__(self, key: object, value: object) -> None:
        pass

    def __getitem__(self, key: object) -> UnknownValue:
        return derived_from(self)

    def __call__(self, *args: object, **kwargs: object) -> UnknownValue:
        return derived_from(self)

    def __enter__(self) -> UnknownValue:
        return derived_from(self)

    def __exit__(self, *failure: object) -> None:
        pass

    def __format__(self, specification: str) -> str:
        return MARKS[self._is_broken]

    def __str__(self) -> str:
        return MARKS[self._is_broken]

    def __bool__(self) -> NoReturn:
        raise NotKnown(self)

    def __iter__(self) -> NoReturn:
        raise NotKnown(self)

    def __index__(self) -> NoReturn:
        raise NotKnown(self)


ABSENT = UnknownValue(is_broken=False)
BROKEN = UnknownValue(is_broken=True)


def derived_from(*values: UnknownValue) -> UnknownValue:
    """Return the value of something that is computed from these."""
    if any(value._is_broken for value in values):
        return BROKEN
    return ABSENT


def parts_of(value: Any, depth: int = 0) -> Iterator[Any]:
    """Yield a value and, if it is a plain container, what it holds."""
    yield value
    if depth == DEEPEST:
        return
    if isinstance(value, dict):
        items: Any = value.values()
    elif isinstance(value, (list, tuple, set)):
        items = value
    elif isinstance(value, slice):
        items = (value.start, value.stop, value.step)
    else:
        return
    for item in itertools.islice(items, MOST_ITEMS):
        yield from parts_of(item, depth + 1)


def text_or_unknown(text: str) -> str | UnknownValue:
    """Return a formatted text, or an unknown value if one went into it."""
    if not any(mark in text for mark in MARKS.values()):
        return text
    return UnknownValue(is_broken=MARKS[True] in text, ending=text.rpartition("?>")[2])
