"""The files of a report: the stored value, and what each reporter makes of it."""

from collections.abc import Sequence
from pathlib import Path

from harness.formats.gate import GATE_NAME, GateReport
from harness.formats.kinds import Kinds
from harness.formats.results import RESULTS_NAME, Results
from harness.formats.upgrade import UPGRADE_NAME, UPGRADE_SUMMARY_NAME, UpgradeReport
from harness.reporters import junit, markdown, page
from harness.reporters.interface import PAGE_NAME, Reporter
from harness.reporters.portable import without_local_paths
from harness.reporters.report_folder import ReportFolder
from harness.reporters.upgrade import render_upgrade_summary
from harness.reporters.upgrade_page import render_upgrade_page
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


def write_gate_reports(
    folder: Path, report: GateReport, kinds: Kinds, here: Path, reporters: Sequence[Reporter] = REPORTERS
) -> None:
    """Write the stored value and the reports of a gate that was typed in the folder `here`."""
    write_atomically(folder / GATE_NAME, report.model_dump_json(indent=1) + "\n")
    portable_report = without_local_paths(report, folder, here)
    named_folder = ReportFolder.seen_from(here, folder)
    for reporter in reporters:
        rendered_report = portable_report if reporter.portable else report
        write_atomically(folder / reporter.file_name, reporter.of_gate(rendered_report, kinds, named_folder))


def write_upgrade_reports(
    folder: Path, report: UpgradeReport, gate_report: GateReport, kinds: Kinds, here: Path
) -> None:
    """Write the stored values and the reports of an upgrade and of its gate. The two share one page."""
    all_but_the_page = [reporter for reporter in REPORTERS if reporter is not page.REPORTER]
    write_gate_reports(folder, gate_report, kinds, here, all_but_the_page)
    write_atomically(folder / UPGRADE_NAME, report.model_dump_json(indent=1) + "\n")
    portable_report = without_local_paths(report, folder, here)
    portable_gate = without_local_paths(gate_report, folder, here)
    write_atomically(folder / UPGRADE_SUMMARY_NAME, render_upgrade_summary(portable_report))
    named_folder = ReportFolder.seen_from(here, folder)
    write_atomically(
        folder / PAGE_NAME, render_upgrade_page(portable_report, portable_gate, kinds, named_folder)
    )
