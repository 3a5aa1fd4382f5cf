"""The ends of logs, for reports that quote them."""

import os
from pathlib import Path

from harness.core.text import printable
from harness.formats.results import CellResult, log_path


def log_end(folder: Path, cell: CellResult, size: int) -> str:
    """Return the end of a cell's log, or an empty text if it has none."""
    path = log_path(folder, cell) if cell.log else None
    return file_end(path, size) if path else ""


def file_end(path: Path, size: int) -> str:
    """Return at most `size` bytes of the file's end, from the start of a line where that loses little."""
    try:
        with path.open("rb") as log:
            length = log.seek(0, os.SEEK_END)
            start = log.seek(max(length - size, 0))
            tail = log.read(size)
    except OSError:
        return ""
    is_cut = start > 0
    first_newline = tail.find(b"\n")
    if is_cut and 0 <= first_newline < size // 2:
        tail = tail[first_newline + 1 :]
    text = tail.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    text = printable(text).rstrip()
    return f"…\n{text}" if is_cut else text
