"""How the recorder's lines become the results of a run of pytest, and each result an observation."""

import json
from dataclasses import replace

import pytest

from harness.probes.tests.events import PytestEvent, observation_of, read_pytest_run

FAILED = PytestEvent(
    "test",
    "t.py::test",
    "failed",
    when="call",
    message="ValueError: wrong total",
    kind="ValueError",
    raised_in="t.py",
    raised_at=3,
)


def lines_of(*events):
    return [json.dumps(event) + "\n" for event in events]


def result(name, outcome="passed", **fields):
    return {"event": "test", "name": name, "outcome": outcome, **fields}


def observed(failures=1, **changes):
    """Return the observation of FAILED with these changes. The secret `tiger5` is masked."""
    event = replace(FAILED, **changes)
    return observation_of(event, failures, "tests.log", lambda text: text.replace("tiger5", "****"))


def test_a_finished_run_has_its_results_in_the_order_of_collection():
    lines = lines_of(
        {"event": "start", "root": ".."},
        {"event": "collected", "count": 2},
        result("second", position=1),
        result("first", position=0),
        {"event": "finish", "count": 5},
    )

    run = read_pytest_run(lines)

    assert (run.started, run.root, run.not_run, run.counted_by_pytest) == (True, "..", 0, 5)
    assert list(run.results) == ["first", "second"]
    assert not read_pytest_run([]).started


def test_a_crash_loses_only_the_line_that_it_cut_off():
    lines = lines_of(
        {"event": "module", "name": "broken.py", "outcome": "failed"},
        {"event": "collected", "count": 3},
        result("first"),
        {"event": "running", "name": "second"},
    )

    run = read_pytest_run([*lines, '{"event": "test", "na'])

    assert (list(run.results), run.running, run.not_run) == (["broken.py", "first"], "second", 2)


@pytest.mark.parametrize(
    ("outcomes", "deciding", "failures"),
    [
        (["passed", "failed"], 1, 1),
        (["failed", "failed", "passed"], 0, 2),
        (["passed", "skipped"], 1, 0),
        (["skipped", "failed"], 1, 1),
        (["rerun", "passed"], 1, 0),
    ],
)
def test_the_first_of_a_tests_worst_events_decides_and_each_failure_is_counted(outcomes, deciding, failures):
    events = [result("test", outcome, message=str(index)) for index, outcome in enumerate(outcomes)]

    run = read_pytest_run(lines_of(*events))

    assert (run.results["test"].message, run.failures["test"]) == (str(deciding), failures)


@pytest.mark.parametrize(
    ("changes", "state", "reason"),
    [
        ({"outcome": "passed"}, "passed", ""),
        ({"outcome": "skipped", "text": "Skipped: too new"}, "skipped", "skipped: too new"),
        ({}, "failed", "ValueError: wrong total"),
        ({"when": "setup"}, "failed", 'failed on setup with "ValueError: wrong total"'),
        ({"message": "", "text": "E   KeyError: 'a'\nt.py:3: OSError: quoted"}, "failed", "KeyError: 'a'"),
        ({"message": ""}, "failed", "failed"),
    ],
)
def test_an_observation_says_how_the_test_went(changes, state, reason):
    observation = observed(**changes)

    assert (observation.state, observation.reason, observation.log) == (state, reason, "tests.log")
    assert not observation.hides


def test_the_error_is_what_the_test_raised_and_not_the_words_around_it():
    assert observed(when="teardown").error == observed().error


def test_a_module_that_cannot_be_collected_hides_its_tests_and_names_what_is_missing():
    error = "ModuleNotFoundError: No module named 'lost'"

    observation = observed(
        event="module", message="", text=f"t.py:1: in <module>\n    import lost\nE   {error}"
    )

    assert (observation.reason, observation.hides) == (f"cannot be collected: {error}", True)
    assert (observation.error.text, observation.error.missing) == (error, "lost")


def test_a_failed_check_is_told_by_pytests_own_first_line():
    text = "    assert find() == 'a'\nE\nE   assert '/cache/site-packages/lib/b.py' == 'a'\nE     - a"

    error = observed(message="AssertionError", text=text).error

    assert (error.text, error.says_why) == ("assert 'lib/b.py' == 'a'", False)


@pytest.mark.parametrize("changes", [{}, {"message": ""}, {"outcome": "skipped"}, {"event": "module"}])
def test_no_part_of_an_observation_has_a_secret(changes):
    error = "ValueError: bad login tiger5, exit status 1"
    fields = {"message": error, "text": f"E   {error}", "stderr": error} | changes

    assert "****" in repr(observed(**fields))
    assert "tiger" not in repr(observed(**fields))


@pytest.mark.parametrize(
    ("old_message", "new_message"),
    [
        ("<object at 0x7f3a> after 0.25 s", "<object at 0x55be> after 1e-05 s"),
        ("no file '/tmp/abc/rows.csv'", "no file '/tmp/xyz/rows.csv'"),
        ("assert 1.5 == -2", "assert np.float32(1.5) == 2"),
        ("wrong total\nthe old details", "wrong total\nthe new details"),
    ],
)
def test_what_differs_from_run_to_run_makes_no_other_failure(old_message, new_message):
    assert observed(message=old_message).failure == observed(message=new_message).failure


@pytest.mark.parametrize(
    "changes",
    [{"kind": "KeyError"}, {"raised_at": 4}, {"message": "ValueError: it is gone"}, {"failures": 2}],
    ids=str,
)
def test_another_exception_line_message_or_number_of_failures_is_another_failure(changes):
    assert observed(**changes).failure != observed().failure


@pytest.mark.parametrize(("message", "differ"), [("returned non-zero exit status 1", True), ("wrong", False)])
def test_what_a_test_printed_tells_failures_apart_only_where_a_command_failed(message, differ):
    old = observed(message=message, stderr="KeyError: 'old'")
    new = observed(message=message, stderr="ImportError: new")

    assert (old.failure != new.failure) == differ


def test_the_evidence_leaves_out_the_source_that_pytest_quotes():
    text = "    open('quoted.csv')\nE   OSError: raised"

    evidence = replace(FAILED, text=text, causes="KeyError: its cause").evidence()

    assert evidence.splitlines() == [FAILED.message, "KeyError: its cause", "E   OSError: raised"]
    assert "quoted.csv" in replace(FAILED, outcome="skipped", text=text).evidence()
