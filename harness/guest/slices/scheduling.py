"""Runs the entries on several cores, with the same results as one after the other would give.

An entry is left out if an earlier one has reached it. So a few are started ahead, their results are taken in
their order, and one that turns out to be reached is dropped.
"""

from __future__ import annotations

import multiprocessing
import os
import sys
import tempfile
import time
from collections import deque
from typing import Any, Callable

# So many entries are started ahead for each worker, which keeps it busy behind a slow one.
AHEAD_FOR_A_WORKER = 3

RunEntry = Callable[[Any], Any]


def results_of(entries: list[dict[str, Any]], run: RunEntry, workers: int, seconds: float) -> dict[str, Any]:
    """Return what `run` gives for each entry, or None for one that did not start within the `seconds`."""
    results: dict[str, Any] = {}
    covered: set[str] = set()
    deadline = time.monotonic() + seconds
    waiting = deque(entries)
    started: deque[tuple[dict[str, Any], Any]] = deque()

    def is_covered(entry: dict[str, Any]) -> bool:
        return entry["covered_by"] in covered and not entry["old"]

    workers = max(1, min(workers, len(entries)))
    sys.stdout.flush()
    with multiprocessing.get_context("fork").Pool(workers) as pool:
        while waiting or started:
            if waiting and len(started) < AHEAD_FOR_A_WORKER * workers:
                entry = waiting.popleft()
                if not is_covered(entry):
                    started.append((entry, pool.apply_async(_with_its_output, (run, entry, deadline))))
                continue
            entry, running = started.popleft()
            if is_covered(entry):
                continue
            result, printed = running.get()
            sys.stdout.buffer.write(printed)
            results[entry["key"]] = result
            covered.update(result.pop("covered") if result else ())
    return results


def _with_its_output(run: RunEntry, entry: dict[str, Any], deadline: float) -> tuple[Any, bytes]:
    """Run an entry in a worker, and return what it prints too, so that the log does not mix two entries."""
    if time.monotonic() > deadline:
        return None, b""
    with tempfile.TemporaryFile() as output:
        os.dup2(output.fileno(), sys.stdout.fileno())
        os.dup2(output.fileno(), sys.stderr.fileno())
        result = run(entry)
        sys.stdout.flush()
        output.seek(0)
        return result, output.read()
