"""Values that depend on the branch that a side takes."""

from collections.abc import Sequence

from harness.analysis.names.conditions import ALWAYS, NEVER, Branches, CheckKind, Condition
from harness.analysis.names.spelling import kind_of, spelled_choice
from harness.analysis.names.value_operations import is_none, is_version, joined
from harness.analysis.names.values import (
    VERSION,
    Attribute,
    Call,
    Constant,
    Derived,
    Either,
    LibraryValue,
    Measured,
    Value,
)

# What each name of a scope holds.
Names = dict[str, Value]


def chosen(options: Sequence[tuple[Condition, Value]]) -> Value:
    """Return what is known of a name that holds each of these values under its condition."""
    possible = [(condition, value) for condition, value in options if condition is not NEVER]
    if possible:
        options = possible
    values = [value for _, value in options]
    if all(value is values[0] for value in values) or all(condition is ALWAYS for condition, _ in options):
        return joined(values)
    kind = max(condition.kind for condition, _ in options)
    usable = [(condition, value) for condition, value in options if not is_none(value)]
    libraries = [value for _, value in usable if isinstance(value, LibraryValue) and not is_version(value)]
    if libraries and len(libraries) == len(usable):
        is_optional = kind == CheckKind.VERSION and len(usable) < len(options)
        either = Either(libraries, [condition for condition, _ in usable], optional=is_optional)
        either.expression = spelled_choice(options)
        return either
    any_value = joined(values)
    has_a_version = any(map(is_version, values))
    if any_value is not None and not has_a_version and any_value is not VERSION:
        return any_value
    kind = max(kind, *map(kind_of, values))
    if expression := spelled_choice(options):
        return Measured(expression, kind)
    is_a_flag = kind == CheckKind.VERSION and any(isinstance(value, Constant) for value in values)
    if is_a_flag or has_a_version:
        return VERSION
    return any_value


def merged(ends: Sequence[tuple[Condition, Names]]) -> Names:
    """Return the names after some branches, each of which ends with its own under its condition."""
    names = dict(ends[0][1])
    differing = set()
    for _, later_names in ends[1:]:
        for name, value in later_names.items():
            if names.setdefault(name, value) is not value:
                differing.add(name)
    for name in sorted(differing):
        names[name] = chosen([(condition, end[name]) for condition, end in ends if name in end])
    return names


def as_taken(value: LibraryValue, branches: Branches) -> LibraryValue:
    """Return the value as this side reaches it, where a check chooses what it starts from."""
    start = value.start
    if not isinstance(start, Either) or not start.conditions:
        return value
    members = start.members_where(branches)
    if len(members) != 1:
        return value
    steps: list[Derived] = []
    while isinstance(value, Derived):
        steps.append(value)
        value = value.base
    # Take the same steps again, from the one member that this side has.
    taken = as_taken(members[0], branches)
    for step in reversed(steps):
        if isinstance(step, Attribute):
            taken = taken.attribute(step.name)
        elif isinstance(step, Call):
            taken = Call(taken, step.arguments)
        else:
            taken = step.taken_from(taken)
    return taken
