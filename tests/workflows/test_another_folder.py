"""Below the command line, everything works for the folder that it is given, and not for the current one."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.core.activity import Activity
from harness.core.errors import UsageError, shown
from harness.core.location import Location
from harness.core.message_paths import shorten_paths_from
from harness.depfiles.listing import InstallChoice
from harness.depfiles.reading import read_side
from harness.gate.evaluate import evaluate
from harness.project.loading import load_project
from harness.system.cache import using_cache
from harness.workflows.gate.opening import open_gate
from harness.workflows.gate.settings import read_gate_settings
from harness.workflows.gate.sides import resolve_sides, write_advice
from tests.support.projects import PYTHON


@pytest.fixture
def team_folder(project, index, tmp_path, monkeypatch):
    """Give a team's folder, while this process is in another one with broken files of the same names."""
    for version in ("1", "2"):
        index.wheel("lib", version)
        index.wheel("base", version)
    for name in ("UV_DEFAULT_INDEX", "UV_CACHE_DIR", "REPRO_CACHE_DIR"):
        monkeypatch.setenv(name, project.variables[name])
    project.write("requirements.txt", "lib==1\nbase\n")
    project.write("limits.txt", "base<2\n")
    monkeypatch.setenv("PIP_CONSTRAINT", "limits.txt")

    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    for name in ("requirements.txt", "limits.txt", "matrix.yaml", "pyproject.toml", "uv.toml"):
        (elsewhere / name).write_text("[ broken")
    monkeypatch.chdir(elsewhere)
    return project.root


@contextmanager
def current_folder_withheld():
    """Fail on any question for the current folder, also a hidden one such as that of `Path.absolute`."""

    def refuse():
        raise AssertionError("something asked for the current folder")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "getcwd", refuse)
        yield


def test_a_project_and_a_dependency_file_are_read_from_the_given_folder(team_folder):
    with current_folder_withheld():
        project = load_project(here=team_folder)
        declared = read_side("requirements.txt", team_folder, InstallChoice(), project.facts)

    assert project.matrix == team_folder / "matrix.yaml"
    assert project.out_folder(None) == team_folder / "reports"
    assert declared.path == team_folder / "requirements.txt"
    assert [entry.name for entry in declared.listing.entries] == ["lib", "base"]


def test_both_sides_of_a_gate_are_resolved_for_the_given_folder(team_folder):
    options = {"from": "requirements.txt", "upgrade": ["lib==2"], "python": PYTHON}

    with current_folder_withheld():
        settings = read_gate_settings(options, team_folder)
        project = load_project(here=team_folder, for_gate=True)
        pair = resolve_sides(settings, project, Activity())
        advice = write_advice(pair, settings, project.out_folder(None))

    assert pair.old.versions == {"lib": "1", "base": "1"}
    assert pair.new.versions == {"lib": "2", "base": "1"}
    assert pair.old.source.folder == team_folder
    assert pair.new.source.folder == team_folder
    assert advice.commands == ["patch -p1 --binary -i reports/upgrade.patch"]
    assert "--- a/requirements.txt" in (team_folder / "reports/upgrade.patch").read_text()


@pytest.mark.parametrize("option", ["source", "project", "tests"])
def test_a_typed_path_is_looked_for_in_the_given_folder(team_folder, option):
    (team_folder / "ours").mkdir()
    os.mkdir("theirs")

    read_gate_settings({option: "ours"}, team_folder)
    with pytest.raises(UsageError, match=f"--{option} theirs: there is no such"):
        read_gate_settings({option: "theirs"}, team_folder)


def test_messages_shorten_paths_only_from_the_folder_that_was_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "team/requirements.txt"
    assert shown(path) == str(path)

    shorten_paths_from(tmp_path / "team")

    assert shown(path) == "requirements.txt"
    assert shown(tmp_path / "other.txt") == str(tmp_path / "other.txt")


@pytest.mark.slow
def test_each_side_runs_its_own_source_tree(team_folder, tmp_path):
    old_folder = shutil.copytree(team_folder, tmp_path / "before")
    (old_folder / "app.py").write_text("import lib\ntotal = 1\nprint(total)\n")
    (team_folder / "app.py").write_text("import lib\ntotal = 2\nprint(total)\n")
    (old_folder / "only-before.txt").touch()
    runs = {"script": ["app.py"], "check": ["test -f only-before.txt"]}
    options = {"from": "requirements.txt", "upgrade": ["lib==2"], "python": PYTHON, **runs}
    settings = read_gate_settings({**options, "from-source": str(old_folder)}, team_folder)
    project = load_project(here=team_folder, for_gate=True)
    pair = resolve_sides(settings, project, Activity())

    with using_cache(), open_gate(settings, project, pair, tmp_path / "out", Activity(), jobs=2) as gate:
        evaluation = evaluate(gate.beside(pair.new), gate.probes)

    check, script = evaluation.findings_in("introduced")
    assert (check.name, check.before, check.after) == ("test -f only-before.txt", "passed", "failed")
    assert script.locations[0] == Location(Path("app.py"), line=2, column=0)
