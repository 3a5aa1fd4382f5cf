"""Asks each side, in one process, about every use of a library in the team's code."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from harness.analysis.names.conditions import NEVER, Condition, any_of
from harness.analysis.names.definitions import Use
from harness.analysis.names.reading import steps_of_use
from harness.analysis.names.values import Call, Imported, LibraryValue
from harness.analysis.questions import Question, Questions
from harness.analysis.source.parsing import code_of, last_name
from harness.analysis.variables import Switches, switches_by_file, undisputed_variables
from harness.comparison.api_questions import Answer, SideAnswers, ask
from harness.comparison.code import SideCode
from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation
from harness.comparison.finding import NO_ERROR, Finding, is_where_it_was
from harness.comparison.prepared_side import Finished
from harness.comparison.shared_process import run_in_a_shared_process
from harness.comparison.version_checks import SUBJECT as VERSION_CHECKS
from harness.core.facts import ApiFacts
from harness.formats.gate import FindingRecord
from harness.probes.api.findings import API, UseJudge
from harness.probes.api.transcripts import Answers, FindingLogs
from harness.probes.api.trials import AnswersTo, settled
from harness.probes.interface import Probe
from harness.sides.side import Side
from harness.system.threads import in_parallel

SUBJECT = "uses of libraries"
TRIALS = "trials of calls"
# It stands among the switches of a program in which a library sets one, and only gives that its own process.
_BY_A_LIBRARY = ("REPRO_SWITCHED_BY_A_LIBRARY", "1")
Outcome = TypeVar("Outcome")


class Api(Probe):
    """Finds the names and arguments in the team's code that the new side's libraries refuse."""

    kind = API
    subject = "your calls into libraries"

    def head_start(self, comparison: Comparison) -> None:
        _for_each_process(comparison, _survey(comparison, comparison.code), _ask_both_sides)

    def compare(self, comparison: Comparison) -> Evaluation:
        old_side = comparison.prepared(comparison.old)
        new_side = comparison.prepared(comparison.new)
        checks = comparison.code.version_checks
        findings = []
        for side in (old_side, new_side):
            if failure := checks.failure(side):
                findings.append(_unanswered(VERSION_CHECKS, failure, on_the_old_side=side is old_side))
                break

        survey = _apart_from_switching_libraries(comparison)
        logs = FindingLogs(comparison)
        asked = _for_each_process(comparison, survey, _ask_both_sides)
        for old, new in asked.values():
            if old.answers is None or new.answers is None:
                findings.append(_unanswered(SUBJECT, new.job, on_the_old_side=old.answers is None))
                return Evaluation(findings)
            logs.of_old_jobs.append(old.job.log)
            logs.of_new_jobs.append(new.job.log)
        answers = _for_each_process(comparison, survey, _after_trials)

        library_uses = comparison.code.library_uses
        judge = UseJudge(
            before=checks.branches(old_side, new_side),
            after=checks.branches(new_side, old_side),
            assigned=library_uses.assigned,
            strict=comparison.session.settings.strict,
            came_with_the_edit=partial(_came_with_the_edit, comparison) if comparison.edit else None,
            was_in_the_old_code=partial(_was_in_the_old_code, comparison),
        )
        for use in survey.uses:
            judge.judge(use, [answers[switches] for switches in survey.switches[use.unit.path]])
        for finding in judge.findings(comparison.session.secrets.masked, logs.write):
            if comparison.wants(finding.name):
                findings.append(finding)
        return Evaluation(findings, uses=judge.counts(library_uses.untyped))

    def recheck(self, comparison: Comparison, earlier: Sequence[FindingRecord]) -> Evaluation:
        """Ask only the new side, and only about the files in which a use failed."""
        survey = _survey(comparison, comparison.code)
        # In another file, the same use may have failed on the old side too.
        uses = [use for use in survey.uses if any(is_where_it_was([use.location], old) for old in earlier)]
        branches = comparison.new_branches()
        judge = UseJudge(branches, branches, comparison.code.library_uses.assigned, strict=False)
        answers: dict[Switches, Callable[[LibraryValue], Answers]] = {}
        logs = FindingLogs(comparison)
        for switches in {switches for use in uses for switches in survey.switches[use.unit.path]}:
            new = _answers_of(comparison, comparison.new, survey, switches)
            if new.answers is None:
                return Evaluation()
            passed_before = [Answer(state="passed")] * len(new.answers)
            answers[switches] = _paired(survey.questions[switches], passed_before, new.answers)
            logs.of_new_jobs.append(new.job.log)
        for use in uses:
            judge.judge(use, [answers[switches] for switches in survey.switches[use.unit.path]])
        findings = judge.findings(comparison.session.secrets.masked, logs.write)
        return Evaluation([finding for finding in findings if comparison.wants(finding.name)])


@dataclass(frozen=True)
class _Survey:
    """The uses of libraries in a side's code, and the questions that they raise."""

    code: SideCode
    facts: ApiFacts
    # The packages that were seen to set a switch.
    switching: frozenset[str]

    @cached_property
    def switches(self) -> dict[Path, set[Switches]]:
        by_file = switches_by_file(self.code.import_graph, self.facts)
        for path in by_file.keys() & self._files_beside_switching_packages():
            by_file[path] = {(*switches, _BY_A_LIBRARY) for switches in by_file[path]}
        return by_file

    def _files_beside_switching_packages(self) -> set[Path]:
        """Return the files that some program runs together with one of the `switching` packages."""
        if not self.switching:
            return set()
        graph = self.code.import_graph
        importing = {
            path
            for path, imports in self.code.library_uses.imports.items()
            if any(imported.package in self.switching for imported in imports)
        }
        return graph.files_run_by(graph.files_that_may_run(importing))

    @cached_property
    def uses(self) -> list[Use]:
        library_uses = self.code.library_uses
        of_packages = [use for use in library_uses.uses if use.value.package]
        return [use for use in of_packages if library_uses.includes_standard or not use.value.is_standard]

    @cached_property
    def questions(self) -> dict[Switches, Questions]:
        """The questions of each process. Only programs that set other switches need more than one."""
        in_use = {switches for use in self.uses for switches in self.switches[use.unit.path]}
        return {switches: self._questions_under(switches) for switches in sorted(in_use)}

    def _questions_under(self, switches: Switches) -> Questions:
        files = {path for path, of_its_programs in self.switches.items() if switches in of_its_programs}
        libraries: dict[Imported, Condition] = {}
        for path, imports in self.code.library_uses.imports.items():
            for imported, condition in imports.items():
                if path in files and not imported.is_standard:
                    libraries[imported] = any_of(libraries.get(imported, NEVER), condition)
        values = [use.value for use in self.uses if use.unit.path in files]
        variables = undisputed_variables(self.code.import_graph, files, self.facts) | dict(switches)
        return Questions(libraries, values, self.facts, variables)


def _survey(comparison: Comparison, code: SideCode, switching: frozenset[str] = frozenset()) -> _Survey:
    facts = comparison.session.facts.api
    return comparison.workbench.once((_Survey, code, switching), lambda: _Survey(code, facts, switching))


def _apart_from_switching_libraries(comparison: Comparison) -> _Survey:
    """Return the survey in which a library that sets a switch shares no process with programs that lack it.

    Some libraries choose Keras 2 as they are imported, which would hide each break of Keras 3 from all files.
    """
    survey = _survey(comparison, comparison.code)
    while True:
        found: set[str] = set()
        for switches, sides in _for_each_process(comparison, survey, _ask_both_sides).items():
            if _BY_A_LIBRARY not in switches:
                for side in sides:
                    found.update(filter(None, (answer.switched_by for answer in side.answers or ())))
        further = _survey(comparison, comparison.code, survey.switching | found)
        if further.switches == survey.switches or all(_BY_A_LIBRARY in key for key in further.questions):
            return survey
        survey = further


def _for_each_process(
    comparison: Comparison, survey: _Survey, work: Callable[[Comparison, _Survey, Switches], Outcome]
) -> dict[Switches, Outcome]:
    """Do the work for all of the survey's processes side by side, and return what each gives."""
    threads = comparison.session.backend.capacity.jobs
    outcomes = in_parallel(partial(work, comparison, survey), survey.questions, threads)
    return dict(zip(survey.questions, outcomes, strict=True))


def _ask_both_sides(
    comparison: Comparison, survey: _Survey, switches: Switches
) -> tuple[SideAnswers, SideAnswers]:
    """Return the answers of the old side and of the new one. If the old has none, the new is not asked."""
    old = _answers_of(comparison, comparison.old, survey, switches)
    if old.answers is None:
        return old, old
    return old, _answers_of(comparison, comparison.new, survey, switches, old.answers)


def _answers_of(
    comparison: Comparison,
    side: Side,
    survey: _Survey,
    switches: Switches,
    old_answers: Sequence[Answer] | None = None,
) -> SideAnswers:
    """Put a survey's questions to one side, unless it has answered them."""
    prepared = comparison.prepared(side)
    questions = survey.questions[switches]

    def ask_it() -> SideAnswers:
        branches = survey.code.version_checks.branches(prepared, comparison.prepared(comparison.old))
        reached = questions.for_branches(branches)
        sharing = partial(run_in_a_shared_process, comparison, prepared, questions.variables)
        return ask(prepared, SUBJECT, reached, questions.variables, survey.facts, old_answers, sharing)

    answered: SideAnswers = prepared.results.get((SUBJECT, survey.code, survey.switching, switches), ask_it)
    return answered


def _after_trials(comparison: Comparison, survey: _Survey, switches: Switches) -> AnswersTo:
    """Return both sides' answers with what real calls add. Without isolation, no such call is made."""
    old, new = _ask_both_sides(comparison, survey, switches)
    assert old.answers is not None
    assert new.answers is not None
    answers_to = _paired(survey.questions[switches], old.answers, new.answers)
    if not comparison.session.backend.isolates():
        return answers_to
    branches = survey.code.version_checks.branches(
        comparison.prepared(comparison.new), comparison.prepared(comparison.old)
    )
    uses = [
        use
        for use in survey.uses
        if switches in survey.switches[use.unit.path] and branches.surely(use.guard.condition)
    ]

    def ask_for_trials(side: Side, trials: Sequence[Question]) -> Sequence[Answer] | None:
        prepared = comparison.prepared(side)
        variables = survey.questions[switches].variables
        answered: SideAnswers = prepared.results.get(
            (TRIALS, switches, *trials), lambda: ask(prepared, TRIALS, trials, variables, survey.facts)
        )
        return answered.answers

    ask_old = partial(ask_for_trials, comparison.old)
    return settled(uses, answers_to, ask_old, partial(ask_for_trials, comparison.new))


def _was_in_the_old_code(comparison: Comparison, use: Use) -> bool:
    """Return whether the old code has a call with the same last name and the same positional arguments."""
    if not comparison.edit or not comparison.edit.change_at(use.location):
        return True
    old_calls = comparison.workbench.once(
        (_was_in_the_old_code, comparison.old_code),
        lambda: {_call_as_written(old_use) for old_use in _survey(comparison, comparison.old_code).uses},
    )
    return _call_as_written(use) in old_calls


def _call_as_written(use: Use) -> tuple[str, ...]:
    if not isinstance(use.node, ast.Call):
        return ()
    return (last_name(use.node), *map(code_of, use.node.args))


def _came_with_the_edit(comparison: Comparison, use: Use, step: LibraryValue) -> bool:
    """Return whether a step of the new code is none that already failed in the old code, or may have."""
    doubtful = comparison.workbench.once(
        (_doubtful_old_steps, comparison.old_code), lambda: _doubtful_old_steps(comparison)
    )
    files = doubtful.get(_last_words(step), set())
    return files.isdisjoint(comparison.edited_files.possible_origins(use.unit.path))


def _doubtful_old_steps(comparison: Comparison) -> dict[tuple[object, ...], set[Path]]:
    """Return the files in which the old code takes a step that the old side does not say is fine.

    The steps are named by their `_last_words`. The old side is asked about its own code only for this.
    """
    survey = _survey(comparison, comparison.old_code)
    branches = comparison.old_branches()
    files: dict[tuple[object, ...], set[Path]] = {}
    for use in survey.uses:
        if use.is_reached(branches) is False:
            continue
        for switches in survey.switches[use.unit.path]:
            answers = _answers_of(comparison, comparison.old, survey, switches).answers
            for step in steps_of_use(use):
                answer = answers[survey.questions[switches].position[step]] if answers else Answer()
                is_caught = (
                    answer.state == "failed" and use.protection_from(answer.kinds, branches) == "guarded"
                )
                if answer.state != "passed" and not is_caught:
                    files.setdefault(_last_words(step), set()).add(use.unit.path)
    return files


def _last_words(step: LibraryValue) -> tuple[object, ...]:
    """Return what a step asks for, without the way to it, which an edit may spell otherwise."""
    if isinstance(step, Call):
        return (*_last_words(step.base), len(step.arguments.positional), frozenset(step.arguments.keywords))
    return (getattr(step, "name", ""),)


def _paired(
    questions: Questions, old: Sequence[Answer], new: Sequence[Answer]
) -> Callable[[LibraryValue], Answers]:
    """Return a function that gives both sides' answers about a value."""
    pairs = list(zip(old, new, strict=True))
    return lambda value: pairs[questions.position[value]]


def _unanswered(subject: str, finished: Finished, *, on_the_old_side: bool) -> Finding:
    """Return the finding for a process that ended without answers."""
    failure = finished.failure()
    if on_the_old_side:
        before = "error"
        reason = f"on the old side: {failure.reason}"
    else:
        before = "passed"
        reason = failure.reason
    return Finding(
        kind=API,
        name=subject,
        category="unknown",
        before=before,
        after="error",
        reason=reason,
        error=failure.error or NO_ERROR,
        log=finished.log,
    )
