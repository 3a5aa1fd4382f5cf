"""Running the subject in one environment after another, and keeping the record of it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from harness.comparison.prepared_side import PreparedSide
from harness.core.errors import SetupError
from harness.core.text import shortened, storable
from harness.execution.jobs import job_key
from harness.formats.bisect import BISECT_NAME, Answer, BisectReport, Seen, Skipped, Trial
from harness.resolve.pinning import cause_of
from harness.resolve.resolution import Resolution
from harness.search.oracle import Oracle
from harness.system.files import write_atomically
from harness.workflows.bisect.subjects import Subject


class Inconclusive(Exception):
    """The search cannot name a culprit truthfully."""


@dataclass(frozen=True)
class Point:
    """One place in a search. `solve` gives its environment, or raises SetupError."""

    what: str
    solve: Callable[[], Resolution]
    package: str | None = None
    version: str | None = None


def known(what: str, resolution: Resolution) -> Point:
    return Point(what, lambda: resolution)


class BisectTrials:
    """`record` is saved after every run. `earlier` are the runs of a search that was interrupted."""

    def __init__(
        self,
        subject: Subject,
        side: PreparedSide,
        record: BisectReport,
        earlier: list[Trial],
        tell: Callable[[str], None],
    ) -> None:
        self.subject, self.record, self._side, self._tell = subject, record, side, tell
        self._earlier = [trial for trial in earlier if trial.outcome != "error"] if subject.digest() else []
        self._ends: list[Seen] = []
        self._numbered = len(earlier)
        self._subject_digest = subject.digest()

    def check_ends(self, good: Point, bad: Point) -> tuple[Resolution, Resolution]:
        resolutions = []
        for claim, end in (("good", good), ("bad", bad)):
            try:
                resolutions.append(self._testable(end))
            except SetupError as failure:
                raise Inconclusive(
                    f"the {claim} end, {end.what}, cannot be tested: {cause_of(failure)}"
                ) from None
        trials = [
            self._run(end.what, resolution, None)
            for end, resolution in zip((good, bad), resolutions, strict=True)
        ]
        wrong = [
            f"the {claim} end, {trial.what}, is not {claim}: it was {_told(trial)}"
            for claim, trial in zip(("good", "bad"), trials, strict=True)
            if trial.answer != claim
        ]
        if wrong:
            raise Inconclusive("; ".join(wrong))
        return resolutions[0], resolutions[1]

    def oracle(self, afterwards: int) -> Oracle[Point]:
        """`afterwards` is the number of runs that follow the search."""
        return Oracle(lambda point, remaining: self._judge(point, remaining + afterwards))

    def _judge(self, point: Point, remaining: int) -> Answer:
        """An environment that has been run is not run again."""
        try:
            resolution = self._testable(point)
        except SetupError as failure:
            self._skip(point, shortened(cause_of(failure)))
            self._tell(f"skipped {point.what}: {shortened(cause_of(failure), 160)}")
            return "untestable"
        trial = next(iter(self._runs_of(resolution)), None) or self._run(point.what, resolution, remaining)
        if trial.answer == "untestable":
            self._skip(point, _told(trial))
        return trial.answer

    def confirm(self, point: Point, claim: Answer, remaining: int) -> None:
        resolution = point.solve()
        while len(runs := self._runs_of(resolution)) < 2 and all(run.answer == claim for run in runs):
            self._run(point.what + ", again" * len(runs), resolution, remaining)
        if any(run.answer != claim for run in runs):
            cause = "it is flaky" if runs[0].answer == claim else "the bug does not come in at one place"
            raise Inconclusive(f"{cause}: {point.what} should be {claim}, and was {_told(runs[-1])}")

    def update(self, **changes: object) -> None:
        self.record = self.record.model_copy(update=changes)
        save(self._side.session.folder, self.record, self._earlier)

    def _testable(self, point: Point) -> Resolution:
        resolution = point.solve()
        if objection := self.subject.objection(resolution):
            raise SetupError(objection)
        # Raises where its Python cannot be had.
        self._inputs(resolution)
        return resolution

    def _inputs(self, resolution: Resolution) -> str:
        side, session = replace(self._side, resolution=resolution), self._side.session
        name = (self.subject.name, session.settings.network, session.settings.timeout)
        return job_key(
            self._subject_digest or "",
            name,
            side.environment(),
            side.variables,
            session.runner.name,
            session.backend.name,
        )

    def _runs_of(self, resolution: Resolution) -> list[Trial]:
        inputs = self._inputs(resolution)
        return [trial for trial in self.record.probes if trial.inputs == inputs]

    def _run(self, what: str, resolution: Resolution, remaining: int | None) -> Trial:
        inputs, started = self._inputs(resolution), time.monotonic()
        stored = next((trial for trial in self._earlier if trial.inputs == inputs), None)
        if stored:
            self._earlier.remove(stored)
        seen = stored or self._observe(what, resolution)
        self._ends += [seen] if len(self._ends) < 2 else []
        good, bad = self.subject.is_good(seen, self._ends[0]), self.subject.is_bad(seen, self._ends[-1])
        trial = Trial(
            **seen.model_dump(include=set(Seen.model_fields)),
            what=what,
            answer="good" if good else "bad" if bad else "untestable",
            python=resolution.request.python.minor,
            packages=resolution.versions,
            seconds=stored.seconds if stored else round(time.monotonic() - started, 1),
            inputs=inputs,
            resumed=stored is not None,
        )
        self.update(probes=[*self.record.probes, trial])
        verdict = trial.answer if trial.answer != "untestable" else f"skipped, as it was {_told(trial)}"
        took = "resumed" if stored else f"{trial.seconds:.0f} s"
        left = "" if remaining is None else f"; about {remaining} more to go" if remaining else ""
        self._tell(f"run {len(self.record.probes)}, {what}: {verdict} ({took}{left})")
        if trial.outcome == "flaky":
            raise Inconclusive(f"it is flaky: at {what}, {trial.reason}")
        return trial

    def _observe(self, what: str, resolution: Resolution) -> Seen:
        self._numbered += 1
        side = replace(self._side, label=f"probe-{self._numbered}", words=what, resolution=resolution)
        try:
            return self.subject.run(side)
        except (SetupError, OSError) as failure:
            return Seen(outcome="error", reason=shortened(str(failure)))
        finally:
            side.session.backend.discard_built(keep_shared=True)

    def _skip(self, point: Point, reason: str) -> None:
        one = Skipped(what=point.what, package=point.package, version=point.version, reason=reason)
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
