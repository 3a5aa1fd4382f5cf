"""Runs one side's version of the tests against the other side's code and packages."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from harness.analysis.edits.edit import SourceEdit
from harness.comparison.prepared_side import PreparedSide
from harness.guest.watch.suite_files import is_part_of_a_suite
from harness.probes.tests.ids import function_of
from harness.probes.tests.running import SuiteRun
from harness.sides.source_tree import SourceTree

# The other files that may have pytest's settings also say how the project is built, and so go with its code.
_SETTINGS_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini")
# pytest's settings may have it collect any file, but one with none of these words may well hold code too.
_SIGNS_OF_TESTS = re.compile(r"test|check|spec", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class SuiteVersion:
    """The edited `files` of a suite, as the `tree` has them. `age` is "old" or "new"."""

    age: str
    tree: SourceTree
    files: Collection[Path]

    def on(self, side: PreparedSide) -> PreparedSide:
        """Return the side with this version of the tests, and a clean view."""
        return replace(
            side,
            label=f"{side.label}-{self.age}-tests",
            words=f"{side.words}, with the {self.age} tests",
            layout=replace(side.layout, tree=_with_files_of(side.layout.tree, self.tree, self.files)),
            traced={},
        )


def edited_files_of_the_suite(edit: SourceEdit, *runs: SuiteRun) -> set[Path]:
    """Return the edit's files that hold the tests of these runs, or helpers, data or settings of tests."""
    # A doctest has a dotted name of its own, and lies in the code itself.
    collected = {
        run.file_of_test(name) for run in runs for name in run.ids if "." not in name.partition("::")[2]
    }
    files = set()
    for file in edit.files:
        path = Path(os.path.normpath(edit.new_tree.folder / file))
        holds_tests = path in collected and path.suffix == ".py" and _SIGNS_OF_TESTS.search(str(file))
        if holds_tests or is_part_of_a_suite(PurePath(file)) or file.name in _SETTINGS_FILES:
            files.add(path)
    return files


def tests_affected_by(files: Collection[Path], run: SuiteRun, *other_runs: SuiteRun) -> list[str]:
    """Return the run's tests that these files may concern. A file without tests may concern them all."""
    tests = [name for name in run.ids if function_of(name)]
    with_tests = {any_run.file_of_test(name) for any_run in (run, *other_runs) for name in any_run.ids}
    if all(file in with_tests or file.name == "__init__.py" for file in files):
        return [name for name in tests if run.file_of_test(name) in files]
    return tests


def _with_files_of(tree: SourceTree, other: SourceTree, files: Collection[Path]) -> SourceTree:
    replaced = {path: stand_in for path, stand_in in tree.replaced.items() if path not in files}
    removed = set(tree.removed)
    for file in files:
        if stand_in := other.located(file):
            replaced[file] = stand_in
        else:
            removed.add(file)
    return replace(tree, replaced=replaced, removed=frozenset(removed))
