"""Takes out of a commit the files that the working tree has otherwise. The repository is only read."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import SetupError, shown
from harness.system.files import real_path
from harness.system.git import commit_named, git

_NO_FILE = "000000"
_SUBMODULE = "160000"
# git would otherwise run the team's hooks, start a daemon, or write a part of our index into the repository.
_HANDS_OFF = (
    *("-c", f"core.hooksPath={os.devnull}"),
    *("-c", "core.fsmonitor=false"),
    *("-c", "core.splitIndex=false"),
    "--literal-pathspecs",
)


class TreeChange(NamedTuple):
    """A path that differs between a commit and the working tree, with git's mode for it in each."""

    path: Path
    committed_mode: str
    working_mode: str
    committed_object: str

    @property
    def is_of_a_submodule(self) -> bool:
        """Whether the commit has a submodule here. `committed_object` is then a commit of that."""
        return self.committed_mode == _SUBMODULE


@dataclass
class CommitFiles:
    """What makes the working tree a commit's: copies of its files by their paths, and the paths it lacks."""

    copies: dict[Path, Path] = field(default_factory=dict)
    removed: set[Path] = field(default_factory=set)


def top_of_repository(folder: Path) -> Path:
    return real_path(Path(os.fsdecode(git(folder, "rev-parse", "--show-toplevel")).rstrip("\n")))


def changes_since(top: Path, commit: str, paths: Sequence[Path] = ()) -> list[TreeChange]:
    """Return how the working tree at `top` differs from the commit, below these paths or else anywhere."""
    names = [os.path.relpath(path, top) for path in paths]
    options = ["--raw", "-z", "--no-renames", "--no-abbrev", "--no-relative", "--ignore-submodules=untracked"]
    with tempfile.TemporaryDirectory(prefix="repro-") as scratch:
        # `git diff` writes the index anew when it finds a file that was only touched.
        index = Path(scratch, "index")
        own_index = _git_path(top, "index")
        if own_index.exists():
            shutil.copy2(own_index, index)
        variables = {"GIT_INDEX_FILE": str(index), "GIT_OPTIONAL_LOCKS": "0"}
        output = git(top, *_HANDS_OFF, "diff", *options, commit, "--", *names, variables=variables)
    return list(_read_changes(top, output))


def files_of_commit(top: Path, commit: str, store: Path, paths: Sequence[Path] = ()) -> CommitFiles:
    """Copy into `store` the files that the commit has otherwise, with those of its submodules."""
    files = CommitFiles()
    to_copy = []
    for change in changes_since(top, commit, paths):
        if change.committed_mode == _NO_FILE:
            files.removed.add(change.path)
        elif change.is_of_a_submodule:
            _add_submodule(files, top, change, store)
        elif change.working_mode == _NO_FILE or os.path.lexists(change.path):
            # Any other lies outside a sparse checkout, and so is on neither side.
            to_copy.append(change.path)
    if to_copy:
        files.copies |= _check_out(top, commit, store, to_copy, {})
    return files


def _read_changes(top: Path, output: bytes) -> Iterator[TreeChange]:
    entries = os.fsdecode(output).split("\0")
    for details, name in zip(entries[::2], entries[1::2], strict=False):
        committed_mode, working_mode, committed_object, *_ = details.lstrip(":").split()
        yield TreeChange(top / name, committed_mode, working_mode, committed_object)


def _add_submodule(files: CommitFiles, top: Path, change: TreeChange, store: Path) -> None:
    folder = change.path
    commit = change.committed_object
    if os.path.exists(folder / ".git"):
        _require_commit(folder, commit)
        inner = files_of_commit(folder, commit, store)
        files.copies |= inner.copies
        files.removed |= inner.removed
        return
    # git keeps the history of a submodule that has been removed. One that was never fetched has none.
    history = _git_path(top, f"modules/{folder.relative_to(top)}")
    if change.working_mode != _SUBMODULE and history.is_dir():
        variables = {"GIT_DIR": str(history), "GIT_WORK_TREE": str(top)}
        listed = git(top, "ls-tree", "-rz", "--full-tree", "--name-only", commit, variables=variables)
        paths = [top / name for name in os.fsdecode(listed).split("\0") if name]
        for path, copy in _check_out(top, commit, store, paths, variables).items():
            files.copies[folder / path.relative_to(top)] = copy


def _require_commit(submodule: Path, commit: str) -> None:
    if commit_named(submodule, commit) is None:
        raise SetupError(
            f"A side's source has the submodule {shown(submodule)} at a commit that is not here. "
            f"Fetch it: git -C {shown(submodule)} fetch origin {commit}"
        )


def _check_out(
    top: Path, commit: str, store: Path, paths: Sequence[Path], variables: Mapping[str, str]
) -> dict[Path, Path]:
    """Write these files as a checkout would, with their modes and line ends, and return where each is."""
    scratch = Path(tempfile.mkdtemp(dir=store))
    target = scratch / "files"
    variables = {**variables, "GIT_INDEX_FILE": str(scratch / "index")}
    names = [path.relative_to(top) for path in paths]
    git(top, *_HANDS_OFF, "read-tree", "--no-sparse-checkout", commit, variables=variables)
    arguments = ["checkout-index", f"--prefix={target}/", "-z", "--stdin"]
    git(top, *_HANDS_OFF, *arguments, variables=variables, given=b"\0".join(map(os.fsencode, names)))
    return {top / name: target / name for name in names if not _is_a_real_folder(target / name)}


def _is_a_real_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _git_path(top: Path, name: str) -> Path:
    return top / os.fsdecode(git(top, "rev-parse", "--git-path", name)).rstrip("\n")
