"""One run of the team's suite on one side, as an observation of each test."""

import json
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.backends.base import Job
from harness.comparison.error import printed_error
from harness.comparison.going_on.stepping import StepLog, read_steps
from harness.comparison.observation import Failure, Observation
from harness.comparison.prepared_side import Finished, PreparedSide
from harness.comparison.setup_gaps import missing, withheld_by_the_gate
from harness.core.location import Location
from harness.core.text import shortened
from harness.formats.gate import WHOLE
from harness.guest.in_view import EVENTS_NAME
from harness.guest.pytest_recorder import ONLY_TEST_VARIABLE, SELECTION_FILE, SELECTION_VARIABLE
from harness.probes.tests.events import PytestEvent, PytestRun, lasting_words, observation_of, read_pytest_run
from harness.probes.tests.ids import file_of, rebased, without_parameters
from harness.probes.tests.paths import is_in_the_tree
from harness.probes.tests.recordings import SuiteValues, read_suite_values
from harness.probes.tests.variables import WithheldVariables
from harness.probes.tests.watching import Watching

# pytest's exit codes for a run that was cut short, and for one that found no test.
_CUT_SHORT = (2, 3, 4)
_NONE_COLLECTED = 5
_SEARCHED_END_OF_THE_LOG = 8000


@dataclass(frozen=True)
class SuiteRun:
    """One run of pytest. Its mappings go by the names of the tests, which are their ids without secrets."""

    observations: Mapping[str, Observation] = field(default_factory=dict)
    # What the team's functions gave to each test, if they were watched.
    values: Mapping[str, SuiteValues] = field(default_factory=dict)
    # pytest's own id of each test.
    ids: Mapping[str, str] = field(default_factory=dict)
    # The folder where the ids start.
    root: Path = Path()
    seconds: float = 0.0
    # The tests that fail only when they are watched. The observations are then those of a plain run.
    unwatched: Sequence[str] = ()
    # What became of each statement, in a run that could go on after a failure.
    steps: StepLog = field(default_factory=StepLog)

    def has_passed(self, name: str) -> bool:
        return name in self.observations and self.observations[name].state == "passed"

    def file_of_test(self, name: str) -> Path:
        """Return the absolute path of a test's file."""
        return Path(os.path.normpath(self.root / file_of(name)))


@dataclass(frozen=True)
class SuiteCommand:
    """What pytest is given. `paths` and `only` are as the team types them."""

    paths: Sequence[str]
    arguments: Sequence[str]
    variables: WithheldVariables
    # One test, class or file to run by itself. The ids are then as the team types them, too.
    only: str | None = None
    # Those of the paths that an edit may have added or removed. A side runs only the ones that it has.
    edited_paths: Collection[str] = ()
    # If it is given, only the tests with these ids run. An id may also be that of a class or a file.
    selection: Collection[str] | None = None
    watching: Watching | None = None

    def run(self, side: PreparedSide, start: Path, *, alone: bool = True) -> SuiteRun:
        """Run pytest in the folder `start`, and return an observation of the run and of each test."""
        here = side.layout.here
        paths = [
            rebased(path, here, start)
            for path in self.paths
            if path not in self.edited_paths or is_in_the_tree(path, side.layout.tree)
        ]
        if not paths:
            return SuiteRun()
        job = self._job(side, start, paths)
        finished = side.execute(job, "your tests", alone=alone)
        if self.watching and self.watching.stepping:
            return SuiteRun(steps=read_steps(finished, self.watching.store))
        run = PytestRun()
        if (finished.outputs / EVENTS_NAME).exists():
            with (finished.outputs / EVENTS_NAME).open(encoding="utf-8") as lines:
                run = read_pytest_run(lines)

        observations: dict[str, Observation] = {}
        ids = {}
        for test_id, event in run.results.items():
            address = rebased(test_id, start / run.root, here)
            observation = observation_of(event, run.failures[test_id], finished.log, side.masked)
            observation = replace(observation, address=address)
            if observation.state != "passed":
                observation = replace(observation, locations=_locations(side, event, start, address))
                withheld = self._withheld_variables(event, here / file_of(address), start, job.variables)
                observation = _with_doubt(observation, event, side, withheld)
            name = address if self.only else test_id
            masked_name = _with_masked_parameters(name, side)
            if masked_name != name:
                observation = replace(observation, address=None)
                if masked_name in observations:
                    masked_name += f" #{event.position}"
            observations[masked_name or WHOLE] = observation
            ids[masked_name or WHOLE] = test_id
        if whole := _whole_run(finished, run, side):
            observations = {WHOLE: whole} | observations

        values = {}
        if self.watching:
            by_id = read_suite_values(finished.outputs, self.watching.store)
            values = {name: by_id[test_id] for name, test_id in ids.items() if test_id in by_id}
        return SuiteRun(observations, values, ids, start / run.root, finished.ending.seconds)

    def _job(self, side: PreparedSide, start: Path, paths: Sequence[str]) -> Job:
        job = side.job_in_folder("pytest", *paths, *self.arguments, folder=start)
        only = rebased(self.only, side.layout.here, start) if self.only else ""
        job = replace(job, variables={**job.variables, ONLY_TEST_VARIABLE: only})
        if self.selection is not None:
            inputs = {SELECTION_FILE: json.dumps(sorted(self.selection)).encode()}
            job = replace(job, inputs=inputs, variables={**job.variables, SELECTION_VARIABLE: "1"})
        if self.watching:
            return self.watching.applied_to(job, side, start)
        return job

    def _withheld_variables(
        self, event: PytestEvent, test_file: Path, start: Path, passed: Collection[str]
    ) -> list[str]:
        """Return the user's variables that the test may have missed."""
        test_file = Path(os.path.normpath(test_file))
        raised_in = Path(os.path.normpath(start / event.raised_in))
        if event.outcome != "skipped":
            # A failure may come of anything in the files that lead to it.
            files = [test_file, raised_in, *(folder / "conftest.py" for folder in test_file.parents)]
            return self.variables.withheld(passed, event.evidence(), [(file, None) for file in files])
        if event.is_expected_to_fail:
            return []
        # A skip is decided in one place.
        places = [(test_file, event.line), (raised_in, event.raised_at or 0)]
        return self.variables.withheld(passed, event.text, places)


def _with_masked_parameters(test_id: str, side: PreparedSide) -> str:
    test = without_parameters(test_id)
    return test + side.masked(test_id.removeprefix(test))


def _locations(side: PreparedSide, event: PytestEvent, start: Path, address: str) -> list[Location]:
    """Return the team's last line in the traceback, or else the test's own first."""
    if event.raised_in:
        return [Location(Path(side.layout.relative(start / event.raised_in)), event.raised_at)]
    if event.line:
        return [Location(Path(file_of(address)), event.line)]
    return []


def _with_doubt(
    observation: Observation, event: PytestEvent, side: PreparedSide, variables: Sequence[str]
) -> Observation:
    """Return a failure or a skip with what it may lack here, and would have on the team's own machine."""
    evidence = f"{event.evidence()}\n{observation.reason}"
    has_network = side.session.settings.network
    withheld = withheld_by_the_gate(evidence, has_network=has_network)
    if withheld and not event.is_expected_to_fail:
        return replace(observation, doubt=withheld, withheld=True)
    # A test that skips itself for a package or a file does so for the team too.
    is_skipped = observation.state == "skipped"
    failure_text = "" if is_skipped else evidence
    if lack := missing(failure_text, variables, has_network=has_network):
        return replace(observation, doubt=lack)
    workspace = side.used_workspace()
    if workspace and workspace.failures and (not is_skipped or "could not import" in evidence):
        return replace(observation, doubt="your project could not be installed")
    return observation


def _whole_run(finished: Finished, run: PytestRun, side: PreparedSide) -> Observation | None:
    """Return what the run says beyond its tests, or None where their failures explain its exit code."""
    code = finished.ending.code
    is_unfinished = not run.started or run.running or run.not_run > 0
    if finished.error or finished.ending.limit or is_unfinished or code < 0 or code in _CUT_SHORT:
        return _run_cut_short(finished, run, side)
    if code in (0, _NONE_COLLECTED):
        return Observation("passed", log=finished.log, counts=False)
    if code == 1 and run.failures and run.counted_by_pytest <= run.failures.total():
        return None
    complaint = _last_complaint(side.session.folder / finished.log) or finished.last_error or ""
    reason = f"exit {code}, for no test's failure: {complaint}"
    error = printed_error(shortened(complaint), otherwise=shortened(reason))
    return Observation(
        "failed",
        shortened(reason),
        log=finished.log,
        error=error,
        failure=Failure(kind="", place="", words=lasting_words(reason)),
    )


def _run_cut_short(finished: Finished, run: PytestRun, side: PreparedSide) -> Observation:
    """Return the failure of a run that did not finish, which is the cause for each test that it left out."""
    failure = finished.failure(hides=True)
    reason = failure.reason
    if run.running:
        reason = f"during {side.masked(run.running)}, {reason}"
    reason = shortened(reason)
    printed = ""
    if failure.error:
        printed = failure.error.printed
    error = printed_error(printed, otherwise=reason)
    return replace(failure, reason=reason, error=replace(error, says_why=True))


def _last_complaint(log_path: Path) -> str | None:
    """Return the last line in which a plugin, such as one for coverage, says that the run failed."""
    with log_path.open("rb") as log:
        size = log.seek(0, os.SEEK_END)
        log.seek(max(0, size - _SEARCHED_END_OF_THE_LOG))
        complaints: list[str] = re.findall(
            r"(?im)^\W*(?:fail|error)\b.*", log.read().decode(errors="replace")
        )
    if complaints:
        return complaints[-1]
    return None
