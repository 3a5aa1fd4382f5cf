"""Tests of choosing a project and its cells, and of `list` and `doctor`."""

import json

import pytest

from tests.support.projects import PYTHON

MATRIX = f"""
stacks:
  keras2: {{python: {PYTHON}, packages: {{lib: [1.0, 2.0]}}}}
  keras3: {{python: {PYTHON}, packages: {{lib: 3.0}}}}
"""


@pytest.fixture
def list_cells(project):
    """Write a project with one case, and give a function that returns the cells which `repro list` names."""
    project.matrix(MATRIX)
    project.case("first_case", tables='[tool.repro.workarounds.avoid]\nsummary = "Avoid it."')

    def run_list(*arguments, **options):
        listing = json.loads(project.repro("list", "--json", *arguments, **options).output)
        assert listing["format"] == 1
        return [(cell["case"], cell["variant"], cell["stack"], cell["runner"]) for cell in listing["cells"]]

    return run_list


def test_list_names_every_cell_without_an_index(list_cells, index):
    assert list_cells() == [
        ("first_case", variant, stack, "cpu")
        for stack in ("reported", "keras2-lib1.0", "keras2-lib2.0", "keras3")
        for variant in ("bug", "avoid")
    ]
    assert index.requests == []


def test_a_project_is_found_from_below_or_named(project, list_cells, tmp_path):
    all_cells = list_cells()

    assert list_cells(cwd=project.root / "repros") == all_cells
    assert list_cells("--matrix", "project/matrix.yaml", cwd=tmp_path) == all_cells
    assert list_cells("repros/first_case.py") == all_cells


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "first_cas"], "no case 'first_cas' in repros/. Did you mean 'first_case'?"),
        (["run", "--stack", "kears3"], "matrix.yaml:1: no stack 'kears3'. Did you mean 'keras3'?"),
        (["run", "--stack", "keras2-lib2"], "Did you mean 'keras2-lib2.0'?"),
        (["run", "--stack", "keras3", "--stack", "tf*"], "no stack 'tf*'"),
        (["run", "--variant", "avod"], "Did you mean 'avoid'?"),
        (["run", "--runner", "gpu"], "Did you mean 'cpu'?"),
        (["run", "--jobs", "0"], "--jobs"),
        (["run", "--matrix", "absent.yaml"], "absent.yaml: cannot be read"),
        (["run", "--out", "matrix.yaml/below"], "cannot hold the results"),
        (["lst"], "Did you mean 'list'?"),
    ],
)
@pytest.mark.slow
def test_bad_usage_exits_2_with_the_remedy(project, list_cells, arguments, message):
    run = project.repro(*arguments)

    assert run.code == 2
    assert message in run.output
    assert not run.out.exists()


def test_cases_without_a_matrix_do_not_fall_back_to_the_catalog(project, list_cells):
    (project.root / "matrix.yaml").rename(project.root / "matrix.yml")

    run = project.repro("list")

    assert run.code == 2
    assert "Rename matrix.yml" in run.output


def test_doctor_finds_a_working_machine_in_order(project, index):
    index.wheel("lib", "1.0")
    project.case("one", dependencies=["lib"], date="2024-01-01")

    run = project.repro("doctor")

    assert run.code == 0
    assert f"ok       python     {PYTHON}." in run.output
    assert "warning  locks" in run.output


def test_doctor_names_what_would_stop_a_run(project, index):
    index.close()

    run = project.repro("doctor", REPRO_CACHE_DIR=str(project.root / "matrix.yaml/cache"))

    assert run.code == 3
    assert "problem  index" in run.output
    assert "problem  cache" in run.output


@pytest.mark.slow
def test_a_stack_runs_only_the_cases_that_it_names(project):
    for name in ("one", "other"):
        project.case(name)
    project.matrix(f"stacks: {{edge: {{python: {PYTHON}, cases: [on*]}}}}")

    assert project.repro("run", "--stack", "edge").outcomes() == {"one": "reproduced"}
    assert project.repro("run", "other", "--stack", "edge").code == 3
    assert project.repro("plan", "--out", "plan").code == 0
    assert len(project.repro("run", "--plan", "plan").cells) == 3
    project.matrix(f"stacks: {{edge: {{python: {PYTHON}, cases: ohter}}}}")
    misspelled = project.repro("run")
    assert "matrix.yaml:1: stacks.edge.cases: no case 'ohter'. Did you mean 'other'?" in misspelled.output
