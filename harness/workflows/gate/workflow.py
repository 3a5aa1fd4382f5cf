"""One gate, from its options to its reports."""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from harness.comparison.evaluation import Evaluation, merged
from harness.comparison.finding import Finding
from harness.comparison.settings import Settings
from harness.core.dates import now
from harness.core.errors import SetupError
from harness.core.text import shortened
from harness.formats.gate import GateReport
from harness.gate.advice.wording import without_advice
from harness.gate.candidates import Gate
from harness.gate.causes.accepting import with_causes_accepted
from harness.gate.causes.explaining import quoted_causes
from harness.gate.causes.grouping import groups_of
from harness.gate.evaluate import evaluate
from harness.gate.recheck import still_broken
from harness.project.loading import load_project
from harness.reporters.gate_folder import take_over
from harness.reporters.progress import Progress
from harness.sides.pair import Pair
from harness.system.cache import using_cache
from harness.system.secrecy import redacted
from harness.workflows.gate.after_verdict import AfterTheVerdict
from harness.workflows.gate.commands import (
    settling_command,
)
from harness.workflows.gate.default_sides import with_both_sides
from harness.workflows.gate.draft import ReportDraft
from harness.workflows.gate.last_report import LastBlockers, last_blockers, options_digest
from harness.workflows.gate.opening import open_gate
from harness.workflows.gate.options import GateOptions
from harness.workflows.gate.settings import read_gate_settings
from harness.workflows.gate.setup_log import problem_with_its_log
from harness.workflows.gate.sides import resolve_sides, with_sides, write_advice
from harness.workflows.out_folder import write_errors_as_bad_usage, writing_to

ONLY_A_PART = "With --failed, only what blocked before was run. The whole gate follows once that passes."


class GateEnding(NamedTuple):
    report: GateReport
    was_interrupted: bool = False


def gate(options: GateOptions, folder: Path, progress: Progress) -> GateEnding:
    """Run a gate, and write its reports into `folder`, also if it stops early."""
    with writing_to(folder, progress):
        settings = read_gate_settings(options.settings, options.here)
        side_files = [str(options.here / side) for side in (settings.from_, settings.to) if side]
        try:
            settings, notes = with_both_sides(settings, options.here)
            last_folder = options.here / (options.last_report or folder)
            last = last_blockers(last_folder, settings) if options.failed else None
        finally:
            # A gate that cannot start must not leave the last one's verdict either.
            with write_errors_as_bad_usage(folder):
                take_over(folder, side_files)
        project = load_project(options.matrix, here=options.here, for_gate=True)
        for note in notes:
            progress.tell(note)
        draft = ReportDraft(options, settings, project, folder, _unstarted_report(settings, notes))
        run = _GateRun(draft, progress, last)
        run.note_what_waits()
        with write_errors_as_bad_usage(folder):
            draft.write("The gate did not finish.")
        try:
            with using_cache(), progress.showing():
                run.perform()
        except KeyboardInterrupt:
            problems = [] if run.has_a_verdict else ["The gate was interrupted."]
            return GateEnding(draft.write(*problems), was_interrupted=True)
        except SetupError as failure:
            return GateEnding(draft.write(problem_with_its_log(failure, folder)))
        return GateEnding(draft.write())


def _unstarted_report(settings: Settings, notes: list[str]) -> GateReport:
    asked_for = list(map(str, settings.upgrade))
    if settings.to_python:
        asked_for.append(f"Python {settings.to_python}")
    sides = {"from": {"side": settings.from_}, "to": {"side": redacted(settings.to or " ".join(asked_for))}}
    start = {"format": 1, "notes": notes, "started": now(), "options": options_digest(settings)}
    return GateReport.model_validate(start | sides)


@dataclass
class _GateRun:
    """The steps of one gate, each of which adds to the `draft`."""

    draft: ReportDraft
    progress: Progress
    # With --failed, what blocked in the last report.
    last: LastBlockers | None = None
    # Whether all has been compared, so that an interruption loses only the search that follows.
    has_a_verdict: bool = False

    def note_what_waits(self) -> None:
        """Keep the last report's blockers in this one, for the next --failed, should this run stop."""
        if self.last and self.last.findings and self.last.old:
            no_logs = {"log": None, "old_log": None}
            waiting = [finding.model_copy(update=no_logs) for finding in self.last.findings]
            self.draft.update(partial=True, waiting=waiting, old=self.last.old)

    def perform(self) -> None:
        started = time.monotonic()
        draft = self.draft
        settings = draft.settings
        pair = resolve_sides(settings, draft.project, self.progress)
        draft.report = with_sides(draft.report, pair, settings)
        draft.unapplied = draft.report.unknown
        advice = write_advice(pair, settings, draft.folder)
        draft.update(apply=list(advice.commands))
        draft.add_notes(advice.notes)
        # The new side has the team's dependency files as the upgrade will leave them.
        source = pair.new.source.with_dependency_files(advice.patched)
        pair = replace(pair, new=replace(pair.new, source=source))
        if self.last and self._is_still_blocked(pair, self.last.beside(draft.report.old)):
            return
        draft.update(partial=False, waiting=[])
        with self._opened(pair) as gate:
            draft.add_notes(gate.workbench.code(pair.new).notes)
            evaluation = self._evaluate(gate, pair)
            self._keep_written_files(gate, pair)
            if draft.report.unproved:
                self._say_what_settles_it()
            self.has_a_verdict = True
            AfterTheVerdict(draft, gate, pair, evaluation).search(time.monotonic() - started)

    def _opened(self, pair: Pair) -> AbstractContextManager[Gate]:
        draft = self.draft
        return open_gate(
            draft.settings,
            draft.project,
            pair,
            draft.folder,
            self.progress,
            draft.options.jobs,
            reuses_cases=draft.options.reuse,
        )

    def _is_still_blocked(self, pair: Pair, last: LastBlockers) -> bool:
        """Run only what blocked before. If any of that still does, the report is made of it alone."""
        if not last.findings:
            self.progress.tell(f"{last.why_none}, so the whole gate runs.")
            return False
        with self._opened(pair) as gate:
            broken = still_broken(gate, pair.new, last.findings)
            if not broken:
                self.progress.tell("Nothing of what blocked fails again, so the whole gate runs.")
                return False
            self.draft.put(Evaluation(broken, problems=[ONLY_A_PART]))
            self.draft.say_how_to_gate_again()
            self.draft.update(waiting=[], causes=quoted_causes(broken, gate.beside(pair.new)))
        return True

    def _evaluate(self, gate: Gate, pair: Pair) -> Evaluation:
        parts: list[Evaluation] = []

        def on_result(part: Evaluation) -> None:
            parts.append(part)
            self._announce(part.findings_in("introduced"))

        comparison = replace(
            gate.beside(pair.new),
            keeps_written_files=True,
            names_later_breaks=True,
            takes_its_time=self.draft.options.explain,
        )
        evaluation = None
        try:
            evaluation = evaluate(comparison, gate.probes, on_result)
            evaluation = with_causes_accepted(evaluation, gate, pair.new)
        finally:
            evaluation = evaluation or merged(parts)
            self.draft.put(evaluation)
        return evaluation

    def _announce(self, broken: Sequence[Finding]) -> None:
        for group in groups_of(broken, accepted=self.draft.settings.accept):
            if group.accepted is None:
                reason = shortened(without_advice(group.reason), 160)
                self.progress.tell(f"found: {group.findings[0].name}: {reason}")

    def _keep_written_files(self, gate: Gate, pair: Pair) -> None:
        written = gate.workbench.session.written
        if workspace := gate.workbench.shared_workspace(pair.new):
            written.keep(workspace.written_in_the_repository())
        self.draft.update(written=sorted(map(str, written.names)))
        self.draft.add_notes(written.notes())

    def _say_what_settles_it(self) -> None:
        draft = self.draft
        if draft.report.unknown and not draft.report.suggested:
            # What was asked for gave no answer, and its finding says why.
            return
        command = settling_command(
            draft.options.gate, draft.options.settings, draft.settings, draft.report.suggested
        )
        draft.update(settle=draft.unless_secret(command))
