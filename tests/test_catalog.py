"""This repository's own project, and its quickest case on the real packages."""

import re
import subprocess

import pytest

from harness.facts import PLATFORM
from harness.inputs.project import load_project
from tests.projects import ROOT

CASES = load_project(ROOT / "matrix.yaml").cases


def test_the_jinja_bug_is_on_one_side_of_its_boundary(project):
    project.matrix(
        """
        catalog: true
        stacks:
          mine:
            python: 3.9
            as_of: 2022-02-19
            packages:
              jinja2: 2.11.3
              markupsafe: {range: ">=2", each: minor}
        """
    )

    run = project.repro("run", "jinja_soft_unicode")

    assert run.code == 0
    assert {(cell["stack"], cell["variant"]): cell["outcome"] for cell in run.cells} == {
        ("reported", "bug"): "reproduced",
        ("reported", "pin-markupsafe"): "clean",
        ("mine-markupsafe2.0.1", "bug"): "clean",
        ("mine-markupsafe2.0.1", "pin-markupsafe"): "skipped",
        ("mine-markupsafe2.1.0", "bug"): "reproduced",
        ("mine-markupsafe2.1.0", "pin-markupsafe"): "clean",
    }
    pins = run.cell(stack="mine-markupsafe2.1.0", variant="pin-markupsafe")["packages"]
    assert pins == {"jinja2": "2.11.3", "markupsafe": "2.0.1"}


def test_outside_a_project_the_catalog_is_used_and_left_alone(project, tmp_path):
    run = project.repro("run", "jinja_soft_unicode", "--stack", "reported", cwd=tmp_path)

    assert run.code == 0
    assert (tmp_path / "reports/results.json").exists()
    assert project.repro("lock", cwd=tmp_path).code == 2


@pytest.mark.skipif(PLATFORM != "linux-x86_64", reason="the committed locks are for x86-64 Linux")
@pytest.mark.parametrize("command", ["lock", "render"])
def test_the_committed_images_folder_is_current(project, command):
    assert project.repro(command, "--check", cwd=ROOT).code == 0


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_case_links_its_report_and_cannot_print_its_own_signature(case):
    code = case.script.decode().split("# ///\n")[1]

    assert case.source.startswith("https://")
    assert "assert" in code
    assert "harness" not in code
    assert not any(re.search(pattern, code) for pattern in case.signature.patterns)


@pytest.mark.parametrize(
    ("variables", "arguments"),
    [
        (["CASE=one"], "run 'one' --stack 'reported'"),
        (["CASE=one", "STACK=tf* x", "RUNNER=gpu"], "run 'one' --runner 'gpu' --stack 'tf*' --stack 'x'"),
        (["CASE=it's", "BACKEND=current"], "run 'it'\\''s' --backend 'current'"),
    ],
)
def test_make_passes_its_variables_on_as_text(variables, arguments):
    printed = subprocess.run(
        ["make", "-n", "-s", "repro", *variables], cwd=ROOT, capture_output=True, text=True
    )

    assert " ".join(printed.stdout.split()).endswith(f".venv/bin/repro {arguments}")
