"""junit.xml: a suite for each stack, a test for each cell."""

import io

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from harness.reporters.wording import headline
from harness.results import CellResult, Results
from harness.text import printable

_PROBLEMS = {"fail": Failure, "error": Error, "skip": Skipped}


def render_junit(results: Results) -> str:
    stacks: dict[str, list[TestCase]] = {}
    for cell in results.cells:
        stacks.setdefault(cell.stack, []).append(_test(cell))
    report = JUnitXml("repro")
    for stack, tests in stacks.items():
        suite = TestSuite(stack)
        suite.add_testcases(tests)
        report.add_testsuite(suite)
    report.update_statistics()
    written = io.BytesIO()
    report.write(written)
    return written.getvalue().decode() + "\n"


def _test(cell: CellResult) -> TestCase:
    name = f"{cell.variant}[{cell.stack}, {cell.runner}]" + (" (simulated)" if cell.simulated else "")
    test = TestCase(name, cell.case, cell.seconds)
    message = printable(f"{headline(cell)}: {cell.reason}")
    details = message + (f"\nlog: {cell.log}" if cell.log else "")
    if cell.status == "pass":
        test.system_out = details
    else:
        problem = _PROBLEMS[cell.status](message, cell.outcome)
        problem.text = details
        test.result = [problem]
    return test
