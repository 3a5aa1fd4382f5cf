"""The words that all reports share."""

import datetime

from harness.core.errors import ExitCode
from harness.core.model import CURRENT, label
from harness.formats.results import CellResult, Move

VERDICTS = {
    ExitCode.OK: "All as expected",
    ExitCode.FAILED: "Failed",
    ExitCode.INCONCLUSIVE: "Inconclusive",
    ExitCode.INTERRUPTED: "Interrupted",
}
MARKS = {"pass": "✓", "fail": "✗", "error": "?", "skip": "·"}


def headline(cell: CellResult) -> str:
    if not cell.finished or not cell.requested:
        return "not run"
    if cell.status == "fail":
        return f"{cell.outcome}, expected {cell.expected}"
    if cell.status == "error" and cell.ran:
        return f"{cell.outcome}, but no verdict"
    return f"{cell.outcome}, as expected" if cell.status == "pass" else cell.outcome


def cell_name(cell: CellResult) -> str:
    return label(cell.key) + (" (simulated)" if cell.simulated else "")


def moved(move: Move) -> str:
    if move.before and move.after:
        return f"{move.name} {move.before} → {move.after}"
    return f"{move.name} {move.after} added" if move.after else f"{move.name} {move.before} removed"


def when(timestamp: str) -> str:
    try:
        return (
            datetime.datetime.fromisoformat(timestamp).astimezone(datetime.UTC).strftime("%Y-%m-%d %H:%M UTC")
        )
    except (ValueError, OverflowError):
        return "an unknown time"


def selecting(cell: CellResult) -> list[str]:
    """The arguments that select just this cell."""
    stack = [] if cell.stack == CURRENT else ["--stack", cell.stack]
    return [cell.case, *stack, "--runner", cell.runner, "--variant", cell.variant]


def bisecting(cell: CellResult, report: str) -> list[str]:
    """The arguments that search for the cause of the cell's change."""
    backend = ["--backend", cell.backend] if cell.backend == "docker" else []
    return ["bisect", *selecting(cell), *backend, "--report", report]
