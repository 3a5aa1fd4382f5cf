"""Calling a harmless constructor with those of the code's arguments that are literals."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, Callable

from .binding import parameters_of
from .notices import REMOVED
from .objects import MISSING, attempt

# For an argument that is no literal.
STAND_INS = (1, 0.5, "text", True)
_NOT_TAKEN = re.compile(r"recogni[sz]ed|unexpected|(unknown|invalid) (keyword|argument)|not understood", re.I)
_GONE = re.compile(r"deprecat|removed|no longer", re.IGNORECASE)


@dataclass
class Construction:
    """Without a `sample` or a `refusal`, it showed nothing."""

    sample: Any = MISSING
    refusal: BaseException | None = None
    warned: str = ""
    literals: list[str] = field(default_factory=list)


def construct(callee: Any, positional: list[Any], keywords: dict[str, Any], more: bool) -> Construction:
    """An argument that is no literal is MISSING. A failure counts only if it is not that argument's doing."""
    named = parameters_of(callee)
    by_name = {**dict(zip([*named, *map(str, range(len(positional)))], positional)), **keywords}
    unknown = [name for name, value in by_name.items() if value is MISSING]
    literals = [name for name in by_name if name not in unknown]
    optional = [
        name
        for name in unknown
        if name in keywords and name in named and named[name].default is not named[name].empty
    ]

    def call(stand_in: Any, left_out: list[str]) -> tuple[Any, BaseException | None, str]:
        given = {
            name: stand_in if one is MISSING else one
            for name, one in keywords.items()
            if name not in left_out
        }
        return attempt(lambda: callee(*(stand_in if one is MISSING else one for one in positional), **given))

    first = None
    for stand_in in STAND_INS if unknown else STAND_INS[:1]:
        sample, failure, warned = call(stand_in, optional)
        if not failure:
            refusal = _removed_among(optional, lambda name: call(stand_in, _without(optional, name))[1])  # noqa: B023
            return Construction(
                sample,
                refusal,
                warned if not unknown or _names(warned, [*literals, *keywords]) else "",
                literals,
            )
        first = first or failure
    said = str(first)
    if not unknown and not more:
        return Construction(refusal=first)
    # Another value of an argument that was left out may be what makes the call right.
    if any(call(stand_in, [])[1] is None for stand_in in STAND_INS if optional):
        return Construction()
    is_unrecognized = _names(said, [name for name in keywords if name not in named]) and _NOT_TAKEN.search(
        said
    )
    is_removed = _names(said, list(keywords)) and REMOVED.search(said)
    quoted = [
        value for value in by_name.values() if isinstance(value, str) and len(value) > 2 and value in said
    ]
    is_of_a_literal = quoted and not more and not _names(said, unknown)
    always = not isinstance(first, (TypeError, ValueError)) and str(attempt(callee)[1]) == said
    return Construction(refusal=first if is_unrecognized or is_removed or is_of_a_literal or always else None)


def similar(value: Any) -> Any:
    """Equal for literals that a constructor is taken to treat alike, such as two layer sizes."""
    if isinstance(value, (list, tuple)):
        return (type(value), *map(similar, value))
    if isinstance(value, (int, float)):
        return type(value), (value > 0) - (value < 0), (value > 1) - (value < 1)
    return re.sub(r"(?<=[_/-])\d+", "0", value) if isinstance(value, str) else repr(value)


def _removed_among(
    names: list[str], failure_with: Callable[[str], BaseException | None]
) -> BaseException | None:
    """A keyword may still be a parameter, only to be refused whatever its value."""
    for name in names:
        failure = failure_with(name)
        if failure and _GONE.search(str(failure)) and _names(str(failure), [name]):
            return failure
    return None


def _without(names: list[str], name: str) -> list[str]:
    return [one for one in names if one != name]


def _names(text: str, names: list[str]) -> bool:
    return any(re.search(rf"\b{name}\b", text) for name in names)
