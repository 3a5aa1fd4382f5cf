"""A run's index.html. The summary is in the markup, and the browser draws the grid from data in the page."""

import shlex
from collections.abc import Container, Sequence
from functools import partial
from pathlib import Path
from urllib.parse import quote

from harness.core.model import CellKey
from harness.core.text import printable
from harness.formats.history import ABSENT, MEANINGS, history_letter
from harness.formats.plan import PLAN_NAME
from harness.formats.results import CellChange, CellResult, Results
from harness.reporters.case_findings import case_findings
from harness.reporters.gate_page import render_gate_page
from harness.reporters.html import compile_ahead, render_html
from harness.reporters.interface import PAGE_NAME, Reporter
from harness.reporters.logs import log_end
from harness.reporters.overview import CellEntry, Overview, cell_keys_in, gist_of, make_overview, new_bugs
from harness.reporters.report_folder import ReportFolder
from harness.reporters.wording import (
    bisect_arguments,
    cell_name,
    describe_move,
    format_time,
    headline,
    selection_arguments,
    stack_headings,
)

TEMPLATE = "results.html.jinja"
MAX_BYTES_OF_A_LOG = 8000
# The cells that need attention share one such allowance for their logs, and the others share another.
LOG_ALLOWANCE_BYTES = 4_000_000


def render_page(results: Results, folder: Path) -> str:
    """Return the page of a run whose logs are in `folder`."""
    summary = make_overview(results)
    named_folder = ReportFolder.of_a_run(folder)
    return render_html(
        TEMPLATE,
        ["search.js", "results.js"],
        results=results,
        summary=summary,
        cases=case_findings(results),
        data=_grid_data(results, summary, named_folder),
        folder=named_folder,
        bisect_command=partial(_bisect_command, results=results, folder=named_folder),
        by_what_they_say=_by_what_they_say,
        reasons=_PrintedReasons(),
    )


class _PrintedReasons:
    """The errors that a page has printed so far. Each is printed once, and other cards link to it."""

    def __init__(self) -> None:
        self._anchors: dict[str, str] = {}

    def anchor_of(self, reason: str) -> str | None:
        """Return the id of the element that has this error, if it has been printed."""
        return self._anchors.get(gist_of(reason))

    def new_anchor(self, reason: str) -> str:
        """Return the id for the element that prints this error now."""
        return self._anchors.setdefault(gist_of(reason), f"error-{len(self._anchors) + 1}")


def _by_what_they_say(entries: Sequence[CellEntry]) -> list[list[CellEntry]]:
    """Return the entries in groups that have one title and one error."""
    alike: dict[tuple[str, str], list[CellEntry]] = {}
    for entry in entries:
        alike.setdefault((entry.title, gist_of(entry.reason)), []).append(entry)
    return list(alike.values())


def _grid_data(results: Results, summary: Overview, folder: ReportFolder) -> dict[str, object]:
    """Return the data from which results.js draws the grid and each cell's dialog."""
    listed = cell_keys_in([*summary.changed, *summary.early])
    changes = {change.key: change for change in results.changes if change.key in listed}
    log_sizes = _log_sizes(results, changes)
    new_bug_cells = new_bugs(results)
    # Many cells have the same pins, so each only holds their index.
    environments: dict[str, int] = {}
    cells = []
    for cell in results.cells:
        pins = "\n".join(f"{name}=={version}" for name, version in (cell.packages or cell.resolved).items())
        cell_data = _cell_data(cell, results, folder)
        if cell.key in changes:
            cell_data |= _change_data(cell, changes[cell.key], results, folder)
        cell_data["pins"] = environments.setdefault(pins, len(environments))
        if cell.key in new_bug_cells:
            cell_data["newBug"] = True
        if cell.log and (log := log_end(folder.path, cell, log_sizes[cell.key])):
            cell_data |= {"log": log, "logFile": quote(cell.log)}
        cells.append(cell_data)
    start_times = [*(night.started for night in results.nights), results.started]
    headings = stack_headings(results.cells)
    return {
        "cells": cells,
        "environments": [printable(pins) for pins in environments],
        "nights": [format_time(started) for started in start_times],
        "meanings": MEANINGS,
        "stacks": {name: list(map(printable, lines)) for name, lines in headings.items()},
        "titles": {name: printable(case.title) for name, case in results.cases.items()},
        "packages": {name: list(map(printable, case.packages)) for name, case in results.cases.items()},
    }


def _log_sizes(results: Results, changed: Container[CellKey]) -> dict[CellKey, int]:
    """Return how many bytes of each cell's log the page holds."""
    needing_attention = []
    others = []
    for cell in results.cells:
        if not cell.log:
            continue
        if cell.key in changed or cell.status in ("fail", "error"):
            needing_attention.append(cell.key)
        else:
            others.append(cell.key)
    sizes = {}
    for keys in (needing_attention, others):
        for key in keys:
            sizes[key] = min(MAX_BYTES_OF_A_LOG, LOG_ALLOWANCE_BYTES // len(keys))
    return sizes


def _cell_data(cell: CellResult, results: Results, folder: ReportFolder) -> dict[str, object]:
    data: dict[str, object] = {
        "key": cell.key,
        "name": printable(cell_name(cell)),
        "status": cell.status,
        "headline": headline(cell),
        "word": _outcome_word(cell),
        "reason": printable(cell.reason),
        "history": _history_letters(cell, len(results.nights)),
        "facts": printable(" · ".join(_facts(cell))),
        "rerun": printable(_rerun_command(cell, results, folder)),
    }
    if cell.python:
        data["python"] = printable(cell.python)
    if cell.moved and results.nights:
        data["moved"] = [printable(describe_move(move)) for move in cell.moved]
    if cell.simulated:
        data["simulated"] = True
    if cell.outcome == "reproduced" and (cell.matched or cell.status != "error"):
        data["matched"] = printable("\n".join(cell.matched) or cell.reason)
    return data


def _change_data(
    cell: CellResult, change: CellChange, results: Results, folder: ReportFolder
) -> dict[str, object]:
    data: dict[str, object] = {"was": change.before.outcome if change.before else "not in the run"}
    if change.is_searchable and not cell.simulated:
        data["bisect"] = printable(_bisect_command(cell, results, folder))
    if change.pins is None:
        # One side has no pins, which the page tells apart from no pin having moved.
        data["moved"] = None
    else:
        data["moved"] = [printable(describe_move(move)) for move in change.pins]
    return data


def _outcome_word(cell: CellResult) -> str:
    if cell.outcome == "reproduced":
        return "BUG"
    if history_letter(cell) == "n":
        return "not run"
    return cell.outcome


def _history_letters(cell: CellResult, nights: int) -> str:
    """Return a letter for each earlier night, and one for this run."""
    if not nights:
        return history_letter(cell)
    return cell.history[-nights:].rjust(nights, ABSENT) + history_letter(cell)


def _facts(cell: CellResult) -> list[str]:
    """Say where the cell ran, and for how long."""
    facts = []
    if cell.python:
        facts.append(f"Python {cell.python}")
    if cell.backend:
        facts.append(f"{cell.backend} backend")
    if cell.ran:
        duration = f"{cell.seconds:.1f} s"
        facts.append(f"{duration}, reused" if cell.reused else duration)
    for gpu in cell.gpus:
        facts.append(f"{gpu.name}, driver {gpu.driver}")
    if cell.interpreter == "forked":
        facts.append(f"forked after importing {', '.join(cell.loaded_ahead)}")
    if cell.shard:
        facts.append(f"shard {cell.shard}")
    return facts


def _rerun_command(cell: CellResult, results: Results, folder: ReportFolder) -> str:
    words = ["repro", "run", *selection_arguments(cell)]
    if cell.backend not in ("", "local"):
        words += ["--backend", cell.backend]
    if cell.repeats > 1:
        words += ["--repeat", str(cell.repeats)]
    if results.planned and cell.requested:
        words += ["--plan", str(folder.name / PLAN_NAME)]
    return shlex.join([*words, *_path_options(results, folder)])


def _bisect_command(cell: CellResult, results: Results, folder: ReportFolder) -> str:
    return shlex.join(["repro", *bisect_arguments(cell, folder.as_argument), *_path_options(results, folder)])


def _path_options(results: Results, folder: ReportFolder) -> list[str]:
    """Return the options that find the run's project, and that leave its report as it is."""
    matrix = ["--matrix", results.matrix] if results.matrix else []
    return [*matrix, "--out", folder.rerun]


def prepare_page() -> None:
    """Compile the template ahead, which takes most of a small page's time."""
    compile_ahead(TEMPLATE)


_START_PATTERN = r"<!doctype html>.{0,2000} · repro-matrix</title>"
REPORTER: Reporter = Reporter(
    PAGE_NAME, _START_PATTERN, render_page, render_gate_page, slow=True, portable=True
)
