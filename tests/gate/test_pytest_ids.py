"""Which test of the new side is which of the old, and what is said of one that did not run."""

from pathlib import Path

import pytest

from harness.comparison.observation import Observation
from harness.probes.tests.ids import absent, paired_with_the_old, rebased, with_lasting_addresses

PASSED = Observation("passed")
UNCOLLECTED = Observation("failed", "ImportError: lost", "logs/tests.log", hides=True, address="there")


def states(observations):
    return {test_id: observation.state for test_id, observation in observations.items()}


@pytest.mark.parametrize(
    ("old_id", "new_id"),
    [
        ("t.py::test[3.4]", "t.py::test[3.7]"),
        ("t.py::test[a::b\nc]", "t.py::test[d]"),
        ("t.py::Suite::test_v3_4", "t.py::Suite::test_v3_10"),
        ("t.py::test_9f3a-1c", "t.py::test_07be-ff"),
    ],
)
def test_a_test_whose_id_holds_a_version_or_a_random_value_keeps_its_old_id(old_id, new_id):
    paired = paired_with_the_old({new_id: Observation("failed", address=new_id)}, {old_id: PASSED})

    # Neither id names it on both sides, so it has no address.
    assert paired == {old_id: Observation("failed")}


@pytest.mark.parametrize(
    ("old_id", "new_id"),
    [
        ("t.py::test_sum", "t.py::test_mean"),
        ("t1.py::test[1]", "t2.py::test[1]"),
        ("t.py", "t.py::[1]"),
    ],
)
def test_another_name_or_file_is_another_test(old_id, new_id):
    assert states(paired_with_the_old({new_id: PASSED}, {old_id: PASSED})) == {
        old_id: "gone",
        new_id: "passed",
    }


def test_changed_ids_are_paired_in_their_order_and_an_id_that_stayed_is_left_alone():
    old = dict.fromkeys(["t.py::t[same]", "t.py::t[a1]", "t.py::t[b1]"], PASSED)
    new_states = {"same": "skipped", "a2": "passed", "b2": "failed", "c2": "error"}
    new = {f"t.py::t[{value}]": Observation(state) for value, state in new_states.items()}

    assert states(paired_with_the_old(new, old)) == {
        "t.py::t[same]": "skipped",
        "t.py::t[a1]": "passed",
        "t.py::t[b1]": "failed",
        "t.py::t[c2]": "error",
    }


@pytest.mark.parametrize("holder", ["tests/unit/t.py", "tests/unit", "tests", "tests/unit/t.py::Suite"])
def test_a_test_that_was_not_collected_is_gone_with_the_failure_of_what_holds_it(holder):
    observation = absent("tests/unit/t.py::Suite::test", {"tests/other.py": PASSED, holder: UNCOLLECTED})

    assert observation == Observation(
        "gone", f"{holder} was not collected: ImportError: lost", UNCOLLECTED.log
    )


@pytest.mark.parametrize(
    ("whole_run", "state", "reason"),
    [
        (Observation("failed", "killed", hides=True), "gone", "pytest did not finish: killed"),
        (Observation("error", "no room"), "error", "pytest did not finish: no room"),
        (Observation("failed", "too little coverage"), "gone", "it is gone"),
    ],
)
def test_a_run_that_did_not_finish_explains_the_tests_that_it_never_reached(whole_run, state, reason):
    observation = absent("t.py::test", {"pytest": whole_run})

    assert (observation.state, observation.reason) == (state, reason)


def test_a_test_that_is_simply_gone_has_the_runs_log_and_counts_where_the_run_itself_does_not():
    observations = {"t.py::other": Observation("passed", log="logs/tests.log")}

    test = absent("t.py::test", observations)

    assert (test.state, test.log, test.counts) == ("gone", "logs/tests.log", True)
    assert not absent("pytest", observations).counts


def test_a_test_is_addressed_without_its_parameters_unless_it_already_fails_with_some():
    old_states = {"sound[1]": "passed", "mixed[1]": "passed", "mixed[2]": "failed"}
    old = {
        f"t.py::{name}": Observation(state, address=f"a[b]/t.py::{name}")
        for name, state in old_states.items()
    }

    assert [observation.address for observation in with_lasting_addresses(old).values()] == [
        "a[b]/t.py::sound",
        "a[b]/t.py::mixed[1]",
        "a[b]/t.py::mixed[2]",
    ]


def test_only_the_file_of_an_id_is_moved_to_another_folder():
    assert rebased("tests/t.py::test[../a//b]", Path("/team/api"), Path("/team/web")) == (
        "../api/tests/t.py::test[../a//b]"
    )
