"""The words that all reports share."""

import datetime
import re
from collections.abc import Iterable, Mapping

from harness.core.errors import ExitCode
from harness.core.model import CURRENT, cell_label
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
    """Return the cell's outcome in a few words, such as `clean, expected reproduced`."""
    if not cell.finished or not cell.requested:
        return "not run"
    if cell.status == "fail":
        return f"{cell.outcome}, expected {cell.expected}"
    if cell.status == "error" and cell.ran:
        return f"{cell.outcome}, but no verdict"
    return f"{cell.outcome}, as expected" if cell.status == "pass" else cell.outcome


def stack_heading(cell: CellResult) -> tuple[str, ...]:
    """Return the stack's group, and each version that tells it from the group's other stacks."""
    # Results of earlier releases have only the name, which their pins help to read.
    versions = cell.stack_versions or versions_in_name(cell.stack, cell.group, cell.packages or cell.resolved)
    return (cell.group, *versions) if versions else (cell.stack,)


def stack_headings(cells: Iterable[CellResult]) -> dict[str, tuple[str, ...]]:
    """Return the heading of each stack, from its first cell that knows the stack's versions."""
    headings: dict[str, tuple[str, ...]] = {}
    for cell in cells:
        if len(headings.get(cell.stack, ())) < 2:
            headings[cell.stack] = stack_heading(cell)
    return headings


def stack_name(cell: CellResult) -> str:
    """Return the stack's name for people to read. Commands take `cell.stack` instead."""
    group, *versions = stack_heading(cell)
    return f"{group} ({', '.join(versions)})" if versions else group


def cell_name(cell: CellResult) -> str:
    name = cell_label((cell.case, cell.variant, stack_name(cell), cell.runner))
    return f"{name} (simulated)" if cell.simulated else name


def describe_move(move: Move) -> str:
    """Describe how a package's version changed, such as `numpy 1.26.4 → 2.0.0`."""
    if move.before and move.after:
        return f"{move.name} {move.before} → {move.after}"
    if move.after:
        return f"{move.name} {move.after} added"
    return f"{move.name} {move.before} removed"


def format_time(timestamp: str) -> str:
    """Format an ISO timestamp to the minute, in UTC."""
    try:
        moment = datetime.datetime.fromisoformat(timestamp).astimezone(datetime.UTC)
        return moment.strftime("%Y-%m-%d %H:%M UTC")
    except (ValueError, OverflowError):
        return "an unknown time"


def linked_parts(text: str, links: Mapping[str, str]) -> list[tuple[str, str | None]]:
    """Return the text in parts. Each whole word that `links` has is a part, and comes with its address."""
    if not links:
        return [(text, None)]
    names = "|".join(map(re.escape, links))
    # Before a colon is the name of what the line is about. Otherwise names are in a list.
    parts = re.split(rf"(?:^|(?<=[:,] ))({names})(?=[:,] |$)", text)
    return [(part, links[part] if index % 2 else None) for index, part in enumerate(parts) if part]


def selection_arguments(cell: CellResult) -> list[str]:
    """Return the arguments that select just this cell."""
    stack = [] if cell.stack == CURRENT else ["--stack", cell.stack]
    return [cell.case, *stack, "--runner", cell.runner, "--variant", cell.variant]


def bisect_arguments(cell: CellResult, report: str) -> list[str]:
    """Return the arguments that search for the cause of the cell's change."""
    backend = ["--backend", cell.backend] if cell.backend == "docker" else []
    return ["bisect", *selection_arguments(cell), *backend, "--report", report]
