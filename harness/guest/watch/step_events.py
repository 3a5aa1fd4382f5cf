"""The files and values through which a run that steps over failures and the harness communicate."""

from __future__ import annotations

from typing import NamedTuple

# The job's output with a line for each event of `stepping.py`.
STEPS_FILE = "steps.jsonl"
# The file with the old side's values: the output of the run that saves them, and an input of later runs.
CARRIED_FILE = "carried.pickle"
# The builtin through which rewritten code reaches the `Stepper`.
STEPPER = "_repro_steps"
# So many of the exceptions of one statement are reported.
MOST_RAISES = 1000


class StatementId(NamedTuple):
    """A statement of the team's. An event holds it as a list."""

    file: str
    cell: int | None
    line: int
    # How many statements start on that line before it.
    ordinal: int = 0
