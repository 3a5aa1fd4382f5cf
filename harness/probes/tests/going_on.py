"""Runs the tests that the upgrade breaks once more, on past their failures, for the breaks behind those."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation
from harness.comparison.finding import Finding, accepting_pattern
from harness.comparison.going_on.later_break import Retrials, may_step_over, notes_on
from harness.comparison.going_on.search import go_on
from harness.comparison.going_on.stepping import StepLog, Stepping
from harness.comparison.values.recording import Recording
from harness.comparison.values.wording import Wording
from harness.formats.gate import WHOLE
from harness.probes.tests.running import SuiteCommand
from harness.probes.tests.watching import watching_of
from harness.sides.side import Side

# A run that skips statements may wait in vain. It gets this many times the old side's time, and more.
TIME_FACTOR = 3
SPARE_SECONDS = 60


def with_later_breaks(
    evaluation: Evaluation, comparison: Comparison, command: SuiteCommand, start: Path
) -> Evaluation:
    """Return a suite's evaluation with what its failing tests meet further on. pytest starts in `start`."""
    if not comparison.names_later_breaks:
        return evaluation
    failing = _failing_with_a_line(evaluation.findings_in("introduced"), comparison)
    if not failing:
        return evaluation
    # pytest would otherwise compile the files of tests itself, to rewrite their assertions.
    arguments = [*command.arguments, "--assert=plain"]
    command = replace(command, arguments=arguments, selection={finding.name for finding in failing})

    def run(side: Side, stepping: Stepping) -> StepLog:
        key = ("tests that go on", side.key, stepping)
        return comparison.workbench.once(key, lambda: run_anew(side, stepping))

    def run_anew(side: Side, stepping: Stepping) -> StepLog:
        limit = TIME_FACTOR * stepping.usual_seconds + SPARE_SECONDS if stepping.goes_on else None
        watching = replace(watching_of(comparison), stepping=stepping, time_limit=limit)
        prepared = comparison.prepared_in_folder(side)
        clean_side = replace(prepared, words=f"{prepared.words}, going on", traced={})
        try:
            return replace(command, watching=watching).run(clean_side, prepared.layout.here / start).steps
        finally:
            clean_side.discard_workspace()

    with comparison.session.activity.step("going on past the failures of your tests"):
        going_on = go_on(
            lambda stepping: run(comparison.old, stepping),
            lambda stepping: run(comparison.new, stepping),
            {finding.locations[0].whole_line() for finding in failing},
            comparison.edit,
            may_step=may_step_over(comparison.session),
        )
    session = comparison.session
    wording = Wording(Recording(), Recording(), session.secrets, lambda: session.secrets_read.any_was_read)
    return replace(
        evaluation,
        later_breaks=Retrials(going_on, run, comparison.old, comparison.new).later_breaks(wording),
        seen_classes=going_on.classes_on_unpassed_lines(),
        notes=[*evaluation.notes, *notes_on(going_on, "a test")],
    )


def _failing_with_a_line(findings: Sequence[Finding], comparison: Comparison) -> list[Finding]:
    accepted = comparison.session.settings.accept
    return [
        finding
        for finding in findings
        if finding.after == "failed" and finding.name != WHOLE and finding.locations
        if accepting_pattern(finding.kind, finding.name, accepted) is None
    ]
