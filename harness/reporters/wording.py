"""The words that all reports share."""

from harness.model import label
from harness.results import CellResult


def headline(cell: CellResult) -> str:
    if cell.status == "fail":
        return f"{cell.outcome}, expected {cell.expected}"
    return f"{cell.outcome}, as expected" if cell.status == "pass" else cell.outcome


def cell_name(cell: CellResult) -> str:
    return label(cell.key) + (" (simulated)" if cell.simulated else "")
