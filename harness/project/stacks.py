"""Multiplying a stack group's lists and ranges out into stacks."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from packaging.specifiers import Specifier, SpecifierSet
from packaging.version import Version

from harness.core.conditions import PYTHON, Clause
from harness.core.early_builds import NIGHTLY, WORD_BY_SPECIFIER
from harness.core.errors import UsageError
from harness.core.model import Axis, Need, Range, Stack, StackGroup
from harness.core.pythons import choose_python
from harness.core.stack_names import OPERATORS
from harness.core.text import digest

MAX_STACKS = 100_000

_cached_choose_python = lru_cache(choose_python)


def ranges_of(group: StackGroup) -> list[Range]:
    """Return the group's ranges, whose releases have to be looked up before it can be expanded."""
    return [axis.choices for axis in group.packages if isinstance(axis.choices, Range)]


def pick_releases(wanted: Range, releases: Iterable[Version]) -> tuple[str, ...]:
    """Return the releases that a range stands for, oldest first."""
    fitting = sorted(SpecifierSet(wanted.specifier).filter(set(releases), prereleases=False))
    if wanted.each == "minor":
        newest_by_minor = {(release.major, release.minor): release for release in fitting}
        fitting = list(newest_by_minor.values())
    return tuple(map(str, fitting))


def expand(group: StackGroup, releases: Mapping[Range, Sequence[str]]) -> list[Stack]:
    """Return a stack for each combination of the group's choices that it does not exclude.

    `releases` holds the releases of each of its ranges.
    """
    axes = (group.python, *group.packages)
    choices = [_choices(group, axis, releases) for axis in axes]
    if math.prod(map(len, choices)) > MAX_STACKS:
        raise _error(group, f"multiplies to more than {MAX_STACKS} stacks. Shorten its lists.")
    stacks = []
    for combination in itertools.product(*choices):
        choice_by_name = {axis.name: choice for axis, choice in zip(axes, combination, strict=True)}
        if not _is_excluded(group, choice_by_name):
            stacks.append(_build_stack(group, choice_by_name))
    if not stacks:
        raise _error(group, "`exclude` leaves none of its stacks. Loosen it, or remove the group.")
    return stacks


def _is_excluded(group: StackGroup, choice_by_name: Mapping[str, str]) -> bool:
    for exclusion in group.exclude:
        if all(_covers(clause, choice_by_name[clause.name]) for clause in exclusion):
            return True
    return False


def _build_stack(group: StackGroup, choice_by_name: Mapping[str, str]) -> Stack:
    name = group.name
    for axis in (group.python, *group.packages):
        if axis.multiplies:
            name += f"-{axis.name}{_spelling_in_name(choice_by_name[axis.name])}"
    packages = tuple(axis.need(choice_by_name[axis.name]) for axis in group.packages)
    early_warning = group.early_warning
    if early_warning is None:
        early_warning = any(need.is_early for need in packages)
    return Stack(
        name=name,
        group=group.name,
        python=_cached_choose_python(choice_by_name[PYTHON]),
        packages=packages,
        as_of=group.as_of,
        cases=group.cases,
        early_warning=early_warning,
    )


def _error(group: StackGroup, message: str) -> UsageError:
    return UsageError(f"stacks.{group.name}: {message}", group.path, group.line)


def _choices(group: StackGroup, axis: Axis, releases: Mapping[Range, Sequence[str]]) -> list[str]:
    if not isinstance(axis.choices, Range):
        return list(dict.fromkeys(axis.choices))
    if not releases[axis.choices]:
        raise _error(group, f"there is no release of {axis.choices}. Widen the range or move the date.")
    return [f"=={release}" for release in releases[axis.choices]]


@lru_cache(maxsize=4096)
def _spelling_in_name(choice: str) -> str:
    """Spell a choice with the characters that a stack's name may have, such as `ge2.4` for `>=2.4`."""
    if choice in WORD_BY_SPECIFIER:
        return WORD_BY_SPECIFIER[choice]
    if choice.startswith("@"):
        return f"wheel{digest(choice)[:6]}"
    bounds = [Specifier(bound) for bound in choice.split(",") if bound]
    if not bounds:
        return "latest"
    spelling = "-".join(OPERATORS[bound.operator] + bound.version for bound in bounds)
    return spelling.replace("*", "x").replace("!", "_")


@lru_cache(maxsize=4096)
def _covers(clause: Clause, choice: str) -> bool:
    """Return whether a clause of an exclusion takes in every version that a choice may come to."""
    if clause.wanted == choice:
        return True
    if clause.wanted in WORD_BY_SPECIFIER or choice.startswith("@"):
        return choice.startswith("@") and WORD_BY_SPECIFIER.get(clause.wanted) == NIGHTLY
    version = Need(clause.name, choice).pin
    if version:
        ends = [version]
    elif choice.startswith("==") and "," not in choice:
        # A wildcard such as ==2.4.* is covered if its lowest and its highest version are.
        ends = [choice.removeprefix("==").replace("*", patch) for patch in ("0", "9999")]
    else:
        return False
    # `latest` is the empty specifier, but as an exclusion it stands for that one choice.
    return bool(clause.wanted) and all(clause.holds({clause.name: end}) for end in ends)
