"""index.html. The first things are in the markup; the grid is drawn in the browser, from data in the page."""

import shlex
from pathlib import Path
from urllib.parse import quote

from harness.core.text import printable
from harness.formats.history import ABSENT, MEANINGS, letter
from harness.formats.plan import PLAN_NAME
from harness.formats.results import CellChange, CellResult, Results, log_name
from harness.reporters.cases import case_findings
from harness.reporters.gate_page import render_gate_page
from harness.reporters.html import compile_ahead, render
from harness.reporters.interface import PAGE_NAME, Reporter
from harness.reporters.logs import log_end
from harness.reporters.overview import new_bugs, overview
from harness.reporters.wording import bisecting, cell_name, headline, moved, selecting, stack_headings, when

TEMPLATE = "results.html.jinja"
# The cells that need attention share one allowance for their logs, and the others share another.
LOG_BYTES, ALL_LOG_BYTES = 8000, 4_000_000


def render_page(results: Results, folder: Path) -> str:
    seen, changes = overview(results), {change.key: change for change in results.changes}
    changed = {
        entry.cell.key for group in (*seen.changed, *seen.early) for entry in group.entries if entry.cell
    } & changes.keys()
    notable = changed | {cell.key for cell in results.cells if cell.status in ("fail", "error")}
    logged = [cell.key in notable for cell in results.cells if cell.log]
    log_bytes = {kind: min(LOG_BYTES, ALL_LOG_BYTES // max(logged.count(kind), 1)) for kind in (True, False)}

    new = new_bugs(results)
    environments: dict[str, int] = {}
    cells = []
    for cell in results.cells:
        pins = "\n".join(f"{name}=={version}" for name, version in (cell.packages or cell.resolved).items())
        described = _described(cell, results, changes.get(cell.key) if cell.key in changed else None)
        described["pins"] = environments.setdefault(pins, len(environments))
        if cell.key in new:
            described["newBug"] = True
        if log := log_end(folder, cell, log_bytes[cell.key in notable]):
            described |= {"log": log, "logFile": quote(cell.log or log_name(cell.key))}
        cells.append(described)
    data = {
        "cells": cells,
        "environments": [printable(pins) for pins in environments],
        "nights": [when(one) for one in (*(night.started for night in results.nights), results.started)],
        "meanings": MEANINGS,
        "stacks": {
            name: list(map(printable, lines)) for name, lines in stack_headings(results.cells).items()
        },
        "titles": {name: printable(case.title) for name, case in results.cases.items()},
    }
    return render(
        TEMPLATE,
        "results.js",
        results=results,
        seen=seen,
        cases=case_findings(results),
        data=data,
    )


def _described(cell: CellResult, results: Results, change: CellChange | None) -> dict[str, object]:
    nights = len(results.nights)
    earlier = cell.history[-nights:].rjust(nights, ABSENT) if nights else ""
    facts = [f"Python {cell.python}"] if cell.python else []
    facts += [f"{cell.backend} backend"] if cell.backend else []
    facts += [f"{cell.seconds:.1f} s" + (", reused" if cell.reused else "")] if cell.ran else []
    facts += [f"{gpu.name}, driver {gpu.driver}" for gpu in cell.gpus]
    facts += [f"shard {cell.shard}"] if cell.shard else []
    described: dict[str, object] = {
        "key": cell.key,
        "name": printable(cell_name(cell)),
        "status": cell.status,
        "headline": headline(cell),
        "word": "BUG" if cell.outcome == "reproduced" else cell.outcome if letter(cell) != "n" else "not run",
        "reason": printable(cell.reason),
        "history": earlier + letter(cell),
        "facts": printable(" · ".join(facts)),
        "rerun": printable(_rerun(cell, results.planned)),
    }
    if cell.python:
        described["python"] = printable(cell.python)
    if cell.moved and results.nights:
        described["moved"] = [printable(moved(move)) for move in cell.moved]
    if cell.simulated:
        described["simulated"] = True
    if cell.outcome == "reproduced" and (cell.matched or cell.status != "error"):
        described["matched"] = printable("\n".join(cell.matched) or cell.reason)
    if change:
        described["was"] = change.before.outcome if change.before else "not in the run"
        if change.is_searchable and not cell.simulated:
            described["bisect"] = shlex.join(["repro", *bisecting(cell, ".")])
        described["moved"] = change.pins and [printable(moved(move)) for move in change.pins]
    return described


def _rerun(cell: CellResult, planned: bool) -> str:
    options = ["--backend", cell.backend] if cell.backend not in ("", "local") else []
    options += ["--repeat", str(cell.repeats)] if cell.repeats > 1 else []
    options += ["--plan", PLAN_NAME] if planned and cell.requested else []
    return shlex.join(["repro", "run", *selecting(cell), *options])


def prepare_page() -> None:
    """Does ahead what takes most of a small page's time."""
    compile_ahead(TEMPLATE)


_STARTS = r"<!doctype html>.{0,2000} · repro-matrix</title>"
REPORTER: Reporter = Reporter(PAGE_NAME, _STARTS, render_page, render_gate_page, slow=True)
