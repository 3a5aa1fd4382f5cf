"""Asks each side, in one process, about every use of a library in the team's code."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from harness import guest
from harness.core.errors import listed
from harness.formats.gate import Finding
from harness.guest.api.main import ANSWERS, QUESTIONS
from harness.guest.api_start import PACKAGE
from harness.probes.api.findings import Answer, Answers, Judge
from harness.probes.api.questions import NO_QUESTION, Questions
from harness.probes.baseline import Baseline
from harness.probes.cases import CaseSettings
from harness.probes.interface import Compared, ComparingProbe, Evaluation, Preparer
from harness.probes.names.definitions import Use
from harness.probes.names.values import Library
from harness.probes.prepared_side import Finished, PreparedSide
from harness.probes.variables import Switches, switches_by_file, undisputed
from harness.sides.side import Side
from harness.system.threads import Once

TIMEOUT = 600
# A question in which the process dies is left out, and the process is started again.
MOST_DEATHS = 8


@dataclass(frozen=True)
class _Answered:
    """Without `answers`, the side could not be asked."""

    answers: Sequence[Answer] | None
    done: Finished


class Api(ComparingProbe):
    kind = "api"

    def __init__(self, baseline: Baseline) -> None:
        self._baseline, self._facts, self._read = baseline, baseline.session.facts.api, baseline.library_uses
        self._switches = switches_by_file(baseline.import_graph, self._facts)
        self._answered = Once[_Answered]()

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
            libraries = [
                one for path in imports if path in files for one in imports[path] if not one.is_standard
            ]
            variables = undisputed(self._baseline.import_graph, files, self._facts) | dict(switches)
            questions[switches] = Questions(libraries, used, self._facts, variables)
        return questions

    @classmethod
    def for_gate(cls, baseline: Baseline) -> Self:
        return cls(baseline)

    def not_looked_at(self, baseline: Baseline, found: Evaluation) -> list[str]:
        too_deep = self._read.result().too_deep
        return [
            f"Not all uses of libraries were read, as the code nests too deeply: {listed(too_deep)}"
        ] * bool(too_deep)

    def compare(
        self, candidate: Side, prepare: Preparer, only: Collection[str] | None, found: Evaluation
    ) -> None:
        baseline, session = self._baseline, self._baseline.session
        answers: dict[Switches, Callable[[Library], Answers]] = {}
        log = None
        for switches, questions in self._questions.items():
            old, new = self._of_both(switches, prepare(baseline.pair.old), prepare(candidate))
            if old.answers is None or new.answers is None:
                found.compared.append(Compared("unknown", _unanswered(new.done, new is old)))
                return
            answers[switches], log = _paired(questions, old.answers, new.answers), new.done.log
        strict = session.settings.of(CaseSettings).strict
        judge = Judge(candidate.python, self._read.result().assigned, strict)
        for use in self._uses:
            judge.judge(use, [answers[one] for one in self._switches[use.unit.path]])
        for category, finding in judge.findings(session.secrets.masked, log):
            if only is None or finding.name in only:
                found.compared.append(Compared(category, finding))
        found.uses = judge.counts(self._read.result().untyped)

    def run_together(self, old: PreparedSide, new: PreparedSide) -> None:
        for switches in self._questions:
            self._of_both(switches, old, new)

    def _of_both(
        self, switches: Switches, old: PreparedSide, new: PreparedSide
    ) -> tuple[_Answered, _Answered]:
        questions = self._questions[switches]
        before = self._answered.get((switches, old.label), lambda: self._ask(old, questions, None))
        if before.answers is None:
            return before, before
        return before, self._answered.get(
            (switches, new.label), lambda: self._ask(new, questions, before.answers)
        )

    def _ask(self, side: PreparedSide, questions: Questions, old: Sequence[Answer] | None) -> _Answered:
        asked = list(questions.asked)
        before = [
            one.model_dump(include={"owners", "held", "has_hook"}) if one.held else {} for one in old or ()
        ]
        for _ in range(MOST_DEATHS + 1):
            order = {
                "variables": questions.variables,
                "facts": asdict(self._facts),
                "questions": asked,
                "before": before or [{}] * len(asked),
            }
            inputs: dict[str, Path | bytes] = {PACKAGE: guest.API, QUESTIONS: json.dumps(order).encode()}
            job = replace(
                side.job("api", guest.API_START), inputs=inputs, timeout=TIMEOUT, self_contained=True
            )
            done = side.execute(job, "uses of libraries", alone=False)
            if done.error or done.ending.limit or not (done.outputs / ANSWERS).exists():
                break
            lines = (done.outputs / ANSWERS).read_text("utf-8").split("\n")[:-1]
            if len(lines) == len(asked):
                return _Answered([Answer.model_validate(json.loads(line)) for line in lines], done)
            fatal = asked[len(lines)]
            is_import = fatal[0] == "import" and not fatal[2]
            for at, one in enumerate(asked):
                if one is fatal or (
                    is_import and one[0] == "import" and f"{one[1]}.".startswith(f"{fatal[1]}.")
                ):
                    asked[at] = NO_QUESTION
        return _Answered(None, done)


def _paired(
    questions: Questions, old: Sequence[Answer], new: Sequence[Answer]
) -> Callable[[Library], Answers]:
    pairs = list(zip(old, new, strict=True))
    return lambda value: pairs[questions.position[value]]


def _unanswered(done: Finished, on_the_old_side: bool) -> Finding:
    return Finding(
        kind="api",
        name="uses of libraries",
        before="error" if on_the_old_side else "passed",
        after="error",
        reason="on the old side: " * on_the_old_side + done.failure().reason,
        log=done.log,
    )
