"""Properties of turning groups into stacks, and stacks into cells."""

import itertools
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from harness.core.conditions import Clause
from harness.core.errors import UsageError
from harness.core.model import Axis, Range, Runner, StackGroup, Variant
from harness.core.selection import Selection
from harness.project.cells import cells_of
from harness.project.stacks import expand, pick_releases
from tests.support.values import CASE

numbers = st.integers(0, 11)
releases = st.tuples(numbers, numbers, numbers)
PYTHONS = Axis("python", (), ("==3.9", "==3.10"), multiplies=True)


def dotted(release):
    return ".".join(map(str, release))


def axis(name, *choices):
    return Axis(name, (), choices, multiplies=True)


def axis_of_pins(name, listed_releases):
    return axis(name, *(f"=={dotted(release)}" for release in listed_releases))


def exclusion(a_below, b_at_least):
    clauses = [Clause("a", f"<{dotted(a_below)}")]
    if b_at_least:
        clauses.append(Clause("b", f">={dotted(b_at_least)}"))
    return tuple(clauses)


def versions_of(stack):
    return (stack.python.minor, *(need.pin for need in stack.packages))


@given(
    st.lists(releases, min_size=1, max_size=4, unique=True),
    st.lists(releases, min_size=1, max_size=4, unique=True),
    st.lists(st.tuples(releases, st.none() | releases), max_size=2),
)
def test_a_group_is_the_product_of_its_lists_less_its_exclusions(first, second, rules):
    axes = (axis_of_pins("a", first), axis_of_pins("b", second))
    exclude = tuple(exclusion(below, least) for below, least in rules)
    group = StackGroup("g", PYTHONS, axes, exclude=exclude)
    expected = {
        f"g-python{python}-a{dotted(a)}-b{dotted(b)}": (python, dotted(a), dotted(b))
        for python, a, b in itertools.product(["3.9", "3.10"], first, second)
        if not any(a < below and (least is None or b >= least) for below, least in rules)
    }

    if not expected:
        with pytest.raises(UsageError, match="leaves none"):
            expand(group, {})
        return
    stacks = expand(group, {})
    assert [stack.name for stack in stacks] == list(expected)
    assert [versions_of(stack) for stack in stacks] == list(expected.values())


@given(st.sets(releases, max_size=30), releases, releases)
def test_a_range_gives_each_release_or_the_newest_of_each_minor(published, low, high):
    on_index = [Version(dotted(release) + suffix) for release in published for suffix in ("", "rc1")]
    wanted = Range("lib", f">={dotted(low)},<{dotted(high)}", "release", None)
    inside = sorted(release for release in published if low <= release < high)
    superseded = {older for older, newer in itertools.combinations(inside, 2) if older[:2] == newer[:2]}
    newest = [release for release in inside if release not in superseded]

    assert pick_releases(wanted, on_index) == tuple(map(dotted, inside))
    assert pick_releases(replace(wanted, each="minor"), on_index) == tuple(map(dotted, newest))


@pytest.mark.parametrize(
    ("rule", "remaining"),
    [
        ("<2.18", ["g-liblatest", "g-libge2-lt3"]),
        ("<2.17.5", ["g-lib2.17.x", "g-liblatest", "g-libge2-lt3"]),
        ("", ["g-lib2.17.x", "g-libge2-lt3"]),
        (">=2,<3", ["g-liblatest"]),
    ],
)
def test_an_open_choice_is_excluded_only_when_all_of_it_is(rule, remaining):
    python = Axis("python", (), ("==3.11",), multiplies=False)
    group = StackGroup(
        "g", python, (axis("lib", "==2.17.*", "", ">=2,<3"),), exclude=((Clause("lib", rule),),)
    )

    assert [stack.name for stack in expand(group, {})] == remaining


def subsets(*names):
    return st.lists(st.sampled_from(names), unique=True).map(tuple)


@given(subsets("reported", "g", "g-python3.9", "*3.10"), subsets("cpu", "gpu"), subsets("bug", "fix"))
def test_a_selection_is_a_part_of_the_whole_that_keeps_workarounds_with_their_bugs(stacks, runners, variants):
    cases = [
        replace(CASE, variants=(Variant("bug"), Variant("fix"))),
        replace(CASE, name="b", runners=("gpu",)),
    ]
    matrix = (cases, expand(StackGroup("g", PYTHONS, ()), {}), [Runner("cpu"), Runner("gpu", 1)])
    names_by_pattern = {
        "reported": ["reported"],
        "g": ["g-python3.9", "g-python3.10"],
        "*3.10": ["g-python3.10"],
    }
    stack_names = [name for pattern in stacks for name in names_by_pattern.get(pattern, [pattern])]

    whole = [cell.key for cell in cells_of(*matrix, Selection())]
    chosen = [cell.key for cell in cells_of(*matrix, Selection((), stacks, runners, variants))]

    assert len(set(whole)) == len(whole) == 2 * 3 * 2 + 3
    assert chosen == [
        (case, variant, stack, runner)
        for case, variant, stack, runner in whole
        if (not stacks or stack in stack_names)
        and (not runners or runner in runners)
        and (not variants or variant in variants or (case == CASE.name and "fix" in variants))
    ]
