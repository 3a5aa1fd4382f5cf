"""What the gate advises is proved by following it: ways through, the upgrade's commands, and bisections."""

import json
import re
import subprocess
import sys
import tomllib

import pytest

from tests.support.projects import FAILS, PYTHON, file_texts, run_pasted

pytestmark = pytest.mark.slow

UPGRADE = ["--upgrade", "lib==2", "--python", PYTHON]
GATE = ["gate", "--from", "requirements.txt", *UPGRADE]


@pytest.fixture
def team(project, index):
    """Version 2 of `lib` needs a newer `base`, and `new`. `other` has moved on since the old side's date."""
    index.wheel("lib", "1", "2021-01-01", requires=["base<2"], code="old = 1")
    index.wheel("lib", "2", "2022-01-01", requires=["base>=2", "new", "plus; extra == 'more'"])
    for name in ("base", "other", "new", "plus"):
        index.wheel(name, "1", "2021-01-01")
        index.wheel(name, "2", "2022-01-01")
    project.write("requirements.txt", "lib==1\n")
    return project


def bug(team, name, unless, **workarounds):
    """It is in version 2 of `lib`, `unless` that holds of the variables that are set."""
    tables = "".join(
        f'[tool.repro.workarounds.{key}]\nsummary = "Set it."\nenv = {{ {variable} = "1" }}\n'
        for key, variable in workarounds.items()
    )
    body = (
        f"import lib, os\nA, B = map(os.environ.get, 'AB')\nif lib.VERSION == '2' and not ({unless}): {FAILS}"
    )
    team.case(name, body, dependencies=["lib==2"], applies='{ lib = "*" }', tables=tables)


def test_a_workaround_of_one_bug_that_also_mends_another_passes(team):
    bug(team, "first", "A or B", b="B", a="A")
    bug(team, "second", "A")

    way = team.repro(*GATE).gate["way_through"]

    assert (way["workarounds"], way["passes"], run_pasted(team, way["command"]).returncode) == (
        ["a"],
        True,
        0,
    )


def test_a_workaround_that_brings_in_another_bug_does_not_pass(team):
    bug(team, "first", "A", a="A")
    bug(team, "second", "not A")

    way = team.repro(*GATE).gate["way_through"]

    assert (way["passes"], [one["name"] for one in way["failing"]]) == (False, ["second"])
    assert run_pasted(team, way["command"]).returncode == 1


def test_workarounds_are_combined_only_where_one_is_not_enough(team):
    bug(team, "first", "A", a="A")
    bug(team, "second", "B", b="B")

    assert "; it passes with a and b;" in team.repro(*GATE).gate["sentence"]


def installed(team, tmp_path, command):
    """By real pip, in a new environment."""
    subprocess.run([sys.executable, "-m", "venv", "--clear", tmp_path / "fresh"], check=True)
    variables = {"PIP_INDEX_URL": team.variables["UV_DEFAULT_INDEX"], "PIP_NO_CACHE_DIR": "1"}
    assert run_pasted(team, command, path=[tmp_path / "fresh/bin"], **variables).returncode == 0
    listed = json.loads(run_pasted(team, "pip list --format json", path=[tmp_path / "fresh/bin"]).stdout)
    return {one["name"]: one["version"] for one in listed if one["name"] not in ("pip", "setuptools", "own")}


def follow(team, *arguments):
    run = team.repro("gate", *arguments)
    assert [run_pasted(team, command).returncode for command in run.gate["apply"]] == [0] * len(
        run.gate["apply"]
    )
    return run


def test_the_constraints_close_the_gap_that_a_loose_file_leaves(team, tmp_path):
    team.write("requirements.txt", "lib==1\nother\n")

    run = follow(team, "--from", "requirements.txt", "--upgrade", "lib[more]==2", "--python", PYTHON)

    (note,) = [one for one in run.gate["notes"] if "leaves 4 of the 5 packages open" in one]
    assert installed(team, tmp_path, note.rpartition(": ")[2]) == run.gate["to"]["packages"]
    assert installed(team, tmp_path, "pip install -r requirements.txt") != run.gate["to"]["packages"]


def test_a_file_with_hashes_keeps_its_options_and_gets_the_new_hashes(team, tmp_path):
    team.write("requirements.in", "lib==1\nother==1")
    compiled = run_pasted(team, "uv pip compile -q --generate-hashes --emit-index-url requirements.in").stdout
    team.write("requirements.txt", compiled)

    run = follow(team, *GATE[1:])

    assert "--index-url" in (team.root / "requirements.txt").read_text()
    assert (
        installed(team, tmp_path, "pip install --require-hashes -r requirements.txt")
        == run.gate["to"]["packages"]
    )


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

    follow(project, "--from", f"api/{side}", "--upgrade", "idna==3.7", "--python", PYTHON)

    assert re.search(r"(?s)(requires|dependencies).*idna==3.7", (project.root / "api" / side).read_text())
    assert not (project.root / "api/uv.lock").exists()


@pytest.mark.parametrize("side", ["uv.lock", "requirements.txt"])
def test_uvs_commands_work_from_the_root_and_keep_a_requirement_in_its_group(team, side):
    project = '[project]\nname = "own"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = ["other"]\n'
    team.write("api/pyproject.toml", project + '[dependency-groups]\ndev = ["lib<2"]\n')
    lock = "uv lock -P other==1 && uv export -q -o requirements.txt"
    assert run_pasted(team, lock, cwd=team.root / "api").returncode == 0

    run = follow(team, "--from", f"api/{side}", *UPGRADE)

    assert tomllib.loads((team.root / "api/pyproject.toml").read_text())["dependency-groups"] == {
        "dev": ["lib==2"]
    }
    tested, again = run.gate["to"]["packages"], team.repro("gate", "--from", f"api/{side}", *UPGRADE)
    assert again.gate["from"]["packages"] == tested == {"lib": "2", "base": "2", "new": "2", "other": "1"}


def test_uvs_commands_give_no_other_python_a_later_release_than_the_tested_one(team, index):
    index.wheel("lib", "3", "2023-01-01")
    team.write(
        "pyproject.toml",
        '[project]\nname = "own"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = ["lib"]',
    )
    assert run_pasted(team, "uv lock -P lib==1").returncode == 0

    follow(team, "--from", "uv.lock", *UPGRADE)

    locked = tomllib.loads((team.root / "uv.lock").read_text())["package"]
    assert [one["version"] for one in locked if one["name"] == "lib"] == ["2"]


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
    host, secrets = index.url.split("/")[2], {"PASSWORD": "FAKEpassword", "TOKEN": "FAKEtoken"}
    team.variables |= {"UV_DEFAULT_INDEX": "http://127.0.0.1:9/simple", **secrets}
    team.write("index.txt", f"--index-url http://{address.format(host=host)}")
    team.write("requirements.txt", "-r index.txt\nlib==1")
    team.write("app.py", "from lib import old")

    run = team.repro(*GATE)

    assert "lib 1 (2021-01-01) is good" in run_pasted(team, run.gate["introduced"][0]["bisect"]).stdout
    assert "FAKE" not in run.output + str(file_texts(run.out))
    index.fault = "down"
    failed = team.repro(*GATE)
    assert (failed.code, "FAKE" in failed.output + str(file_texts(run.out))) == (3, False)


def test_a_token_in_a_packages_url_stays_a_variable(team, index):
    url = index.url.replace("simple", "${TOKEN}/other-1-py3-none-any.whl?key=${KEY}")
    team.write("requirements.txt", f"lib==1\nother @ {url}\n")
    team.write("app.py", "import other")

    run = team.repro(*GATE, TOKEN="FAKEtoken", KEY="FAKE")

    assert (run.code, "FAKE" in run.output + str(file_texts(run.out))) == (0, False)
    assert url in (run.out / "new-pins.txt").read_text()
