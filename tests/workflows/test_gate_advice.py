"""What the gate advises is proved by following it: ways through, the upgrade's commands, and bisections."""

import json
import re
import subprocess
import sys
import tomllib

import pytest

from tests.support.projects import FAILS, PYTHON, file_texts, run_pasted

pytestmark = pytest.mark.slow

TO_LIB_2 = ["--upgrade", "lib==2", "--python", PYTHON]
GATE = ["gate", "--from", "requirements.txt", *TO_LIB_2]
PROJECT_TABLE = '[project]\nname = "own"\nversion = "1"\nrequires-python = ">=3.9"\n'


@pytest.fixture
def team(project, index):
    """Give a project on `lib` 1. Version 2 needs a newer `base`, and `new`.

    The package `other` has had a release since the old side's date.
    """
    index.wheel("lib", "1", "2021-01-01", requires=["base<2"], code="old = 1")
    index.wheel("lib", "2", "2022-01-01", requires=["base>=2", "new", "plus; extra == 'more'"])
    for name in ("base", "other", "new", "plus"):
        index.wheel(name, "1", "2021-01-01")
        index.wheel(name, "2", "2022-01-01")
    project.write("requirements.txt", "lib==1\n")
    return project


def add_bug(team, name, unless, **variable_by_workaround):
    """Add a case whose bug is in `lib` 2, `unless` that condition holds of the variables A and B."""
    tables = "".join(
        f'[tool.repro.workarounds.{workaround}]\nsummary = "Set it."\nenv = {{ {variable} = "1" }}\n'
        for workaround, variable in variable_by_workaround.items()
    )
    body = f"""
        import lib, os
        A, B = map(os.environ.get, 'AB')
        if lib.VERSION == '2' and not ({unless}): {FAILS}
    """
    team.case(name, body, dependencies=["lib==2"], applies='{ lib = "*" }', tables=tables)


def test_a_workaround_of_one_bug_that_also_mends_another_passes(team):
    add_bug(team, "first", unless="A or B", b="B", a="A")
    add_bug(team, "second", unless="A")

    way = team.repro(*GATE).gate["way_through"]

    assert (way["workarounds"], way["passes"]) == (["a"], True)
    assert run_pasted(team, way["command"]).returncode == 0


def test_a_workaround_that_brings_in_another_bug_does_not_pass(team):
    add_bug(team, "first", unless="A", a="A")
    add_bug(team, "second", unless="not A")

    way = team.repro(*GATE).gate["way_through"]

    assert (way["passes"], [finding["name"] for finding in way["failing"]]) == (False, ["second"])
    assert run_pasted(team, way["command"]).returncode == 1


def test_workarounds_are_combined_only_where_one_is_not_enough(team):
    add_bug(team, "first", unless="A", a="A")
    add_bug(team, "second", unless="B", b="B")

    assert "It passes with a and b." in team.repro(*GATE).output.splitlines()


def installed_by_pip(team, tmp_path, command):
    """Run a command of real pip in a new environment, and return the versions that it installed."""
    environment = tmp_path / "fresh"
    subprocess.run([sys.executable, "-m", "venv", "--clear", environment], check=True)
    path = [environment / "bin"]
    variables = {"PIP_INDEX_URL": team.variables["UV_DEFAULT_INDEX"], "PIP_NO_CACHE_DIR": "1"}
    assert run_pasted(team, command, path=path, **variables).returncode == 0
    packages = json.loads(run_pasted(team, "pip list --format json", path=path).stdout)
    left_out = ("pip", "setuptools", "own")
    return {package["name"]: package["version"] for package in packages if package["name"] not in left_out}


def gate_and_apply(team, *arguments):
    """Run a gate and then the commands that it gives to make the upgrade, and return the gate."""
    run = team.repro("gate", *arguments)
    for command in run.gate["apply"]:
        assert run_pasted(team, command).returncode == 0
    return run


def test_the_constraints_close_the_gap_that_a_loose_file_leaves(team, tmp_path):
    team.write("requirements.txt", "lib==1\nother\n")

    run = gate_and_apply(team, "--from", "requirements.txt", "--upgrade", "lib[more]==2", "--python", PYTHON)

    tested = run.gate["to"]["packages"]
    (note,) = [note for note in run.gate["notes"] if "leaves 4 of the 5 packages open" in note]
    advised_command = note.rpartition(": ")[2]
    assert installed_by_pip(team, tmp_path, advised_command) == tested
    assert installed_by_pip(team, tmp_path, "pip install -r requirements.txt") != tested


def test_a_file_with_hashes_keeps_its_options_and_gets_the_new_hashes(team, tmp_path):
    team.write("requirements.in", "lib==1\nother==1")
    compiled = run_pasted(team, "uv pip compile -q --generate-hashes --emit-index-url requirements.in").stdout
    team.write("requirements.txt", compiled)

    run = gate_and_apply(team, "--from", "requirements.txt", *TO_LIB_2)

    assert "--index-url" in (team.root / "requirements.txt").read_text()
    installed = installed_by_pip(team, tmp_path, "pip install --require-hashes -r requirements.txt")
    assert installed == run.gate["to"]["packages"]


@pytest.mark.parametrize(
    ("files", "side"),
    [
        (
            {"setup.py": "from setuptools import *\nsetup(keywords=['idna'], install_requires=['idna'])"},
            "setup.py",
        ),
        (
            {
                "setup.py": "import setuptools\nsetuptools.setup()",
                "setup.cfg": "[options]\ninstall_requires =\n  idna<3.5",
            },
            "setup.cfg",
        ),
        (
            {"pyproject.toml": '[project]\nname = "own"\nversion = "1"\ndependencies = ["six", "idna<3.5"]'},
            "pyproject.toml",
        ),
    ],
)
def test_a_project_without_a_lock_gets_a_patch_of_its_own_file(project, files, side):
    for name, text in files.items():
        project.write(f"api/{name}", text + "\n")

    gate_and_apply(project, "--from", f"api/{side}", "--upgrade", "idna==3.7", "--python", PYTHON)

    assert re.search(r"(?s)(requires|dependencies).*idna==3.7", (project.root / "api" / side).read_text())
    assert not (project.root / "api/uv.lock").exists()


@pytest.mark.parametrize("side", ["uv.lock", "requirements.txt"])
def test_uvs_commands_work_from_the_root_and_keep_a_requirement_in_its_group(team, side):
    requirements = 'dependencies = ["other"]\n[dependency-groups]\ndev = ["lib<2"]\n'
    pyproject = team.write("api/pyproject.toml", PROJECT_TABLE + requirements)
    lock = "uv lock -P other==1 && uv export -q -o requirements.txt"
    assert run_pasted(team, lock, cwd=team.root / "api").returncode == 0

    run = gate_and_apply(team, "--from", f"api/{side}", *TO_LIB_2)

    assert tomllib.loads(pyproject.read_text())["dependency-groups"] == {"dev": ["lib==2"]}
    tested = run.gate["to"]["packages"]
    assert tested == {"lib": "2", "base": "2", "new": "2", "other": "1"}
    next_gate = team.repro("gate", "--from", f"api/{side}", *TO_LIB_2)
    assert next_gate.gate["from"]["packages"] == tested


def test_uvs_commands_give_no_other_python_a_later_release_than_the_tested_one(team, index):
    index.wheel("lib", "3", "2023-01-01")
    team.write("pyproject.toml", PROJECT_TABLE + 'dependencies = ["lib"]')
    assert run_pasted(team, "uv lock -P lib==1").returncode == 0

    gate_and_apply(team, "--from", "uv.lock", *TO_LIB_2)

    locked = tomllib.loads((team.root / "uv.lock").read_text())["package"]
    assert [package["version"] for package in locked if package["name"] == "lib"] == ["2"]


@pytest.mark.parametrize(
    "address",
    [
        "user:FAKEpassword@{host}/simple",
        "user:${{PASSWORD}}@{host}/${{TOKEN}}/simple",
        "user:FAKEpassword@{host}/FAKE0123456789abcd/simple",
    ],
)
def test_the_bisect_command_asks_the_files_own_index_whose_secrets_are_in_no_report(team, index, address):
    index.credentials = "user:FAKEpassword"
    host = index.url.split("/")[2]
    team.variables |= {"PASSWORD": "FAKEpassword", "TOKEN": "FAKEtoken"}
    # Nothing listens there, so only the file's own index can answer.
    team.variables["UV_DEFAULT_INDEX"] = "http://127.0.0.1:9/simple"
    team.write("index.txt", f"--index-url http://{address.format(host=host)}")
    team.write("requirements.txt", "-r index.txt\nlib==1")
    team.write("app.py", "from lib import old")

    run = team.repro(*GATE)

    assert "lib 1 (2021-01-01) is good" in run_pasted(team, run.gate["introduced"][0]["bisect"]).stdout
    assert "FAKE" not in run.output + str(file_texts(run.out))

    index.fault = "down"
    failed = team.repro(*GATE)

    assert failed.code == 3
    assert "FAKE" not in failed.output + str(file_texts(failed.out))


def test_a_token_in_a_packages_url_stays_a_variable(team, index):
    url = index.url.replace("simple", "${TOKEN}/other-1-py3-none-any.whl?key=${KEY}")
    team.write("requirements.txt", f"lib==1\nother @ {url}\n")
    team.write("app.py", "import other")

    run = team.repro(*GATE, TOKEN="FAKEtoken", KEY="FAKE")

    assert run.code == 0
    assert "FAKE" not in run.output + str(file_texts(run.out))
    assert url in (run.out / "new-pins.txt").read_text()
