"""What a team's suite leaves without an answer: flaky tests, old failures, and gaps in the set-up."""

import re
import socket
import threading

import pytest

from tests.support.suite_team import GATE, GATE_WITH_TESTS, write_suite_team

pytestmark = pytest.mark.slow


@pytest.fixture
def team(project):
    return write_suite_team(project)


def test_a_failure_that_passes_its_rerun_and_a_module_that_never_collects_are_unknown(team):
    # A rerun sees no file of the first run, so what fails only once is a server that takes one connection.
    server = socket.create_server(("127.0.0.1", 0))

    def take_one_connection():
        with server:
            server.accept()

    threading.Thread(target=take_one_connection, daemon=True).start()
    team.write(
        "tests/test_a.py",
        f"""
        import socket
        from own import NEW

        def test_flaky():
            assert not NEW or socket.socket().connect_ex({server.getsockname()}) != 0
        """,
    )
    team.write("tests/test_b.py", "raise KeyError")

    run = team.repro(*GATE_WITH_TESTS, "--network")

    assert run.code == 3
    assert sorted(run.finding_names("unknown")) == ["tests/test_a.py::test_flaky", "tests/test_b.py"]


def test_a_suite_that_passes_nothing_in_its_time_on_the_old_side_is_inconclusive(team):
    team.write("tests/test_a.py", "import time\ndef test_a(): time.sleep(60)\n")

    run = team.repro(*GATE_WITH_TESTS, "--timeout", "1")

    assert (run.code, run.gate["sentence"]) == (3, "Inconclusive: no test passed on the old side.")
    assert "stopped at its time limit" in run.output


def test_what_fails_or_is_skipped_on_both_sides_is_counted_and_random_words_are_no_other_error(team):
    team.write(
        "tests/test_a.py",
        """
        import random, string, pytest
        def test_passes(): pass
        def test_fails(tmp_path): raise ValueError(f"{object()} in {tmp_path} after {random.random()} s")
        def test_says_anything(): raise KeyError("".join(random.choices(string.ascii_uppercase, k=20)))
        def test_skips(): pytest.importorskip("absent")
        """,
    )

    run = team.repro(*GATE_WITH_TESTS)

    assert (run.code, run.finding_names("skipped")) == (0, ["tests/test_a.py::test_skips"])
    asides = "2 tests fail on both sides.\n1 test is skipped on both sides."
    assert f"{run.gate['sentence']}\n{asides}\n\n" in run.output


def test_another_error_or_something_that_the_set_up_lacks_is_unknown(team):
    team.write(
        "tests/test_a.py",
        """
        import os, subprocess, pytest
        from own import NEW
        def test_passes(): pass
        def test_another_line():
            assert not NEW
            assert NEW
        def test_another_type(): raise (TypeError if NEW else KeyError)("same")
        def test_another_message(): raise ValueError("it is gone" if NEW else "it is wrong")
        def test_module(): import absent
        def test_plugin(mocker): pass
        def test_command(): subprocess.run("absent-tool", shell=True, check=True)
        def test_file(): open("absent.csv")
        @pytest.mark.skipif("DATABASE" not in os.environ, reason="none")
        def test_variable(): pass
        """,
    )
    team.write("tests/test_b.py", "def test_b(): assert False")

    run = team.repro(*GATE_WITH_TESTS)

    assert run.code == 3
    doubts = {
        "another_line": "another error",
        "another_type": "another error",
        "another_message": "another error",
        "module": "--with",
        "plugin": "--with",
        "command": "file or command",
        "file": "file or command",
    }
    for name, doubt in doubts.items():
        assert re.search(rf"\? tests/test_a.py::test_{name} .*\n.*{doubt}", run.output)
    assert "there is no answer for 7 tests.\n1 test fails on both sides.\n" in run.output

    selection = ["-k", "passes or variable"]
    with_variable = team.repro(*GATE_WITH_TESTS, "--accept", "*another*", "--", *selection, DATABASE="x")

    assert with_variable.code == 3
    assert with_variable.finding_names("unknown") == ["tests/test_a.py::test_variable"]


def test_a_suite_that_leaves_early_with_exit_0_is_no_pass(team):
    team.write(
        "tests/test_a.py",
        "import pytest\ndef test_a(): pass\ndef test_b(): pytest.exit('', 0)\ndef test_c(): pass",
    )

    assert team.repro(*GATE_WITH_TESTS).code == 3


def test_a_check_that_fails_on_both_sides_compared_nothing_unless_it_is_accepted(team):
    gate = [*GATE, "--check", "pyhton -V", "--check", "sleep 9", "--timeout", "1"]

    assert team.repro(*gate).code == 3
    assert team.repro(*gate, "--accept", "pyhton*", "--accept", "sleep 9").code == 0


def test_a_test_that_already_fails_hides_no_other_failure(team):
    team.write(
        "tests/conftest.py",
        """
        from own import NEW
        def pytest_runtest_teardown(item):
            if NEW: item.session.testsfailed += 1
        """,
    )
    team.write(
        "tests/test_a.py",
        """
        from own import NEW
        def test_passes(): pass
        def test_parts(subtests):
            for sound in (False, not NEW):
                with subtests.test(): assert sound
        """,
    )

    assert team.repro(*GATE_WITH_TESTS).finding_names("unknown") == ["tests/test_a.py::test_parts", "pytest"]


def test_a_skip_counts_against_a_variable_only_where_that_decides_it(team):
    team.write(
        "tests/conftest.py",
        """
        import os, pytest
        @pytest.fixture
        def db():
            if not os.getenv('DB'): pytest.skip('none')
        """,
    )
    team.write(
        "tests/test_a.py",
        """
        import os, pytest
        WIDE = os.environ.get("TERM")
        def test_passes(): os.environ.get("DB")
        def test_needs_it(db): pass
        @pytest.mark.skip("Windows only")
        def test_elsewhere(): pass
        """,
    )

    run = team.repro(*GATE_WITH_TESTS, DB="x", TERM="xterm")

    assert run.finding_names("unknown") == ["tests/test_a.py::test_needs_it"]
    assert run.finding_names("skipped") == ["tests/test_a.py::test_elsewhere"]
