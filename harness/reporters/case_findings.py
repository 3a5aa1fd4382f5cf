"""Sums up each case of a run: where its bug was seen, where not, and which workarounds held. Pure."""

from dataclasses import dataclass, field

from harness.core.conditions import PYTHON
from harness.core.model import BUG
from harness.formats.results import CaseSummary, CellResult, Results
from harness.reporters.wording import stack_name


@dataclass(frozen=True)
class WorkaroundFindings:
    """The stacks on which one workaround was proved, and those on which it failed."""

    summary: str
    proved: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CaseFindings:
    """All that a run showed of one case."""

    summary: CaseSummary
    workarounds: dict[str, WorkaroundFindings]
    # Each of these maps the versions of the case's packages to the stacks that had them.
    seen: dict[str, list[str]] = field(default_factory=dict)
    not_seen: dict[str, list[str]] = field(default_factory=dict)
    undecided: dict[str, list[str]] = field(default_factory=dict)


def case_findings(results: Results) -> dict[str, CaseFindings]:
    """Return the findings of each case, by its name."""
    findings: dict[str, CaseFindings] = {}
    for cell in results.cells:
        if cell.case not in findings:
            summary = results.cases.get(cell.case) or CaseSummary(title=cell.case)
            workarounds = {name: WorkaroundFindings(text) for name, text in summary.workarounds.items()}
            findings[cell.case] = CaseFindings(summary, workarounds)
        if cell.variant != BUG:
            _add_workaround_cell(findings[cell.case], cell)
        elif cell.status != "skip":
            _add_bug_cell(findings[cell.case], cell)
    return findings


def _add_workaround_cell(findings: CaseFindings, cell: CellResult) -> None:
    workaround = findings.workarounds.setdefault(cell.variant, WorkaroundFindings(""))
    if cell.status == "pass":
        workaround.proved.append(_stack_and_runner(cell))
    elif cell.status == "fail":
        workaround.failed.append(_stack_and_runner(cell))


def _add_bug_cell(findings: CaseFindings, cell: CellResult) -> None:
    if cell.outcome == "reproduced":
        stacks_by_versions = findings.seen
    elif cell.outcome == "clean":
        stacks_by_versions = findings.not_seen
    else:
        stacks_by_versions = findings.undecided
    versions = _describe_versions(cell, findings.summary)
    stacks_by_versions.setdefault(versions, []).append(_stack_and_runner(cell))


def _stack_and_runner(cell: CellResult) -> str:
    if cell.runner == "cpu":
        return stack_name(cell)
    return f"{stack_name(cell)} ({cell.runner})"


def _describe_versions(cell: CellResult, case: CaseSummary) -> str:
    """Return the versions of the case's packages and of Python that the cell ran with."""
    if not cell.python:
        return "no environment"
    packages = [
        f"{name} {cell.packages[name]}" for name in case.packages if name != PYTHON and name in cell.packages
    ]
    minor = ".".join(cell.python.split(".")[:2])
    return ", ".join([*packages, f"Python {minor}"])
