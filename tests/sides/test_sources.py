"""Which files each source has, and that reading them leaves the team's repository as it is."""

import os

import pytest

from harness.analysis.edits.edit import SourceEdit
from harness.analysis.source.reading import read_source
from harness.core.errors import SetupError, UsageError
from harness.core.location import Location
from harness.sides.source_tree import SourceTree
from harness.sides.sources import last_commit_or_folder, named_source
from tests.support.projects import snapshot
from tests.support.repositories import RemoteRepository, git


@pytest.fixture
def repository(tmp_path):
    made = RemoteRepository(tmp_path / "team")
    made.commit(
        {"app.py": "x = 1\n", "lib/old.py": "def twice(x):\n    return 2 * x\n", "same.py": "y = 2\n"}
    )
    return made


def code_of(tree):
    return {str(unit.typed_path): unit.text for unit in read_source(tree.folder, (), tree).units}


def edit_of(folder):
    return SourceEdit(last_commit_or_folder(folder), SourceTree(folder))


def test_a_commit_has_its_tracked_files_and_shares_the_untracked(repository):
    folder = repository.folder
    (folder / "app.py").write_text("x = 2\n")
    repository.git("mv", "lib/old.py", "new.py")
    (folder / "untracked.py").write_text("z = 3\n")

    assert code_of(last_commit_or_folder(folder)) == {
        "app.py": "x = 1\n",
        "lib/old.py": "def twice(x):\n    return 2 * x\n",
        "same.py": "y = 2\n",
        "untracked.py": "z = 3\n",
    }
    assert list(map(str, edit_of(folder).files)) == ["app.py", "lib/old.py", "new.py"]


@pytest.mark.parametrize("setting", ["core.splitIndex", "core.untrackedCache", "core.autocrlf"])
def test_the_repository_is_only_read(repository, setting):
    folder = repository.folder
    repository.git("config", setting, "true")
    hook = folder / ".git/hooks/post-index-change"
    hook.write_text(f"#!/bin/sh\ntouch {folder}/hook-ran\n")
    hook.chmod(0o755)
    (folder / "app.py").write_text("x = 2\n")
    os.utime(folder / "same.py", (1, 1))
    before = snapshot(folder)

    assert list(map(str, edit_of(folder).files)) == ["app.py"]
    assert snapshot(folder) == before


def test_a_file_that_was_only_touched_is_no_edit(repository):
    os.utime(repository.folder / "app.py", (1, 1))

    assert not edit_of(repository.folder)


def test_a_function_is_found_in_a_file_that_git_does_not_know_yet(repository):
    folder = repository.folder
    (folder / "lib/old.py").unlink()
    (folder / "lib/new.py").write_text("import math\n\ndef twice(x):\n    return 2 * x\n")

    moved = edit_of(folder).new_location(Location(folder / "lib/old.py", 2))

    assert (str(moved.path), moved.line) == ("lib/new.py", 4)


def test_an_untracked_package_does_not_hide_the_module_that_it_was(repository):
    folder = repository.folder
    (folder / "app").mkdir()
    (folder / "app.py").rename(folder / "app/__init__.py")

    assert "app/__init__.py" not in code_of(last_commit_or_folder(folder))


@pytest.fixture
def submodule(repository, tmp_path):
    inner = RemoteRepository(tmp_path / "inner")
    inner.commit({"tool.py": "version = 1\n"})
    repository.git("-c", "protocol.file.allow=always", "submodule", "add", str(inner.folder), "vendor")
    repository.commit({"app.py": "import vendor\n"})
    return repository.folder / "vendor"


@pytest.mark.parametrize("state", ["edited", "committed", "removed"])
def test_a_submodule_is_at_its_old_commit(repository, submodule, state):
    (submodule / "tool.py").write_text("version = 2\n")
    if state == "committed":
        git(submodule, "commit", "--all", "--message=2")
    if state == "removed":
        repository.git("rm", "--force", "vendor")

    assert code_of(last_commit_or_folder(repository.folder))["vendor/tool.py"] == "version = 1\n"


def test_a_submodules_commit_that_was_not_fetched_is_an_error(repository, submodule):
    repository.git("update-index", "--cacheinfo", f"160000,{'1' * 40},vendor")
    repository.git("commit", "--message=elsewhere")

    with pytest.raises(SetupError, match=r"vendor fetch origin 1{40}"):
        last_commit_or_folder(repository.folder)


def test_another_folder_gives_its_code_and_leaves_the_data(repository, tmp_path):
    folder = repository.folder
    (folder / "data.csv").write_text("new")
    before = tmp_path / "before"
    before.mkdir()
    (before / "app.py").write_text("x = 0\n")
    (before / "data.csv").write_text("old")

    tree = named_source("../before", folder)

    assert code_of(tree) == {"app.py": "x = 0\n"}
    assert tree.read(folder / "data.csv") == b"new"


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("nowhere", "no such folder, and git knows no commit 'nowhere'"),
        ("lib", "is a folder and a commit. Give ./lib or git:lib"),
        ("..", "holds this folder"),
        ("empty", "has no Python code"),
        ("--output=x", "git knows no commit"),
    ],
)
def test_a_source_that_cannot_be_meant_is_refused(repository, typed, message):
    repository.git("branch", "lib")
    (repository.folder / "empty").mkdir()

    with pytest.raises(UsageError, match=message):
        named_source(typed, repository.folder)
