"""A user's files are replaced whole and together, or not at all."""

import errno
import multiprocessing
import os
import signal
import sys

import pytest

from harness.core.errors import SetupError
from harness.system.replacing import FileChange, replace_files
from tests.support.projects import snapshot

OLD = b"lib==1\n"
NEW = b"lib==2\nmore==1\n"


@pytest.fixture
def changes(tmp_path):
    """Give changes to two files, and between them one that makes a new file."""
    (tmp_path / "first").write_bytes(OLD)
    (tmp_path / "last").write_bytes(OLD)
    return [
        FileChange(tmp_path / "first", OLD, NEW),
        FileChange(tmp_path / "new", None, NEW),
        FileChange(tmp_path / "last", OLD, NEW),
    ]


def test_mode_owner_and_links_stay(tmp_path):
    target = tmp_path / "shared/requirements.txt"
    target.parent.mkdir()
    target.write_bytes(OLD)
    target.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(target, 1234, 5678)
    (tmp_path / "link").symlink_to("shared/requirements.txt")
    before = target.stat()

    replace_files([FileChange(tmp_path / "link", OLD, NEW)])

    assert snapshot(tmp_path) == {
        "link": "shared/requirements.txt",
        "shared": "a folder",
        "shared/requirements.txt": (NEW, before.st_mode),
    }
    assert target.stat().st_uid == before.st_uid
    assert target.stat().st_gid == before.st_gid


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: (folder / "last").chmod(0o444), "last cannot be written: it is read-only"),
        (lambda folder: (folder / "last").write_text("mine"), "last was edited after it was read"),
        (lambda folder: (folder / "last").unlink(), "last was edited after it was read"),
        (lambda folder: (folder / "new").write_text("mine"), "new was edited after it was read"),
    ],
)
def test_one_file_that_may_not_be_replaced_keeps_all(tmp_path, changes, spoil, cause):
    spoil(tmp_path)
    before = snapshot(tmp_path)

    with pytest.raises(SetupError, match=cause):
        replace_files(changes)

    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(("call", "count"), [("fsync", 5), ("replace", 3)])
def test_a_failure_at_any_step_keeps_all(tmp_path, changes, monkeypatch, call, count):
    real_call = getattr(os, call)
    before = snapshot(tmp_path)
    for failing in range(count):
        calls = iter(range(100))

        def fail_once(*arguments, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")
            return real_call(*arguments)

        monkeypatch.setattr(os, call, fail_once)

        with pytest.raises(SetupError, match=r"/(first|new|last) cannot be written: No space left"):
            replace_files(changes)

        assert snapshot(tmp_path) == before


def replace_until_killed(changes, step):
    """Replace the files, and kill this process just before its system call of this number."""
    steps = iter(range(10**6))

    def profile(_, event, function):
        is_a_system_call = event == "c_call" and function.__name__ in ("open", "write", "flush", "replace")
        if is_a_system_call and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(profile)
    replace_files(changes)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_any_step_leaves_each_file_old_or_new(tmp_path, changes):
    states = set()
    for step in range(1000):
        for name in ("first", "last"):
            (tmp_path / name).write_bytes(OLD)
        (tmp_path / "new").unlink(missing_ok=True)
        process = multiprocessing.get_context("fork").Process(
            target=replace_until_killed, args=(changes, step)
        )
        process.start()
        process.join()
        states.add(tuple(change.path.read_bytes() if change.path.exists() else None for change in changes))
        if process.exitcode == 0:
            break

    assert states == {(OLD, None, OLD), (NEW, None, OLD), (NEW, NEW, OLD), (NEW, NEW, NEW)}
    assert sorted(snapshot(tmp_path)) == ["first", "last", "new"]
