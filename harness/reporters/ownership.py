"""Telling the files that this program wrote, in any release, from a user's files of the same names."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from harness.core.errors import UsageError
from harness.formats.gate import MARK
from harness.reporters.files import REPORTERS

# With a key of its own, or cut off before the first.
_STORED = r'(?=.*"format"\s*:\s*\d)(?=.*"(?:{})"\s*:)|\W*format"\s*:\s*\d+\W*\w*\Z'
_PINS = r"# The \w+ side, with Python "
# How each file starts.
_STARTS = {
    "results.json": _STORED.format("run_id|cells"),
    "gate-cells.json": _STORED.format("run_id|cells"),
    "plan.json": _STORED.format("digest|shard_count"),
    "gate.json": _STORED.format("verdict"),
    "upgrade.json": _STORED.format("verdict"),
    "upgrade-steps.json": _STORED.format("question"),
    "upgrade.md": r"<!-- Written by `repro upgrade`\. -->",
    "bisect.json": _STORED.format("verdict"),
    **{reporter.file_name: reporter.starts for reporter in REPORTERS},
    "old-pins.txt": _PINS,
    "new-pins.txt": _PINS,
}
_LOOKED_AT = 2**22


def is_ours(path: Path) -> bool:
    """Also where nothing would be lost, as there is no such file or it is empty."""
    if not os.path.lexists(path):
        return True
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            start = file.read(_LOOKED_AT)
    except OSError:
        return False
    return not start or bool(re.match(_STARTS.get(path.name, re.escape(MARK)), start, re.DOTALL))


def refuse_to_overwrite(folder: Path, names: Iterable[str]) -> None:
    if theirs := [name for name in names if not is_ours(folder / name)]:
        raise UsageError(
            f"has {', '.join(theirs)}, which this program did not write and would replace. "
            "Name another folder with --out.",
            folder,
        )
