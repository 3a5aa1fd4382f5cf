"""A stack's name runs packages and versions together, as in `jinja22.11.3`. This takes them apart. Pure."""

import re
from collections.abc import Mapping
from functools import lru_cache

from harness.core.conditions import PYTHON
from harness.core.model import Stack

# How a name spells each operator.
OPERATORS = {"==": "", ">=": "ge", "<=": "le", "!=": "not", "~=": "like", ">": "gt", "<": "lt"}
_SIGNS = {word: sign for sign, word in OPERATORS.items() if word}
_BOUND = rf"(?:{'|'.join(_SIGNS)})?\d[^-]*"


def stack_versions(stack: Stack) -> tuple[str, ...]:
    return versions_in_name(stack.name, stack.group, {need.name: need.pin for need in stack.packages})


def versions_in_name(name: str, group: str, packages: Mapping[str, str | None]) -> tuple[str, ...]:
    """Such as `jinja2 2.11.3`. There are none unless the name is just its group and some of `packages`."""
    if not name.startswith(f"{group}-"):
        return ()
    rest = name.removeprefix(group)
    named = [one for one in (PYTHON, *packages) if f"-{one}" in rest]
    # `lib21.0` is lib 21.0 or lib2 1.0. A known version decides, or else the longer name.
    named.sort(key=lambda one: (0, 0) if f"-{one}{packages.get(one)}-" in f"{rest}-" else (1, -len(one)))
    return _taken_apart(rest, tuple(named)) or ()


@lru_cache(maxsize=4096)
def _taken_apart(rest: str, packages: tuple[str, ...]) -> tuple[str, ...] | None:
    if not rest:
        return ()
    for package in packages:
        found = re.match(
            rf"-{re.escape(package)}(latest|nightly|pre|wheel\w{{6}}|{_BOUND}(?:-{_BOUND})*)(?=-|$)", rest
        )
        others = tuple(one for one in packages if one != package)
        if found and (following := _taken_apart(rest[found.end() :], others)) is not None:
            return (f"{package} {','.join(map(_readable, found[1].split('-')))}", *following)
    return None


def _readable(bound: str) -> str:
    signed = re.sub(rf"^({'|'.join(_SIGNS)})(?=\d)", lambda word: _SIGNS[word[0]], bound)
    return signed.replace(".x", ".*").replace("_", "!")
