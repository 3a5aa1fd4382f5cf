"""junit.xml: a test for each cell, by stack, or for each of a gate's findings, by kind."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from harness.core.text import inert
from harness.core.verdict import Status
from harness.formats.gate import Category, Finding, GateReport
from harness.formats.results import CellChange, CellResult, Results
from harness.reporters.gate_items import STATUS
from harness.reporters.interface import JUNIT_NAME, Reporter
from harness.reporters.logs import log_end
from harness.reporters.wording import headline, moved

_PROBLEMS = {"fail": Failure, "error": Error, "skip": Skipped}
# No stack can have this name.
WHOLE_RUN = "(run)"
# Some viewers refuse a large file, so the logs' ends share one allowance.
LOG_BYTES, ALL_LOG_BYTES = 4000, 4_000_000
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
    early = {cell.key for cell in results.early.cells}
    troubled = sum(cell.status in ("fail", "error") and cell.log is not None for cell in results.cells)
    log_bytes = min(LOG_BYTES, ALL_LOG_BYTES // max(troubled, 1))
    suites: dict[str, list[TestCase]] = {}
    for cell in results.cells:
        log = log_end(folder, cell, log_bytes) if cell.status in ("fail", "error") else ""
        suites.setdefault(cell.stack, []).append(_test(cell, changes.get(cell.key), log, cell.key in early))
    # A viewer would show a run of nothing but skips as green.
    idle = ["No script ran."] if all(cell.status == "skip" for cell in results.cells) else []
    for number, problem in enumerate([*results.problems, *idle], 1):
        suites.setdefault(WHOLE_RUN, []).append(
            _case("run", f"problem {number}", "error", "problem", problem)
        )
    return _text("repro", suites)


def _case(
    group: str, name: str, status: Status, kind: str, message: str, details: str = "", seconds: float = 0
) -> TestCase:
    test = TestCase(inert(name), inert(group), seconds)
    text = inert(f"{message}\n{details}".strip())
    if status == "pass":
        test.system_out = text
    else:
        problem = _PROBLEMS[status](inert(message), kind)
        problem.text = text
        test.result = [problem]
    return test


def _text(name: str, suites: Mapping[str, Sequence[TestCase]]) -> str:
    report = JUnitXml(name)
    for title, tests in suites.items():
        suite = TestSuite(title)
        suite.add_testcases(list(tests))
        report.add_testsuite(suite)
    report.update_statistics()
    written = io.BytesIO()
    report.write(written)
    return written.getvalue().decode() + "\n"


def _test(cell: CellResult, change: CellChange | None, log: str, is_a_warning: bool) -> TestCase:
    name = f"{cell.variant}[{cell.stack}, {cell.runner}]" + (" (simulated)" if cell.simulated else "")
    details = []
    if change and change.before:
        pins = "unknown" if change.pins is None else ", ".join(map(moved, change.pins)) or "none"
        details.append(f"was {change.before.outcome}; pins that changed: {pins}")
    details += [f"log: {cell.log}", log] if cell.log else []
    message = f"{headline(cell) if cell.finished else cell.outcome}: {cell.reason}"
    status = cell.status
    if is_a_warning and status in ("fail", "error"):
        status, message = "skip", f"early warning: {message}"
    return _case(cell.case, name, status, cell.outcome, message, "\n".join(details), cell.seconds)


def _gate_junit(outcome: GateReport, folder: Path) -> str:
    verdict = _case(
        "gate",
        "verdict",
        STATUS[outcome.verdict],
        outcome.verdict,
        outcome.sentence,
        "\n".join(outcome.problems),
    )
    suites: dict[str, list[TestCase]] = {"gate": [verdict]}
    for category, status in _STATUS_OF_A_CATEGORY.items():
        findings: list[Finding] = getattr(outcome, category)
        for one in findings:
            message = (
                f"{'accepted' if one.accepted else category.replace('_', ' ')} ({one.before} → {one.after})"
            )
            message += f": {one.reason}" if one.reason else ""
            details = "\n".join(
                filter(
                    None,
                    [
                        one.accepted,
                        one.replacement,
                        one.possible,
                        one.source,
                        *one.used_at,
                        one.log and f"log: {one.log}",
                    ],
                )
            )
            suites.setdefault(f"{one.kind}s", []).append(
                _case(one.kind, one.name, "skip" if one.accepted else status, category, message, details)
            )
    return _text("repro gate", suites)


REPORTER = Reporter(
    JUNIT_NAME, r'(<\?xml[^>]*>\s*)?<testsuites name="repro( gate)?"', render_junit, _gate_junit
)
