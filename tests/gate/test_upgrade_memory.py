"""When `repro upgrade` goes on from the answers of its last run, and when it starts anew."""

import shutil
import subprocess
from dataclasses import replace

import pytest

from harness.comparison.observation import Observation
from harness.probes.shared_kinds import CHECK
from tests.support.fake_upgrade import FakeSearch
from tests.support.values import CASE
from tests.support.workbench import ScriptedProbe


class Total(ScriptedProbe):
    """A check with a log. It fails beside `lib` 3, and has no answer beside `lib` 4."""

    def observe(self, side, comparison, old):
        state = {"3": "failed", "4": "error"}.get(side.versions["lib"], "passed")
        return {"total": Observation(state, log="logs/total.log")}


def search_in(folder, old="lib==1", **options):
    releases = {f"lib=={number}": [] for number in range(1, 5)}
    return FakeSearch(folder, old, Total({}, CHECK), releases=releases, **options)


@pytest.fixture
def team(tmp_path):
    """Give a team's folder, in which a search stopped after a whole gate on `lib` 3."""
    folder = tmp_path / "team"
    folder.mkdir()
    (folder / "app.py").write_text("import lib")
    search_in(folder).judge("lib==3")
    return folder


def test_a_search_that_stopped_goes_on_from_its_answers_without_their_logs(team):
    search = search_in(team)

    (fault,) = search.judge("lib==3")

    assert (fault.findings, search.world.evaluations) == ({"total"}, 0)
    (finding,) = search.world.report(search.resolve("lib==3")).introduced
    assert (finding.name, finding.log) == ("total", None)


def test_a_quick_try_is_remembered_too(team):
    first = search_in(team)
    faults = first.judge("lib==3")
    first.judge("lib==2", only=faults)

    second = search_in(team)

    assert (second.judge("lib==2", only=faults), second.world.evaluations) == ([], 0)


def test_a_set_with_a_doubt_is_judged_again(team):
    assert [fault.doubt for fault in search_in(team).judge("lib==4")] == [True]

    again = search_in(team)
    again.judge("lib==3")
    again.judge("lib==4")

    assert again.world.evaluations == 1


def test_a_search_that_finished_is_repeated_only_to_write_its_result(team):
    search_in(team).memory.save(finished=True)

    assert not search_in(team).memory.answers
    assert search_in(team, writes_its_result=True).memory.answers


@pytest.mark.parametrize(
    "options",
    [
        {"fresh": True},
        {"strict": True},
        {"old": "lib==2"},
        {"new_python": "3.12"},
        {"cases": [replace(CASE, script=b"import lib")]},
    ],
    ids=lambda options: next(iter(options)),
)
def test_another_question_starts_anew(team, options):
    assert not search_in(team, **options).memory.answers


def test_what_a_fresh_search_judged_serves_the_next_one(team):
    search_in(team, fresh=True).judge("lib==2")

    assert search_in(team).memory.answers


def test_another_value_of_a_passed_variable_starts_anew(team, monkeypatch):
    monkeypatch.setenv("MODE", "first")
    search_in(team, to_env=["MODE"]).judge("lib==3")
    assert search_in(team, to_env=["MODE"]).memory.answers

    monkeypatch.setenv("MODE", "second")

    assert not search_in(team, to_env=["MODE"]).memory.answers


@pytest.mark.parametrize(
    ("name", "goes_on"),
    [
        ("app.py", False),
        ("data/rows.csv", False),
        ("reports/upgrade-steps.json", False),
        ("reports/gate.json", True),
        ("reports/logs/total.log", True),
    ],
)
def test_a_changed_file_starts_anew_unless_it_is_a_report(team, name, goes_on):
    (team / name).parent.mkdir(exist_ok=True)
    (team / name).write_text("changed")

    assert bool(search_in(team).memory.answers) == goes_on


def test_another_checkout_of_the_same_files_goes_on(team, tmp_path):
    checkout = shutil.copytree(team, tmp_path / "elsewhere")
    # As in a worktree, its .git is then a file that names a folder.
    subprocess.run(["git", "init", "--quiet", f"--separate-git-dir={tmp_path / 'git'}", checkout], check=True)

    assert search_in(checkout).memory.answers


def test_a_wheel_that_was_rebuilt_under_its_version_is_judged_anew(team):
    search = search_in(team)
    search.pair.resolver.build_digests = lambda resolution: {"lib": "another build"}

    search.judge("lib==3")

    assert search.world.evaluations == 1
