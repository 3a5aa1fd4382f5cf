"""A blocked gate tells its verdict first. The search that follows has a limit, and can be stopped."""

import signal

import pytest

from tests.support.projects import PYTHON, run_pasted

pytestmark = pytest.mark.slow

GATE = ["gate", "--from", "requirements.txt", "--python", PYTHON, "--script", "main.py"]
UPGRADE = ["--upgrade", "first==2", "--upgrade", "second==2"]
# Only the trials for blame mix the versions, and they wait for as long as the file `slow` is there.
PROGRAM = """\
import os, time
import first, second
if first.VERSION != second.VERSION and os.path.exists("slow"):
    time.sleep(600)
print(1 / (2 - second.VERSION))
"""
OPEN_QUESTIONS = [
    "which package is to blame, and how to hold it back",
    "whether the upgrade passes with a workaround",
]


@pytest.fixture
def team(project, index):
    for name in ("first", "second"):
        for version in (1, 2):
            index.wheel(name, str(version), code=f"VERSION = {version}")
    project.write("requirements.txt", "first==1\nsecond==1\n")
    project.write("main.py", PROGRAM)
    project.write("slow", "")
    return project


def read_until(process, words):
    """Return what the process prints, up to the line with these words."""
    printed = ""
    while words not in printed:
        line = process.stdout.readline()
        assert line, printed
        printed += line
    return printed


def test_the_verdict_and_its_lines_come_before_the_search_and_ctrl_c_loses_neither(team):
    process = team.start(*GATE, *UPGRADE)
    early = read_until(process, "looking for the package to blame")
    written_early = (team.root / "reports/gate.json").read_text()
    process.send_signal(signal.SIGINT)
    run = team.finish(process)

    assert "Blocked: the upgrade breaks 1 script.\n  main.py:5  print(1 / (2 - second.VERSION))\n" in early
    assert '"verdict": "blocked"' in written_early
    assert (run.code, run.gate["verdict"], run.gate["problems"]) == (130, "blocked", [])
    assert [(cause["used_at"], cause["proved"]) for cause in run.gate["causes"]] == [(["main.py:5"], False)]
    assert run.gate["left_out"] == OPEN_QUESTIONS


def test_a_search_that_outlasts_the_verdict_is_stopped_and_its_command_goes_on(team):
    run = team.repro(*GATE, *UPGRADE)

    assert "Looking for blame and remedies for up to" in run.output
    assert (run.code, run.gate["left_out"]) == (1, OPEN_QUESTIONS)
    assert f"Not looked into\n  {OPEN_QUESTIONS[0]}\n" in run.output

    (team.root / "slow").unlink()
    explained = run_pasted(team, run.gate["explain"])

    assert explained.returncode == 1
    assert "second 1 → 2 breaks 1 script" in explained.stdout
    assert "perhaps" not in explained.stdout
    assert "Not looked into" not in explained.stdout
    assert "for up to" not in explained.stderr
