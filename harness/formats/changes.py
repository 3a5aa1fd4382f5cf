"""Comparing a run's results with those of an earlier run, its baseline."""

from harness.core.conditions import PYTHON
from harness.formats.history import ABSENT, NIGHTS, history_letter
from harness.formats.results import (
    CellChange,
    CellResult,
    CellState,
    LastVerdict,
    Move,
    Night,
    Results,
    by_key,
    cell_name_fields,
    moves,
)


def compare_with_baseline(results: Results, baseline: Results) -> Results:
    """Return the results with their changes since the baseline, and with the history that it carries."""
    unmatched = by_key(baseline.cells)
    nights = [*baseline.nights, Night(run_id=baseline.run_id, started=baseline.started)]
    # This run is one of the NIGHTS too.
    nights = nights[-(NIGHTS - 1) :]

    cells = []
    changes = []
    for cell in results.cells:
        before = unmatched.pop(cell.key, None)
        last = _last_verdict(before, baseline)
        moved: list[Move] = []
        if before is None or (before.outcome, before.status) != (cell.outcome, cell.status):
            changes.append(_change(before, cell, last, results))
        elif cell.ran:
            moved = _moved_pins(before, cell, last, results) or []
        comparison = {
            "history": _history(before, len(nights)),
            "last_verdict": None if cell.ran else last,
            "moved": moved,
        }
        cells.append(cell.model_copy(update=comparison))
    for key, removed_cell in unmatched.items():
        changes.append(CellChange(**cell_name_fields(key), before=_state(removed_cell), after=None))
    return results.model_copy(update={"nights": nights, "changes": changes, "cells": cells})


def _history(before: CellResult | None, length: int) -> str:
    """Return a cell's letters for the last `length` nights, of which the baseline is the last."""
    if before is None:
        return ABSENT * length
    letters = before.history + history_letter(before)
    return letters[-length:].rjust(length, ABSENT)


def _moved_pins(
    before: CellResult | None, cell: CellResult, last: LastVerdict | None, results: Results
) -> list[Move] | None:
    """Return the pins that moved since the cell's last verdict, or None if either run has no pins."""
    old_pins: dict[str, str] = {}
    if last:
        old_pins = last.packages
    elif before:
        old_pins = before.resolved
    new_pins = cell.packages or cell.resolved
    # An environment that could not be built has pins, but no Python.
    if last and last.python and cell.python:
        old_pins = {PYTHON: last.python, **old_pins}
        new_pins = {PYTHON: cell.python, **new_pins}
    if not old_pins or not new_pins:
        return None

    leading_names = [PYTHON]
    if case := results.cases.get(cell.case):
        leading_names += case.packages
    return moves(old_pins, new_pins, leading_names)


def _change(
    before: CellResult | None, cell: CellResult, last: LastVerdict | None, results: Results
) -> CellChange:
    change = CellChange(
        **cell_name_fields(cell.key),
        before=_state(before) if before else None,
        after=_state(cell),
        pins=_moved_pins(before, cell, last, results),
    )
    if last is None:
        return change
    script = _script_digest(cell, results)
    since_last_verdict = {
        "script_changed": bool(last.script and script and last.script != script),
        "last_verdict": last.started,
        "last_outcome": last.outcome,
    }
    return change.model_copy(update=since_last_verdict)


def _last_verdict(cell: CellResult | None, results: Results) -> LastVerdict | None:
    """Return the cell's verdict in these results, or the earlier one that it carries if it did not run."""
    if cell is None:
        return None
    if not cell.ran:
        return cell.last_verdict
    return LastVerdict(
        started=results.started,
        outcome=cell.outcome,
        python=cell.python,
        packages=cell.packages,
        script=_script_digest(cell, results),
    )


def _script_digest(cell: CellResult, results: Results) -> str | None:
    if case := results.cases.get(cell.case):
        return case.script
    return None


def _state(cell: CellResult) -> CellState:
    return CellState(outcome=cell.outcome, status=cell.status, reason=cell.reason)
