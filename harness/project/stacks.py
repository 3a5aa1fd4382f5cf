"""A stack group's lists and ranges, multiplied out. Pure."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from harness.core.conditions import PYTHON, Clause
from harness.core.early_builds import NIGHTLY, WORDS
from harness.core.errors import UsageError
from harness.core.model import Axis, Need, Range, Stack, StackGroup
from harness.core.pythons import choose_python
from harness.core.stack_names import OPERATORS
from harness.core.text import digest

MAX_STACKS = 100_000


def ranges(group: StackGroup) -> list[Range]:
    return [axis.choices for axis in group.packages if isinstance(axis.choices, Range)]


def pick_releases(wanted: Range, releases: Iterable[Version]) -> tuple[str, ...]:
    fitting = sorted(SpecifierSet(wanted.specifier).filter(set(releases), prereleases=False))
    if wanted.each == "minor":
        fitting = list({(release.major, release.minor): release for release in fitting}.values())
    return tuple(map(str, fitting))


def expand(group: StackGroup, releases: Mapping[Range, Sequence[str]]) -> list[Stack]:
    axes = (group.python, *group.packages)
    choices = [_choices(group, axis, releases) for axis in axes]
    if math.prod(map(len, choices)) > MAX_STACKS:
        raise _error(group, f"multiplies to more than {MAX_STACKS} stacks. Shorten its lists.")
    stacks = []
    for chosen in itertools.product(*choices):
        typed = {axis.name: choice for axis, choice in zip(axes, chosen, strict=True)}
        if any(all(_covers(clause, typed[clause.name]) for clause in rule) for rule in group.exclude):
            continue
        suffixes = [axis.name + _in_name(typed[axis.name]) for axis in axes if axis.multiplies]
        packages = tuple(axis.need(typed[axis.name]) for axis in group.packages)
        name = "-".join([group.name, *suffixes])
        early = (
            any(need.is_early for need in packages) if group.early_warning is None else group.early_warning
        )
        stacks.append(
            Stack(
                name,
                group.name,
                _python(typed[PYTHON]),
                packages,
                group.as_of,
                cases=group.cases,
                early_warning=early,
            )
        )
    if not stacks:
        raise _error(group, "`exclude` leaves none of its stacks. Loosen it, or remove the group.")
    return stacks


def _error(group: StackGroup, message: str) -> UsageError:
    return UsageError(f"stacks.{group.name}: {message}", group.path, group.line)


def _choices(group: StackGroup, axis: Axis, releases: Mapping[Range, Sequence[str]]) -> list[str]:
    if not isinstance(axis.choices, Range):
        return list(dict.fromkeys(axis.choices))
    if not releases[axis.choices]:
        raise _error(group, f"there is no release of {axis.choices}. Widen the range or move the date.")
    return [f"=={release}" for release in releases[axis.choices]]


_python = lru_cache(choose_python)


@lru_cache(maxsize=4096)
def _in_name(choice: str) -> str:
    if choice in WORDS or choice.startswith("@"):
        return WORDS.get(choice) or f"wheel{digest(choice)[:6]}"
    bounds = (next(iter(SpecifierSet(bound))) for bound in choice.split(",") if bound)
    spelled = "-".join(OPERATORS[bound.operator] + bound.version for bound in bounds)
    return spelled.replace("*", "x").replace("!", "_") or "latest"


@lru_cache(maxsize=4096)
def _covers(clause: Clause, choice: str) -> bool:
    """Whether an exclusion takes in every version that a choice may come to."""
    if clause.wanted == choice:
        return True
    if clause.wanted in WORDS or choice.startswith("@"):
        return choice.startswith("@") and WORDS.get(clause.wanted) == NIGHTLY
    version = Need(clause.name, choice).pin
    if version:
        ends = [version]
    elif choice.startswith("==") and "," not in choice:
        ends = [choice[2:].replace("*", patch) for patch in ("0", "9999")]
    else:
        return False
    # `latest` is the empty specifier, but as an exclusion it stands for that one choice.
    return bool(clause.wanted) and all(clause.holds({clause.name: end}) for end in ends)
