"""What a kind of report file offers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.formats.gate import GateReport
from harness.formats.kinds import Kinds
from harness.formats.results import Results
from harness.reporters.report_folder import ReportFolder

JUNIT_NAME = "junit.xml"
SUMMARY_NAME = "summary.md"
PAGE_NAME = "index.html"


@dataclass(frozen=True)
class Reporter:
    """A kind of report file, which shows a run or a gate by its stored value and the logs in a folder.

    `starts` is a pattern that tells its file, of any release, from a user's file of the same name.
    One that is `slow` is written only when a run has ended. One that is `portable` is read on other
    machines, and so is given a gate's report without this machine's paths.
    """

    file_name: str
    starts: str
    of_run: Callable[[Results, Path], str]
    of_gate: Callable[[GateReport, Kinds, ReportFolder], str]
    slow: bool = False
    portable: bool = False
