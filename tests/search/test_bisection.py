"""The searches of `bisect`, over random histories."""

import math

from hypothesis import given
from hypothesis import strategies as st

from harness.search.bisection import boundary, smallest_set
from harness.search.oracle import Oracle


def log2(count):
    return math.ceil(math.log2(count))


def search(count, first_bad, untestable=frozenset(), **options):
    asked = []

    def ask(position, remaining):
        asked.append((position, remaining))
        return "untestable" if position in untestable else "bad" if position >= first_bad else "good"

    return boundary(range(count), Oracle(ask), **options), asked


histories = st.integers(2, 300).flatmap(lambda count: st.tuples(st.just(count), st.integers(1, count - 1)))
stretches = st.lists(st.tuples(st.integers(1, 298), st.integers(1, 40)), max_size=4)


@given(histories)
def test_a_testable_history_takes_log2_runs_beside_its_ends_and_their_confirmation(history):
    count, first_bad = history

    found, asked = search(count, first_bad)

    assert found == (first_bad - 1, first_bad)
    assert len(asked) <= log2(count)
    assert all(len(asked) - made <= remaining for made, (_, remaining) in enumerate(asked, 1))


@given(histories, stretches)
def test_untestable_releases_are_never_taken_for_good_or_bad(history, drawn):
    count, first_bad = history
    untestable = {
        position for start, length in drawn for position in range(start, min(start + length, count - 1))
    }
    testable = [position for position in range(count) if position not in untestable]

    found, asked = search(count, first_bad, untestable)

    assert found == (
        max(one for one in testable if one < first_bad),
        min(one for one in testable if one >= first_bad),
    )
    assert len(asked) == len(dict(asked))


def test_a_long_stretch_away_from_the_boundary_is_not_walked_through():
    found, asked = search(1000, 950, set(range(200, 800)))

    assert found == (949, 950)
    assert len(asked) < 20


def test_patience_ends_in_a_range_that_still_holds_the_boundary():
    found, asked = search(1000, 500, set(range(1, 999)), patience=25)

    assert (found, len(asked)) == ((0, 999), 25)


@st.composite
def changes(draw, culprits=1):
    names = [f"p{number}" for number in range(draw(st.integers(culprits, 60)))]
    return names, frozenset(
        draw(st.lists(st.sampled_from(names), min_size=culprits, max_size=culprits, unique=True))
    )


def alone(names):
    return {name: frozenset([name]) for name in names}


def blame(drags, culprits, untestable=lambda moved: False):
    asked = []

    def ask(moved, remaining):
        asked.append(moved)
        return "untestable" if untestable(moved) else "bad" if culprits <= moved else "good"

    return smallest_set(drags, Oracle(ask)), asked


@given(changes())
def test_one_culprit_takes_at_most_twice_log2_runs(drawn):
    names, culprit = drawn

    found, asked = blame(alone(names), culprit)

    assert (found.moved, found.culprits) == (culprit, dict.fromkeys(culprit, frozenset()))
    assert len(asked) <= 2 * log2(len(names))


@given(st.integers(2, 3).flatmap(changes))
def test_culprits_that_it_takes_together_are_all_found(drawn):
    names, culprits = drawn

    found, _ = blame(alone(names), culprits)

    assert found.culprits == {name: culprits - {name} for name in culprits}


@given(changes(), st.data())
def test_a_package_is_not_blamed_for_one_that_it_drags_along(drawn, data):
    names, culprits = drawn
    drags = {name: {name} for name in names}
    for first, second in data.draw(
        st.lists(st.tuples(st.sampled_from(names), st.sampled_from(names)), max_size=20)
    ):
        for dragged in drags.values():
            dragged |= set(drags[second]) if first in dragged else set()
    (culprit,) = culprits

    found, asked = blame({name: frozenset(dragged) for name, dragged in drags.items()}, culprits)

    assert found.moved == drags[culprit]
    assert found.culprits.keys() == {name for name in names if drags[name] == drags[culprit]}
    assert all(drags[name] <= moved for moved in asked for name in moved)


@given(changes(), st.data())
def test_a_companion_without_which_nothing_runs_is_no_culprit(drawn, data):
    names, culprits = drawn
    needs, companion = (data.draw(st.sampled_from(names)) for _ in range(2))

    found, _ = blame(alone(names), culprits, lambda moved: needs in moved and companion not in moved)

    assert found.culprits.keys() == culprits
    assert found.moved == culprits | ({companion} if needs in culprits else set())
