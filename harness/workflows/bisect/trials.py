"""Running the subject in one environment after another, and keeping the record of it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from harness.core.errors import SetupError
from harness.core.text import digest, shortened, storable
from harness.formats.bisect import BISECT_NAME, Answer, BisectReport, Seen, Skipped, Trial
from harness.probes.prepared_side import PreparedSide
from harness.resolve.pinning import Solution, cause_of
from harness.system.files import write_atomically
from harness.workflows.bisect.subjects import Subject


class Inconclusive(Exception):
    """The search cannot name a culprit truthfully."""


@dataclass(frozen=True)
class Candidate:
    """`solve` gives its environment, or raises SetupError."""

    what: str
    solve: Callable[[], Solution]
    package: str | None = None
    version: str | None = None


def known(what: str, solution: Solution) -> Candidate:
    return Candidate(what, lambda: solution)


class Trials:
    """`record` is saved after every probe. `earlier` are the probes of a search that was interrupted."""

    def __init__(
        self,
        subject: Subject,
        bench: PreparedSide,
        record: BisectReport,
        earlier: list[Trial],
        tell: Callable[[str], None],
    ) -> None:
        self.subject, self.record, self._bench, self._tell = subject, record, bench, tell
        self._earlier = [probe for probe in earlier if probe.outcome != "error"] if subject.digest() else []
        self._ends: list[Seen] = []
        self._numbered = len(earlier)
        self._subject_digest = subject.digest()

    def check_ends(self, good: Candidate, bad: Candidate) -> tuple[Solution, Solution]:
        solutions = []
        for claim, end in (("good", good), ("bad", bad)):
            try:
                solutions.append(self._testable(end))
            except SetupError as failure:
                raise Inconclusive(
                    f"the {claim} end, {end.what}, cannot be tested: {cause_of(failure)}"
                ) from None
        probes = [
            self._run(end.what, solution, None) for end, solution in zip((good, bad), solutions, strict=True)
        ]
        wrong = [
            f"the {claim} end, {probe.what}, is not {claim}: it was {_told(probe)}"
            for claim, probe in zip(("good", "bad"), probes, strict=True)
            if probe.answer != claim
        ]
        if wrong:
            raise Inconclusive("; ".join(wrong))
        return solutions[0], solutions[1]

    def ask(self, candidate: Candidate, remaining: int) -> Answer:
        """An environment that has been run is not run again."""
        try:
            solution = self._testable(candidate)
        except SetupError as failure:
            self._skip(candidate, shortened(cause_of(failure)))
            self._tell(f"skipped {candidate.what}: {shortened(cause_of(failure), 160)}")
            return "untestable"
        probe = next(iter(self._runs_of(solution)), None) or self._run(candidate.what, solution, remaining)
        if probe.answer == "untestable":
            self._skip(candidate, _told(probe))
        return probe.answer

    def confirm(self, candidate: Candidate, claim: Answer, remaining: int) -> None:
        solution = candidate.solve()
        while len(runs := self._runs_of(solution)) < 2 and all(run.answer == claim for run in runs):
            self._run(candidate.what + ", again" * len(runs), solution, remaining)
        if any(run.answer != claim for run in runs):
            cause = "it is flaky" if runs[0].answer == claim else "the bug does not come in at one place"
            raise Inconclusive(f"{cause}: {candidate.what} should be {claim}, and was {_told(runs[-1])}")

    def update(self, **changes: object) -> None:
        self.record = self.record.model_copy(update=changes)
        save(self._bench.session.folder, self.record, self._earlier)

    def _testable(self, candidate: Candidate) -> Solution:
        solution = candidate.solve()
        if objection := self.subject.objection(solution, self._bench.session.runner.name):
            raise SetupError(objection)
        return solution

    def _inputs(self, solution: Solution) -> str:
        session, variables = self._bench.session, dict(self._bench.variables)
        where = (session.backend.name, session.runner.name, session.network, session.timeout, variables)
        return digest(
            self._subject_digest, str(solution.ask.python), solution.pins, dict(solution.urls), where
        )

    def _runs_of(self, solution: Solution) -> list[Trial]:
        inputs = self._inputs(solution)
        return [probe for probe in self.record.probes if probe.inputs == inputs]

    def _run(self, what: str, solution: Solution, remaining: int | None) -> Trial:
        inputs, started = self._inputs(solution), time.monotonic()
        stored = next((probe for probe in self._earlier if probe.inputs == inputs), None)
        if stored:
            self._earlier.remove(stored)
        seen = stored or self._observe(what, solution)
        self._ends += [seen] if len(self._ends) < 2 else []
        good, bad = self.subject.is_good(seen, self._ends[0]), self.subject.is_bad(seen, self._ends[-1])
        probe = Trial(
            **seen.model_dump(include=set(Seen.model_fields)),
            what=what,
            answer="good" if good else "bad" if bad else "untestable",
            python=solution.ask.python.minor,
            packages=solution.versions,
            seconds=stored.seconds if stored else round(time.monotonic() - started, 1),
            inputs=inputs,
            resumed=stored is not None,
        )
        self.update(probes=[*self.record.probes, probe])
        verdict = probe.answer if probe.answer != "untestable" else f"skipped, as it was {_told(probe)}"
        took = "resumed" if stored else f"{probe.seconds:.0f} s"
        left = "" if remaining is None else f"; about {remaining} more to go" if remaining else ""
        self._tell(f"run {len(self.record.probes)}, {what}: {verdict} ({took}{left})")
        if probe.outcome == "flaky":
            raise Inconclusive(f"it is flaky: at {what}, {probe.reason}")
        return probe

    def _observe(self, what: str, solution: Solution) -> Seen:
        self._numbered += 1
        bench = replace(self._bench, label=f"probe-{self._numbered}", words=what, solution=solution)
        try:
            return self.subject.run(bench)
        except (SetupError, OSError) as failure:
            return Seen(outcome="error", reason=shortened(str(failure)))
        finally:
            bench.session.backend.discard_built(keep_shared=True)

    def _skip(self, candidate: Candidate, reason: str) -> None:
        one = Skipped(
            what=candidate.what, package=candidate.package, version=candidate.version, reason=reason
        )
        self.update(skipped=[*self.record.skipped, one])


def save(folder: Path, record: BisectReport, unused: list[Trial]) -> None:
    """Until the search ends, what it may still resume from stays: it may be interrupted again."""
    kept = record if record.finished else record.model_copy(update={"probes": [*record.probes, *unused]})
    write_atomically(
        folder / BISECT_NAME,
        BisectReport.model_validate(storable(kept.model_dump())).model_dump_json(indent=1) + "\n",
    )


def _told(seen: Seen) -> str:
    return seen.outcome + (
        f" ({seen.reason})" if seen.reason and seen.outcome not in ("clean", "passed") else ""
    )
