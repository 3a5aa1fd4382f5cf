"""Tells the files that this program wrote, in any release, from a user's files of the same names."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from harness.core.errors import UsageError
from harness.formats.gate import MARK
from harness.reporters.files import REPORTERS

# A stored file has a format number and one of the keys put in for `{}`, or was cut off before any key.
_STORED_FILE = r'(?=.*"format"\s*:\s*\d)(?=.*"(?:{})"\s*:)|\W*format"\s*:\s*\d+\W*\w*\Z'
_PINS_FILE = r"# The \w+ side, with Python "
# The pattern that the start of each file matches.
_START_PATTERNS = {
    "results.json": _STORED_FILE.format("run_id|cells"),
    "gate-cells.json": _STORED_FILE.format("run_id|cells"),
    "plan.json": _STORED_FILE.format("digest|shard_count"),
    "gate.json": _STORED_FILE.format("verdict"),
    "upgrade.json": _STORED_FILE.format("verdict"),
    "upgrade-steps.json": _STORED_FILE.format("question"),
    "upgrade.md": r"<!-- Written by `repro upgrade`\. -->",
    "bisect.json": _STORED_FILE.format("verdict"),
    **{reporter.file_name: reporter.starts for reporter in REPORTERS},
    "old-pins.txt": _PINS_FILE,
    "new-pins.txt": _PINS_FILE,
}
_MAX_CHARACTERS_READ = 2**22


def may_replace(path: Path) -> bool:
    """Return whether the file may be replaced: this program wrote it, or it is empty or missing."""
    if not os.path.lexists(path):
        return True
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            start = file.read(_MAX_CHARACTERS_READ)
    except OSError:
        return False
    if not start:
        return True
    pattern = _START_PATTERNS.get(path.name, re.escape(MARK))
    return bool(re.match(pattern, start, re.DOTALL))


def refuse_to_overwrite(folder: Path, names: Iterable[str]) -> None:
    """Raise UsageError if the folder has a user's own file under one of these names."""
    foreign_names = [name for name in names if not may_replace(folder / name)]
    if foreign_names:
        raise UsageError(
            f"has {', '.join(foreign_names)}, which this program did not write and would replace. "
            "Name another folder with --out.",
            folder,
        )
