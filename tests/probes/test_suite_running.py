"""How a team's suite is run: its network and variables, its secrets, and both sides at once."""

import http.server
import re

import pytest

from tests.support.projects import file_texts
from tests.support.suite_team import GATE_WITH_TESTS, write_suite_team

pytestmark = pytest.mark.slow


@pytest.fixture
def team(project):
    return write_suite_team(project)


def test_the_network_and_variables_come_on_request_alone(team, isolation):
    server = http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
    team.write(
        "tests/test_a.py",
        f"""
        import os, socket
        def test_network(): socket.create_connection(("127.0.0.1", {server.server_port})).close()
        def test_variable(): os.environ["TOKEN"]
        def test_leak(): assert not os.environ.get("TOKEN")
        """,
    )

    with server:
        doubts = team.repro(*GATE_WITH_TESTS, TOKEN="hunter2hunter2").gate["unknown"]
        on_request = team.repro(*GATE_WITH_TESTS, "--network", "--env", "TOKEN", TOKEN="hunter2hunter2")

    advised = [re.search(r"--network|--env TOKEN", doubt["reason"])[0] for doubt in doubts]
    assert advised == ["--network", "--env TOKEN"]
    assert on_request.finding_names("remaining") == ["tests/test_a.py::test_leak"]
    assert "hunter2hunter2" not in on_request.output + str(file_texts(on_request.out))


def test_secrets_reach_no_report_however_they_are_printed(team):
    team.write(
        "tests/test_a.py",
        """
        import os, pytest
        from own import NEW
        @pytest.mark.parametrize("url", [os.environ["DB"], os.environ["DB"] + "2"])
        def test_in_its_id(url): assert not NEW
        def test_on_several_lines(): assert not NEW, print(os.environ["PEM"]) or repr(os.environ["PEM"])
        def test_cut_short():
            value = os.environ["LONG"]
            assert not NEW or value == "x"
        """,
    )
    secrets = {
        "DB": "db://app:FAKEpass@db",
        "PEM": "-----\nFAKEline1aaa\n-----",
        "LONG": "FAKE" + "0123456789" * 9,
    }
    options = [f"--env={name}" for name in secrets]
    options += ["--env=API_KEY=FAKEliteral", "--check", "echo FAKEliteral"]

    run = team.repro(*GATE_WITH_TESTS, *options, "--", "-k", "not FAKEliteral", **secrets)

    assert len(run.finding_names("introduced")) == 4
    assert "FAKE" not in run.output + str(file_texts(run.out))


@pytest.mark.parametrize(("jobs", "overlap"), [(2, True), (1, False)])
def test_both_sides_run_at_once_unless_there_is_one_job(team, isolation, jobs, overlap):
    team.write(
        "tests/test_a.py",
        """
        import time

        def test_takes_a_while():
            start = time.time()
            time.sleep(4)
            print("ran from", start, "to", time.time())
        """,
    )

    run = team.repro(*GATE_WITH_TESTS, "--jobs", jobs, "--", "-s")

    logs = "".join(file_texts(run.out / "logs").values())
    times = re.findall(r"ran from (\S+) to (\S+)", logs)
    (_, first_end), (second_start, _) = sorted((float(start), float(end)) for start, end in times)
    assert run.code == 0
    assert (second_start < first_end) == overlap


def test_a_suite_that_cannot_run_beside_itself_gets_the_verdict_of_running_alone(team, tmp_path, isolation):
    suite = f"""
        import fcntl, time
        from own import NEW

        def test_has_a_file_to_itself():
            with open({str(tmp_path / "lock")!r}, "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                time.sleep(2)
    """
    team.write("tests/test_a.py", suite)

    sound = team.repro(*GATE_WITH_TESTS, "--jobs", 2)

    assert (sound.code, sound.gate["unknown"], sound.gate["fixed"]) == (0, [], [])

    team.write("tests/test_a.py", f"{suite}            assert not NEW")
    broken = team.repro(*GATE_WITH_TESTS, "--jobs", 2)

    assert broken.code == 1
    assert broken.finding_names("introduced") == ["tests/test_a.py::test_has_a_file_to_itself"]
