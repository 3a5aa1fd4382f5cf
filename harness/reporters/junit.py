"""junit.xml: a test for each cell, by stack, or for each of a gate's findings, by kind."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from harness.core.text import without_ci_commands
from harness.core.verdict import Status
from harness.formats.gate import Category, FindingRecord, GateReport
from harness.formats.kinds import Kinds
from harness.formats.results import CellChange, CellResult, Results
from harness.reporters.gate_asides import asides
from harness.reporters.gate_items import STATUS
from harness.reporters.interface import JUNIT_NAME, Reporter
from harness.reporters.logs import log_end
from harness.reporters.report_folder import ReportFolder
from harness.reporters.wording import describe_move, headline

_PROBLEMS = {"fail": Failure, "error": Error, "skip": Skipped}
# No stack can have this name.
WHOLE_RUN = "(run)"
# Some viewers refuse a large file, so the logs' ends share one allowance.
LOG_BYTES = 4000
ALL_LOG_BYTES = 4_000_000
_STATUS_OF_A_CATEGORY: dict[Category, Status] = {
    "introduced": "fail",
    "unknown": "error",
    "unrelated": "skip",
    "remaining": "skip",
    "no_longer_tested": "skip",
    "skipped": "skip",
    "deprecated": "pass",
    "changed": "pass",
    "fixed": "pass",
    "unchanged": "pass",
}


def render_junit(results: Results, folder: Path) -> str:
    changes = {change.key: change for change in results.changes}
    early = {cell.key for cell in results.early_warnings.cells}
    with_logs = [cell for cell in results.cells if cell.status in ("fail", "error") and cell.log is not None]
    log_bytes = min(LOG_BYTES, ALL_LOG_BYTES // max(len(with_logs), 1))
    suites: dict[str, list[TestCase]] = {}
    for cell in results.cells:
        log = log_end(folder, cell, log_bytes) if cell.status in ("fail", "error") else ""
        test = _test_of_a_cell(cell, changes.get(cell.key), log, is_a_warning=cell.key in early)
        suites.setdefault(cell.stack, []).append(test)
    problems = list(results.problems)
    if all(cell.status == "skip" for cell in results.cells):
        # A viewer would show a run of nothing but skips as green.
        problems.append("No script ran.")
    for number, problem in enumerate(problems, 1):
        test = _test_case("run", f"problem {number}", "error", "problem", problem)
        suites.setdefault(WHOLE_RUN, []).append(test)
    return _as_xml("repro", suites)


def _test_case(
    group: str, name: str, status: Status, kind: str, message: str, details: str = "", seconds: float = 0
) -> TestCase:
    test = TestCase(without_ci_commands(name), without_ci_commands(group), seconds)
    text = without_ci_commands(f"{message}\n{details}".strip())
    if status == "pass":
        test.system_out = text
    else:
        problem = _PROBLEMS[status](without_ci_commands(message), kind)
        problem.text = text
        test.result = [problem]
    return test


def _as_xml(name: str, suites: Mapping[str, Sequence[TestCase]]) -> str:
    report = JUnitXml(name)
    for title, tests in suites.items():
        suite = TestSuite(title)
        suite.add_testcases(list(tests))
        report.add_testsuite(suite)
    report.update_statistics()
    written = io.BytesIO()
    report.write(written)
    return written.getvalue().decode() + "\n"


def _test_of_a_cell(cell: CellResult, change: CellChange | None, log: str, *, is_a_warning: bool) -> TestCase:
    name = f"{cell.variant}[{cell.stack}, {cell.runner}]"
    if cell.simulated:
        name += " (simulated)"
    details = []
    if change and change.before:
        pins = "unknown" if change.pins is None else ", ".join(map(describe_move, change.pins)) or "none"
        details.append(f"was {change.before.outcome}; pins that changed: {pins}")
    if cell.log:
        details += [f"log: {cell.log}", log]
    message = f"{headline(cell) if cell.finished else cell.outcome}: {cell.reason}"
    status = cell.status
    if is_a_warning and status in ("fail", "error"):
        status = "skip"
        message = f"early warning: {message}"
    return _test_case(cell.case, name, status, cell.outcome, message, "\n".join(details), cell.seconds)


def _gate_junit(report: GateReport, kinds: Kinds, folder: ReportFolder) -> str:
    details = "\n".join([*asides(report, kinds), *report.problems])
    verdict = _test_case("gate", "verdict", STATUS[report.verdict], report.verdict, report.sentence, details)
    suites: dict[str, list[TestCase]] = {"gate": [verdict]}
    for category in _STATUS_OF_A_CATEGORY:
        for finding in getattr(report, category):
            suites.setdefault(f"{finding.kind}s", []).append(_test_of_a_finding(finding, category))
    return _as_xml("repro gate", suites)


def _test_of_a_finding(finding: FindingRecord, category: Category) -> TestCase:
    outcome = "accepted" if finding.accepted else category.replace("_", " ")
    message = f"{outcome} ({finding.before} → {finding.after})"
    if finding.reason:
        message += f": {finding.reason}"
    details = [finding.accepted, finding.replacement, finding.possible, finding.source, *finding.used_at]
    if finding.log:
        details.append(f"log: {finding.log}")
    status = "skip" if finding.accepted else _STATUS_OF_A_CATEGORY[category]
    return _test_case(finding.kind, finding.name, status, category, message, "\n".join(filter(None, details)))


REPORTER = Reporter(
    JUNIT_NAME, r'(<\?xml[^>]*>\s*)?<testsuites name="repro( gate)?"', render_junit, _gate_junit
)
