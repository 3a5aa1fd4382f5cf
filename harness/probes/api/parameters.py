"""Compares how the two sides take a call's arguments. It runs nothing."""

import ast
from typing import NamedTuple

from harness.analysis.names.values import Arguments, Value
from harness.analysis.questions import literal_text
from harness.comparison.api_questions import Answer
from harness.guest.api.keywords import KeywordDistance
from harness.guest.api.parameters import NO_LITERAL, REQUIRED

SAME_VALUES = "Its value is the default of both parameters, so nothing changes yet. Give it by keyword."
SAME_RESULT = "Made by itself, the call gives the same on both sides. Check what you meant to pass."
REPLACED = "The new parameter has a default of another class. Check that it means the same."


class MovedArgument(NamedTuple):
    """A positional argument whose parameter has another name on the new side. `number` counts from 1."""

    number: int
    before: str
    after: str


class PositionChange(NamedTuple):
    """What to report of a call's positions. One that is only `possible` has there what to check."""

    message: str
    hints: list[str]
    possible: str | None


def position_change(arguments: Arguments, old: Answer, new: Answer) -> PositionChange | None:
    """Describe the first positional argument that goes to another parameter now, if there is one."""
    moved = moved_arguments(old, new)
    harmful = [argument for argument in moved if _changes_a_value(argument, arguments, old, new)]
    replaced = _replaced_parameters(arguments, old, new)
    if harmful:
        return _described(harmful[0], old, new, SAME_RESULT if new.gives_the_same else None)
    if moved:
        return _described(moved[0], old, new, SAME_VALUES)
    if replaced:
        return _described(replaced[0], old, new, REPLACED)
    return None


def _described(moved: MovedArgument, old: Answer, new: Answer, possible: str | None) -> PositionChange:
    function = old.name.rpartition(".")[2]
    message = f"Argument {moved.number} of {function}() was `{moved.before}`, and is now `{moved.after}`."
    hints = [f"Use `{moved.before}=` to give it by keyword."] if moved.before in new.defaults else []
    return PositionChange(message, hints, possible)


def moved_arguments(old: Answer, new: Answer) -> list[MovedArgument]:
    """Return the positional arguments that go to another parameter now, and not to a renamed one."""
    return [moved for moved in with_another_name(old, new) if not _is_renamed(moved, old, new)]


def _replaced_parameters(arguments: Arguments, old: Answer, new: Answer) -> list[MovedArgument]:
    """Return the arguments whose parameter seems renamed, but has a default of another class now."""
    replaced = []
    for moved in with_another_name(old, new):
        before = old.defaults.get(moved.before, NO_LITERAL)
        classes = {_class_of(before), _class_of(new.defaults.get(moved.after, NO_LITERAL))}
        is_the_default = literal_text(arguments.positional[moved.number - 1]) == before
        if _is_renamed(moved, old, new) and len(classes - {None}) > 1 and not is_the_default:
            replaced.append(moved)
    return replaced


def _changes_a_value(moved: MovedArgument, arguments: Arguments, old: Answer, new: Answer) -> bool:
    """Return whether either parameter ends up with another value, as it does unless defaults are passed."""
    for name in (moved.before, moved.after):
        before = _value_of(name, arguments, old)
        after = _value_of(name, arguments, new)
        # A parameter that only one side has does no harm while it keeps its default.
        if name not in old.defaults:
            before = new.defaults.get(name)
        if name not in new.defaults:
            after = old.defaults.get(name)
        is_a_switch = "False" in (old.defaults.get(name), new.defaults.get(name))
        if is_a_switch and {before, after} <= {"False", "None", "0"}:
            continue
        if before != after or before == NO_LITERAL:
            return True
    return False


def doubted_keywords(arguments: Arguments, old: Answer, new: Answer) -> list[str]:
    """Return the keywords that the new library may refuse, though its signature takes them."""
    has_moved = old.package_size != new.package_size
    doubted = []
    for name, value in arguments.keywords.items():
        if old.state == "passed":
            is_less_known = distance_of(name, new) > distance_of(name, old)
        else:
            is_less_known = name in new.absorbed
        is_obscure = has_moved and name in new.rare and distance_of(name, old) < KeywordDistance.NOWHERE
        # A parameter that was kept may be refused only for some values.
        is_retired = name in new.retired and name not in old.retired and literal_text(value) is not None
        if is_less_known or is_obscure or is_retired:
            doubted.append(name)
    return doubted


def dropped_keywords(arguments: Arguments, old: Answer, new: Answer) -> list[str]:
    """Return the keywords that the old side took by name, and that the new one is not seen to use."""
    dropped = []
    for name in new.absorbed:
        was_a_parameter = distance_of(name, old) == KeywordDistance.PARAMETER
        was_read = distance_of(name, old) == KeywordDistance.READ
        is_forgotten = distance_of(name, new) == KeywordDistance.NOWHERE
        if name in arguments.keywords and (was_a_parameter or (was_read and is_forgotten)):
            dropped.append(name)
    return dropped


def distance_of(keyword: str, answer: Answer) -> int:
    return answer.distances.get(keyword, KeywordDistance.PARAMETER)


def with_another_name(old: Answer, new: Answer) -> list[MovedArgument]:
    """Return the positional arguments whose parameter was renamed, or is another one now."""
    pairs = enumerate(zip(old.positions, new.positions, strict=False), 1)
    return [
        MovedArgument(number, before, after)
        for number, (before, after) in pairs
        if before and after and before != after
    ]


def _is_renamed(moved: MovedArgument, old: Answer, new: Answer) -> bool:
    _, before, after = moved
    is_still_there = before in new.defaults
    was_there = after in old.defaults
    if not is_still_there and not was_there:
        return True
    if is_still_there and was_there:
        return False
    # One side has both names. Either that keeps the former one working, or a parameter came or went.
    with_both = new if is_still_there else old
    if [before, after] in with_both.synonyms or [after, before] in with_both.synonyms:
        return True
    has_handed_on_its_default = (
        new.defaults.get(after) == old.defaults.get(before) != new.defaults.get(before)
    )
    return is_still_there and has_handed_on_its_default and new.defaults[before] in ("None", NO_LITERAL)


def _value_of(parameter: str, arguments: Arguments, answer: Answer) -> object:
    """Return what stands for the value that a parameter gets on one side."""
    if parameter in answer.positions:
        index = answer.positions.index(parameter)
        return _text_or(arguments.positional[index], index)
    if parameter in arguments.keywords:
        return _text_or(arguments.keywords[parameter], parameter)
    return answer.defaults.get(parameter)


def _text_or(value: Value, place: object) -> object:
    return literal_text(value) or ("the argument", place)


def _class_of(default: str) -> object:
    """Return the class of a default, with all numbers alike, or None if it says nothing of the parameter."""
    if default in (REQUIRED, "None"):
        return None
    if default == NO_LITERAL:
        return object
    try:
        cls = type(ast.literal_eval(default))
    except ValueError:
        # It is an infinity, or not a number.
        return float
    return float if cls is int else cls
