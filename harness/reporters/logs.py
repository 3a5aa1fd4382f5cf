"""The ends of logs, for reports that quote them."""

import os
from pathlib import Path

from harness.core.text import printable
from harness.formats.results import CellResult, log_path


def log_end(folder: Path, cell: CellResult, size: int) -> str:
    """At most `size` bytes, from the start of a line where that loses little."""
    path = log_path(folder, cell) if cell.log else None
    return file_end(path, size) if path else ""


def file_end(path: Path, size: int) -> str:
    try:
        with path.open("rb") as log:
            start = log.seek(max(log.seek(0, os.SEEK_END) - size, 0))
            end = log.read(size)
    except OSError:
        return ""
    if start and 0 <= (cut := end.find(b"\n")) < size // 2:
        end = end[cut + 1 :]
    text = end.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    return ("…\n" if start else "") + printable(text).rstrip()
