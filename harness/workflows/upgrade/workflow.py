"""One upgrade, from its options to its reports."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.comparison.settings import Settings
from harness.core.dates import now
from harness.core.errors import SetupError, UsageError, shown
from harness.core.text import storable
from harness.formats.gate import PINS_NAMES, GateReport, marked
from harness.formats.upgrade import STEPS_NAME, UPGRADE_NAME, UPGRADE_SUMMARY_NAME, UpgradeReport
from harness.gate.verdict import acceptance
from harness.project.fields import needs
from harness.project.loading import Project, load_project
from harness.reporters.files import write_gate_reports
from harness.reporters.gate_folder import SETUP_LOG, take_over, write_own
from harness.reporters.ownership import is_ours, refuse_to_overwrite
from harness.reporters.progress import Progress
from harness.reporters.upgrade import write_upgrade_reports
from harness.search.newest.search import NewestSet
from harness.search.newest.world import NoAnswer, Versions
from harness.sides.candidates import Candidates
from harness.sides.exactness import exact_application, remember_files, write_exactly
from harness.sides.pair import Pair, Question
from harness.sides.unapplied import unapplied_settings
from harness.system.cache import using_cache
from harness.system.secrecy import redacted
from harness.workflows.budget import BudgetSpent, within
from harness.workflows.gate.commands import command_of, settling_command
from harness.workflows.gate.default_sides import dependency_file
from harness.workflows.gate.opening import open_baseline
from harness.workflows.gate.settings import read_gate_settings, settings_of
from harness.workflows.gate.sides import resolve_sides, with_sides, write_advice
from harness.workflows.out_folder import writable, writing_to
from harness.workflows.upgrade.holds import beyond_the_bounds, held_packages, second_choice
from harness.workflows.upgrade.judging import SetJudge
from harness.workflows.upgrade.memory import Memory
from harness.workflows.upgrade.verdict import concluded

OUT_OF_TIME, INTERRUPTED = "The budget ended.", "It was interrupted."


@dataclass(frozen=True)
class UpgradeOptions:
    """`program` and `gate` are how to type those commands. `options` are the settings that were given."""

    program: Sequence[str]
    gate: Sequence[str]
    packages: Sequence[str]
    options: Mapping[str, Any]
    budget: float | None
    write: bool


def upgrade(
    asked: UpgradeOptions, matrix: Path | None, folder: Path, jobs: int | None, progress: Progress
) -> UpgradeReport:
    """The report, which it has also written."""
    settings, notes = _settings(asked)
    project = load_project(matrix, for_gate=True)
    start = {"format": 1, "started": now(), "from": {"side": settings.from_}, "to": {"side": "the upgrade"}}
    this_upgrade = _Upgrade(
        asked,
        settings,
        project,
        folder,
        progress,
        UpgradeReport.model_validate(start),
        GateReport.model_validate(start),
    )
    with writing_to(folder, progress):
        with writable(folder):
            refuse_to_overwrite(folder, [UPGRADE_NAME, UPGRADE_SUMMARY_NAME, STEPS_NAME])
            take_over(folder, [settings.from_])
            this_upgrade.write("The upgrade did not finish.")
        for note in notes:
            progress.tell(note)
        with using_cache(), progress.showing(), ExitStack() as session:
            _search(this_upgrade, session, jobs)
            try:
                this_upgrade.conclude()
            except KeyboardInterrupt:
                this_upgrade.tell(stopped=INTERRUPTED)
            except (SetupError, OSError) as failure:
                this_upgrade.fail(failure)
        try:
            return this_upgrade.write()
        except OSError as failure:
            # The terminal can still show the answer.
            return this_upgrade.report(
                f"The reports cannot be written to {shown(folder)}: {failure.strerror}."
            )


def _search(this_upgrade: "_Upgrade", session: ExitStack, jobs: int | None) -> None:
    """Run the search, and note why it ended if that was early."""
    try:
        with within(this_upgrade.asked.budget):
            this_upgrade.run(session, jobs)
    except KeyboardInterrupt as stop:
        this_upgrade.tell(stopped=OUT_OF_TIME if isinstance(stop, BudgetSpent) else INTERRUPTED)
        this_upgrade.progress.tell("Stopping, with the best set that was proved.")
    except NoAnswer as doubt:
        this_upgrade.gate = doubt.report or this_upgrade.gate
        this_upgrade.tell(problems=[doubt.reason])
    except (SetupError, OSError) as failure:
        this_upgrade.fail(failure)


def _settings(asked: UpgradeOptions) -> tuple[Settings, list[str]]:
    """Of [tool.repro.gate], it takes the probes and the file. That table's sides are a pull request's."""
    settings, typed = read_gate_settings({**asked.options, "upgrade": []}), asked.options.get("from")
    saved = settings.from_ and (
        settings.from_.split(":", 2)[-1] if settings.from_.startswith("git:") else settings.from_
    )
    old = typed or saved or dependency_file()
    if asked.write and old.startswith(("git:", "env:")):
        raise UsageError(f"--write changes a dependency file, and {old} is none. Name the file with --from.")
    notes = [] if typed else [f"The dependency file is {old}. --from names another."]
    return settings.model_copy(update={"from_": old}), notes


@dataclass
class _Upgrade:
    """`outcome` and `gate` always hold what is known so far."""

    asked: UpgradeOptions
    settings: Settings
    project: Project
    folder: Path
    progress: Progress
    outcome: UpgradeReport
    gate: GateReport
    _found: tuple[NewestSet, SetJudge] | None = None
    _beyond: dict[str, str] = field(default_factory=dict)

    def run(self, session: ExitStack, jobs: int | None) -> None:
        try:
            named = needs(settings_of({"upgrade": list(self.asked.packages)}).upgrade, self.project.facts)
        except UsageError as failure:
            raise UsageError(str(failure).removeprefix("--upgrade: ")) from None
        settings, progress = self.settings, self.progress
        # On another Python, the bound on a named package may rule out every release.
        lifted = [f"{need.name}{need.specifier or '>0'}" for need in named if settings.to_python]
        first = settings.model_copy(update={"upgrade": settings_of({"upgrade": lifted}).upgrade})
        pair = resolve_sides(first, self.project, progress)
        self._check_settings(pair)
        if self.asked.write:
            remember_files(pair.old.declared)
        with progress.doing("fetching", "the lists of releases"):
            candidates = Candidates(pair, named, settings.question(self.project.facts, "", None).hold)
        self.tell(
            asked=candidates.wanted,
            notes=[f"Left as it is, since it comes from a URL: {name}" for name in candidates.from_urls],
        )
        opened = session.enter_context(
            open_baseline(settings, self.project, pair, self.folder, progress, jobs)
        )
        memory = Memory(opened.baseline, self.asked.write)
        if memory.answers:
            progress.tell("It goes on from what the last run judged. --fresh starts anew.")
        judge = SetJudge(opened, candidates, memory, self.gate, progress)
        search = NewestSet(judge, judge.announce)
        self._found = search, judge
        search.run()
        self._beyond.update(beyond_the_bounds(search, candidates))
        typed = {**self.asked.options, "from": settings.from_}
        self.tell(second_choice=second_choice(search, judge, self.asked.gate, typed))
        memory.save(finished=True)

    def _check_settings(self, pair: Pair) -> None:
        """Stop before the search if a setting that is not applied would rule out every result."""
        findings = unapplied_settings(pair, ())
        if doubts := [finding for finding in findings if not acceptance(finding, self.settings.accept)]:
            raise NoAnswer("\n".join(f"{finding.name}: {finding.reason}." for finding in doubts))

    def conclude(self) -> None:
        if not self._found:
            return
        search, judge = self._found
        candidates, result = judge.candidates, search.proved or judge.old
        held = list(held_packages(search, candidates, result, self._beyond))
        # Indirect packages that moved by themselves are no upgrade.
        is_upgrade = (
            not held or not judge.old_works or any(result.get(one) != judge.old[one] for one in judge.asked)
        )
        proved = search.proved if is_upgrade else None
        judge.discard_steps(proved)
        ended_on = proved or next(iter(judge.gated), None)
        self.gate = (ended_on and judge.report(ended_on)) or self.gate
        old = with_sides(self.gate, replace(candidates.pair, new=candidates.pair.old), self.settings).old
        cut_short = [
            f"{one.left_out:,} more combinations of {' and '.join(one.names)}" for one in search.cut_short
        ]
        self.tell(evaluations=judge.evaluations, old=old, new=old, not_tried=cut_short)
        if proved:
            self.tell(held=held, new=self.gate.new, moves=self.gate.moves, covered=self.gate.sentence)
            self.tell(unproved=self.gate.unproved, unexercised=self.gate.unexercised)
            if self.gate.unproved:
                self._say_what_settles_it()
            else:
                self._apply(judge, proved, [one.package for one in held])
        elif judge.old_works:
            self.tell(
                held=[]
                if self.outcome.problems
                else list(held_packages(search, candidates, judge.old, self._beyond))
            )
        else:
            self.tell(causes=[one.cause for one in search.last_faults])

    def _say_what_settles_it(self) -> None:
        asked, masked = self.asked, self.settings.secrets().masked
        program = [*asked.program, *asked.packages]
        if asked.write:
            program.append("--write")
        command = masked(settling_command(program, asked.options, self.settings, self.gate.suggested))
        self.tell(settle=command)
        self.gate = self.gate.model_copy(update={"settle": command})

    def _apply(self, judge: SetJudge, result: Versions, held: Sequence[str]) -> None:
        settings, folder = self.settings, self.folder
        pair = replace(judge.candidates.pair, new=judge.candidates.side(result, "to"))
        question = settings.question(self.project.facts, "", None)
        advice = write_advice(pair, settings, folder, exact_application(pair, question, folder, held))
        self.gate = self.gate.model_copy(
            update={"apply": advice.commands, "notes": [*self.gate.notes, *advice.notes]}
        )
        if not judge.candidates.same_python:
            self.tell(
                notes=[
                    *self.outcome.notes,
                    f"Change the Python that your project names to {pair.new.python} yourself.",
                ]
            )
        if self.outcome.moves and (settings.from_ or "").startswith(("git:", "env:")):
            self.tell(apply=" && ".join(advice.commands))
        elif self.outcome.moves:
            command = command_of([*self.asked.program, *self.asked.packages, "--write"], self.asked.options)
            self.tell(apply=settings.secrets().masked(command))
        if self.asked.write and self.outcome.stopped != INTERRUPTED:
            self._write_files(pair, question, held, advice.commands)

    def _write_files(
        self, pair: Pair, question: Question, held: Sequence[str], commands: Sequence[str]
    ) -> None:
        """Change the team's files. If that fails, the report keeps the command that tries again."""
        try:
            written = write_exactly(pair, question, self.folder, held)
        except SetupError as failure:
            lines = [str(failure), f"The versions that were proved: {shown(self.folder / PINS_NAMES['to'])}"]
            if commands:
                lines.append(f"To apply them by hand: {' && '.join(commands)}")
            raise SetupError("\n".join(lines), failure.transcript) from None
        self.tell(written=list(map(shown, written)), apply=None)

    def fail(self, failure: SetupError | OSError) -> None:
        problem = redacted(str(failure))
        if isinstance(failure, SetupError) and failure.transcript and is_ours(self.folder / SETUP_LOG):
            # A full disk may be the very failure.
            with suppress(OSError):
                write_own(self.folder, SETUP_LOG, marked(failure.transcript))
                problem += f"\nLog: {shown(self.folder / SETUP_LOG)}"
        self.tell(problems=[*self.outcome.problems, problem])

    def tell(self, **known: object) -> None:
        self.outcome = self.outcome.model_copy(update=known)

    def report(self, *problems: str) -> UpgradeReport:
        """Return what is known so far, with these problems before the others."""
        outcome = concluded(self.outcome.model_copy(update={"problems": [*problems, *self.outcome.problems]}))
        return UpgradeReport.model_validate(storable(outcome.model_dump()))

    def write(self, *problems: str) -> UpgradeReport:
        outcome = self.report(*problems)
        gate = self.gate
        if not gate.sentence:
            gate = gate.model_copy(update={"sentence": outcome.sentence, "problems": outcome.problems})
        write_gate_reports(self.folder, GateReport.model_validate(storable(gate.model_dump())))
        write_upgrade_reports(self.folder, outcome)
        return outcome
