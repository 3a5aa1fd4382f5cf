"""Running the subject in one environment after another, and keeping the record of it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from harness.comparison.workbench import Workbench
from harness.core.errors import SetupError
from harness.core.text import shortened, storable
from harness.execution.jobs import job_key
from harness.formats.bisect import BISECT_NAME, Answer, BisectReport, SkippedCandidate, SubjectResult, Trial
from harness.formats.gate import THE_FOLDER
from harness.formats.results import LOGS
from harness.resolve.pinning import cause_of
from harness.resolve.resolution import Resolution
from harness.search.oracle import Oracle
from harness.sides.side import Side
from harness.system.files import write_atomically
from harness.workflows.bisect.subjects import Subject


class Inconclusive(Exception):
    """Raised when the search cannot name a culprit truthfully."""


@dataclass(frozen=True)
class Point:
    """One place in a search. `solve` gives its environment, or raises SetupError."""

    what: str
    solve: Callable[[], Resolution]
    package: str | None = None
    version: str | None = None


def known(what: str, resolution: Resolution) -> Point:
    """Return the point of an environment that is resolved already."""
    return Point(what, lambda: resolution)


class BisectTrials:
    """The runs of one search. `record` is saved after each.

    Every environment is `side` with other packages. `earlier` are the runs of a search that was interrupted.
    """

    def __init__(
        self,
        subject: Subject,
        workbench: Workbench,
        side: Side,
        record: BisectReport,
        earlier: list[Trial],
        tell: Callable[[str], None],
    ) -> None:
        self.subject = subject
        self.record = record
        self._workbench = workbench
        self._session = workbench.session
        self._side = side
        self._tell = tell
        self._subject_digest = subject.digest()
        self._resumable = [trial for trial in earlier if trial.outcome != "error" and self._subject_digest]
        # What the good end gave, and then the bad one.
        self._ends: list[SubjectResult] = []
        self._last_log_number = len(earlier)
        # The environments of the last good run and the last bad one, by their identities.
        self._boundary: dict[Answer, str] = {}

    def check_ends(self, good: Point, bad: Point) -> tuple[Resolution, Resolution]:
        """Run both ends, and return their environments.

        Raises Inconclusive unless each is as it is claimed.
        """
        ends = {"good": good, "bad": bad}
        resolutions = {}
        for claim, end in ends.items():
            try:
                resolutions[claim] = self._testable(end)
            except SetupError as failure:
                raise Inconclusive(
                    f"the {claim} end, {end.what}, cannot be tested: {cause_of(failure)}"
                ) from None
        complaints = []
        for claim, end in ends.items():
            trial = self._run(end.what, resolutions[claim], remaining=0)
            if trial.answer != claim:
                complaints.append(
                    f"the {claim} end, {trial.what}, is not {claim}: it was {_outcome_of(trial)}"
                )
        if complaints:
            raise Inconclusive("; ".join(complaints))
        return resolutions["good"], resolutions["bad"]

    def oracle(self, afterwards: int) -> Oracle[Point]:
        """Return what a search asks. `afterwards` is the number of runs that follow that search."""
        return Oracle(lambda point, remaining: self._judge(point, remaining + afterwards))

    def confirm(self, point: Point, claim: Answer, remaining: int) -> None:
        """See to it that a point has had two runs. Raises Inconclusive unless both gave the `claim`."""
        resolution = point.solve()
        runs = self._runs_of(resolution)
        while len(runs) < 2 and all(run.answer == claim for run in runs):
            runs.append(self._run(f"{point.what}, again" if runs else point.what, resolution, remaining))
        if any(run.answer != claim for run in runs):
            cause = "it is flaky" if runs[0].answer == claim else "the bug does not come in at one place"
            raise Inconclusive(f"{cause}: {point.what} should be {claim}, and was {_outcome_of(runs[-1])}")

    def update(self, **changes: object) -> None:
        """Change these fields of the record, and save it."""
        self.record = self.record.model_copy(update=changes)
        save(self._session.folder, self.record, self._resumable)

    def _judge(self, point: Point, remaining: int) -> Answer:
        """Return the answer at a point. An environment that has been run is not run again."""
        try:
            resolution = self._testable(point)
        except SetupError as failure:
            self._skip(point, shortened(cause_of(failure)))
            self._tell(f"skipped {point.what}: {shortened(cause_of(failure), 160)}")
            return "untestable"
        runs = self._runs_of(resolution)
        trial = runs[0] if runs else self._run(point.what, resolution, remaining)
        if trial.answer == "untestable":
            self._skip(point, _outcome_of(trial))
        return trial.answer

    def _testable(self, point: Point) -> Resolution:
        """Return the point's environment. Raises SetupError if the subject cannot be run there."""
        resolution = point.solve()
        if objection := self.subject.objection(resolution):
            raise SetupError(objection)
        # This raises where its Python cannot be had.
        self._inputs(resolution)
        return resolution

    def _inputs(self, resolution: Resolution) -> str:
        """Return a key that is equal for runs which give the same result."""
        session = self._session
        return job_key(
            self._subject_digest or "",
            (self.subject.name, session.settings.network, session.settings.timeout, *self._source_name()),
            session.backend.environment_for(resolution, resolution.pins),
            dict(self._side.env),
            session.runner.name,
            session.backend.name,
        )

    def _source_name(self) -> list[str]:
        """Return what sets another source apart from the folder, whose data files may differ too."""
        source = self._side.source
        return [] if source.name == THE_FOLDER else [source.commit or source.name]

    def _runs_of(self, resolution: Resolution) -> list[Trial]:
        inputs = self._inputs(resolution)
        return [trial for trial in self.record.probes if trial.inputs == inputs]

    def _run(self, what: str, resolution: Resolution, remaining: int) -> Trial:
        """Run the subject, or take an interrupted search's run, and add that to the record."""
        started = time.monotonic()
        inputs = self._inputs(resolution)
        stored = next((trial for trial in self._resumable if trial.inputs == inputs), None)
        if stored:
            self._resumable.remove(stored)
        seen = stored or self._observe(what, resolution)
        if len(self._ends) < 2:
            self._ends.append(seen)
        trial = Trial(
            **seen.model_dump(include=set(SubjectResult.model_fields)),
            what=what,
            answer=self._answer_to(seen),
            python=resolution.request.python.minor,
            packages=resolution.versions,
            seconds=stored.seconds if stored else round(time.monotonic() - started, 1),
            inputs=inputs,
            resumed=stored is not None,
        )
        self.update(probes=[*self.record.probes, trial])
        self._announce(trial, remaining)
        self._keep_only_the_boundary(trial.answer, resolution)
        if trial.outcome == "flaky":
            raise Inconclusive(f"it is flaky: at {what}, {trial.reason}")
        return trial

    def _keep_only_the_boundary(self, answer: Answer, resolution: Resolution) -> None:
        """Remove all environments but the last good and the last bad one, which are run again in the end."""
        backend = self._session.backend
        if answer != "untestable":
            self._boundary[answer] = backend.environment_for(resolution, resolution.pins).identity()
        backend.discard_built(keep_shared=True, besides=list(self._boundary.values()))

    def _answer_to(self, seen: SubjectResult) -> Answer:
        if self.subject.is_good(seen, self._ends[0]):
            return "good"
        return "bad" if self.subject.is_bad(seen, self._ends[-1]) else "untestable"

    def _announce(self, trial: Trial, remaining: int) -> None:
        answer = f"skipped, as it was {_outcome_of(trial)}" if trial.answer == "untestable" else trial.answer
        aside = "resumed" if trial.resumed else f"{trial.seconds:.0f} s"
        if remaining:
            aside += f"; about {remaining} more to go"
        self._tell(f"run {len(self.record.probes)}, {trial.what}: {answer} ({aside})")

    def _observe(self, what: str, resolution: Resolution) -> SubjectResult:
        self._last_log_number += 1
        side = replace(
            self._side, name=f"probe-{self._last_log_number}", description=what, resolution=resolution
        )
        try:
            with self._session.activity.step(f"trying {what}"):
                return self.subject.run(self._workbench, side)
        except (SetupError, OSError) as failure:
            return self._could_not_run(side, failure)

    def _could_not_run(self, side: Side, failure: SetupError | OSError) -> SubjectResult:
        """Return the result of a run that never started, with a log of what the installer printed."""
        masked = self._session.secrets.masked
        result = SubjectResult(outcome="error", reason=shortened(masked(str(failure))))
        if not isinstance(failure, SetupError) or not failure.transcript:
            return result
        log = f"{LOGS}/setup-0@{side.name}.log"
        write_atomically(self._session.folder / log, masked(f"{failure}\n{failure.transcript}"))
        return result.model_copy(update={"log": log})

    def _skip(self, point: Point, reason: str) -> None:
        skipped = SkippedCandidate(
            what=point.what, package=point.package, version=point.version, reason=reason
        )
        self.update(skipped=[*self.record.skipped, skipped])


def save(folder: Path, record: BisectReport, unused: list[Trial]) -> None:
    """Write bisect.json. Until the search ends it keeps the `unused` runs, as it may be interrupted again."""
    if not record.finished:
        record = record.model_copy(update={"probes": [*record.probes, *unused]})
    stored = BisectReport.model_validate(storable(record.model_dump()))
    write_atomically(folder / BISECT_NAME, stored.model_dump_json(indent=1) + "\n")


def _outcome_of(seen: SubjectResult) -> str:
    if seen.reason and seen.outcome not in ("clean", "passed"):
        return f"{seen.outcome} ({seen.reason})"
    return seen.outcome
