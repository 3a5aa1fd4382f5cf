"""One upgrade, from its options to its reports."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.comparison.finding import accepting_pattern
from harness.comparison.settings import Settings
from harness.core.dates import now
from harness.core.errors import SetupError, UsageError, shown
from harness.core.model import Need
from harness.core.paths import path_from
from harness.core.text import storable
from harness.formats.gate import PINS_NAMES, GateReport
from harness.formats.kinds import SETTING_KIND
from harness.formats.upgrade import STEPS_NAME, UPGRADE_NAME, UPGRADE_SUMMARY_NAME, UpgradeReport
from harness.probes.registry import KINDS
from harness.project.fields import needs
from harness.project.loading import Project, load_project
from harness.reporters.files import write_upgrade_reports
from harness.reporters.gate_asides import asides
from harness.reporters.gate_folder import take_over
from harness.reporters.ownership import refuse_to_overwrite
from harness.reporters.progress import Progress
from harness.search.newest.search import NewestSetSearch
from harness.search.newest.world import NoAnswer, Versions
from harness.sides.candidates import Candidates
from harness.sides.exactness import exact_application, remember_files, write_exactly
from harness.sides.pair import Pair, Question
from harness.sides.unapplied_settings import unapplied_settings
from harness.system.cache import using_cache
from harness.workflows.budget import BudgetSpent, time_limit
from harness.workflows.gate.bug_reports import with_bug_reports
from harness.workflows.gate.commands import command_of, settling_command
from harness.workflows.gate.dependency_file import dependency_file
from harness.workflows.gate.opening import open_gate
from harness.workflows.gate.settings import read_gate_settings, settings_of
from harness.workflows.gate.setup_log import problem_with_its_log
from harness.workflows.gate.sides import resolve_sides, with_sides, write_advice
from harness.workflows.out_folder import write_errors_as_bad_usage, writing_to
from harness.workflows.upgrade.holds import held_packages, newest_beyond_the_bounds
from harness.workflows.upgrade.judging import BrokenByTheEdit, SetJudge
from harness.workflows.upgrade.memory import Memory, carry_steps
from harness.workflows.upgrade.second_choice import second_choice
from harness.workflows.upgrade.verdict import concluded

OUT_OF_TIME = "The budget ended."
INTERRUPTED = "It was interrupted."


@dataclass(frozen=True)
class UpgradeOptions:
    """What was typed, and in which folder."""

    here: Path
    packages: Sequence[str]
    # The gate's settings that were given as options.
    settings: Mapping[str, Any]
    matrix: Path | None
    jobs: int | None
    budget: float | None
    write: bool
    # How the user types each of these commands.
    upgrade: Sequence[str]
    gate: Sequence[str]
    # The folder from whose search it goes on, if that is not the one that is written to.
    last_report: Path | None = None


def upgrade(options: UpgradeOptions, folder: Path, progress: Progress) -> UpgradeReport:
    """Search for the newest set that the gate allows, and write the reports into `folder`."""
    settings = _settings(options)
    project = load_project(options.matrix, here=options.here, for_gate=True)
    start = {"format": 1, "started": now(), "from": {"side": settings.from_}, "to": {"side": "the upgrade"}}
    report = UpgradeReport.model_validate(start)
    run = _UpgradeRun(options, settings, project, folder, progress, report, GateReport.model_validate(start))
    with writing_to(folder, progress):
        with write_errors_as_bad_usage(folder):
            refuse_to_overwrite(folder, [UPGRADE_NAME, UPGRADE_SUMMARY_NAME, STEPS_NAME])
            take_over(folder, [str(options.here / (settings.from_ or ""))])
            if options.last_report:
                carry_steps(options.here / options.last_report, folder)
            run.write("The upgrade did not finish.")
        if not options.settings.get("from"):
            progress.tell(f"The dependency file is {settings.from_}. --from names another.")
        with using_cache(), progress.showing(), ExitStack() as open_until_the_end:
            run.search(open_until_the_end)
            run.conclude()
        try:
            return run.write()
        except OSError as failure:
            # The terminal can still show the answer.
            return run.concluded(f"The reports cannot be written to {shown(folder)}: {failure.strerror}.")


def _settings(options: UpgradeOptions) -> Settings:
    """Return the settings. Of [tool.repro.gate] it takes the probes and the file, but not the new side."""
    settings = read_gate_settings({**options.settings, "upgrade": []}, options.here)
    old = settings.from_ or dependency_file(options.here)
    if not options.settings.get("from") and old.startswith("git:"):
        # That commit is the base of a pull request, and an upgrade starts from the file as it is.
        old = old.split(":", 2)[-1]
    if options.write and _is_no_file(old):
        raise UsageError(f"--write changes a dependency file, and {old} is none. Name the file with --from.")
    return settings.model_copy(update={"from_": old})


def _is_no_file(side: str) -> bool:
    return side.startswith(("git:", "env:"))


@dataclass
class _UpgradeRun:
    """The steps of one upgrade. `report` and `gate_report` always hold what is known so far."""

    options: UpgradeOptions
    settings: Settings
    project: Project
    folder: Path
    progress: Progress
    report: UpgradeReport
    gate_report: GateReport
    _searched: tuple[NewestSetSearch, SetJudge] | None = None
    _beyond_the_bounds: dict[str, str] = field(default_factory=dict)

    def search(self, open_until_the_end: ExitStack) -> None:
        """Run the search, and note why it ended if that was early."""
        try:
            with time_limit(self.options.budget):
                self._search(open_until_the_end)
        except KeyboardInterrupt as stop:
            self._update(stopped=OUT_OF_TIME if isinstance(stop, BudgetSpent) else INTERRUPTED)
            self.progress.tell("Stopping, with the best set that was proved.")
        except BrokenByTheEdit as broken:
            self.gate_report = broken.report
            self._update(causes=list(broken.causes))
        except NoAnswer as doubt:
            self.gate_report = doubt.report or self.gate_report
            self._update(problems=[doubt.reason])
        except (SetupError, OSError) as failure:
            self._add_problem(failure)

    def conclude(self) -> None:
        """Put the best set that was proved into the report, and apply it if that was asked for."""
        try:
            if self._searched:
                self._conclude(*self._searched)
        except KeyboardInterrupt:
            self._update(stopped=INTERRUPTED)
        except (SetupError, OSError) as failure:
            self._add_problem(failure)

    def concluded(self, *problems: str) -> UpgradeReport:
        """Return what is known so far, with these problems before the others."""
        report = concluded(self.report.model_copy(update={"problems": [*problems, *self.report.problems]}))
        return UpgradeReport.model_validate(storable(report.model_dump()))

    def write(self, *problems: str) -> UpgradeReport:
        """Write the reports of the upgrade and of its gate, and return the former."""
        report = self.concluded(*problems)
        gate_report = self.gate_report
        if not gate_report.sentence:
            gate_report = gate_report.model_copy(
                update={"sentence": report.sentence, "problems": report.problems}
            )
        gate_report = with_bug_reports(gate_report, self.project.cases)
        gate_report = GateReport.model_validate(storable(gate_report.model_dump()))
        write_upgrade_reports(self.folder, report, gate_report, KINDS, self.options.here)
        return report

    def _say_how_to_search_again(self) -> None:
        options = {key: value for key, value in self.options.settings.items() if key != "fresh"}
        command = command_of([*self.options.upgrade, *self.options.packages], options)
        # A command can neither show a secret nor do without it.
        if self.settings.secrets().masked(command) == command:
            self._update(again=command)

    def _search(self, open_until_the_end: ExitStack) -> None:
        self._say_how_to_search_again()
        settings = self.settings
        named = self._named_packages()
        pair = self._starting_pair(named)
        self._check_settings(pair)
        if self.options.write:
            remember_files(pair.old.declared)
        with self.progress.doing("fetching", "the lists of releases"):
            candidates = Candidates(pair, named, self._question().hold)
        notes = [f"Left as it is, since it comes from a URL: {name}" for name in candidates.from_urls]
        self._update(asked=candidates.wanted, notes=notes)

        opening = open_gate(settings, self.project, pair, self.folder, self.progress, self.options.jobs)
        gate = open_until_the_end.enter_context(opening)
        workbench = gate.workbench
        memory = Memory(
            workbench.session, pair, workbench.layout(pair.old), writes_its_result=self.options.write
        )
        if memory.answers:
            self.progress.tell("It goes on from what the last run judged. --fresh starts anew.")
        unstarted = self.gate_report.model_copy(update={"notes": list(workbench.code(pair.new).notes)})
        judge = SetJudge(gate, candidates, memory, unstarted)
        search = NewestSetSearch(judge, judge.announce)
        self._searched = (search, judge)
        search.run()
        self._beyond_the_bounds = newest_beyond_the_bounds(search, candidates)
        typed = {**self.options.settings, "from": settings.from_}
        self._update(second_choice=second_choice(search, judge, self.options.gate, typed))
        memory.save(finished=True)

    def _named_packages(self) -> Sequence[Need]:
        try:
            named = settings_of({"upgrade": list(self.options.packages)}, self.options.here).upgrade
            return needs(named, self.project.facts)
        except UsageError as failure:
            # They are read as the gate's --upgrade is, but were typed as arguments.
            raise UsageError(str(failure).removeprefix("--upgrade: ")) from None

    def _starting_pair(self, named: Sequence[Need]) -> Pair:
        # On another Python, the bound on a named package may rule out every release.
        lifted = [f"{need.name}{need.specifier or '>0'}" for need in named if self.settings.to_python]
        requirements = settings_of({"upgrade": lifted}, self.options.here).upgrade
        settings = self.settings.model_copy(update={"upgrade": requirements})
        return resolve_sides(settings, self.project, self.progress)

    def _check_settings(self, pair: Pair) -> None:
        """Stop before the search if a setting that is not applied would rule out every result."""
        doubts = []
        for finding in unapplied_settings(pair, ()):
            if not accepting_pattern(SETTING_KIND, finding.name, self.settings.accept):
                doubts.append(f"{finding.name}: {finding.reason}.")
        if doubts:
            raise NoAnswer("\n".join(doubts))

    def _conclude(self, search: NewestSetSearch, judge: SetJudge) -> None:
        candidates = judge.candidates
        result = search.proved or judge.old
        held = held_packages(search, candidates, result, self._beyond_the_bounds)
        # Indirect packages that moved by themselves are no upgrade.
        moves_what_was_asked = any(result.get(name) != judge.old[name] for name in judge.asked)
        proved = search.proved if moves_what_was_asked or not held or not judge.old_works else None
        judge.discard_steps(proved)
        if ended_on := proved or next(iter(judge.gated), None):
            self.gate_report = judge.report(ended_on) or self.gate_report
        unmoved = replace(candidates.pair.old, source=candidates.pair.new.source)
        sides = with_sides(self.gate_report, replace(candidates.pair, new=unmoved), self.settings)
        unmoved_summary = sides.new.model_copy(update={"side": sides.old.side})
        not_tried = [
            f"{cut.left_out:,} more combinations of {' and '.join(cut.names)}" for cut in search.cut_short
        ]
        self._update(
            evaluations=judge.evaluations,
            old=sides.old,
            new=unmoved_summary,
            edited=sides.edited,
            not_tried=not_tried,
        )

        if self.report.causes:
            # They are the edit's, so no package is held for them.
            return
        if proved:
            self._update(held=held)
            self._take_the_result(candidates, proved)
        elif not judge.old_works:
            self._update(causes=[fault.cause for fault in search.last_faults])
        elif not self.report.problems:
            self._update(held=held_packages(search, candidates, judge.old, self._beyond_the_bounds))

    def _take_the_result(self, candidates: Candidates, result: Versions) -> None:
        gate_report = self.gate_report
        self._update(
            new=gate_report.new,
            moves=gate_report.moves,
            covered=" ".join([gate_report.sentence, *asides(gate_report, KINDS)]),
            unproved=gate_report.unproved,
            unexercised=gate_report.unexercised,
        )
        if gate_report.unproved:
            self._say_what_settles_it()
        else:
            self._apply(candidates, result)

    def _say_what_settles_it(self) -> None:
        program = [*self.options.upgrade, *self.options.packages]
        if self.options.write:
            program.append("--write")
        command = settling_command(program, self.options.settings, self.settings, self.gate_report.suggested)
        command = self.settings.secrets().masked(command)
        self._update(settle=command)
        self.gate_report = self.gate_report.model_copy(update={"settle": command})

    def _apply(self, candidates: Candidates, result: Versions) -> None:
        """Say how the team gets the result, and with --write change its files."""
        held = [package.package for package in self.report.held]
        pair = replace(candidates.pair, new=candidates.side(result, "to"))
        application = exact_application(pair, self._question(), self.folder, held)
        advice = write_advice(pair, self.settings, self.folder, application)
        notes = [*self.gate_report.notes, *advice.notes]
        self.gate_report = self.gate_report.model_copy(update={"apply": advice.commands, "notes": notes})
        if not candidates.same_python:
            note = f"Change the Python that your project names to {pair.new.python} yourself."
            self._update(notes=[*self.report.notes, note])
        if self.report.moves and _is_no_file(self.settings.from_ or ""):
            self._update(apply=" && ".join(advice.commands))
        elif self.report.moves:
            command = command_of(
                [*self.options.upgrade, *self.options.packages, "--write"], self.options.settings
            )
            self._update(apply=self.settings.secrets().masked(command))
        if self.options.write and self.report.stopped != INTERRUPTED:
            self._write_files(pair, held, advice.commands)

    def _write_files(self, pair: Pair, held: Sequence[str], commands: Sequence[str]) -> None:
        """Change the team's files. If that fails, the report keeps the command that tries again."""
        try:
            written = write_exactly(pair, self._question(), self.folder, held)
        except SetupError as failure:
            lines = [str(failure), f"The versions that were proved: {shown(self.folder / PINS_NAMES['to'])}"]
            if commands:
                lines.append(f"To apply them by hand: {' && '.join(commands)}")
            raise SetupError("\n".join(lines), failure.transcript) from None
        self._update(written=[path_from(self.options.here, path) for path in written], apply=None)

    def _question(self) -> Question:
        return self.settings.question(self.project.facts, "", None)

    def _add_problem(self, failure: SetupError | OSError) -> None:
        self._update(problems=[*self.report.problems, problem_with_its_log(failure, self.folder)])

    def _update(self, **fields: object) -> None:
        self.report = self.report.model_copy(update=fields)
