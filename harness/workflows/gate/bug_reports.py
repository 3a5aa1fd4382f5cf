"""The upstream reports of the known bugs that a gate only names. It runs nothing."""

from collections.abc import Sequence

from harness.core.model import Case
from harness.formats.gate import GateReport


def with_bug_reports(report: GateReport, cases: Sequence[Case]) -> GateReport:
    """Return the report with the address for each case that was not run, and so has no finding to hold it."""
    named = {*report.not_met, *report.not_applicable}
    addresses = {case.name: case.source for case in cases if case.name in named and case.source}
    return report.model_copy(update={"bug_reports": addresses})
