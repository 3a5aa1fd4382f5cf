"""The words that all reports share."""

import datetime
from collections.abc import Iterable

from harness.core.errors import ExitCode
from harness.core.model import CURRENT, label
from harness.core.stack_names import versions_in_name
from harness.formats.results import CellResult, Move

VERDICTS = {
    ExitCode.OK: "All as expected",
    ExitCode.FAILED: "Failed",
    ExitCode.INCONCLUSIVE: "Inconclusive",
    ExitCode.INTERRUPTED: "Interrupted",
}
MARKS = {"pass": "✓", "fail": "✗", "error": "?", "skip": "·", "new": "!"}


def headline(cell: CellResult) -> str:
    if not cell.finished or not cell.requested:
        return "not run"
    if cell.status == "fail":
        return f"{cell.outcome}, expected {cell.expected}"
    if cell.status == "error" and cell.ran:
        return f"{cell.outcome}, but no verdict"
    return f"{cell.outcome}, as expected" if cell.status == "pass" else cell.outcome


def stack_heading(cell: CellResult) -> tuple[str, ...]:
    """The stack's group, and each version that tells it from the group's other stacks."""
    # Results of earlier releases have only the name, which their pins help to read.
    versions = cell.stack_versions or versions_in_name(cell.stack, cell.group, cell.packages or cell.resolved)
    return (cell.group, *versions) if versions else (cell.stack,)


def stack_headings(cells: Iterable[CellResult]) -> dict[str, tuple[str, ...]]:
    headings: dict[str, tuple[str, ...]] = {}
    for cell in cells:
        if len(headings.get(cell.stack, ())) < 2:
            headings[cell.stack] = stack_heading(cell)
    return headings


def stack_name(cell: CellResult) -> str:
    """For reading. Commands take `cell.stack`."""
    group, *versions = stack_heading(cell)
    return f"{group} ({', '.join(versions)})" if versions else group


def cell_name(cell: CellResult) -> str:
    name = label((cell.case, cell.variant, stack_name(cell), cell.runner))
    return name + (" (simulated)" if cell.simulated else "")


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
