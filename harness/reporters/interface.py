"""What a kind of report file offers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.formats.gate import GateReport
from harness.formats.results import Results

JUNIT_NAME, SUMMARY_NAME, PAGE_NAME = "junit.xml", "summary.md", "index.html"


@dataclass(frozen=True)
class Reporter:
    """It renders a run or a gate from the stored value, and from the logs in the folder that it is given.

    `starts` is a pattern that tells its file, of any release, from a user's file of the same name.
    One that is `slow` is written only when a run has ended.
    """

    file_name: str
    starts: str
    of_run: Callable[[Results, Path], str]
    of_gate: Callable[[GateReport, Path], str]
    slow: bool = False
