"""The files of a report: the stored value, and what each reporter makes of it."""

from pathlib import Path

from harness.formats.gate import GATE_NAME, GateReport
from harness.formats.kinds import Kinds
from harness.formats.results import RESULTS_NAME, Results
from harness.reporters import junit, markdown, page
from harness.reporters.portable import without_local_paths
from harness.system.files import write_atomically

REPORTERS = (junit.REPORTER, markdown.REPORTER, page.REPORTER)
RENDERED_NAMES = tuple(reporter.file_name for reporter in REPORTERS)
REPORT_NAMES = (RESULTS_NAME, *RENDERED_NAMES)


def write_reports(folder: Path, results: Results, *, final: bool = True) -> None:
    """Write a run's results and its reports. The slow ones wait until it is `final`."""
    write_atomically(folder / RESULTS_NAME, results.model_dump_json(indent=1) + "\n")
    for reporter in REPORTERS:
        if final or not reporter.slow:
            write_atomically(folder / reporter.file_name, reporter.of_run(results, folder))


def write_gate_reports(folder: Path, report: GateReport, kinds: Kinds, here: Path) -> None:
    """Write the stored value and the reports of a gate that was typed in the folder `here`."""
    write_atomically(folder / GATE_NAME, report.model_dump_json(indent=1) + "\n")
    portable_report = without_local_paths(report, folder, here)
    for reporter in REPORTERS:
        rendered_report = portable_report if reporter.portable else report
        write_atomically(folder / reporter.file_name, reporter.of_gate(rendered_report, kinds, folder))
