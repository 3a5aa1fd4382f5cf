"""Two sets of results to what changed between them. Pure."""

from harness.core.conditions import PYTHON
from harness.formats.history import ABSENT, NIGHTS, letter
from harness.formats.results import (
    CellChange,
    CellResult,
    CellState,
    LastVerdict,
    Move,
    Night,
    Results,
    by_key,
    moves,
    names_of,
)


def compared(results: Results, baseline: Results) -> Results:
    """`results`, with its changes since `baseline` and with the history that the baseline carries."""
    earlier = by_key(baseline.cells)
    nights = [*baseline.nights, Night(run_id=baseline.run_id, started=baseline.started)][1 - NIGHTS :]

    cells, changes = [], []
    for cell in results.cells:
        before = earlier.pop(cell.key, None)
        history = (before.history + letter(before) if before else "")[-len(nights) :].rjust(
            len(nights), ABSENT
        )
        last = _last_verdict(before, baseline) if before else None
        moved: list[Move] = []
        if before is None or (before.outcome, before.status) != (cell.outcome, cell.status):
            changes.append(_change(before, cell, last, results))
        elif cell.ran:
            moved = _moved_pins(before, cell, last, results) or []
        compared_cell = {"history": history, "last_verdict": None if cell.ran else last, "moved": moved}
        cells.append(cell.model_copy(update=compared_cell))
    changes += [CellChange(**names_of(key), before=_state(gone), after=None) for key, gone in earlier.items()]
    return results.model_copy(update={"nights": nights, "changes": changes, "cells": cells})


def _moved_pins(
    before: CellResult | None, cell: CellResult, last: LastVerdict | None, results: Results
) -> list[Move] | None:
    case = results.cases.get(cell.case)
    old, new = last.packages if last else before.resolved if before else {}, cell.packages or cell.resolved
    # An environment that could not be built has pins, but no Python.
    if last and last.python and cell.python:
        old, new = {PYTHON: last.python, **old}, {PYTHON: cell.python, **new}
    return moves(old, new, [PYTHON, *(case.packages if case else [])]) if old and new else None


def _change(
    before: CellResult | None, cell: CellResult, last: LastVerdict | None, results: Results
) -> CellChange:
    case = results.cases.get(cell.case)
    return CellChange(
        **names_of(cell.key),
        before=_state(before) if before else None,
        after=_state(cell),
        pins=_moved_pins(before, cell, last, results),
        script_changed=bool(last and last.script and case and case.script and last.script != case.script),
        last_verdict=last.started if last else None,
        last_outcome=last.outcome if last else None,
    )


def _last_verdict(cell: CellResult, results: Results) -> LastVerdict | None:
    if not cell.ran:
        return cell.last_verdict
    script = results.cases[cell.case].script if cell.case in results.cases else None
    return LastVerdict(
        started=results.started,
        outcome=cell.outcome,
        python=cell.python,
        packages=cell.packages,
        script=script,
    )


def _state(cell: CellResult) -> CellState:
    return CellState(outcome=cell.outcome, status=cell.status, reason=cell.reason)
