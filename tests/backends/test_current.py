"""The `current` backend."""

import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support.projects import FAILS


@pytest.fixture
def activated(project, index, tmp_path):
    """Activate a virtual environment of the user's that has lib and tensorflow-cpu."""
    index.wheel("lib", "2.0", requires=["addon; extra == 'more'"])
    index.wheel("tensorflow-cpu", "2.16.1", module="tensorflow")
    project.variables["VIRTUAL_ENV"] = str(tmp_path / "mine")
    for command in (
        ["venv", "-p", sys.executable, tmp_path / "mine"],
        ["pip", "install", "lib", "tensorflow-cpu"],
    ):
        subprocess.run([find_uv_bin(), *command], env=project.variables, check=True)
    index.requests.clear()


@pytest.mark.slow
def test_cases_run_on_what_is_installed_and_nothing_is_added(project, index, activated):
    tables = '[tool.repro.workarounds.old]\nsummary = "Go back."\ndependencies = ["lib<2"]'
    project.case(
        "there", f"import lib\n{FAILS}", dependencies=["lib==1"], affected='{ lib = "2.*" }', tables=tables
    )
    project.case(
        "fixed", "import tensorflow", applies='{ tensorflow = ">=2" }', affected='{ tensorflow = "<2.1" }'
    )
    project.case("foreign", applies='{ lib = "<2" }')
    project.case("lacks_package", dependencies=["absent"])
    project.case("lacks_extra", dependencies=["lib[more]"])

    run = project.repro("run", "--backend", "current")

    assert run.code == 0
    assert {(cell["stack"], cell["backend"]) for cell in run.cells} == {("current", "current")}
    assert run.cell(case="there", outcome="reproduced")["packages"] == {"lib": "2.0", "tensorflow": "2.16.1"}
    assert run.cell(case="fixed")["outcome"] == "clean"
    assert {cell["case"]: cell["reason"] for cell in run.cells if cell["status"] == "skip"} == {
        "there": "needs lib<2, which the current environment lacks",
        "foreign": "needs lib<2, and the stack has lib 2.0",
        "lacks_package": "needs absent, which the current environment lacks",
        "lacks_extra": "needs lib[more], and the current environment lacks its addon",
    }
    assert index.requests == []


def test_it_refuses_a_stack(project):
    project.case("one")

    assert project.repro("run", "--backend", "current", "--stack", "reported").code == 2


def test_an_activated_environment_that_is_gone_is_an_error(project, tmp_path):
    project.case("one")

    run = project.repro("run", "--backend", "current", VIRTUAL_ENV=str(tmp_path / "gone"))

    assert run.code == 3
    assert "gone/bin/python" in run.cell(outcome="error")["reason"]
