"""The search for the packages to blame, with made-up results of holding them back."""

from hypothesis import given
from hypothesis import strategies as st

from harness.search.blame import HoldResult, find_culprits

SUSPECTS = [f"p{number}" for number in range(40)]


@given(st.sets(st.sampled_from(SUSPECTS), min_size=1, max_size=3))
def test_it_finds_just_the_packages_that_all_have_to_go_back(guilty):
    tried = set()

    def hold(names):
        tried.add(frozenset(names))
        return HoldResult(guilty <= set(names), frozenset(names))

    assert set(find_culprits(SUSPECTS, hold)) == guilty
    assert len(tried) <= 2 + 8 * len(guilty)


def test_nothing_is_blamed_where_no_hold_mends_it():
    assert find_culprits(SUSPECTS, lambda names: HoldResult(mends=False, reverted=frozenset(names))) == []


def test_a_package_that_only_takes_the_guilty_one_back_with_it_is_not_blamed():
    def hold(names):
        reverted = set(names)
        if "flask" in names:
            reverted.add("werkzeug")
        return HoldResult("werkzeug" in reverted, frozenset(reverted))

    assert find_culprits(["flask", "click", "werkzeug"], hold) == ["werkzeug"]
