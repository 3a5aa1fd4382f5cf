"""Tests that bad usage leaves --out as it was, however late it is found."""

import os
import shutil

import pytest

from harness.core.activity import Activity
from harness.core.errors import SetupError, UsageError
from harness.formats.gate import marked
from harness.reporters.gate_folder import take_over
from harness.workflows.out_folder import writing_to
from tests.support.projects import PYTHON, ROOT, file_texts, snapshot, wait_until

GATE = f"gate --from requirements.txt --upgrade lib==2 --python {PYTHON}"
BISECT = "bisect lost --package lib --good 1 --bad 2"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@pytest.fixture
def out(tmp_path):
    """Give a folder with an earlier release's gate, logs, written files, and a file of the user's."""
    folder = tmp_path / "out"
    shutil.copytree(ROOT / "tests/stored/gate-first-release", folder)
    write(folder / "logs/check-1@to.log", b"a check")
    write(folder / "logs/case/to/bug@cpu.log", os.urandom(3 * 2**20 + 1))
    write(folder / "written/.gitignore", marked("*\n"))
    write(folder / "written/models/best.bin", b"weights")
    (folder / "written/models/best.bin").chmod(0o600)
    (folder / "written/latest").symlink_to("models/best.bin")
    write(folder / "notes.md", b"mine")
    return folder


def write_reports_then_raise(out, failure):
    with writing_to(out, Activity()):
        take_over(out, [])
        assert not (out / "gate.json").exists()
        for name in (
            "logs/case/to/bug@cpu.log",
            "logs/other/from/bug@cpu.log",
            "logs/tests-2@to.log",
            "upgraded/requirements.txt",
        ):
            write(out / name, b"new")
        write(out / "tested-constraints.txt", marked("lib==2"))
        write(out / "written/.gitignore", marked("*\n"))
        write(out / "written/new/file", b"new")
        raise failure


def test_what_was_removed_changed_or_added_is_put_back_with_its_time(out):
    before = snapshot(out)
    modified = (out / "gate.json").stat().st_mtime_ns

    with pytest.raises(UsageError):
        write_reports_then_raise(out, UsageError("too late"))

    assert snapshot(out) == before
    assert (out / "gate.json").stat().st_mtime_ns == modified


def test_no_folder_is_left_where_there_was_none(tmp_path):
    with pytest.raises(UsageError):
        write_reports_then_raise(tmp_path / "new/out", UsageError("too late"))

    assert snapshot(tmp_path) == {}


@pytest.mark.parametrize("failure", [SetupError("no index"), KeyboardInterrupt()])
def test_another_failure_does_not_bring_the_last_answer_back(out, failure):
    with pytest.raises(type(failure)):
        write_reports_then_raise(out, failure)

    assert not (out / "gate.json").exists()


def test_what_the_user_writes_meanwhile_stays(out):
    def write_user_files_then_raise():
        with writing_to(out, Activity()):
            write(out / "notes.md", b"edited")
            write(out / "logs/server.log", b"started")
            write(out / "results.json", b'{"accuracy": 0.9}')
            raise UsageError("too late")

    with pytest.raises(UsageError):
        write_user_files_then_raise()

    assert (out / "notes.md").read_bytes() == b"edited"
    assert (out / "logs/server.log").read_bytes() == b"started"
    assert (out / "results.json").read_bytes() == b'{"accuracy": 0.9}'


@pytest.fixture
def team(project, index):
    index.wheel("lib", "1")
    index.wheel("lib", "2")
    project.write("requirements.txt", "lib==1\n")
    project.write("broken.txt", "lib=>1 2\n")
    project.write("broken.yaml", "stacks: [")
    project.write("app.py", "import lib\nopen('result.txt', 'w').write('done')\n")
    project.case(
        "lost", "import lib\nif lib.VERSION == '2': raise KeyError('the bug')", dependencies=["lib==2"]
    )
    return project


@pytest.mark.slow
def test_every_command_keeps_the_reports_of_every_other(team):
    for command in ("run", "plan", BISECT, f"upgrade --python {PYTHON}"):
        assert team.repro(*command.split()).code in (0, 1)
    assert team.repro(*GATE.split(), "--check", "python app.py").code == 1
    before = snapshot(team.root)
    assert "reports/written/result.txt" in before

    for command, variables in [
        (f"{GATE} --script typo.py", {}),
        (f"{GATE} --runner typo", {}),
        (f"{GATE} --hold typo", {}),
        (f"{GATE} --matrix broken.yaml", {}),
        ("gate --from broken.txt --upgrade lib", {}),
        (f"upgrade typo --python {PYTHON}", {}),
        (f"upgrade --script typo.py --python {PYTHON}", {}),
        ("bisect lost --package lib --good 1 --bad 7", {}),
        ("plan --stack typo", {}),
        ("run", {"REPRO_CACHE_LIMIT": "plenty"}),
    ]:
        for out in ("reports", "new/out"):
            assert team.repro(*command.split(), "--out", out, **variables).code == 2
            assert snapshot(team.root) == before, command


def test_a_gate_that_is_killed_while_it_resolves_leaves_no_copy_of_the_last_answer(team, index):
    shutil.copytree(ROOT / "tests/stored/gate-first-release", team.root / "reports")
    index.paused.set()
    process = team.start(*GATE.split())
    wait_until(lambda: index.requests)

    process.kill()

    index.paused.clear()
    killed = team.finish(process)
    assert killed.gate["verdict"] == "inconclusive"
    assert [name for name, text in file_texts(killed.out).items() if "Allowed" in text] == []
