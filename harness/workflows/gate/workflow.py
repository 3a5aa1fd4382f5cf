"""One gate, from its settings to its outcome."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.backends.choose import open_installer
from harness.backends.host import scratch_folder
from harness.core.activity import Activity
from harness.core.conditions import PYTHON
from harness.core.errors import shown
from harness.core.model import Runner
from harness.core.text import counted, shortened
from harness.formats.gate import PINS_NAMES, Finding, GateReport, SideSummary
from harness.formats.results import CellResult, moves
from harness.probes.cases import KnownBugs
from harness.probes.evaluation import Evaluation
from harness.probes.interface import Compared
from harness.probes.prepared_side import Session
from harness.probes.settings import Settings
from harness.probes.source.layout import layout_of, without_other_services
from harness.probes.source.reading import Source, read_source
from harness.probes.workspace import Workspace, Workspaces
from harness.project.loading import CATALOG, Project
from harness.reporters.gate_folder import reserved, write_own
from harness.sides.applying import Application, application
from harness.sides.movement import are_equal, equal_by_assumption, left_out, unmoved
from harness.sides.pair import Pair, resolve_pair
from harness.sides.pins_files import fresh_install, pins_text
from harness.sides.side import Side
from harness.system.secrecy import redacted
from harness.workflows.gate.commands import bisect_command, gate_command
from harness.workflows.gate.verdict import concluded, with_findings
from harness.workflows.gate.way_through import way_through


@dataclass(frozen=True)
class Typed:
    """How to type the commands `bisect` and `gate`, and the settings that were given as options."""

    bisect: Sequence[str]
    gate: Sequence[str]
    options: Mapping[str, Any]


class Gate:
    """`outcome` always holds what is known so far, so that a gate that stops still has a report."""

    def __init__(
        self,
        settings: Settings,
        project: Project,
        outcome: GateReport,
        folder: Path,
        activity: Activity,
        typed: Typed,
    ) -> None:
        self.outcome, self._typed, self._secrets = outcome, typed, settings.secrets()
        self._settings, self._project, self._folder, self._activity = settings, project, folder, activity

    def run(self, jobs: int | None, reuse: bool, on_result: Callable[[CellResult], None]) -> None:
        settings, project, runner = self._settings, self._project, self._project.runner(self._settings.runner)
        pair = self._pair(runner)
        upgraded_files = self._write_advice(pair)
        layout = layout_of(settings, [pair.old.declared, pair.new.declared])
        backend = open_installer(settings.backend, project, pair.resolver, self._activity, jobs)
        with scratch_folder() as scratch:
            workspaces = Workspaces(backend, layout, self._folder, Path(scratch))
            limits = (settings.timeout, settings.network)
            session = Session(
                backend,
                project.facts,
                runner,
                self._activity,
                self._folder,
                Path(scratch),
                *limits,
                workspaces,
                self._secrets,
            )
            source = self._source(workspaces, layout.projects(pair.new.declared))
            bugs = KnownBugs(project.cases, pair, session, on_result, reuse, settings.repeat)
            evaluation = Evaluation(settings, pair, source, session, bugs, upgraded_files, self._note)
            projects = list(
                dict.fromkeys(filter(None, [*layout.projects(pair.new.declared), layout.service]))
            )
            for findings in evaluation.findings(pair.new):
                self._add(findings, not are_equal(pair), projects)
            self._update(
                problems=[*self.outcome.problems, *evaluation.problems], not_applicable=bugs.not_applicable
            )
            self._remark(source, evaluation)

            if (so_far := concluded(self.outcome, settings.accept)).verdict == "blocked":
                notes = self.outcome.notes
                way = way_through(pair, settings, evaluation, bugs.remedies, so_far)
                command = gate_command(way, self._typed.gate, settings, self._typed.options) if way else None
                way = way and way.model_copy(update={"command": self._unless_secret(command)})
                self._update(way_through=way, notes=notes)
            bench = evaluation.benches.get(pair.new.name)
            if workspace := bench and bench.used_workspace():
                self._deliver(workspace, workspaces)

    def _source(self, workspaces: Workspaces, projects: Sequence[Path]) -> Source:
        """The harness's own checkout is no team's source."""
        layout = workspaces.layout
        if not self._settings.source and layout.source == CATALOG:
            return Source()
        source = read_source(layout.source, {self._project.matrix.parent / "repros"}, workspaces.originals())
        source, others = without_other_services(
            source, None if self._settings.source else layout.service, projects
        )
        if others:
            self._note(f"Not read, as they have dependency files of their own: {_listed(others)}")
        for flaw in source.flaws():
            self._note(f"Not all imports may have been read: {flaw}")
        return source

    def _pair(self, runner: Runner) -> Pair:
        settings = self._settings
        question = settings.question(self._project.facts, settings.from_ or "", settings.to)
        pair = resolve_pair(question, self._project, runner, self._activity)
        old, new = (
            replace(side, env=tuple(settings.variables(side is pair.new)[0].items()))
            for side in (pair.old, pair.new)
        )
        pair = replace(pair, old=old, new=new)
        pinned = {name for name in old.required.pins if name in old.required.roots}
        moved = moves(
            {PYTHON: old.python, **old.versions},
            {PYTHON: new.python, **new.versions},
            list(old.required.roots),
        )
        moved.sort(key=lambda move: (move.name != PYTHON, move.name not in pinned))
        self._update(old=_summary(old, self.outcome.old), new=_summary(new, self.outcome.new), moves=moved)
        if are_equal(pair):
            self._note("The two sides have the same Python and the same pins.")
        if not settings.to:
            self._update(problems=unmoved(pair, question.upgrade, question.hold, bool(settings.to_env)))
        elif not (are_equal(pair) and settings.to_env):
            self._update(problems=[*equal_by_assumption(pair), *left_out(pair, question.without)])
        return pair

    def _write_advice(self, pair: Pair) -> Mapping[Path, bytes]:
        """Returns the team's files as the upgrade leaves them."""
        for side in (pair.old, pair.new):
            write_own(self._folder, PINS_NAMES[side.name], pins_text(pair, side, self._folder))
        question = self._settings.question(self._project.facts, "", None)
        upgrade = (
            Application()
            if self._settings.to
            else application(pair, question.upgrade, question.choice, self._folder)
        )
        for step in (upgrade, fresh_install(pair, question.choice, upgrade.pinned, self._folder)):
            for name, content in step.files.items():
                write_own(self._folder, name, content)
            self._update(
                apply=[*self.outcome.apply, *step.commands], notes=[*self.outcome.notes, *step.notes]
            )
        return upgrade.patched

    def _remark(self, source: Source, evaluation: Evaluation) -> None:
        outcome = self.outcome
        compared = [one.name for one in (*outcome.introduced, *outcome.unknown) if one.kind == "import"]
        if absent := evaluation.absent_packages(compared):
            self._note(f"Your code imports what neither side has: {', '.join(absent)}")
        named = {Path(model).resolve() for model in self._settings.model}
        if others := [model for model in source.models if model.resolve() not in named]:
            self._note(
                f"{counted(len(others), 'model')} in the project, not compared without --model: "
                f"{_listed(others)}"
            )

    def _deliver(self, workspace: Workspace, workspaces: Workspaces) -> None:
        files = workspace.written()
        for written in workspaces.written:
            told = written.deliver(files, reserved(self._folder))
            kept, originals = [path for path, refusal in told.items() if not refusal], written.originals()
            self._update(written=[*self.outcome.written, *map(shown, kept)])
            if replaced := [path for path in kept if originals[path]]:
                self._note(
                    f"The new side wrote over {_listed(replaced)}. "
                    f"Yours are in {shown(written.original(written.root))}."
                )
            for path, refusal in told.items():
                if refusal:
                    self._note(f"The new side wrote {shown(path)}, which was not kept: {refusal}.")

    def _add(self, findings: Sequence[Compared], searchable: bool, projects: Sequence[Path]) -> None:
        def explained(one: Compared) -> Finding:
            if one.category != "introduced" or not searchable:
                return one.finding
            command = bisect_command(one, self._typed.bisect, self._settings, projects, self._folder)
            return one.finding.model_copy(update={"bisect": self._unless_secret(command)})

        self.outcome = with_findings(self.outcome, [(one.category, explained(one)) for one in findings])

    def _unless_secret(self, command: str | None) -> str | None:
        """A command in which a secret was typed out would either show it or not work."""
        return command if command and self._secrets.masked(command) == command else None

    def _note(self, note: str) -> None:
        self._update(notes=list(dict.fromkeys([*self.outcome.notes, note])))

    def _update(self, **changes: object) -> None:
        self.outcome = self.outcome.model_copy(update=changes)


def _listed(paths: Sequence[Path]) -> str:
    return shortened(", ".join(map(shown, paths)), 400)


def _summary(side: Side, typed: SideSummary) -> SideSummary:
    """Notes that start alike become one, with a list."""
    notes: dict[str, list[str]] = {}
    for note in side.notes:
        start, colon, item = note.rpartition(": ") if not note.endswith(".") else (note, "", "")
        notes.setdefault(start + colon, []).append(item)
    return SideSummary(
        side=typed.side,
        python=side.python,
        packages=side.versions,
        as_of=side.solution.ask.as_of,
        declared=sorted(side.required.roots),
        assumed=[
            redacted(start + ", ".join(filter(None, dict.fromkeys(items)))) for start, items in notes.items()
        ],
    )
