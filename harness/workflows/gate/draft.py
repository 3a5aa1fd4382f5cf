"""A gate's report while it grows. It can be written at any moment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from harness.comparison.evaluation import Evaluation
from harness.comparison.finding import Finding
from harness.comparison.settings import Settings
from harness.core.text import storable
from harness.formats.gate import Category, FindingRecord, GateReport
from harness.gate.causes.explaining import unblamed_causes
from harness.gate.report import with_evaluation
from harness.gate.verdict import concluded
from harness.probes.registry import KINDS
from harness.project.loading import Project
from harness.reporters.files import write_gate_reports
from harness.workflows.gate.bug_reports import with_bug_reports
from harness.workflows.gate.commands import command_of
from harness.workflows.gate.options import GateOptions


@dataclass
class ReportDraft:
    """A gate's report so far. `report` and `broken` always hold all that is known."""

    options: GateOptions
    settings: Settings
    project: Project
    folder: Path
    report: GateReport
    broken: list[Finding] = field(default_factory=list)
    # The settings of the team's installer that are not applied, which no evaluation knows of.
    unapplied: Sequence[FindingRecord] = ()

    def put(
        self, evaluation: Evaluation, as_record: Callable[[Finding], FindingRecord] = Finding.as_record
    ) -> None:
        """Put an evaluation into the report, in place of any earlier one."""
        no_findings: dict[str, object] = {category: [] for category in get_args(Category)}
        without_findings = self.report.model_copy(update=no_findings | {"unknown": list(self.unapplied)})
        self.report = with_evaluation(without_findings, evaluation, as_record)
        self.broken = evaluation.findings_in("introduced")

    def update(self, **fields: object) -> None:
        self.report = self.report.model_copy(update=fields)

    def add_notes(self, notes: Sequence[str]) -> None:
        self.update(notes=[*self.report.notes, *notes])

    def say_how_to_gate_again(self) -> None:
        self.update(again=self.command_with(), recheck=self.command_with("--failed"))

    def command_with(self, *switches: str) -> str | None:
        """Return the gate's command as it was typed, with these switches too."""
        return self.unless_secret(command_of([*self.options.gate, *switches], self.options.settings))

    def unless_secret(self, command: str | None) -> str | None:
        """Return the command, unless it has a secret, which it could neither show nor do without."""
        return command if command and self.settings.secrets().masked(command) == command else None

    def write(self, *problems: str) -> GateReport:
        """Write and return the report as it stands, with these problems before the others."""
        accepted = self.settings.accept
        causes = self.report.causes or unblamed_causes(self.broken, accepted)
        report = self.report.model_copy(
            update={"problems": [*problems, *self.report.problems], "causes": causes}
        )
        report = with_bug_reports(report, self.project.cases)
        report = GateReport.model_validate(storable(concluded(report, accepted, KINDS).model_dump()))
        write_gate_reports(self.folder, report, KINDS, self.options.here)
        return report
