"""The searches of `bisect`, over random histories."""

import math

from hypothesis import given
from hypothesis import strategies as st

from harness.search.bisection import find_boundary, smallest_bad_set
from harness.search.oracle import Oracle


def log2(count):
    return math.ceil(math.log2(count))


def search(count, first_bad, untestable=frozenset(), **options):
    """Bisect a made-up history. Return the boundary, and each question with the number said to remain."""
    questions = []

    def ask(position, remaining):
        questions.append((position, remaining))
        if position in untestable:
            return "untestable"
        return "bad" if position >= first_bad else "good"

    return find_boundary(range(count), Oracle(ask), **options), questions


histories = st.integers(2, 300).flatmap(lambda count: st.tuples(st.just(count), st.integers(1, count - 1)))
stretches = st.lists(st.tuples(st.integers(1, 298), st.integers(1, 40)), max_size=4)


@given(histories)
def test_a_testable_history_takes_log2_runs_beside_its_ends_and_their_confirmation(history):
    count, first_bad = history

    ends, questions = search(count, first_bad)

    assert ends == (first_bad - 1, first_bad)
    assert len(questions) <= log2(count)
    assert all(len(questions) - number <= remaining for number, (_, remaining) in enumerate(questions, 1))


@given(histories, stretches)
def test_untestable_releases_are_never_taken_for_good_or_bad(history, untestable_stretches):
    count, first_bad = history
    untestable = set()
    for start, length in untestable_stretches:
        untestable.update(range(start, min(start + length, count - 1)))
    testable = [position for position in range(count) if position not in untestable]

    ends, questions = search(count, first_bad, untestable)

    assert ends == (
        max(position for position in testable if position < first_bad),
        min(position for position in testable if position >= first_bad),
    )
    assert len(questions) == len(dict(questions))


def test_a_long_stretch_away_from_the_boundary_is_not_walked_through():
    ends, questions = search(1000, 950, set(range(200, 800)))

    assert ends == (949, 950)
    assert len(questions) < 20


def test_patience_ends_in_a_range_that_still_holds_the_boundary():
    ends, questions = search(1000, 500, set(range(1, 999)), patience=25)

    assert (ends, len(questions)) == ((0, 999), 25)


@st.composite
def changes(draw, culprit_count=1):
    """Draw the names of some changed packages, and the culprits among them."""
    names = [f"p{number}" for number in range(draw(st.integers(culprit_count, 60)))]
    culprits = st.lists(st.sampled_from(names), min_size=culprit_count, max_size=culprit_count, unique=True)
    return names, frozenset(draw(culprits))


def dragging_nothing(names):
    return {name: frozenset([name]) for name in names}


def blame(drags, culprits, untestable=lambda moved: False):
    """Search among made-up packages. Return the bad subset, and each set that was asked about."""
    questions = []

    def ask(moved, remaining):
        questions.append(moved)
        if untestable(moved):
            return "untestable"
        return "bad" if culprits <= moved else "good"

    return smallest_bad_set(drags, Oracle(ask)), questions


@given(changes())
def test_one_culprit_takes_at_most_twice_log2_runs(change):
    names, culprit = change

    subset, questions = blame(dragging_nothing(names), culprit)

    assert (subset.moved, subset.culprits) == (culprit, dict.fromkeys(culprit, frozenset()))
    assert len(questions) <= 2 * log2(len(names))


@given(st.integers(2, 3).flatmap(changes))
def test_culprits_that_it_takes_together_are_all_found(change):
    names, culprits = change

    subset, _ = blame(dragging_nothing(names), culprits)

    assert subset.culprits == {name: culprits - {name} for name in culprits}


@given(changes(), st.data())
def test_a_package_is_not_blamed_for_one_that_it_drags_along(change, data):
    names, culprits = change
    drags = {name: {name} for name in names}
    requirements = data.draw(st.lists(st.tuples(st.sampled_from(names), st.sampled_from(names)), max_size=20))
    for dependent, dependency in requirements:
        for dragged in drags.values():
            if dependent in dragged:
                dragged.update(drags[dependency])
    (culprit,) = culprits

    subset, questions = blame({name: frozenset(dragged) for name, dragged in drags.items()}, culprits)

    assert subset.moved == drags[culprit]
    assert subset.culprits.keys() == {name for name in names if drags[name] == drags[culprit]}
    assert all(drags[name] <= moved for moved in questions for name in moved)


@given(changes(), st.data())
def test_a_companion_without_which_nothing_runs_is_no_culprit(change, data):
    names, culprits = change
    dependent = data.draw(st.sampled_from(names))
    companion = data.draw(st.sampled_from(names))

    subset, _ = blame(
        dragging_nothing(names), culprits, lambda moved: dependent in moved and companion not in moved
    )

    assert subset.culprits.keys() == culprits
    if dependent in culprits:
        assert subset.moved == culprits | {companion}
    else:
        assert subset.moved == culprits
