"""The paths that pytest is given, where an edit has added, removed or renamed some of them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from harness.analysis.edits.edit import SourceEdit
from harness.guest.watch.suite_files import is_part_of_a_suite
from harness.probes.tests.ids import file_of, function_of
from harness.sides.source_tree import SourceTree


def with_their_other_names(paths: Sequence[str], edit: SourceEdit) -> list[str]:
    """Return the paths, and those that the same files and tests have on the other side of an edit."""
    here = edit.new_tree.folder
    found = list(paths)
    for old in edit.old.scopes:
        new = edit.new_scope(old.path, old.name)
        if new is None or (new.path, new.name) == (old.path, old.name):
            continue
        if not is_part_of_a_suite(Path(os.path.relpath(old.path, here))):
            continue
        for named, other in ((old, new), (new, old)):
            for path in paths:
                is_a_test_module = not named.name and named.path.name not in ("conftest.py", "__init__.py")
                is_in_the_path = named.path.is_relative_to(_absolute(path, here))
                if is_in_the_path and function_of(path) == named.name and (named.name or is_a_test_module):
                    parts = [os.path.relpath(other.path, here), *other.name.split(".")]
                    found.append("::".join(filter(None, parts)))
    return without_nested(found, here, kept=paths)


def without_nested(paths: Sequence[str], here: Path, kept: Sequence[str] = ()) -> list[str]:
    """Return the paths without those in a folder among them, which pytest might run twice, unless `kept`."""
    named = {_absolute(path, here) for path in paths}
    return [
        path
        for path in dict.fromkeys(paths)
        if path in kept or named.isdisjoint(_absolute(path, here).parents)
    ]


def touched_by(paths: Sequence[str], edit: SourceEdit) -> list[str]:
    """Return those of the paths that are, or hold, a file of the edit."""
    here = edit.new_tree.folder
    files = [_absolute(str(file), here) for file in edit.files]
    touched = {path for file in files for path in (file, *file.parents)}
    # A test may have moved to a file that git does not know of yet, and which both sides therefore have.
    return [path for path in paths if _absolute(path, here) in touched or (edit and "::" in path)]


def is_in_the_tree(path: str, tree: SourceTree) -> bool:
    """Return whether a side has the folder, the file or the test that a path names."""
    absolute = _absolute(path, tree.folder)
    if tree.is_file(absolute):
        # A method may be inherited, so only the outermost name has to be in the file.
        name = function_of(path).partition(".")[0]
        return bool(re.search(rf"\b{re.escape(name)}\b".encode(), tree.read(absolute))) or not name
    if any(absolute in file.parents for file in tree.replaced):
        return True
    return any(tree.is_file(file) for file in absolute.rglob("*") if file.suffix != ".pyc")


def _absolute(path: str, here: Path) -> Path:
    return Path(os.path.normpath(here / file_of(path)))
