"""What a side takes from its repository: uv's settings, its Python, and the file itself."""

import sysconfig

import pytest

from tests.support.projects import FAILS, ONE_ENGINE, PYTHON, commit, run_pasted

pytestmark = pytest.mark.slow

PROJECT = (
    f'[project]\nname = "own"\nversion = "1"\nrequires-python = "=={PYTHON}.*"\ndependencies = ["top"]\n'
)


@pytest.fixture
def team(project, index):
    """Return a project that imports lib, of which the index has three releases. The package top needs it."""
    index.wheel("top", "1", requires=["lib"])
    for version, day in [("1", "2021-01-01"), ("2", "2022-01-01"), ("3", "2023-01-01")]:
        index.wheel("lib", version, day)
    project.write("app.py", "import lib")
    return project


def moves(run):
    """Return the name, the old version and the new version of each package that a gate moved."""
    return [(move["name"], move["before"], move["after"]) for move in run.gate["moves"]]


def test_each_side_has_its_own_overrides_whichever_uv_the_project_asks_for(team):
    settings = '[tool.uv]\nrequired-version = "<0.5"\noverride-dependencies = ["lib=={}"]'
    team.write("pyproject.toml", PROJECT + settings.format(1))
    commit(team.root, "2024-01-01")
    team.write("pyproject.toml", PROJECT + settings.format(2))

    run = team.repro("gate")

    assert run.code == 0
    assert moves(run) == [("lib", "1", "2")]
    assert "It compares pyproject.toml with git:HEAD:pyproject.toml." in run.gate["notes"]


def test_the_teams_exclude_newer_holds_and_is_named(team):
    team.write("pyproject.toml", PROJECT + '[tool.uv]\nexclude-newer = "2022-06-01"')
    gate = ["gate", "--from-date", "2021-06-01", "--upgrade"]

    run = team.repro(*gate, "lib")
    assert moves(run) == [("lib", "1", "2")]
    assert run.gate["to"]["as_of"].startswith("2022-06-01")
    refused = team.repro(*gate, "lib==3")
    assert refused.code == 3
    assert "Your exclude-newer keeps out what came after 2022-06-01" in refused.output
    assert team.repro(*gate, "lib==3", "--to-date", "2024-01-01").code == 0


@pytest.mark.parametrize("backend", ["local", pytest.param("docker", marks=ONE_ENGINE)])
def test_a_locked_cell_runs_on_a_mirror_without_upload_times(team, index, request, backend):
    if backend == "docker":
        request.getfixturevalue("own_images")
    team.case("one", f"import lib\n{FAILS}", dependencies=["lib"], date="2022-06-01")
    assert team.repro("lock").code == 0
    for file in index.projects["lib"]:
        del file["upload-time"]

    run = team.repro("run", "--backend", backend, UV_NO_CACHE="1")

    assert run.code == 0
    assert run.cell()["packages"] == {"lib": "2"}


def test_upload_times_are_blamed_only_where_they_are_the_cause(team, index):
    index.wheel("lib", "4", day=None)
    team.case("misspelt", dependencies=["lib==40"], date="2024-01-01")
    team.case("undated", dependencies=["lib==4"], date="2024-01-01")

    run = team.repro("run")

    assert {cell["case"]: "upload times" in cell["reason"] for cell in run.cells} == {
        "misspelt": False,
        "undated": True,
    }


@pytest.mark.parametrize("by_url", [False, True])
def test_a_wrong_hash_is_no_side(team, index, by_url):
    url = index.url.replace("simple", "files/lib-1-py3-none-any.whl")
    requirement = f"lib @ {url}" if by_url else "lib==1"
    team.write("requirements.txt", f"{requirement} --hash=sha256:{'0' * 64}")

    run = team.repro("gate", "--upgrade", "lib==2", "--python", PYTHON)

    assert run.code == 3
    assert "has one of the hashes at requirements.txt:1" in run.output


def test_a_conda_package_that_differs_and_is_left_out_gives_no_answer(team):
    team.write("old.yml", "dependencies: [lib==1, cudatoolkit=11.2]")
    team.write("new.yml", "dependencies: [lib==2, cudatoolkit=11.8]")
    gate = ["gate", "--from", "old.yml", "--to", "new.yml", "--python", PYTHON]

    assert "the files differ in cudatoolkit" in team.repro(*gate).gate["sentence"]
    assert team.repro(*gate, "--without", "cudatoolkit").code == 0


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Dockerfile", "FROM node:3.12 AS web\nFROM --platform=linux/amd64 python:3.9-slim"),
        ("Dockerfile.prod", "ARG PYTHON_VERSION=3.9\nFROM python:${PYTHON_VERSION}"),
        ("runtime.txt", "python-3.9.18"),
        (".github/workflows/ci.yml", "jobs:\n  test:\n    with:\n      python-version: '3.9'  # not 3.12"),
        (".github/workflows/ci.yml", "matrix:\n  python-version:\n    - '3.8'\n    - '3.9'\n  node: 3.12"),
    ],
)
def test_the_python_is_the_one_that_the_repository_names(team, name, text):
    team.write("requirements.txt", "lib==3")
    team.write(name, text)
    commit(team.root, "2024-01-01")

    run = team.repro("gate", "--from", "git:HEAD:requirements.txt", "--upgrade", "lib==2")

    assert (run.gate["from"]["python"], run.gate["to"]["python"]) == ("3.9", "3.9")


def test_the_assumed_python_is_one_on_which_the_old_side_resolves_at_its_date(team, index):
    platform_tag = sysconfig.get_platform().replace("-", "_")
    index.wheel("boost", "1", "2023-01-01", requires=["native"])
    index.wheel("native", "1", "2023-01-01", tag=f"cp310-cp310-{platform_tag}")
    index.wheel("native", "2", "2024-01-01")
    index.wheel("lib", "4", "2024-01-01")
    team.write("requirements.txt", "lib\nboost")

    run = team.repro("gate", "--from-date", "2023-04-05", "--upgrade", "lib")

    assert run.code == 0
    assert run.gate["from"]["python"] == "3.10"
    assert moves(run) == [("lib", "3", "4")]


def test_a_bare_gate_compares_with_the_last_commit_or_else_the_default_branch(team):
    team.write("api/requirements.txt", "-r base.txt")
    team.write("api/base.txt", "lib==1")
    commit(team.root, "2024-01-01")
    gate = ["gate", "--python", PYTHON]
    run_pasted(team, "git branch -M main && git checkout -b upgrade")
    assert "is as in the last commit and on the default branch" in team.repro(*gate).output

    team.write("api/base.txt", "lib==2")
    commit(team.root, "2024-01-02")
    assert moves(team.repro(*gate)) == [("lib", "1", "2")]
    team.write("api/base.txt", "lib==3")
    assert moves(team.repro(*gate)) == [("lib", "2", "3")]


def test_it_asks_only_where_the_file_is_ambiguous(team):
    team.write("pyproject.toml", PROJECT)
    team.write("requirements.txt", "lib==1")
    gate = ["gate", "--upgrade", "lib==2", "--python", PYTHON]
    assert "The dependency file is requirements.txt." in team.repro(*gate).output

    team.write("environment.yml", "dependencies: [lib]")
    run = team.repro(*gate)

    assert run.code == 2
    assert "several dependency files: requirements.txt, environment.yml" in run.output


def test_an_override_moves_no_locked_pin(team, index):
    index.wheel("other", "1")
    team.write("pyproject.toml", f'{PROJECT}[tool.uv]\noverride-dependencies = ["lib>=1"]')
    run_pasted(team, "uv lock -P lib==1")

    run = team.repro(
        "gate", "--upgrade", "other", "--check", "python -c \"import lib; assert lib.VERSION == '1'\""
    )

    assert "1 check passed on both sides" in run.output


def test_an_upgrade_lifts_the_files_own_constraint(team):
    team.write("pyproject.toml", f'{PROJECT}[tool.uv]\nconstraint-dependencies = ["lib<2"]')

    assert moves(team.repro("gate", "--upgrade", "lib>0")) == [("lib", "1", "3")]


def test_a_members_default_groups_count_however_they_are_spelled(team):
    team.write("pyproject.toml", '[tool.uv.workspace]\nmembers = ["api"]')
    groups = '[dependency-groups]\nunit_tests = ["top"]\n[tool.uv]\ndefault-groups = ["unit_tests"]'
    team.write("api/pyproject.toml", PROJECT.replace('"top"', '"lib"') + groups)
    run_pasted(team, "uv lock -P lib==1")

    run = team.repro("gate", "--package", "own", "--upgrade", "lib")

    assert run.gate["from"]["packages"] == {"lib": "1", "top": "1"}


def test_what_the_default_branch_changed_since_is_no_change_of_this_one(team):
    team.write("requirements.txt", "lib==1")
    commit(team.root, "2024-01-01")
    run_pasted(team, "git branch -M main && git branch behind")
    team.write("requirements.txt", "lib==3")
    commit(team.root, "2024-01-02")
    run_pasted(team, "git checkout behind")
    assert "there is no new side" in team.repro("gate", "--python", PYTHON).output

    team.write("requirements.txt", "lib==2")
    commit(team.root, "2024-01-03")
    assert moves(team.repro("gate", "--python", PYTHON)) == [("lib", "1", "2")]


def test_pixi_is_told_condas_name_of_a_package(team, index):
    for version in ("1.0.0", "2.0.0"):
        index.wheel("torch", version)
    team.write("pixi.toml", f'[dependencies]\npython = "{PYTHON}.*"\npytorch = "==1.0.0"')

    assert team.repro("gate", "--upgrade", "torch").gate["apply"] == ["pixi add pytorch==2.0.0"]
