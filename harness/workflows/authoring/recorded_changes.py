"""Runs a script under the gate's recorder on both sides, and lists the statements whose values differ."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from harness import guest
from harness.backends.base import Environment
from harness.comparison.values.differences import compare_runs
from harness.comparison.values.event_reading import read_recording
from harness.comparison.values.recording import Recording
from harness.comparison.values.tolerance import Tolerance
from harness.core.activity import Activity
from harness.core.errors import SetupError
from harness.core.verdict import how_it_ended
from harness.guest.watch.events import ASSIGNED, DIGESTS, ORDER_FILE, PRINTED, SUMS, TEXT, Leaves, Site
from harness.guest.watch_start import watcher_inputs
from harness.system.output import last_error
from harness.workflows.authoring.assertions import ABSOLUTE_GAP, RELATIVE_GAP
from harness.workflows.authoring.reducing import ReductionSides
from harness.workflows.authoring.script_runs import run_script

# The recorder may spend this share of the time limit on assigned values.
_SHARE_FOR_RECORDING = 0.25


class RecordedChange(NamedTuple):
    """A statement whose value differs between the sides."""

    line: int
    column: int
    # The variable that it assigns or changes, or None if it prints the value.
    variable: str | None


def recorded_changes(script: str, sides: ReductionSides) -> list[RecordedChange]:
    """Return the assignments and prints that differ the first time they run.

    Those that the gate would report come first, in the order of running. Those that only may differ follow.
    """
    assert sides.good
    with tempfile.TemporaryDirectory(prefix="repro-") as folder:
        store = Path(folder)
        good_runs = [_record(script, sides.good, sides, store) for _ in range(2)]
        bad_run = _record(script, sides.bad, sides, store)
        tolerance = Tolerance(RELATIVE_GAP, ABSOLUTE_GAP, store=store)
        # The comparison takes as many runs of one side as of the other.
        comparison = compare_runs(good_runs, [bad_run, bad_run], tolerance, ran_to_the_end=True)

    labelled_sites = [
        (difference.site, difference.label)
        for difference in comparison.differences
        if difference.execution_index == 0 and difference.gap.is_steady
    ]
    labelled_sites += _slight_differences(good_runs[0], good_runs[1], bad_run)
    changes = []
    for site, label in labelled_sites:
        if site.role == PRINTED:
            changes.append(RecordedChange(site.line, site.column, None))
        elif site.role == ASSIGNED and label.isidentifier():
            changes.append(RecordedChange(site.line, site.column, label))
    return list(dict.fromkeys(changes))


def _slight_differences(good: Recording, good_again: Recording, bad: Recording) -> Iterator[tuple[Site, str]]:
    """Yield the site and the label of each steady text or large value whose summary differs at all.

    An assertion is stricter than the gate here: one element hardly moves the sum of a block, and to the gate
    "1.50" and "1.5" are the same text.
    """
    for key, executions in good.executions.items():
        if key not in good.sites or key not in good_again.executions or key not in bad.executions:
            continue
        for label, leaves in executions[0].values.items():
            expected = _texts_and_blocks(leaves)
            repeated = _texts_and_blocks(good_again.executions[key][0].values.get(label, {}))
            actual = _texts_and_blocks(bad.executions[key][0].values.get(label, {}))
            if expected == repeated and expected != actual:
                yield good.sites[key], label


def _texts_and_blocks(leaves: Leaves) -> Leaves:
    return {
        path: [kind, content] for path, (kind, content) in leaves.items() if kind in (TEXT, SUMS, DIGESTS)
    }


def _record(script: str, environment: Environment, sides: ReductionSides, store: Path) -> Recording:
    """Run the script once under the recorder. The files of large values' numbers go to `store`."""
    file_name = f"{sides.case_name}.py"
    order = {
        # A job starts in a folder beside that of its inputs.
        "path": f"../in/{file_name}",
        "arguments": [],
        "is_module": False,
        "cells": None,
        # The script runs alone, so no other file is the team's.
        "roots": [],
        "wanted": {},
        "shift": 0,
        "steady": None,
        "inside_functions": True,
        "thorough": True,
        "more_seconds": _SHARE_FOR_RECORDING * sides.timeout,
        # The job has no view, and the environment may be the user's own.
        "environment_is_shared": True,
        "rtol": RELATIVE_GAP,
        "atol": ABSOLUTE_GAP,
    }
    outputs = Path(tempfile.mkdtemp(dir=store))
    job = replace(
        sides.job_for(guest.WATCH_START.read_text(encoding="utf-8")),
        inputs={
            **watcher_inputs(),
            file_name: script.encode(),
            ORDER_FILE: json.dumps(order).encode(),
        },
        outputs=outputs,
    )
    run = run_script(environment, job, Activity(), "")
    recording = read_recording(outputs, store)
    if not run.succeeded and not recording.reached_sites:
        # Or this would read as if the sides agreed.
        reason = last_error(run.lines())
        raise SetupError(f"the script's values could not be recorded ({how_it_ended(run.ending)}): {reason}")
    return recording
