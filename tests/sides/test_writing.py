"""`repro upgrade --write` where it cannot write, is killed, or meets links and paths."""

import json
import os

import pytest
from uv import find_uv_bin

from tests.support.own_tools import PROJECT
from tests.support.projects import PYTHON, run_pasted, snapshot, wait_until

pytestmark = pytest.mark.slow

UPGRADE_AND_WRITE = ["upgrade", "--python", PYTHON, "--write", "--out", "../out"]


@pytest.fixture
def team(project, index):
    index.wheel("lib", "1")
    index.wheel("lib", "2")
    project.write("app.py", "import lib\n")
    return project


def report_of(team):
    return json.loads((team.root / "../out/upgrade.json").read_text())


def path_with_uv_that_runs(team, script):
    """Return a PATH whose uv runs this script after each real command."""
    program = team.write("../bin/uv", f'#!/bin/sh\n{find_uv_bin()} "$@" || exit\n{script}\n')
    program.chmod(0o755)
    return f"{program.parent}{os.pathsep}{team.variables['PATH']}"


def lock_with_uv(team):
    team.write("pyproject.toml", f'{PROJECT}dependencies = ["lib==1"]\n')
    assert run_pasted(team, "uv lock").returncode == 0


def test_a_read_only_file_keeps_the_verdict_and_the_command_applies_it_later(team):
    file = team.write("requirements.txt", "lib==1\n")
    file.chmod(0o444)
    before = snapshot(team.root)

    run = team.repro(*UPGRADE_AND_WRITE)

    report = report_of(team)
    assert run.code == 3
    assert report["verdict"] == "newest"
    assert report["written"] == []
    assert report["moves"] == [{"name": "lib", "before": "1", "after": "2"}]
    assert "requirements.txt cannot be written: it is read-only" in run.output
    assert "To apply them by hand: patch -p1" in run.output
    assert snapshot(team.root) == before
    file.chmod(0o640)
    assert run_pasted(team, report["apply"]).returncode == 0
    assert file.read_text() == "lib==2\n"
    assert file.stat().st_mode & 0o777 == 0o640
    assert report_of(team)["evaluations"] == 0


def test_a_full_disk_keeps_the_file_and_the_verdict(team, small_disk, tmp_path):
    prefix, _ = small_disk
    disk = tmp_path / "disk"
    steps = (
        f"cd {disk}; echo lib==1 > requirements.txt; echo import lib > app.py; cat /dev/zero > filler; "
        '"$@"; code=$?; echo HOLDS $(ls -A) $(cat requirements.txt); exit $code'
    )

    run = team.repro(*UPGRADE_AND_WRITE, prefix=[*prefix, "sh", "-c", steps, "sh"])

    assert run.code == 3
    assert report_of(team)["verdict"] == "newest"
    assert "requirements.txt cannot be written: No space left on device" in run.output
    assert "HOLDS app.py filler requirements.txt lib==1\n" in run.output


@pytest.mark.parametrize("name", ["requirements.txt", "pyproject.toml"])
def test_a_file_that_is_edited_during_the_search_stays_as_edited(team, index, name):
    if name == "pyproject.toml":
        lock_with_uv(team)
    else:
        team.write(name, "lib==1\n")
    index.requests.clear()
    index.paused.set()
    process = team.start(*UPGRADE_AND_WRITE)
    wait_until(lambda: index.requests)

    team.write(name, "# mine\n" + (team.root / name).read_text())
    edited = snapshot(team.root)
    index.paused.clear()

    run = team.finish(process)
    assert run.code == 3
    assert report_of(team)["verdict"] == "newest"
    assert f"{name} was edited after it was read" in run.output
    assert snapshot(team.root) == edited


def test_an_export_without_its_lock_gets_the_pin_that_holds_a_new_package(team, index):
    index.wheel("lib", "3", requires=["deep"], code="from deep import NEEDED")
    index.wheel("deep", "1", code="NEEDED = 1")
    index.wheel("deep", "2")
    file = team.write("requirements.txt", "# uv export\nlib==1\n")

    assert team.repro(*UPGRADE_AND_WRITE).code == 0

    assert file.read_text() == "# uv export\nlib==3\ndeep==1\n"


def test_a_kill_while_the_tool_writes_changes_nothing(team, tmp_path):
    lock_with_uv(team)
    before = snapshot(team.root)
    path = path_with_uv_that_runs(team, f": > uv.lock; touch {tmp_path}/writing; sleep 5")
    (tmp_path / "tmp").mkdir()
    process = team.start(*UPGRADE_AND_WRITE, PATH=path, TMPDIR=str(tmp_path / "tmp"))
    wait_until((tmp_path / "writing").exists)

    process.kill()

    team.finish(process)
    assert snapshot(team.root) == before


@pytest.mark.parametrize("tool", ["uv", "poetry"])
def test_the_tool_writes_the_paths_that_it_would_in_the_project_itself(team, index, private, tools, tool):
    index.wheel("loose", "1")
    (team.root / "wheels").mkdir()
    (team.root / "wheels/loose-1-py3-none-any.whl").write_bytes(index.files["loose-1-py3-none-any.whl"])
    team.write("../beside/pyproject.toml", '[project]\nname = "beside"\nversion = "1"\n')
    team.write("../beside/beside.py", "")
    places = 'loose = {path = "wheels/loose-1-py3-none-any.whl"}\nbeside = {path = "../beside"}\n'
    if tool == "uv":
        text = f'{PROJECT}dependencies = ["lib==1", "loose", "beside"]\n[tool.uv.sources]\n{places}'
    else:
        source = f'source = [{{name = "mirror", url = "{index.url}"}}]'
        needed = f'python = "{PYTHON}.*"\nlib = "1"\n{places}'
        text = f"[tool.poetry]\npackage-mode = false\n{source}\n[tool.poetry.dependencies]\n{needed}"
    team.write("pyproject.toml", text)
    assert run_pasted(team, f"{tool} lock && rm -rf .venv", path=[tools]).returncode == 0
    lock = team.root / f"{tool}.lock"
    (team.root / "locks").mkdir()
    lock.rename(team.root / "locks/current")
    lock.symlink_to("locks/current")
    before = snapshot(team.root)
    paths = [line for line in lock.read_text().splitlines() if "wheels/" in line or "../" in line]

    run = team.repro(*UPGRADE_AND_WRITE, "lib", PATH=f"{tools}{os.pathsep}{team.variables['PATH']}")

    assert run.code == 0
    after = snapshot(team.root)
    assert {name for name in after if after[name] != before.get(name)} == {"pyproject.toml", "locks/current"}
    assert len(paths) >= 2
    assert set(paths) <= {*lock.read_text().replace('"==2"', '"==1"').splitlines()}
    check = {"uv": "uv lock --check", "poetry": "poetry check --lock"}[tool]
    assert run_pasted(team, check, path=[tools]).returncode == 0
