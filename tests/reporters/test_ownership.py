"""No command replaces a file that this program did not write."""

import shutil

import pytest

from harness.reporters.ownership import is_ours
from tests.support.projects import PYTHON, ROOT

GATE = f"gate --from r.txt --upgrade lib==2 --python {PYTHON}"
BISECT = "bisect one --package lib --good 1 --bad 2"


@pytest.fixture
def ready(project, index):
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
def test_a_users_file_is_kept_and_out_is_named(ready, command, name):
    own = ready.write(f"reports/{name}", '{"format": "csv", "accuracy": 0.93}')

    run = ready.repro(*command.split())

    assert (run.code, own.read_text()) == (2, '{"format": "csv", "accuracy": 0.93}')
    assert f"has {name}, which this program did not write" in run.output
    assert "--out" in run.output


@pytest.mark.slow
def test_commands_replace_their_own_and_each_others_reports_but_not_one_that_was_written_over(ready):
    ready.write("reports/notes.md", "mine")
    for command in (GATE, "run", "plan", GATE, "report reports", "run", "plan", BISECT, BISECT, GATE):
        assert ready.repro(*command.split()).code != 2
    summary = ready.write("reports/summary.md", "# My results\n")

    assert (ready.repro(*GATE.split()).code, summary.read_text()) == (2, "# My results\n")


def test_files_of_earlier_releases_are_ours():
    stored = [*ROOT.glob("tests/stored/*/results.json"), *ROOT.glob("tests/stored/*/plan/plan.json")]

    assert [is_ours(path) for path in stored] == [True, True]


def test_a_gate_replaces_the_reports_of_an_earlier_releases_gate(ready):
    shutil.copytree(ROOT / "tests/stored/gate-first-release", ready.root / "reports")
    ready.write("app.py", "import lib")

    run = ready.repro(*GATE.split(), "--reuse")

    assert (run.code, "+lib==2" in (run.out / "upgrade.patch").read_text()) == (0, True)
