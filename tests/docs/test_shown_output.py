"""The comparison of shown output notices a difference, and can mend it."""

import pytest

from tests.docs.shown_output import matches, refreshed

REAL = "run 1: good (2 s)\nBlocked: 1 test fails.\n  prices.py:5\n  numpy 1 → 2  newest\nReport: index.html\n"


@pytest.mark.parametrize(
    "shown",
    [
        REAL,
        "…\nBlocked: 1 test fails.\n…\nReport: index.html\n",
        "…\nBlocked: … fails.\n…\n",
        "run 1: good (15 s)\n…\n  numpy 1 → 2.1  newest\n…\n",
    ],
)
def test_gaps_and_varying_text_match(shown):
    assert matches(shown, REAL)


@pytest.mark.parametrize(
    "shown",
    [
        "…\nBlocked: 2 tests fail.\n…\n",
        "…\nBlocked: 1 test\n…\n",
        "Blocked: 1 test fails.\n…\n",
        "…\nBlocked: 1 test fails.\n",
        "…\nBlocked: 1 test fails.\nReport: index.html\n",
        "…\nReport: index.html\n…\nBlocked: 1 test fails.\n…\n",
        "…\n  numpy 0 → 2  newest\n…\n",
        "…\nBlocked: … index.html\n",
    ],
)
def test_any_other_difference_is_noticed_and_can_be_mended(shown):
    assert not matches(shown, REAL)
    assert matches(refreshed(shown, REAL), REAL)


def test_refreshing_keeps_the_gaps_and_the_passages_that_still_hold():
    shown = "…\nBlocked: the upgrade breaks 1 test.\n  prices.py:4\n…\nReport: …\n"

    assert refreshed(shown, REAL) == "…\nBlocked: 1 test fails.\n  prices.py:5\n…\nReport: …\n"


def test_refreshing_never_moves_a_stale_passage_past_one_that_holds():
    real = "Allowed: all is well.\n\nTo make the upgrade\nAllowed. Report: index.html\n"

    assert (
        refreshed("Allowed.\n…\nTo make the upgrade\n…\n", real)
        == "Allowed: all is well.\n…\nTo make the upgrade\n…\n"
    )
