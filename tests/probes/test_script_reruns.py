"""How many runs a program takes, and which of them are made at once."""

from dataclasses import dataclass, field
from pathlib import Path, PurePath
from types import SimpleNamespace

import pytest

from harness.comparison.prepared_side import Finished
from harness.comparison.values.recording import Recording, Stop
from harness.core.evidence import Ending
from harness.core.location import Location
from harness.probes.scripts.probe import KEPT_RUN
from harness.probes.scripts.running import ProgramRun, ProgramRuns, RunMode
from harness.probes.scripts.together import run_at_once
from tests.support.projects import PYTHON, commit

TIMEOUT = 100
MEMORY = 1000
RERUN = RunMode(attempt=1)


def ended(line=None, error=None, **ending):
    """Return a run that passed, or that failed at this line."""
    recording = Recording()
    if line:
        recording.stops.append(Stop(None, "ValueError", [Location(PurePath("main.py"), line)], 0))
    return ProgramRun(Finished(Ending(1 if line else 0, **ending), "log", Path(), error=error), recording)


@dataclass
class ScriptedRuns(ProgramRuns):
    """Gives the `outcomes` in their order, and notes for each whether it was to run alone."""

    outcomes: list = field(default_factory=list)
    were_alone: list = field(default_factory=list)

    def _clean_side(self):
        return SimpleNamespace(discard_workspace=lambda: None)

    def _make_run(self, side, mode, *, alone):
        self.were_alone.append(alone)
        return self.outcomes.pop(0)


def after_its_first_run(*outcomes, may_run_at_once=True):
    session = SimpleNamespace(
        may_run_both_sides_at_once=lambda: may_run_at_once,
        settings=SimpleNamespace(timeout=TIMEOUT),
        backend=SimpleNamespace(capacity=SimpleNamespace(memory=MEMORY)),
    )
    runs = ScriptedRuns(SimpleNamespace(session=session), None, "main.py", Path(), outcomes=list(outcomes))
    runs.run(RunMode())
    return runs


@pytest.mark.parametrize(
    ("in_company", "is_kept"),
    [
        pytest.param(ended(line=3), True, id="it fails as it did alone"),
        pytest.param(ended(), True, id="it passes"),
        pytest.param(ended(line=2), False, id="it fails elsewhere"),
        pytest.param(ended(limit="time"), False, id="it runs out of time"),
        pytest.param(ended(error="it was killed for memory"), False, id="it runs out of memory"),
    ],
)
def test_a_run_that_goes_wrong_in_a_new_way_beside_the_other_side_is_made_again_alone(in_company, is_kept):
    old = after_its_first_run(ended(), ended())
    new = after_its_first_run(ended(line=3), in_company, ended(line=3))

    run_at_once(old, new, RERUN, RERUN)

    assert (new.run(RERUN) is in_company) == is_kept
    assert new.were_alone == ([True, False] if is_kept else [True, False, True])
    assert old.were_alone == [True, False]


@pytest.mark.parametrize(
    ("first", "may_run_at_once"),
    [
        pytest.param(ended(seconds=TIMEOUT / 3), True, id="near the time limit"),
        pytest.param(ended(peak_memory=MEMORY // 3), True, id="near the memory limit"),
        pytest.param(ended(), False, id="the sides share a network or a GPU"),
    ],
)
def test_nothing_runs_at_once_without_room_for_both(first, may_run_at_once):
    old = after_its_first_run(first, may_run_at_once=may_run_at_once)
    new = after_its_first_run(ended(line=3), may_run_at_once=may_run_at_once)

    run_at_once(old, new, RERUN, RERUN)

    assert (old.were_alone, new.were_alone) == ([True], [True])


@pytest.mark.slow
def test_a_crash_is_confirmed_once_and_a_trial_for_its_blame_takes_one_run(project, index, isolation):
    for name in ("first", "second"):
        for version in (1, 2):
            index.wheel(name, str(version), code=f"VERSION = {version}")
    project.write("requirements.txt", "first==1\nsecond==1\n")
    project.write("main.py", "import first, second\nprint(1 / (2 - first.VERSION), second.VERSION * 0)\n")
    upgrade = ["--upgrade", "first==2", "--upgrade", "second==2"]

    run = project.repro(
        "gate", "--from", "requirements.txt", "--python", PYTHON, "--script", "main.py", *upgrade
    )

    assert [(cause["blame"][0]["package"], cause["proved"]) for cause in run.gate["causes"]] == [
        ("first", True)
    ]
    sides = sorted(log.stem.partition("@")[2] for log in (run.out / "logs").glob("script-*"))
    # The third run of the new side goes on past the failure.
    assert sides == ["from", "from", "to", "to", "to", "trial-1"]


TOTAL = """\
import os, lib
numbers = open("numbers.txt").read().split() + open(os.environ["MORE"]).read().split()
with open("total.txt", "w") as file:
    file.write(str(lib.total(map(int, numbers))))
"""


@pytest.mark.slow
def test_the_old_sides_run_is_kept_only_while_the_new_one_fails_and_its_files_are_the_same(
    project, index, isolation, tmp_path
):
    index.wheel("lib", "1", code="total = sum")
    index.wheel("lib", "2", code="add_up = sum")
    project.write("requirements.txt", "lib==1\n")
    project.write("numbers.txt", "1 2")
    project.write("main.py", TOTAL)
    more = tmp_path / "more.txt"
    more.write_text("3")
    commit(project.root, "2024-01-01")
    gate = ["gate", "--python", PYTHON, "--upgrade", "lib==2", "--script", "main.py", "--env", f"MORE={more}"]

    def verdict_and_whether_it_was_kept(*options):
        report = project.repro(*gate, *options).gate
        return report["verdict"], KEPT_RUN.format(name="main.py") in report["notes"]

    assert verdict_and_whether_it_was_kept() == ("blocked", False)
    project.write("main.py", TOTAL.replace("lib.total", "lib.misspelt"))
    assert verdict_and_whether_it_was_kept() == ("blocked", True)
    assert verdict_and_whether_it_was_kept("--fresh") == ("blocked", False)
    more.write_text("3 4")
    assert verdict_and_whether_it_was_kept() == ("blocked", False)
    project.write("untracked.txt", "A program may list its folder.")
    assert verdict_and_whether_it_was_kept() == ("blocked", False)
    # Nothing that the old side reads has changed, but no program passes by a kept run.
    project.write("main.py", TOTAL.replace("lib.total", "lib.add_up"))
    assert verdict_and_whether_it_was_kept() == ("allowed", False)
