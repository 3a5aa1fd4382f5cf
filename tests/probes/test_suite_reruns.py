"""Which differences in a test's results count, and how many reruns that takes. Nothing runs."""

import random

import pytest

from harness.analysis.edits.edit import NO_EDIT
from harness.comparison.observation import Observation
from harness.guest.watch.events import GIVEN, LAYOUT, NUMBER, RETURNED, Site
from harness.probes.tests.expectations import EditOfATest
from harness.probes.tests.recordings import Exchange, SuiteValues
from harness.probes.tests.result_differences import compare_results
from harness.probes.tests.result_findings import ResultJudge
from harness.probes.tests.result_reruns import Inquiry, PairOfTests, RerunMode, settle
from harness.probes.tests.running import SuiteRun
from harness.system.secrecy import Secrets
from tests.support.watching import TOLERANCE

TEST = "test_a.py::test_a"


def exchange(role, value, **fields):
    leaves = value if isinstance(value, dict) else {"": [NUMBER, value]}
    site = Site(role, "shop.py", None, 1, 0, 1, names=["price"])
    return Exchange(site, {"" if role == RETURNED else "net": leaves}, **fields)


def judged(exchanges_of, edit=None, edits_code=False, modes=tuple(RerunMode)):
    """Return a test's category and its number of rounds. It gets to its end only in these `modes`."""
    rounds = []

    def run(pairs, mode, shift):
        rounds.append(shift)
        if mode not in modes:
            return [SuiteRun({TEST: Observation("failed")})] * 2
        return [
            SuiteRun({TEST: Observation("passed")}, {TEST: SuiteValues(exchanges_of(is_new))})
            for is_new in (False, True)
        ]

    inquiry = Inquiry(PairOfTests(TEST, TEST, edit or EditOfATest()))
    settle([inquiry], run, TOLERANCE, NO_EDIT)
    finding = ResultJudge(TOLERANCE, NO_EDIT, edits_code, Secrets([]), lambda: False).finding_of(inquiry)
    return finding and finding.category, len(rounds)


def another_result(is_new):
    return [exchange(GIVEN, 1), exchange(RETURNED, 3 if is_new else 2)]


def another_input(is_new):
    return [exchange(GIVEN, 5 if is_new else 1), exchange(RETURNED, 10 if is_new else 2)]


def test_a_difference_that_goes_with_a_steady_clock_takes_one_round():
    assert judged(lambda is_new: [exchange(RETURNED, 2)]) == (None, 1)


def test_a_steady_difference_blocks_after_three():
    assert judged(another_result) == ("introduced", 3)


@pytest.mark.parametrize("seed", range(20))
def test_a_random_value_blocks_only_if_the_sides_lie_well_apart(seed):
    draw = random.Random(seed).random

    assert judged(lambda is_new: [exchange(RETURNED, draw())])[0] is None
    assert judged(lambda is_new: [exchange(RETURNED, draw() + 50 * is_new)]) == ("introduced", 10)


@pytest.mark.parametrize(
    ("edit", "edits_code", "category"),
    [(EditOfATest(changes_inputs=True), True, None), (None, False, None), (None, True, "unknown")],
)
def test_a_result_of_other_inputs_never_blocks(edit, edits_code, category):
    assert judged(another_input, edit, edits_code)[0] == category


def test_an_input_that_differs_only_afterwards_excuses_nothing():
    assert judged(lambda is_new: another_result(is_new) + another_input(is_new))[0] == "introduced"


def test_an_edited_test_that_writes_its_inputs_to_a_file_leaves_no_answer():
    edit = EditOfATest(changes_inputs=True, may_have_hidden_inputs=True)

    assert judged(another_result, edit)[0] == "unknown"


@pytest.mark.parametrize(("modes", "category"), [([RerunMode.WHOLE_SUITE], "introduced"), ([], "unknown")])
def test_a_test_that_stops_early_is_run_in_other_ways(modes, category):
    assert judged(another_result, modes=modes)[0] == category


@pytest.mark.parametrize(
    ("old", "new", "may_be_chance"),
    [
        (0.69, 0.72, True),
        (0.02, 0.69, False),
        (0.69, float("nan"), False),
        (5, 4, False),
        ({"": [LAYOUT, "the shape (8,)"]}, {"": [LAYOUT, "the shape (8, 1)"]}, False),
    ],
)
def test_after_a_frameworks_draw_only_a_gross_difference_is_worth_reruns(old, new, may_be_chance):
    runs = [[SuiteValues([exchange(RETURNED, value, follows_a_draw=True)])] for value in (old, new)]

    (difference,) = compare_results(*runs, TOLERANCE, NO_EDIT).differences

    assert difference.may_be_chance_alone == may_be_chance


def test_the_calls_of_a_library_are_compared_only_if_it_makes_as_many():
    old = SuiteValues([exchange(RETURNED, 1, is_direct=False)])
    new = SuiteValues([exchange(RETURNED, value, is_direct=False) for value in (0, 1)])

    assert compare_results([old], [new], TOLERANCE, NO_EDIT).differences == []
