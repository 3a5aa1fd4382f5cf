"""Trials of other sides for findings that no single probe shows by itself, with real environments."""

import json

import pytest

from tests.support.projects import PYTHON

pytestmark = pytest.mark.slow

BUILDS_ONLY_ON_THE_OLD_PYTHON = """
import sys, setuptools
assert sys.version_info < (3, 11)
setuptools.setup(py_modules=[])
"""


def test_a_project_that_no_longer_installs_is_not_laid_to_an_innocent_package(project):
    project.write("requirements.txt", "-e .\nidna==3.4\n")
    project.write("pyproject.toml", '[project]\nname = "shop"\nversion = "1"\n')
    project.write("setup.py", BUILDS_ONLY_ON_THE_OLD_PYTHON)
    project.write("tests/test_a.py", "import idna\ndef test_a():\n    idna.encode('a')\n")
    sides = [
        "--from",
        "requirements.txt",
        "--python",
        "3.10",
        "--to-python",
        "3.11",
        "--upgrade",
        "idna==3.7",
    ]

    run = project.repro("gate", *sides, "--tests", "tests")

    (cause,) = run.gate["causes"]
    assert cause["findings"] == ["pip install -e ."]
    assert (cause["blame"][0]["package"], cause["proved"]) == ("python", False)


def test_an_upgrade_that_requires_a_run_holds_only_the_package_whose_call_never_runs(project, index):
    for name in ("called", "idle"):
        for version in "123":
            index.wheel(name, version, f"202{version}-01-01", code="def f(): pass")
    project.write("requirements.txt", "called==1\nidle==1\n")
    project.write("app.py", "import called, idle\ncalled.f()\ndef never():\n    idle.f()\n")

    run = project.repro("upgrade", "--python", PYTHON, "--check", "python app.py", "--require-run")

    assert (run.code, run.upgrade["to"]["packages"]) == (0, {"called": "3", "idle": "1"})


def test_a_bisection_keeps_the_log_of_a_release_that_cannot_be_built(project, index):
    index.wheel("lib", "1", "2021-01-01", code="x = 1")
    index.wheel("lib", "2", "2022-01-01", code="x = 1", digest="0" * 64)
    (damaged,) = [name for name in index.files if name.startswith("lib-2")]
    index.files[damaged] = index.files[damaged].replace(b"x = 1", b"x = 2")
    index.wheel("lib", "3", "2023-01-01", code="")
    project.write("requirements.txt", "lib==1\n")
    ends = ["--from", "requirements.txt", "--python", PYTHON, "--package", "lib", "--good", "1", "--bad", "3"]

    run = project.repro("bisect", "--check", "python -c 'import lib; lib.x'", *ends)

    trials = json.loads((run.out / "bisect.json").read_text())["probes"]
    (unbuilt,) = [trial for trial in trials if trial["outcome"] == "error"]
    assert "lib==2" in (run.out / unbuilt["log"]).read_text()
