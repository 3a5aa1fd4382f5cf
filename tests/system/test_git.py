"""Git's refusals are passed on, and files are known by their content."""

import os
import shutil

import pytest

from harness.core.errors import UsageError
from harness.depfiles.origin import Origin, origin_at_revision
from harness.system import folder_contents
from harness.system.folder_contents import fingerprints
from harness.system.git import GitError
from harness.system.source_files import tracked_below
from tests.support.projects import PYTHON
from tests.support.repositories import RemoteRepository, git


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    repository = RemoteRepository(tmp_path / "server")
    repository.commit({"requirements.txt": "lib==1\n", "app.py": "import lib\n"})
    return repository


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("owner", "safe.directory"),
        ("settings", "bad config"),
        ("moved", "not a git repository|valid repository"),
        ("no git", "Install git"),
    ],
)
def test_a_repository_that_git_cannot_read_is_not_taken_for_none(server, monkeypatch, fault, reason):
    folder = server.folder
    if fault == "owner":
        monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    elif fault == "settings":
        (folder / ".git/config").write_text("[")
    elif fault == "moved":
        shutil.rmtree(folder / ".git")
        (folder / ".git").write_text(f"gitdir: {folder}/gone\n")
    else:
        monkeypatch.setenv("PATH", "")

    with pytest.raises(GitError, match=reason):
        origin_at_revision("HEAD", "requirements.txt", folder)
    with pytest.raises(GitError, match=reason):
        Origin().last_commit_time(folder / "requirements.txt")
    with pytest.raises(GitError, match=reason):
        tracked_below(folder)


def test_no_repository_and_no_commit_yet_are_no_refusals(tmp_path, monkeypatch):
    (tmp_path / "new").mkdir()
    git(tmp_path / "new", "init")
    (tmp_path / "plain/.git").mkdir(parents=True)

    for folder in (tmp_path / "new", tmp_path / "plain"):
        assert tracked_below(folder) == set()
        assert Origin().last_commit_time(folder / "r.txt") is None
    monkeypatch.setenv("PATH", "")
    assert tracked_below(tmp_path) == set()


def test_only_a_shallow_clone_is_blamed_for_being_one(server, tmp_path):
    with pytest.raises(UsageError, match="Check its name"):
        origin_at_revision("HEAD^", "requirements.txt", server.folder)
    checkout = server.checkout(tmp_path / "checkout", server.commit({"more.py": ""}))
    with pytest.raises(UsageError, match="is shallow"):
        origin_at_revision("HEAD^", "requirements.txt", checkout)


def test_a_file_that_a_partial_clone_cannot_fetch_is_not_taken_for_absent(server, tmp_path, monkeypatch):
    server.commit({"requirements.txt": "lib==2\n"})
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    git(tmp_path, "clone", "--filter=blob:none", server.folder.as_uri(), "partial")
    shutil.rmtree(server.folder)

    origin, path = origin_at_revision("HEAD^", "requirements.txt", tmp_path / "partial")

    assert origin.has_file(path)
    assert not origin.has_file(tmp_path / "requirements.txt")
    with pytest.raises(GitError, match="Could not read from remote"):
        origin.content(path)


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [[], ["--from=git:HEAD:requirements.txt"], ["--upgrade=lib==2"]])
def test_a_gate_gives_gits_own_reason(server, project, arguments):
    run = project.repro("gate", *arguments, cwd=server.folder, GIT_TEST_ASSUME_DIFFERENT_OWNER="1")

    assert run.code == 3
    assert "safe.directory" in run.output
    assert "shallow" not in run.output


@pytest.mark.slow
def test_a_commit_that_is_compared_with_itself_is_not_allowed(server, project, index):
    index.wheel("lib", "1")

    def gate(revision):
        sides = [f"--from=git:{revision}:requirements.txt", "--to=requirements.txt"]
        return project.repro("gate", *sides, f"--python={PYTHON}", cwd=server.folder)

    against_itself = gate(server.head())
    server.commit({"README": ""})

    assert against_itself.code == 3
    assert gate("HEAD^").code == 0
    assert "Inconclusive: both sides are requirements.txt as it is in commit" in against_itself.output


def fingerprints_of(folder):
    return fingerprints(folder, [path for path in folder.iterdir() if path.is_file()])


def test_fingerprints_are_the_same_in_a_new_checkout_and_outside_git(server, tmp_path):
    before = fingerprints_of(server.folder)
    checkout = server.checkout(tmp_path / "checkout", server.head())

    assert fingerprints_of(checkout) == before
    os.utime(checkout / "app.py", (1, 1))
    assert fingerprints_of(checkout) == before
    shutil.rmtree(checkout / ".git")
    assert fingerprints_of(checkout) == before


@pytest.mark.parametrize(
    "tracking", ["tracked", "--assume-unchanged", "--skip-worktree", "--force-remove", "link"]
)
def test_an_edit_that_keeps_the_size_and_the_time_changes_a_fingerprint(server, tmp_path, tracking):
    path = server.folder / "app.py"
    if tracking == "link":
        path.symlink_to(path.rename(tmp_path / "outside.py"))
        server.commit({"README": ""})
    elif tracking != "tracked":
        server.git("update-index", tracking, "app.py")
    before = fingerprints_of(server.folder)
    status = path.stat()

    path.write_text("import bil\n")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    assert fingerprints_of(server.folder)["app.py"] != before["app.py"]


def test_tracked_files_need_no_reading_and_large_data_goes_by_its_inode(server, monkeypatch):
    tracked = fingerprints_of(server.folder)
    monkeypatch.setattr(folder_contents, "MOST_BYTES_READ", 0)
    data = server.folder / "data.bin"
    data.write_bytes(b"1")

    with_data = fingerprints_of(server.folder)

    assert with_data.items() > tracked.items()
    assert str(data.stat().st_ctime_ns) in with_data["data.bin"]
