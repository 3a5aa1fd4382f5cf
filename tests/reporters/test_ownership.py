"""Tests that no command replaces a file that this program did not write."""

import shutil

import pytest

from harness.reporters.ownership import may_replace
from tests.support.projects import PYTHON, ROOT

GATE = f"gate --from r.txt --upgrade lib==2 --python {PYTHON}"
BISECT = "bisect one --package lib --good 1 --bad 2"


@pytest.fixture
def team(project, index):
    index.wheel("lib", "1")
    index.wheel("lib", "2")
    project.write("r.txt", "lib==1\n")
    project.case("one", dependencies=["lib==2"])
    return project


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("run", "results.json"),
        ("run", "index.html"),
        (f"report {ROOT / 'tests/stored/results-first-release'}", "junit.xml"),
        ("plan", "plan.json"),
        (BISECT, "bisect.json"),
        *((GATE, name) for name in ("summary.md", "gate.json", "new-pins.txt", "upgrade.patch")),
    ],
)
def test_a_users_file_is_kept_and_out_is_named(team, command, name):
    users_file = team.write(f"reports/{name}", '{"format": "csv", "accuracy": 0.93}')

    run = team.repro(*command.split())

    assert (run.code, users_file.read_text()) == (2, '{"format": "csv", "accuracy": 0.93}')
    assert f"has {name}, which this program did not write" in run.output
    assert "--out" in run.output


@pytest.mark.slow
def test_commands_replace_their_own_and_each_others_reports_but_not_one_that_was_written_over(team):
    team.write("reports/notes.md", "mine")
    for command in (GATE, "run", "plan", GATE, "report reports", "run", "plan", BISECT, BISECT, GATE):
        assert team.repro(*command.split()).code != 2
    summary = team.write("reports/summary.md", "# My results\n")

    assert (team.repro(*GATE.split()).code, summary.read_text()) == (2, "# My results\n")


def test_files_of_earlier_releases_are_ours():
    stored = [*ROOT.glob("tests/stored/*/results.json"), *ROOT.glob("tests/stored/*/plan/plan.json")]

    assert [may_replace(path) for path in stored] == [True, True]


def test_a_gate_replaces_the_reports_of_an_earlier_releases_gate(team):
    shutil.copytree(ROOT / "tests/stored/gate-first-release", team.root / "reports")
    team.write("app.py", "import lib")

    run = team.repro(*GATE.split(), "--reuse")

    assert run.code == 0
    assert "+lib==2" in (run.out / "upgrade.patch").read_text()
