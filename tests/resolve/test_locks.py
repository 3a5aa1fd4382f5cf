"""repro lock, and how runs use what it wrote."""

import pytest

from tests.support.projects import PYTHON, file_texts

MATRIX = f"""
stacks:
  dated:
    python: {PYTHON}
    as_of: 2024-01-01
    packages:
      lib: {{range: "*", each: minor}}
  undated:
    python: {PYTHON}
    packages: {{lib: latest}}
"""


@pytest.fixture
def images(project, index):
    """Lock a project with a dated and an undated stack, and return the folder of its locks."""
    index.wheel("lib", "1.0", requires=["inner"])
    index.wheel("lib", "2.0")
    index.wheel("inner", "1.0")
    project.matrix(MATRIX)
    project.case("one", dependencies=["lib==1.0"], date="2023-01-01", applies='{ inner = "*" }')
    assert project.repro("lock").code == 0
    return project.root / "images"


def test_only_dated_environments_that_a_cell_needs_are_locked(images):
    files = file_texts(images)

    assert set(files) == {"one-reported/requirements.txt", "dated-lib1.0/requirements.txt", "stacks.json"}
    assert files["dated-lib1.0/requirements.txt"].endswith("\ninner==1.0\nlib==1.0\n")
    assert "://" not in "".join(files.values())


@pytest.mark.slow
def test_runs_follow_the_lock_and_undated_stacks_follow_the_index(project, index, images):
    index.wheel("inner", "1.1")
    index.wheel("lib", "2.1", requires=["inner"])

    run = project.repro("run")

    assert run.cell(stack="dated-lib1.0")["packages"]["inner"] == "1.0"
    assert run.cell(stack="undated")["packages"] == {"inner": "1.1", "lib": "2.1"}
    assert "dated-lib2.1" not in run.outcomes("stack")
    assert "No lock" not in run.output


@pytest.mark.slow
def test_a_locked_project_needs_no_index_the_second_time(project, index, images):
    project.repro("run", "--stack", "dated")
    index.requests.clear()

    for command in (["run", "--stack", "dated"], ["list"], ["lock", "--check"], ["lock"]):
        assert project.repro(*command).code == 0
    assert index.requests == []


@pytest.mark.slow
def test_changed_inputs_are_stale_until_locked_again(project, images):
    before = file_texts(images)
    project.matrix(MATRIX.replace("dated:", "renamed:", 1).replace("2024-01-01", "2024-02-01"))
    project.write("images/mine/requirements.txt", "flask")

    check = project.repro("lock", "--check")
    run = project.repro("run", "--stack", "renamed")

    assert check.code == 1
    assert file_texts(images) == before | {"mine/requirements.txt": "flask"}
    assert run.code == 0
    assert "No lock matches renamed-lib1.0" in run.output
    assert project.repro("lock").code == 0
    assert {path.name for path in images.iterdir()} == {
        "one-reported",
        "renamed-lib1.0",
        "mine",
        "stacks.json",
    }
    assert project.repro("lock", "--check").code == 0


@pytest.mark.parametrize("damage", ["lib==2.0", "", "<<<<<<< HEAD", "lib>=1.0"])
@pytest.mark.slow
def test_a_lock_that_does_not_answer_its_inputs_is_not_used(project, images, damage):
    lock = images / "one-reported/requirements.txt"
    lock.write_text(lock.read_text().replace("\nlib==1.0", f"\n{damage}"))

    run = project.repro("run", "--stack", "reported")

    assert run.cell()["packages"]["lib"] == "1.0"
    assert "No lock matches one on reported (images/one-reported/requirements.txt: " in run.output
    assert project.repro("lock", "--check").code == 1


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_locks_checked_out_on_windows_still_match(project, images, encoding):
    for name, text in file_texts(images).items():
        (images / name).write_text(text, encoding=encoding, newline="\r\n")

    assert project.repro("lock", "--check").code == 0


@pytest.mark.slow
def test_a_failure_to_resolve_removes_no_lock(project, images):
    before = file_texts(images)
    project.case("one", dependencies=["lib==7"], date="2023-01-01", applies='{ inner = "*" }')

    run = project.repro("lock")

    assert run.code == 3
    assert "no version of lib==7" in run.output
    assert file_texts(images) == before
