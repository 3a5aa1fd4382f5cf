"""Putting an evaluation into the report that gate.json stores. It runs nothing."""

from collections.abc import Callable
from typing import get_args

from harness.comparison.evaluation import Coverage, Evaluation
from harness.comparison.finding import Finding
from harness.formats.gate import Category, FindingRecord, GateReport


def with_evaluation(
    report: GateReport,
    evaluation: Evaluation,
    as_record: Callable[[Finding], FindingRecord] = Finding.as_record,
) -> GateReport:
    """Return the report with the evaluation's findings, problems, notes and coverage added."""
    changes: dict[str, object] = {
        "problems": list(dict.fromkeys([*report.problems, *evaluation.problems])),
        "notes": list(dict.fromkeys([*report.notes, *evaluation.notes])),
        "not_applicable": list(evaluation.not_applicable),
        "not_met": list(evaluation.not_met),
        "uses": evaluation.uses,
    }
    for name, values in vars(evaluation.coverage or Coverage()).items():
        changes[name] = list(values)
    for category in get_args(Category):
        changes[category] = [*getattr(report, category), *map(as_record, evaluation.findings_in(category))]
    return report.model_copy(update=changes)
