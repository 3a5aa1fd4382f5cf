"""One gate, from its options to its reports."""

import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from harness.comparison.evaluation import Evaluation, merged
from harness.comparison.finding import Finding
from harness.comparison.settings import Settings
from harness.core.dates import now
from harness.core.errors import SetupError
from harness.core.text import shortened, storable
from harness.formats.gate import FindingRecord, GateReport
from harness.gate.advice.advising import with_tried_advice
from harness.gate.advice.between import ReleasesBetween
from harness.gate.advice.wording import without_advice
from harness.gate.candidates import Gate
from harness.gate.causes.accepting import with_causes_accepted
from harness.gate.causes.edit_or_package import with_searches_that_work
from harness.gate.causes.explaining import causes_of, quoted_causes, unblamed_causes
from harness.gate.causes.grouping import FindingGroup, groups_of
from harness.gate.evaluate import evaluate
from harness.gate.recheck import still_broken
from harness.gate.report import with_evaluation
from harness.gate.verdict import concluded
from harness.gate.way_through import may_have_a_way, way_through
from harness.probes.registry import KINDS
from harness.project.loading import Project, load_project
from harness.reporters.files import write_gate_reports
from harness.reporters.gate_folder import take_over
from harness.reporters.progress import Progress
from harness.sides.movement import are_equal
from harness.sides.pair import Pair
from harness.system.cache import using_cache
from harness.system.secrecy import redacted
from harness.workflows.gate.bug_reports import with_bug_reports
from harness.workflows.gate.commands import (
    bisect_command,
    command_of,
    gate_command,
    reduce_command,
    settling_command,
)
from harness.workflows.gate.default_sides import with_both_sides
from harness.workflows.gate.last_report import LastBlockers, last_blockers, options_digest
from harness.workflows.gate.opening import open_gate
from harness.workflows.gate.settings import read_gate_settings
from harness.workflows.gate.setup_log import problem_with_its_log
from harness.workflows.gate.sides import resolve_sides, with_sides, write_advice
from harness.workflows.out_folder import write_errors_as_bad_usage, writing_to

# The searches for replacements and for blame may each take this long, or as long as the gate has so far.
SECONDS_FOR_TRIALS = 120
ONLY_A_PART = "With --failed, only what blocked before was run. The whole gate follows once that passes."


@dataclass(frozen=True)
class GateOptions:
    """What was typed, and in which folder."""

    here: Path
    # The settings that were given as options.
    settings: Mapping[str, Any]
    matrix: Path | None
    jobs: int | None
    reuse: bool
    # How the user types each of these commands.
    bisect: Sequence[str]
    gate: Sequence[str]
    new: Sequence[str]
    # Whether what blocked in the last report runs first, and alone.
    failed: bool = False
    # The folder with that report, if it is not the one that is written to.
    last_report: Path | None = None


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
        run = _GateRun(options, settings, project, folder, progress, _unstarted_report(settings, notes), last)
        run.note_what_waits()
        with write_errors_as_bad_usage(folder):
            run.write("The gate did not finish.")
        try:
            with using_cache(), progress.showing():
                run.perform()
        except KeyboardInterrupt:
            return GateEnding(run.write("The gate was interrupted."), was_interrupted=True)
        except SetupError as failure:
            return GateEnding(run.write(problem_with_its_log(failure, folder)))
        return GateEnding(run.write())


def _unstarted_report(settings: Settings, notes: list[str]) -> GateReport:
    asked_for = list(map(str, settings.upgrade))
    if settings.to_python:
        asked_for.append(f"Python {settings.to_python}")
    sides = {"from": {"side": settings.from_}, "to": {"side": redacted(settings.to or " ".join(asked_for))}}
    start = {"format": 1, "notes": notes, "started": now(), "options": options_digest(settings)}
    return GateReport.model_validate(start | sides)


def _deadline_for_trials(started: float) -> float:
    return time.monotonic() + max(SECONDS_FOR_TRIALS, time.monotonic() - started)


@dataclass
class _GateRun:
    """The steps of one gate. `report` and `broken` always hold what is known so far."""

    options: GateOptions
    settings: Settings
    project: Project
    folder: Path
    progress: Progress
    report: GateReport
    # With --failed, what blocked in the last report.
    last: LastBlockers | None = None
    broken: list[Finding] = field(default_factory=list)

    def note_what_waits(self) -> None:
        """Keep the last report's blockers in this one, for the next --failed, should this run stop."""
        if self.last and self.last.findings and self.last.old:
            no_logs = {"log": None, "old_log": None}
            waiting = [finding.model_copy(update=no_logs) for finding in self.last.findings]
            self._update(partial=True, waiting=waiting, old=self.last.old)

    def perform(self) -> None:
        started = time.monotonic()
        settings = self.settings
        pair = resolve_sides(settings, self.project, self.progress)
        self.report = with_sides(self.report, pair, settings)
        advice = write_advice(pair, settings, self.folder)
        self._update(apply=list(advice.commands))
        self._add_notes(advice.notes)
        # The new side has the team's dependency files as the upgrade will leave them.
        source = pair.new.source.with_dependency_files(advice.patched)
        pair = replace(pair, new=replace(pair.new, source=source))
        if self.last and self._is_still_blocked(pair, self.last.beside(self.report.old)):
            return
        self._update(partial=False, waiting=[])
        with self._opened(pair) as gate:
            self._add_notes(gate.workbench.code(pair.new).notes)
            self._evaluate(gate, pair, started)
            self._keep_written_files(gate, pair)
            if self.report.unproved:
                self._say_what_settles_it()
            if self.broken:
                self._find_causes(gate, pair, _deadline_for_trials(started))
            so_far = concluded(self.report, settings.accept, KINDS)
            if so_far.verdict == "blocked" and may_have_a_way(so_far):
                self._find_a_way_through(gate, pair, so_far)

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

    def _opened(self, pair: Pair) -> AbstractContextManager[Gate]:
        return open_gate(
            self.settings,
            self.project,
            pair,
            self.folder,
            self.progress,
            self.options.jobs,
            reuses_cases=self.options.reuse,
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
            self.broken = broken
            self.report = with_evaluation(self.report, Evaluation(broken, problems=[ONLY_A_PART]))
            self._say_how_to_gate_again()
            self._update(waiting=[], causes=quoted_causes(broken, gate.beside(pair.new)))
        return True

    def _say_how_to_gate_again(self) -> None:
        typed = self.options.settings
        self._update(
            again=self._unless_secret(command_of(self.options.gate, typed)),
            recheck=self._unless_secret(command_of([*self.options.gate, "--failed"], typed)),
        )

    def _evaluate(self, gate: Gate, pair: Pair, started: float) -> None:
        parts: list[Evaluation] = []

        def on_result(part: Evaluation) -> None:
            parts.append(part)
            self._announce(part.findings_in("introduced"))

        def as_record(finding: Finding) -> FindingRecord:
            command = bisect_command(
                finding, self.options.bisect, self.settings, self.folder, pair.new.source.commit
            )
            bisect = None if has_nothing_to_bisect else self._unless_secret(command)
            return finding.as_record().model_copy(update={"bisect": bisect})

        has_nothing_to_bisect = are_equal(pair)
        comparison = replace(
            gate.beside(pair.new), tries_workarounds=True, keeps_written_files=True, names_later_breaks=True
        )
        evaluation = None
        try:
            evaluation = evaluate(comparison, gate.probes, on_result)
            evaluation = with_causes_accepted(evaluation, gate, pair.new)
            evaluation = with_searches_that_work(evaluation, gate, pair.new)
            deadline = _deadline_for_trials(started)
            between = ReleasesBetween(comparison, pair, deadline)
            advised = with_tried_advice(evaluation.findings, comparison, deadline, between)
            evaluation = replace(evaluation, findings=advised)
        finally:
            evaluation = evaluation or merged(parts)
            self.broken = evaluation.findings_in("introduced")
            self.report = with_evaluation(self.report, evaluation, as_record)

    def _announce(self, broken: Sequence[Finding]) -> None:
        for group in groups_of(broken, accepted=self.settings.accept):
            if group.accepted is None:
                reason = shortened(without_advice(group.reason), 160)
                self.progress.tell(f"found: {group.findings[0].name}: {reason}")

    def _keep_written_files(self, gate: Gate, pair: Pair) -> None:
        written = gate.workbench.session.written
        if workspace := gate.workbench.shared_workspace(pair.new):
            written.keep(workspace.written_in_the_repository())
        self._update(written=sorted(map(str, written.names)))
        self._add_notes(written.notes())

    def _say_what_settles_it(self) -> None:
        if self.report.unknown and not self.report.suggested:
            # What was asked for gave no answer, and its finding says why.
            return
        command = settling_command(
            self.options.gate, self.options.settings, self.settings, self.report.suggested
        )
        self._update(settle=self._unless_secret(command))

    def _find_causes(self, gate: Gate, pair: Pair, deadline: float) -> None:
        self._say_how_to_gate_again()
        with self.progress.step("looking for the package to blame"):
            causes = causes_of(gate, pair, self.broken, self.report.moves, deadline, self._commands_for)
        self._update(causes=causes)

    def _commands_for(self, group: FindingGroup) -> list[str]:
        """Return the last steps of a cause: to reduce it, if it can be, and to gate again."""
        steps = []
        # `repro new` takes the script from the folder, which a commit's source is not.
        reducible = [] if self.report.new.commit else group.findings
        for finding in reducible:
            if command := reduce_command(finding, self.options.new, self.settings, self.folder):
                steps.append(f"To shrink it to a bug report: {command}")
                break
        if self.report.again:
            steps.append(self.report.again)
        return steps

    def _find_a_way_through(self, gate: Gate, pair: Pair, blocked: GateReport) -> None:
        if way := way_through(gate, pair, blocked, self.settings):
            command = gate_command(way, self.options.gate, self.settings, self.options.settings)
            self._update(way_through=way.model_copy(update={"command": self._unless_secret(command)}))

    def _unless_secret(self, command: str | None) -> str | None:
        """Return the command, unless it has a secret, which it could neither show nor do without."""
        return command if command and self.settings.secrets().masked(command) == command else None

    def _add_notes(self, notes: Sequence[str]) -> None:
        self._update(notes=[*self.report.notes, *notes])

    def _update(self, **fields: object) -> None:
        self.report = self.report.model_copy(update=fields)
