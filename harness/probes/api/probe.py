"""Asks each side, in one process, about every use of a library in the team's code."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Self

from harness.analysis.names.conditions import NEVER, Condition, any_of
from harness.analysis.names.definitions import Use
from harness.analysis.names.values import Imported, Library
from harness.analysis.questions import Questions
from harness.analysis.variables import Switches, switches_by_file, undisputed
from harness.comparison.api_asking import Answer, Answered, ask
from harness.comparison.baseline import Baseline
from harness.comparison.prepared_side import Finished, PreparedSide
from harness.comparison.version_checks import SUBJECT as CHECKS
from harness.formats.gate import Finding
from harness.probes.api.findings import Answers, UseJudge
from harness.probes.cases import CaseSettings
from harness.probes.interface import Compared, ComparingProbe, Evaluation, Preparer
from harness.sides.side import Side
from harness.system.threads import Once

SUBJECT = "uses of libraries"


class Api(ComparingProbe):
    kind = "api"

    def __init__(self, baseline: Baseline) -> None:
        self._baseline, self._facts, self._read = baseline, baseline.session.facts.api, baseline.library_uses
        self._switches = switches_by_file(baseline.import_graph, self._facts)
        self._answered = Once[Answered]()

    @cached_property
    def _uses(self) -> list[Use]:
        read = self._read.result()
        return [
            use for use in read.uses if use.value.package and (read.standard or not use.value.is_standard)
        ]

    @cached_property
    def _questions(self) -> dict[Switches, Questions]:
        """Nearly always for one process: only programs that set other switches need another."""
        questions, imports = {}, self._read.result().imports
        for switches in sorted({one for use in self._uses for one in self._switches[use.unit.path]}):
            files = {path for path, some in self._switches.items() if switches in some}
            used = [use.value for use in self._uses if use.unit.path in files]
            libraries: dict[Imported, Condition] = {}
            for path in filter(files.__contains__, imports):
                for imported, condition in imports[path].items():
                    if not imported.is_standard:
                        libraries[imported] = any_of(libraries.get(imported, NEVER), condition)
            variables = undisputed(self._baseline.import_graph, files, self._facts) | dict(switches)
            questions[switches] = Questions(libraries, used, self._facts, variables)
        return questions

    @classmethod
    def for_gate(cls, baseline: Baseline) -> Self:
        return cls(baseline)

    def compare(
        self, candidate: Side, prepare: Preparer, only: Collection[str] | None, found: Evaluation
    ) -> None:
        baseline, session = self._baseline, self._baseline.session
        old_side, new_side = prepare(baseline.pair.old), prepare(candidate)
        checks = baseline.version_checks()
        for side in (old_side, new_side):
            if failure := checks.failure(side):
                found.compared.append(Compared("unknown", _unanswered(CHECKS, failure, side is old_side)))
                break
        answers: dict[Switches, Callable[[Library], Answers]] = {}
        log = None
        for switches, questions in self._questions.items():
            old, new = self._of_both(switches, old_side, new_side)
            if old.answers is None or new.answers is None:
                found.compared.append(Compared("unknown", _unanswered(SUBJECT, new.done, new is old)))
                return
            answers[switches], log = _paired(questions, old.answers, new.answers), new.done.log
        strict = session.settings.of(CaseSettings).strict
        before, after = checks.branches(old_side, new_side), checks.branches(new_side, old_side)
        judge = UseJudge(before, after, self._read.result().assigned, strict)
        for use in self._uses:
            judge.judge(use, [answers[one] for one in self._switches[use.unit.path]])
        for category, finding in judge.findings(session.secrets.masked, log):
            if only is None or finding.name in only:
                found.compared.append(Compared(category, finding))
        found.uses = judge.counts(self._read.result().untyped)

    def run_together(self, old: PreparedSide, new: PreparedSide) -> None:
        for switches in self._questions:
            self._of_both(switches, old, new)

    def _of_both(self, switches: Switches, old: PreparedSide, new: PreparedSide) -> tuple[Answered, Answered]:
        questions = self._questions[switches]
        checks = self._baseline.version_checks()

        def ask_a_side(side: PreparedSide, earlier: Sequence[Answer] | None) -> Answered:
            asked = questions.asked_where(checks.branches(side, old))
            return ask(side, SUBJECT, asked, questions.variables, self._facts, earlier)

        before = self._answered.get((switches, old.label), lambda: ask_a_side(old, None))
        if before.answers is None:
            return before, before
        return before, self._answered.get((switches, new.label), lambda: ask_a_side(new, before.answers))


def _paired(
    questions: Questions, old: Sequence[Answer], new: Sequence[Answer]
) -> Callable[[Library], Answers]:
    pairs = list(zip(old, new, strict=True))
    return lambda value: pairs[questions.position[value]]


def _unanswered(subject: str, done: Finished, on_the_old_side: bool) -> Finding:
    return Finding(
        kind="api",
        name=subject,
        before="error" if on_the_old_side else "passed",
        after="error",
        reason="on the old side: " * on_the_old_side + done.failure().reason,
        log=done.log,
    )
