"""Tells the files of a test suite from those of the code that it tests. It goes by their names."""

from __future__ import annotations

import re
from pathlib import PurePath

_FILE_OF_TESTS = re.compile(r"test_.*\.py|.*_test\.py|tests\.py|conftest\.py")
_FOLDERS_OF_TESTS = frozenset(["test", "tests", "testdata", "test_data", "__snapshots__"])


def is_part_of_a_suite(path: PurePath) -> bool:
    """Return whether a file holds tests, or their helpers or data. Its path starts in the team's folder."""
    return bool(_FILE_OF_TESTS.fullmatch(path.name)) or not _FOLDERS_OF_TESTS.isdisjoint(path.parent.parts)
