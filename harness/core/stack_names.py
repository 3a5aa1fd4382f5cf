"""Reading the packages and versions out of a stack's name, which runs them together: `jinja22.11.3`."""

import re
from collections.abc import Mapping
from functools import lru_cache

from harness.core.conditions import PYTHON
from harness.core.model import Stack

# How a name spells each operator.
OPERATORS = {"==": "", ">=": "ge", "<=": "le", "!=": "not", "~=": "like", ">": "gt", "<": "lt"}
_SIGNS = {word: sign for sign, word in OPERATORS.items() if word}
_BOUND = rf"(?:{'|'.join(_SIGNS)})?\d[^-]*"
_VERSION = rf"latest|nightly|pre|wheel\w{{6}}|{_BOUND}(?:-{_BOUND})*"


def stack_versions(stack: Stack) -> tuple[str, ...]:
    """Return the versions in the stack's name, such as `jinja2 2.11.3`."""
    return versions_in_name(stack.name, stack.group, {need.name: need.pin for need in stack.packages})


def versions_in_name(name: str, group: str, packages: Mapping[str, str | None]) -> tuple[str, ...]:
    """Return the versions in a stack's name, such as `jinja2 2.11.3`.

    There are none unless the name is just its group and some of `packages`.
    """
    if not name.startswith(f"{group}-"):
        return ()
    suffix = name.removeprefix(group)

    # `lib21.0` is lib 21.0 or lib2 1.0. A known version decides, or else the longer name.
    with_known_version = []
    others = []
    for package in (PYTHON, *packages):
        if f"-{package}{packages.get(package)}-" in f"{suffix}-":
            with_known_version.append(package)
        elif f"-{package}" in suffix:
            others.append(package)
    others.sort(key=len, reverse=True)
    return _split_suffix(suffix, (*with_known_version, *others)) or ()


@lru_cache(maxsize=4096)
def _split_suffix(suffix: str, packages: tuple[str, ...]) -> tuple[str, ...] | None:
    """Split the end of a name into packages with versions. Return None if it is not made of these."""
    if not suffix:
        return ()
    for package in packages:
        match = re.match(rf"-{re.escape(package)}({_VERSION})(?=-|$)", suffix)
        if not match:
            continue
        other_packages = tuple(name for name in packages if name != package)
        following = _split_suffix(suffix[match.end() :], other_packages)
        if following is not None:
            specifier = ",".join(_readable_bound(bound) for bound in match[1].split("-"))
            return (f"{package} {specifier}", *following)
    return None


def _readable_bound(bound: str) -> str:
    """Turn a bound as a name spells it, such as `ge2.x`, back into `>=2.*`."""
    signed = re.sub(rf"^({'|'.join(_SIGNS)})(?=\d)", lambda word: _SIGNS[word[0]], bound)
    return signed.replace(".x", ".*").replace("_", "!")
