"""Which source each side has: the folder as it is, a commit's tracked files, or another folder's code."""

import atexit
import filecmp
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from harness.core.errors import UsageError
from harness.depfiles.origin import absolute, commit_of_revision
from harness.depfiles.reading import DeclaredSide
from harness.guest.watch.suite_files import is_part_of_a_suite
from harness.project.default_out import is_out_folder
from harness.sides.pair import Pair
from harness.sides.side import Side
from harness.sides.source_tree import SourceTree
from harness.system.commit_files import files_of_commit, top_of_repository
from harness.system.files import real_path
from harness.system.git import checked_out_commit, commit_named, git, is_in_a_repository
from harness.system.source_files import files_below, tracked_below

CODE_SUFFIXES = (".py", ".pyw", ".pyx", ".ipynb")
# These say how a project is built, and so go with its code, even where they list its dependencies too.
_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_TEST_SETTINGS = ("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")


def with_sources(pair: Pair, from_source: str | None) -> Pair:
    """Return the pair in which each side has its own source. Raises UsageError or SetupError."""
    old_declared = pair.old.declared
    here = old_declared.here
    # A side that --upgrade makes has the old side's declaration, but not its commit.
    has_its_own_file = pair.new.declared is not old_declared
    new = SourceTree(here)
    if has_its_own_file and pair.new.declared.origin.commit:
        new = _tree_of_declared_commit(pair.new.declared)

    if from_source:
        old = named_source(from_source, here)
    elif old_declared.origin.commit:
        old = _tree_of_declared_commit(old_declared)
    else:
        old = last_commit_or_folder(here)
    if old.commit is None and (inside := _folder_inside(old.name, here)):
        # The copy of the old code is no part of the new code.
        new = replace(new, removed=new.removed | {inside})
    return replace(pair, old=_with_source(pair.old, old), new=_with_source(pair.new, new))


def named_source(typed: str, here: Path) -> SourceTree:
    """Return the source that --from-source names. Raises UsageError or SetupError."""
    if typed.startswith("git:"):
        revision = typed.removeprefix("git:")
        return _tree_of_commit(typed, commit_of_revision(revision, here), here)
    folder = absolute(typed, here)
    if os.path.isdir(folder) and is_in_a_repository(here) and commit_named(here, typed):
        raise UsageError(f"--from-source {typed} is a folder and a commit. Give ./{typed} or git:{typed}.")
    if os.path.isdir(folder):
        return _tree_of_folder(typed, real_path(folder), here)
    try:
        commit = commit_of_revision(typed, here)
    except UsageError as failure:
        raise UsageError(f"--from-source {typed}: there is no such folder, and {failure}") from None
    return _tree_of_commit(typed, commit, here)


def last_commit_or_folder(here: Path) -> SourceTree:
    """Return the tracked files of HEAD, or the folder as it is if it has no commit."""
    commit = checked_out_commit(here)
    return _tree_of_commit("HEAD", commit, here) if commit else SourceTree(here)


def _tree_of_declared_commit(declared: DeclaredSide) -> SourceTree:
    assert declared.origin.commit
    revision = declared.typed.split(":")[1]
    return _tree_of_commit(revision, declared.origin.commit, declared.here)


def _tree_of_commit(name: str, commit: str, here: Path) -> SourceTree:
    top = top_of_repository(here)
    store = Path(tempfile.mkdtemp(prefix="repro-source-"))
    atexit.register(shutil.rmtree, store, ignore_errors=True)
    # A repository of the user's settings is no project's.
    files = files_of_commit(top, commit, store, [here] if top == Path.home() else [])
    replaced = {
        path: copy for path, copy in files.copies.items() if not _is_behind_a_link(path, files.removed)
    }
    removed = files.removed | _packages_that_hide(replaced) | _uncommitted_test_settings(top, here)
    return SourceTree(here, name, commit, replaced, frozenset(removed))


def _is_behind_a_link(path: Path, removed: set[Path]) -> bool:
    """Return whether an untracked link has taken the place of one of the file's folders, as for data."""
    return any(folder.is_symlink() and folder not in removed for folder in path.parents)


def _packages_that_hide(replaced: dict[Path, Path]) -> set[Path]:
    """Return the untracked packages that a module has become, which Python would import in its place."""
    gone = [path for path in replaced if path.suffix == ".py" and not os.path.lexists(path)]
    starts = [path.with_suffix("") / "__init__.py" for path in gone]
    return {start for start in starts if os.path.isfile(start) and start not in replaced}


def _uncommitted_test_settings(top: Path, here: Path) -> set[Path]:
    """Return the new files that say how committed tests are run. They could skip a test on both sides."""
    patterns = [f":(glob)**/{name}" for name in _TEST_SETTINGS]
    listing = git(here, "ls-files", "-z", "--others", "--exclude-standard", "--", *patterns)
    files = [here / os.fsdecode(name) for name in listing.split(b"\0") if name]
    if not files:
        return set()
    tests = [path for path in tracked_below(top) if is_part_of_a_suite(path.relative_to(top))]
    return {file for file in files if any(file.parent in test.parents for test in tests)}


def _tree_of_folder(name: str, other: Path, here: Path) -> SourceTree:
    """Return the tree in which the code of another folder takes the place of that of `here`."""
    if other == real_path(here):
        return SourceTree(here)
    if real_path(here).is_relative_to(other):
        raise UsageError(f"--from-source {name} holds this folder. Name the old version of this very folder.")
    theirs = {here / path.relative_to(other): path for path in _unignored_files(other, {real_path(here)})}
    if not any(path.suffix in CODE_SUFFIXES for path in theirs):
        raise UsageError(f"--from-source {name} has no Python code. Name the old version of this folder.")
    tracked = tracked_below(here)

    def is_source(path: Path) -> bool:
        return path.suffix in CODE_SUFFIXES or path in tracked

    removed = {path for path in _unignored_files(here, {other}) if path not in theirs and is_source(path)}
    replaced = {}
    for path, stand_in in theirs.items():
        # Outside a repository, nothing says which files are shared, so each side has its own.
        is_its_own = is_source(path) or not tracked
        if not os.path.isfile(path) or (is_its_own and not filecmp.cmp(path, stand_in, shallow=False)):
            replaced[path] = real_path(stand_in)
    if inside := _folder_inside(name, here):
        removed.add(inside)
    return SourceTree(here, name, None, replaced, frozenset(removed))


def _unignored_files(root: Path, left_out: set[Path]) -> list[Path]:
    def refuse(path: Path, failure: OSError) -> None:
        raise UsageError(f"cannot be read: {failure.strerror}", path)

    reports = {path for path in root.glob("*") if is_out_folder(path)}
    return [path for path, is_ignored in files_below(root, left_out | reports, refuse) if not is_ignored]


def _folder_inside(name: str, here: Path) -> Path | None:
    folder = real_path(absolute(name, here))
    return folder if here in folder.parents else None


def _with_source(side: Side, source: SourceTree) -> Side:
    """Return the side with this source, and with its dependency files as its packages were read from them."""
    origin = side.declared.origin
    files = side.declared.listing.files
    if origin.commit is None:
        from_the_disk = {path for path in files if path.name not in _BUILD_FILES}
        replaced = {path: copy for path, copy in source.replaced.items() if path not in from_the_disk}
        source = replace(source, replaced=replaced, removed=source.removed - from_the_disk)
    elif origin.commit != source.commit:
        source = source.with_dependency_files({path: origin.content(path) for path in files})
    return replace(side, source=source)
