"""The team's own pytest suite, across an upgrade of a real package that no case knows."""

import http.server
import re
import socket
import threading

import pytest

from tests.support.projects import PYTHON, file_texts

pytestmark = pytest.mark.slow

UPGRADE = [
    "gate",
    "--from",
    "requirements.txt",
    "--upgrade",
    "idna==3.7",
    "--python",
    PYTHON,
    "--tests",
    "tests",
]


@pytest.fixture
def team(project):
    project.write("requirements.txt", "idna==3.4\n")
    project.write("src/own/__init__.py", "import idna\nNEW = idna.__version__ != '3.4'\n")
    project.write("pytest.ini", "[pytest]\naddopts = -x\n")
    return project


def test_each_test_is_compared_with_itself(team, backend):
    team.write("data.txt", "here")
    team.write(
        "tests/test_a.py",
        """
        import pytest
        from own import NEW

        def test_always_fails(): assert False
        def test_reads_its_folder(): assert open("data.txt").read() == "here"
        def test_mended(): assert NEW
        def test_left_out(): assert not NEW

        class TestGroup:
            @pytest.mark.parametrize("word", ["a.b::c"])
            def test_broken(self, word): assert not NEW, "it moved"

        @pytest.mark.skipif(NEW, reason="too new")
        def test_now_skipped(): pass

        if not NEW:
            def test_now_gone(): pass
        """,
    )
    team.write("tests/test_b.py", "from own import NEW\nif NEW: import removed\ndef test_b(): pass\n")
    before = file_texts(team.root)

    run = team.repro(*UPGRADE, "--backend", backend, "--", "-k", "not left_out")

    assert run.code == 1
    assert {one["name"]: one["after"] for one in run.gate["introduced"]} == {
        "tests/test_a.py::TestGroup::test_broken[a.b::c]": "failed",
        "tests/test_a.py::test_now_skipped": "skipped",
        "tests/test_a.py::test_now_gone": "gone",
        "tests/test_b.py::test_b": "gone",
        "tests/test_b.py": "failed",
        "removed": "gone",
    }
    causes = {one["reason"]: one["findings"] for one in run.gate["causes"]}
    assert sorted(causes["removed is no longer installed"]) == [
        "removed",
        "tests/test_b.py",
        "tests/test_b.py::test_b",
    ]
    assert run.finding_names("fixed") == ["tests/test_a.py::test_mended"]
    assert run.finding_names("remaining") == ["tests/test_a.py::test_always_fails"]
    assert "tests/test_a.py::test_reads_its_folder" in run.finding_names("unchanged")
    assert any(note.startswith("Added for your tests:") and "pytest" in note for note in run.gate["notes"])
    assert {
        name: text for name, text in file_texts(team.root).items() if not name.startswith("reports")
    } == before


def test_a_failure_that_passes_its_rerun_and_a_module_that_never_collects_are_unknown(team):
    # A rerun sees no file of the first run, so what fails only once is a server that takes one connection.
    server = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=lambda: (server.accept(), server.close()), daemon=True).start()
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

    run = team.repro(*UPGRADE, "--network")

    assert (run.code, sorted(run.finding_names("unknown"))) == (
        3,
        ["tests/test_a.py::test_flaky", "tests/test_b.py"],
    )


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("os.kill(os.getpid(), 11)", "during tests/test_a.py::test_a, killed by SIGSEGV"),
        ("os._exit(0)", "during tests/test_a.py::test_a, exit 0"),
        ("atexit.register(os.abort)", "killed by SIGABRT"),
    ],
)
def test_a_crash_on_the_new_side_alone_blocks(team, fault, said):
    team.write(
        "tests/test_a.py", f"import atexit, os\nfrom own import NEW\ndef test_a():\n    if NEW: {fault}\n"
    )

    run = team.repro(*UPGRADE)

    assert run.code == 1
    assert next(one["reason"] for one in run.gate["introduced"] if one["name"] == "pytest").startswith(said)


def test_a_suite_that_passes_nothing_in_its_time_on_the_old_side_is_inconclusive(team):
    team.write("tests/test_a.py", "import time\ndef test_a(): time.sleep(60)\n")

    run = team.repro(*UPGRADE, "--timeout", "1")

    assert (run.code, run.gate["sentence"]) == (3, "Inconclusive: no test passed on the old side.")
    assert "stopped at its time limit" in run.output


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
        closed = team.repro(*UPGRADE, TOKEN="hunter2hunter2").gate["unknown"]
        opened = team.repro(*UPGRADE, "--network", "--env", "TOKEN", TOKEN="hunter2hunter2")

    assert [re.search(r"--network|--env TOKEN", one["reason"])[0] for one in closed] == [
        "--network",
        "--env TOKEN",
    ]
    assert opened.finding_names("remaining") == ["tests/test_a.py::test_leak"]
    assert "hunter2hunter2" not in opened.output + str(file_texts(opened.out))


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

    run = team.repro(*UPGRADE)

    assert (run.code, run.finding_names("skipped")) == (0, ["tests/test_a.py::test_skips"])
    assert run.gate["sentence"].endswith("; 2 tests fail on both sides; 1 test is skipped on both sides.")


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

    run = team.repro(*UPGRADE)
    with_variable = team.repro(
        *UPGRADE, "--accept", "*another*", "--", "-k", "passes or variable", DATABASE="x"
    )

    assert (run.code, with_variable.code, with_variable.finding_names("unknown")) == (
        3,
        3,
        ["tests/test_a.py::test_variable"],
    )
    doubts = {
        "another_line": "another error",
        "another_type": "another error",
        "another_message": "another error",
    }
    doubts |= {
        "module": "--with",
        "plugin": "--with",
        "command": "file or command",
        "file": "file or command",
    }
    assert all(
        re.search(rf"\? tests/test_a.py::test_{name} .*\n.*{said}", run.output)
        for name, said in doubts.items()
    )
    assert "there is no answer for 7 tests; 1 test fails on both sides" in run.output


def test_pytests_own_exit_code_counts_and_the_teams_reports_are_written(team):
    team.write("src/own/__init__.py", "import idna\nif idna.__version__ == '3.4':\n    old = True\n")
    team.write(
        "pytest.ini",
        "[pytest]\naddopts = --cov=own --cov-fail-under=100 --cov-report=xml --junitxml=own.xml\n",
    )
    team.write("tests/test_a.py", "def test_a(): import own\n")

    run = team.repro(*UPGRADE, "--with", "pytest-cov")

    assert (run.code, run.finding_names("introduced"), run.gate["written"]) == (
        1,
        ["pytest"],
        [".coverage", "coverage.xml", "own.xml"],
    )
    assert "Required test coverage of 100% not reached" in run.gate["introduced"][0]["reason"]
    assert 'line-rate="0.6667"' in (run.out / "written/coverage.xml").read_text()


def test_a_suite_that_leaves_early_with_exit_0_is_no_pass(team):
    team.write(
        "tests/test_a.py",
        "import pytest\ndef test_a(): pass\ndef test_b(): pytest.exit('', 0)\ndef test_c(): pass",
    )

    assert team.repro(*UPGRADE).code == 3


def test_a_test_whose_id_changes_is_still_compared_with_itself(team):
    team.write(
        "tests/test_a.py",
        """
        import uuid, idna, pytest
        from own import NEW
        @pytest.mark.parametrize("x", [idna.__version__, str(uuid.uuid4())])
        def test_sound(x): pass
        @pytest.mark.parametrize("x", [f"a{idna.__version__}", f"b{idna.__version__}"])
        def test_broken(x): assert x[0] == "a" or not NEW
        """,
    )

    run = team.repro(*UPGRADE)

    assert (run.finding_names("introduced"), run.finding_names("unknown")) == (
        ["tests/test_a.py::test_broken[b3.4]"],
        [],
    )
    assert "--test=tests/test_a.py::test_broken " in run.gate["introduced"][0]["bisect"]


@pytest.mark.parametrize("listed", ["", "pytest"])
def test_the_pytest_that_is_added_reads_the_teams_settings(team, listed):
    (team.root / "pytest.ini").unlink()
    team.write("requirements.txt", f"idna==3.4\n{listed}\n")
    team.write("pyproject.toml", '[tool.pytest]\npython_functions = ["test_*", "should_*"]\nstrict = true\n')
    team.write(
        "tests/test_a.py", "from own import NEW\ndef test_a(): pass\ndef should_stay(): assert not NEW\n"
    )

    assert team.repro(*UPGRADE).finding_names("introduced") == ["tests/test_a.py::should_stay"]


@pytest.mark.parametrize(("version", "options"), [("pytest==4.6.11", []), ("pytest-xdist", ["-n", "2"])])
def test_an_old_pytest_and_xdist_tell_the_same(team, version, options):
    team.write("tests/test_a.py", "from own import NEW\ndef test_a(): pass\ndef test_b(): assert not NEW\n")
    team.write("tests/test_b.py", "import pytest\npytest.importorskip('absent')\n")

    run = team.repro(*UPGRADE, "--python", "3.9", "--with", version, "--", *options)

    assert [run.finding_names(pile) for pile in ("introduced", "unknown", "skipped")] == [
        ["tests/test_a.py::test_b"],
        [],
        ["tests/test_b.py"],
    ]


def test_a_check_that_fails_on_both_sides_compared_nothing_unless_it_is_accepted(team):
    gate = [*UPGRADE[:-2], "--check", "pyhton -V", "--check", "sleep 9", "--timeout", "1"]

    assert (team.repro(*gate).code, team.repro(*gate, "--accept", "pyhton*", "--accept", "sleep 9").code) == (
        3,
        0,
    )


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
    options = [
        *(f"--env={name}" for name in secrets),
        "--env=API_KEY=FAKEliteral",
        "--check",
        "echo FAKEliteral",
    ]

    run = team.repro(*UPGRADE, *options, "--", "-k", "not FAKEliteral", **secrets)

    assert len(run.finding_names("introduced")) == 4
    assert "FAKE" not in run.output + str(file_texts(run.out))


def test_a_test_that_already_fails_hides_no_other_failure(team):
    plugin = "def pytest_runtest_teardown(item): item.session.testsfailed += NEW"
    team.write("tests/conftest.py", f"from own import NEW\n{plugin}")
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

    assert team.repro(*UPGRADE).finding_names("unknown") == ["tests/test_a.py::test_parts", "pytest"]


def test_a_skip_counts_against_a_variable_only_where_that_decides_it(team):
    fixture = "def db():\n    if not os.getenv('DB'): pytest.skip('none')"
    team.write("tests/conftest.py", f"import os, pytest\n@pytest.fixture\n{fixture}")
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

    run = team.repro(*UPGRADE, DB="x", TERM="xterm")

    assert (run.finding_names("unknown"), run.finding_names("skipped")) == (
        ["tests/test_a.py::test_needs_it"],
        ["tests/test_a.py::test_elsewhere"],
    )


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

    run = team.repro(*UPGRADE, "--jobs", jobs, "--", "-s")

    times = re.findall(r"ran from (\S+) to (\S+)", "".join(file_texts(run.out / "logs").values()))
    (_, first_end), (second_start, _) = sorted((float(start), float(end)) for start, end in times)
    assert (run.code, second_start < first_end) == (0, overlap)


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
    sound = team.repro(*UPGRADE, "--jobs", 2)
    team.write("tests/test_a.py", f"{suite}            assert not NEW")
    broken = team.repro(*UPGRADE, "--jobs", 2)

    assert (sound.code, sound.gate["unknown"], sound.gate["fixed"]) == (0, [], [])
    assert (broken.code, broken.finding_names("introduced")) == (
        1,
        ["tests/test_a.py::test_has_a_file_to_itself"],
    )
