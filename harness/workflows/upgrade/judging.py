"""The world in which the newest set is searched: real resolutions, and real gates beside one old side."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from harness.core.errors import SetupError
from harness.core.text import digest, shortened
from harness.formats.gate import SETTING, Finding, GateReport
from harness.formats.upgrade import Fault, SetAnswer
from harness.gate.causes.finding import is_expected
from harness.gate.causes.trials import QUICKEST_FIRST, looked_for
from harness.gate.evaluation import evaluate
from harness.gate.verdict import concluded, unaccepted, waits_only_for_a_run, with_evaluation
from harness.probes.interface import Evaluation
from harness.reporters.progress import Progress
from harness.search.newest.world import Choices, NoAnswer, Versions
from harness.sides.candidates import Candidates
from harness.sides.exactness import exact_application
from harness.sides.side import Side
from harness.system.threads import in_parallel
from harness.workflows.gate.opening import Opened
from harness.workflows.gate.sides import with_sides
from harness.workflows.upgrade.faults import BUILD, faults_of, unbuilt
from harness.workflows.upgrade.memory import Memory

MOST_AT_ONCE = 4
# Each thread tries a set of its own.
_SUBJECT = ContextVar("subject", default="another set")


class SetJudge:
    """`gated` are the sets that had a whole gate, in order."""

    def __init__(
        self,
        opened: Opened,
        candidates: Candidates,
        memory: Memory,
        unstarted: GateReport,
        progress: Progress,
    ) -> None:
        self.baseline, self.probes, self.candidates = opened.baseline, opened.probes, candidates
        self.old, self.asked, self.staying = candidates.old, candidates.asked, candidates.staying
        self.old_works = candidates.same_python and not self.baseline.session.settings.to_env
        self.evaluations, self.gated = 0, list[Versions]()
        self._memory, self._progress = memory, progress
        self._last: Side | None = None
        self.at_once = min(self.baseline.session.backend.capacity.jobs, MOST_AT_ONCE)
        self._in_company, self._numbers = False, itertools.count(1)
        self._unstarted = unstarted.model_copy(update={"notes": [*unstarted.notes, *opened.notes]})
        self._allowed: dict[str, Side] = {}
        for answer in memory.answers.values():
            answer.gate = answer.gate and GateReport.model_validate(_without_logs(answer.gate.model_dump()))

    def announce(self, subject: str) -> None:
        """What the next tries are, for the progress lines."""
        _SUBJECT.set(subject)

    def releases(self, name: str) -> Mapping[str, float]:
        return self.candidates.releases(name)

    def resolve(self, choices: Choices, prefer: Versions) -> Versions | None:
        return self.candidates.resolve(choices, prefer)

    def expects(self, versions: Versions, fault: Fault) -> bool:
        """Only of a bug that the catalog also says the old side lacks."""
        baseline, side = self.baseline, self.candidates.side(versions, "expected")
        return any(
            is_expected(case, baseline, side) and not is_expected(case, baseline, baseline.pair.old)
            for case in baseline.cases
            if case.name == fault.cause.case and not fault.doubt
        )

    def judge(self, versions: Versions, only: Sequence[Fault] | None) -> Sequence[Fault]:
        answer = self._memory.answers.setdefault(self._key(versions), SetAnswer())
        if only is None or any(one.kind not in (*QUICKEST_FIRST, BUILD) for one in only):
            if not answer.gate and not (only is None and answer.faults):
                self.gate(versions)
            self.gated += [versions] * bool(answer.gate and versions not in self.gated)
            return answer.faults
        for kind in (BUILD, *QUICKEST_FIRST):
            wanted = [one for one in only if one.kind == kind]
            names = {name for one in wanted for name in one.findings} - answer.passed.get(kind, set())
            names -= {name for one in answer.faults for name in one.cause.findings}
            is_open = names or (wanted and kind == BUILD and not answer.passed and not answer.faults)
            if is_open and not answer.gate and all(one.kind != BUILD for one in answer.faults):
                self._look_for(versions, answer, kind, names)
            if any(one.hides(other) for one in answer.faults for other in wanted):
                break
        return answer.faults

    def look_ahead(
        self, sets: Sequence[Callable[[], Versions | None]], only: Sequence[Fault]
    ) -> list[Versions | None]:
        def judged(make: Callable[[], Versions | None]) -> Versions | None:
            if (versions := make()) and not any(self.expects(versions, one) for one in only):
                self.judge(versions, only)
            return versions

        self._discard_all_but(self._allowed.values(), keep_shared=True)
        self._in_company = True
        try:
            return in_parallel(judged, sets, len(sets))
        finally:
            self._in_company = False
            self._memory.save()

    def report(self, versions: Versions) -> GateReport | None:
        answer = self._memory.answers.get(self._key(versions))
        return answer.gate if answer else None

    def gate(self, versions: Versions) -> GateReport | None:
        """A whole one, after which the baseline has this set as its new side. None if it cannot be built."""
        baseline, settings = self.baseline, self.baseline.session.settings
        answer = self._memory.answers.setdefault(self._key(versions), SetAnswer())
        side = self._start(versions, "to", "a whole gate")
        pair = replace(baseline.pair, new=side)
        question = settings.question(side.required.facts, "", None)
        baseline.aim_at(side, exact_application(pair, question, baseline.session.folder).patched)
        if self._can_be_built(side, answer):
            outcome = with_sides(self._unstarted, pair, settings).model_copy(update={"problems": []})
            outcome = concluded(
                with_evaluation(outcome, evaluate(baseline, side, self.probes)), settings.accept
            )
            # No other set of versions would settle a setting that is not applied.
            doubtful = [finding for finding in unaccepted(outcome.unknown) if finding.kind != SETTING]
            faults = list(faults_of(baseline, side, unaccepted(outcome.introduced), doubtful))
            outcome = outcome.model_copy(update={"causes": [one.cause for one in faults if not one.doubt]})
            # The search goes on by reading alone, and its result then says that nothing ran.
            passes = outcome.verdict == "allowed" or waits_only_for_a_run(outcome)
            if outcome.problems or not (passes or faults):
                raise NoAnswer(
                    "\n".join(outcome.problems) or outcome.sentence.removeprefix("Inconclusive: "), outcome
                )
            answer.faults, answer.gate = faults, outcome
            self._allowed |= {} if faults else {self._key(versions): side}
        self._finish(answer)
        return answer.gate

    def discard_steps(self, result: Versions | None) -> None:
        """All environments but those of the old side and of the result."""
        side = self._allowed.get(self._key(result)) if result else None
        self._discard_all_but([side], keep_shared=False)

    def _key(self, versions: Versions) -> str:
        """Return the name of a set's answer. A wheel on this machine can be rebuilt under its version."""
        builds = self.baseline.pair.resolver.builds(self.candidates.side(versions, "key").resolution)
        return digest(dict(versions), builds)[:20]

    def _look_for(self, versions: Versions, answer: SetAnswer, kind: str, names: set[str]) -> None:
        side = self._start(versions, "trial", "only what failed")
        if self._can_be_built(side, answer):
            found = (
                Evaluation() if kind == BUILD else looked_for(self.baseline, self.probes, side, kind, names)
            )
            if found.problems:
                raise NoAnswer("\n".join(found.problems))

            def those(category: str) -> list[Finding]:
                return [one.finding for one in found.compared if one.category == category]

            broken, unknown = those("introduced"), those("unknown")
            answer.faults += faults_of(self.baseline, side, broken, unknown)
            answer.passed.setdefault(kind, set()).update(names - {one.name for one in (*broken, *unknown)})
        self._finish(answer)

    def _start(self, versions: Versions, label: str, how: str) -> Side:
        self.evaluations = number = next(self._numbers)
        self._progress.tell(f"try {number}: {_SUBJECT.get()}; {how}")
        side = self.candidates.side(versions, f"{label}-{number}")
        if not self._in_company:
            again = self._last if self._last and self._last.versions == versions else None
            self._discard_all_but([again, *self._allowed.values()], keep_shared=True)
            self._last = side
        return side

    def _can_be_built(self, side: Side, answer: SetAnswer) -> bool:
        """Raises SetupError if the old side cannot."""
        self.baseline.prepared(self.baseline.pair.old)
        try:
            self.baseline.prepared(side)
        except SetupError as failure:
            answer.faults = [unbuilt(side, failure)]
            return False
        return True

    def _finish(self, answer: SetAnswer) -> None:
        said = f"fails: {shortened(answer.faults[0].cause.reason, 160)}" if answer.faults else "passes"
        self._progress.tell(f"  {said}")
        if not self._in_company:
            self._memory.save()

    def _discard_all_but(self, sides: Iterable[Side | None], keep_shared: bool) -> None:
        baseline = self.baseline
        if self._last and (workspace := baseline.workspace_of(self._last)):
            workspace.discard()
        kept = [one for side in (baseline.pair.old, *sides) if side for one in baseline.identities(side)]
        baseline.session.backend.discard_built(keep_shared, kept)


def _without_logs(value: Any) -> Any:
    """Those of an earlier run are gone."""
    if isinstance(value, dict):
        return {
            key: None if key == "log" and "kind" in value else _without_logs(one)
            for key, one in value.items()
        }
    return list(map(_without_logs, value)) if isinstance(value, list) else value
