"""Each test of a team's suite is compared with itself, under the team's own settings of pytest."""

import pytest

from tests.support.projects import file_texts
from tests.support.suite_team import GATE_WITH_TESTS, write_suite_team

pytestmark = pytest.mark.slow


@pytest.fixture
def team(project):
    return write_suite_team(project)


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

    run = team.repro(*GATE_WITH_TESTS, "--backend", backend, "--", "-k", "not left_out")

    assert run.code == 1
    assert {finding["name"]: finding["after"] for finding in run.gate["introduced"]} == {
        "tests/test_a.py::TestGroup::test_broken[a.b::c]": "failed",
        "tests/test_a.py::test_now_skipped": "skipped",
        "tests/test_a.py::test_now_gone": "gone",
        "tests/test_b.py::test_b": "gone",
        "tests/test_b.py": "failed",
        "removed": "gone",
    }
    findings_by_cause = {cause["reason"]: cause["findings"] for cause in run.gate["causes"]}
    assert sorted(findings_by_cause["removed is no longer installed"]) == [
        "removed",
        "tests/test_b.py",
        "tests/test_b.py::test_b",
    ]
    assert run.finding_names("fixed") == ["tests/test_a.py::test_mended"]
    assert run.finding_names("remaining") == ["tests/test_a.py::test_always_fails"]
    assert "tests/test_a.py::test_reads_its_folder" in run.finding_names("unchanged")
    assert any(note.startswith("Added for your tests:") and "pytest" in note for note in run.gate["notes"])
    after = {name: text for name, text in file_texts(team.root).items() if not name.startswith("reports")}
    assert after == before


@pytest.mark.parametrize(
    ("crash", "reason"),
    [
        ("os.kill(os.getpid(), 11)", "during tests/test_a.py::test_a, killed by SIGSEGV"),
        ("os._exit(0)", "during tests/test_a.py::test_a, exit 0"),
        ("atexit.register(os.abort)", "killed by SIGABRT"),
    ],
)
def test_a_crash_on_the_new_side_alone_blocks(team, crash, reason):
    team.write(
        "tests/test_a.py",
        f"""
        import atexit, os
        from own import NEW
        def test_a():
            if NEW: {crash}
        """,
    )

    run = team.repro(*GATE_WITH_TESTS)

    assert run.code == 1
    reasons = {finding["name"]: finding["reason"] for finding in run.gate["introduced"]}
    assert reasons["pytest"].startswith(reason)


def test_pytests_own_exit_code_counts_and_the_teams_reports_are_written(team):
    team.write("src/own/__init__.py", "import idna\nif idna.__version__ == '3.4':\n    old = True\n")
    team.write(
        "pytest.ini",
        "[pytest]\naddopts = --cov=own --cov-fail-under=100 --cov-report=xml --junitxml=own.xml\n",
    )
    team.write("tests/test_a.py", "def test_a(): import own\n")

    run = team.repro(*GATE_WITH_TESTS, "--with", "pytest-cov")

    assert (run.code, run.finding_names("introduced")) == (1, ["pytest"])
    assert run.gate["written"] == [".coverage", "coverage.xml", "own.xml"]
    assert "Required test coverage of 100% not reached" in run.gate["introduced"][0]["reason"]
    assert 'line-rate="0.6667"' in (run.out / "written/coverage.xml").read_text()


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

    run = team.repro(*GATE_WITH_TESTS)

    assert run.finding_names("introduced") == ["tests/test_a.py::test_broken[b3.4]"]
    assert run.finding_names("unknown") == []
    assert "--test=tests/test_a.py::test_broken " in run.gate["introduced"][0]["bisect"]


@pytest.mark.parametrize("own_pytest", ["", "pytest"])
def test_the_pytest_that_is_added_reads_the_teams_settings(team, own_pytest):
    (team.root / "pytest.ini").unlink()
    team.write("requirements.txt", f"idna==3.4\n{own_pytest}\n")
    team.write("pyproject.toml", '[tool.pytest]\npython_functions = ["test_*", "should_*"]\nstrict = true\n')
    team.write(
        "tests/test_a.py", "from own import NEW\ndef test_a(): pass\ndef should_stay(): assert not NEW\n"
    )

    assert team.repro(*GATE_WITH_TESTS).finding_names("introduced") == ["tests/test_a.py::should_stay"]


@pytest.mark.parametrize(("requirement", "options"), [("pytest==4.6.11", []), ("pytest-xdist", ["-n", "2"])])
def test_an_old_pytest_and_xdist_give_the_same_results(team, requirement, options):
    team.write("tests/test_a.py", "from own import NEW\ndef test_a(): pass\ndef test_b(): assert not NEW\n")
    team.write("tests/test_b.py", "import pytest\npytest.importorskip('absent')\n")

    run = team.repro(*GATE_WITH_TESTS, "--python", "3.9", "--with", requirement, "--", *options)

    assert run.finding_names("introduced") == ["tests/test_a.py::test_b"]
    assert run.finding_names("unknown") == []
    assert run.finding_names("skipped") == ["tests/test_b.py"]
