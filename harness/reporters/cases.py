"""What a run showed of each case: where the bug was seen, where not, and which workarounds held. Pure."""

from dataclasses import dataclass, field

from harness.core.conditions import PYTHON
from harness.core.model import BUG
from harness.formats.results import CaseSummary, CellResult, Results
from harness.reporters.wording import stack_name


@dataclass(frozen=True)
class Remedy:
    summary: str
    proved: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CaseFindings:
    """Each table goes from versions to the stacks that had them."""

    summary: CaseSummary
    workarounds: dict[str, Remedy]
    seen: dict[str, list[str]] = field(default_factory=dict)
    not_seen: dict[str, list[str]] = field(default_factory=dict)
    undecided: dict[str, list[str]] = field(default_factory=dict)


def case_findings(results: Results) -> dict[str, CaseFindings]:
    found: dict[str, CaseFindings] = {}
    for cell in results.cells:
        if cell.case not in found:
            summary = results.cases.get(cell.case) or CaseSummary(title=cell.case)
            remedies = {name: Remedy(text) for name, text in summary.workarounds.items()}
            found[cell.case] = CaseFindings(summary, remedies)
        case = found[cell.case]
        place = stack_name(cell) + ("" if cell.runner == "cpu" else f" ({cell.runner})")
        if cell.variant != BUG:
            remedy = case.workarounds.setdefault(cell.variant, Remedy(""))
            if cell.status in ("pass", "fail"):
                (remedy.proved if cell.status == "pass" else remedy.failed).append(place)
        elif cell.status != "skip":
            table = {"reproduced": case.seen, "clean": case.not_seen}.get(cell.outcome, case.undecided)
            table.setdefault(_versions(cell, case.summary), []).append(place)
    return found


def _versions(cell: CellResult, case: CaseSummary) -> str:
    if not cell.python:
        return "no environment"
    named = [
        f"{name} {cell.packages[name]}" for name in case.packages if name != PYTHON and name in cell.packages
    ]
    return ", ".join([*named, f"Python {'.'.join(cell.python.split('.')[:2])}"])
