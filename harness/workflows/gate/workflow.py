"""One gate, from its options to its reports."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from harness.comparison.baseline import Baseline
from harness.comparison.settings import Settings
from harness.core.dates import now
from harness.core.errors import SetupError, shown
from harness.core.text import shortened, storable
from harness.formats.gate import GateReport, marked
from harness.gate.causes.finding import causes_of, unblamed
from harness.gate.causes.grouping import groups_of
from harness.gate.evaluation import evaluate
from harness.gate.verdict import acceptance, concluded, with_evaluation
from harness.gate.way_through import way_through
from harness.probes.interface import Compared, Evaluation, Probe
from harness.project.loading import Project, load_project
from harness.reporters.files import write_gate_reports
from harness.reporters.gate_folder import SETUP_LOG, take_over, write_own
from harness.reporters.ownership import is_ours
from harness.reporters.progress import Progress
from harness.sides.movement import are_equal
from harness.system.cache import using_cache
from harness.system.secrecy import redacted
from harness.workflows.gate.commands import (
    bisect_command,
    command_of,
    gate_command,
    reduce_command,
    settling_command,
)
from harness.workflows.gate.default_sides import with_both_sides
from harness.workflows.gate.opening import open_baseline
from harness.workflows.gate.settings import read_gate_settings
from harness.workflows.gate.sides import resolve_sides, with_sides, write_advice
from harness.workflows.out_folder import writable, writing_to

# Or as long as the gate has taken so far, if that is longer.
SECONDS_FOR_BLAME = 120


@dataclass(frozen=True)
class Typed:
    """How to type the commands `bisect`, `gate` and `new`, and the settings that were given as options."""

    bisect: Sequence[str]
    gate: Sequence[str]
    new: Sequence[str]
    options: Mapping[str, Any]


def gate(
    typed: Typed, matrix: Path | None, folder: Path, jobs: int | None, reuse: bool, progress: Progress
) -> tuple[GateReport, bool]:
    """The report, which it has also written, and whether it was interrupted."""
    with writing_to(folder, progress):
        return _gate_into(folder, typed, matrix, jobs, reuse, progress)


def _gate_into(
    folder: Path, typed: Typed, matrix: Path | None, jobs: int | None, reuse: bool, progress: Progress
) -> tuple[GateReport, bool]:
    settings = read_gate_settings(typed.options)
    with writable(folder):
        take_over(folder, [settings.from_, settings.to])
    settings, taken = with_both_sides(settings)
    project = load_project(matrix, for_gate=True)
    for note in taken:
        progress.tell(note)
    this_gate = _Gate(settings, project, folder, progress, typed, _unstarted(settings, taken))
    with writable(folder):
        this_gate.write("The gate did not finish.")
    try:
        with using_cache(), progress.showing():
            this_gate.run(jobs, reuse)
    except KeyboardInterrupt:
        return this_gate.write("The gate was interrupted."), True
    except SetupError as failure:
        problem = redacted(str(failure))
        if failure.transcript and is_ours(folder / SETUP_LOG):
            write_own(folder, SETUP_LOG, marked(failure.transcript))
            problem += f"\nLog: {shown(folder / SETUP_LOG)}"
        return this_gate.write(problem), False
    return this_gate.write(), False


def _unstarted(settings: Settings, notes: list[str]) -> GateReport:
    python = [f"Python {settings.to_python}"] if settings.to_python else []
    asked = settings.to or " ".join([*map(str, settings.upgrade), *python])
    sides = {"from": {"side": settings.from_}, "to": {"side": redacted(asked)}}
    return GateReport.model_validate({"format": 1, "notes": notes, "started": now(), **sides})


@dataclass
class _Gate:
    """`outcome` always holds what is known so far, so that a gate that stops still has a report."""

    settings: Settings
    project: Project
    folder: Path
    progress: Progress
    typed: Typed
    outcome: GateReport

    def run(self, jobs: int | None, reuse: bool) -> None:
        settings, project, folder = self.settings, self.project, self.folder
        started = time.monotonic()
        pair = resolve_sides(settings, project, self.progress)
        self.outcome = with_sides(self.outcome, pair, settings)
        advice = write_advice(pair, settings, folder)
        self._add(apply=advice.commands, notes=advice.notes)
        with open_baseline(settings, project, pair, folder, self.progress, jobs, reuse) as opened:
            baseline, probes = opened.baseline, opened.probes
            baseline.aim_at(pair.new, advice.patched)
            self._add(notes=opened.notes)
            self._evaluate(baseline, probes)
            self._keep_written_files(baseline)
            if self.outcome.unproved:
                self._say_what_settles_it()
            if self.outcome.introduced:
                self._find_causes(baseline, probes, time.monotonic() - started)
            if (so_far := concluded(self.outcome, settings.accept)).verdict == "blocked":
                self._find_a_way(baseline, probes, so_far)

    def write(self, *problems: str) -> GateReport:
        outcome = self.outcome.model_copy(update={"problems": [*problems, *self.outcome.problems]})
        outcome = concluded(outcome, self.settings.accept)
        outcome = outcome.model_copy(update={"causes": outcome.causes or unblamed(outcome)})
        outcome = GateReport.model_validate(storable(outcome.model_dump()))
        write_gate_reports(self.folder, outcome)
        return outcome

    def _evaluate(self, baseline: Baseline, probes: Sequence[Probe]) -> None:
        def with_its_command(one: Compared) -> Compared:
            command = self._unless_secret(bisect_command(one, self.typed.bisect, self.settings, self.folder))
            return (
                replace(one, finding=one.finding.model_copy(update={"bisect": command})) if command else one
            )

        found = Evaluation(on_found=self._tell_found)
        try:
            evaluate(baseline, baseline.pair.new, probes, found=found)
        finally:
            if not are_equal(baseline.pair):
                found.compared = list(map(with_its_command, found.compared))
            self.outcome = with_evaluation(self.outcome, found)

    def _find_causes(self, baseline: Baseline, probes: Sequence[Probe], taken: float) -> None:
        again = self._unless_secret(command_of(self.typed.gate, self.typed.options))
        self.outcome = self.outcome.model_copy(update={"again": again})
        deadline = time.monotonic() + max(SECONDS_FOR_BLAME, taken)
        reducing = partial(reduce_command, program=self.typed.new, settings=self.settings, out=self.folder)
        causes = causes_of(
            concluded(self.outcome, self.settings.accept), baseline, probes, deadline, reducing
        )
        self.outcome = self.outcome.model_copy(update={"causes": causes})

    def _find_a_way(self, baseline: Baseline, probes: Sequence[Probe], blocked: GateReport) -> None:
        if way := way_through(baseline, probes, blocked, self.settings):
            command = self._unless_secret(
                gate_command(way, self.typed.gate, self.settings, self.typed.options)
            )
            self.outcome = self.outcome.model_copy(
                update={"way_through": way.model_copy(update={"command": command})}
            )

    def _say_what_settles_it(self) -> None:
        if self.outcome.unknown and not self.outcome.suggested:
            # What was asked for gave no answer, and its finding says why.
            return
        command = settling_command(self.typed.gate, self.typed.options, self.settings, self.outcome.suggested)
        self.outcome = self.outcome.model_copy(update={"settle": self._unless_secret(command)})

    def _keep_written_files(self, baseline: Baseline) -> None:
        written = baseline.session.written
        if workspace := baseline.workspace_of(baseline.pair.new):
            written.keep(workspace.written_in_the_repository())
        self._add(written=sorted(map(str, written.names)), notes=written.notes())

    def _tell_found(self, compared: Sequence[Compared]) -> None:
        broken = [one.finding for one in compared if one.category == "introduced"]
        for group in groups_of([one for one in broken if not acceptance(one, self.settings.accept)], ()):
            self.progress.tell(f"found: {group.findings[0].name}: {shortened(group.reason, 160)}")

    def _unless_secret(self, command: str | None) -> str | None:
        """A command in which a secret was typed out would either show it or not work."""
        return command if command and self.settings.secrets().masked(command) == command else None

    def _add(self, **lists: Sequence[str]) -> None:
        longer = {name: [*getattr(self.outcome, name), *more] for name, more in lists.items()}
        self.outcome = self.outcome.model_copy(update=longer)
