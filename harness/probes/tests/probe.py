"""The team's pytest suite."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Self

from harness.comparison.baseline import Baseline
from harness.comparison.missing import missing, withheld_by_the_gate
from harness.comparison.prepared_side import Finished, PreparedSide
from harness.comparison.rules import FLAKY_ON_THE_NEW_SIDE, GONE, Failure, Observation
from harness.comparison.settings import Option, Settings, Texts, require_paths
from harness.core.errors import UsageError, shown
from harness.core.model import Need
from harness.core.text import shortened
from harness.formats.gate import WHOLE
from harness.guest.in_view import EVENTS_NAME
from harness.guest.pytest_recorder import ONLY
from harness.probes.interface import Compared, Evaluation, Observations, Probe
from harness.probes.tests.events import (
    PytestEvent,
    PytestRun,
    from_here,
    lasting_words,
    observation_of,
    read_session,
    under_old_names,
    without_parameters,
)
from harness.probes.tests.finding import own_tests
from harness.probes.tests.together import (
    DISTURBED,
    Seen,
    can_run_together,
    failures,
    may_have_suffered,
    together,
)
from harness.probes.tests.variables import WithheldVariables
from harness.sides.additions import pytest_needed

NONE_COLLECTED = 5


class SuiteSettings(Settings):
    tests: Annotated[Texts, Option("PATH", "Your pytest suite. Arguments after -- go to pytest.")] = []
    pytest_args: Texts = []

    def validate_together(self) -> None:
        super().validate_together()
        if self.pytest_args and not self.tests:
            raise UsageError(
                "arguments after -- are for pytest, and need --tests. Give each package its own --upgrade."
            )
        require_paths("tests", (one.partition("::")[0] for one in self.tests))


@dataclass
class Suite(Probe):
    """With `only`, one test, class or file is run, and ids are as typed in this folder."""

    paths: Sequence[str]
    arguments: Sequence[str]
    variables: WithheldVariables
    only: str | None = None
    start: Path | None = field(default=None, init=False)
    # What each side gave when both ran at once, until it is observed.
    _ahead: dict[str, Seen] = field(default_factory=dict, init=False)
    _had_company: bool = field(default=False, init=False)
    kind = "test"
    settings_class = SuiteSettings
    in_folder = True

    @classmethod
    def for_gate(cls, baseline: Baseline) -> Self:
        settings = baseline.session.settings.of(SuiteSettings)
        paths: Sequence[str] = settings.tests
        # Nobody asked for it, so it must not be able to reach a server.
        if not settings.asked_to_run() and not settings.no_run and baseline.session.backend.isolates():
            paths = own_tests(baseline.source, baseline.session.workspaces.layout.home)
        return cls(paths, settings.pytest_args, WithheldVariables(baseline.source))

    def has_work(self) -> bool:
        return bool(self.paths)

    def pytest(self) -> Need | None:
        return pytest_needed(self.paths) if self.paths else None

    def check_baseline(self, baseline: Baseline, old: PreparedSide, found: Evaluation) -> None:
        if not old.session.settings.asked_to_run():
            found.notes.append(
                f"It found and ran your tests: {shortened(', '.join(self.paths))}. "
                "--tests names others, and --no-run runs none."
            )
        if self.start and self.start != Path.cwd():
            found.notes.append(f"Your tests ran from {shown(self.start)}, where more of them pass.")
        seen = (self.on_baseline or {}).values()
        if not any(one.state == "passed" and one.counts for one in seen):
            cause = next((one.reason for one in seen if one.reason), "None was collected.")
            found.problems.append(f"No test passed on the old side. {cause}")

    def bisection(self, side: PreparedSide, address: str) -> list[str]:
        return [
            f"--test={address}",
            *side.project_options(),
            *(f"--pytest-argument={one}" for one in self.arguments),
        ]

    def run_together(self, old: PreparedSide, new: PreparedSide) -> None:
        """A result that the other side may have spoiled is dropped, and that side then runs alone."""
        if not can_run_together(old):
            return
        self.start = Path.cwd()
        before, after = together(self._run_in_company, old, new)
        self._had_company = not may_have_suffered(after, before)
        for side, seen, holds in ((old, before, not failures(before)), (new, after, self._had_company)):
            if holds:
                self._ahead[side.label] = seen
            else:
                side.discard_workspace()

    def was_disturbed(self, old: PreparedSide, new: PreparedSide, compared: Sequence[Compared]) -> str | None:
        """What passed its rerun alone is flaky, unless it fails again when both sides run at once."""
        had_company, self._had_company = self._had_company, False
        flaky = {one.finding.name for one in compared if one.finding.reason.startswith(FLAKY_ON_THE_NEW_SIDE)}
        if not had_company or not flaky:
            return None
        sides = old.again(), new.again()
        failed = set().union(*map(failures, together(self._run_in_company, *sides)))
        for side in sides:
            side.discard_workspace()
        return DISTURBED if failed & flaky else None

    def _run_in_company(self, side: PreparedSide) -> Seen:
        return self._run(side, Path.cwd(), alone=False)

    def observe(
        self, side: PreparedSide, old: Observations | None, only: Collection[str] | None
    ) -> Observations:
        """A rerun is of the whole suite, since a test may depend on those before it."""
        seen = self._ahead.pop(side.label, None)
        if seen is None:
            seen = self._run(side, self.start) if self.start else self._run_where_most_pass(side)
        if old is None:
            return _with_lasting_addresses(seen)
        seen = under_old_names(seen, old)
        return {name: seen.get(name) or _absent(name, seen) for name in old} | seen

    def _run_where_most_pass(self, side: PreparedSide) -> dict[str, Observation]:
        """A service's tests may be written to run from its own folder, or from this one."""
        self.start, service = Path.cwd(), side.session.workspaces.layout.service
        seen = self._run(side, self.start)
        inside = service and all(
            Path(one.partition("::")[0]).resolve().is_relative_to(service) for one in self.paths
        )
        if service and inside and _passed(seen) < len(seen):
            trial = replace(side, words=f"{side.words}, from {os.path.relpath(service)}")
            better = _passed(self._run(trial, service)) > _passed(seen)
            trial.discard_workspace()
            if better:
                self.start = service
                side.discard_workspace()
                return self._run(side, service)
        return seen

    def _run(self, side: PreparedSide, start: Path, alone: bool = True) -> dict[str, Observation]:
        def from_start(typed: str) -> str:
            file, mark, test = typed.partition("::")
            return os.path.relpath(file, start) + mark + test

        job = side.job_in_folder("pytest", *map(from_start, self.paths), *self.arguments, folder=start)
        job = replace(job, variables={**job.variables, ONLY: from_start(self.only) if self.only else ""})
        done, session = side.execute(job, "your tests", alone), PytestRun()
        if (done.outputs / EVENTS_NAME).exists():
            with (done.outputs / EVENTS_NAME).open(encoding="utf-8") as lines:
                session = read_session(lines)

        seen: dict[str, Observation] = {}
        for name, event in session.results.items():
            address = from_here(name, str(start / session.root))
            one = replace(
                observation_of(event, session.failures[name], done.log, side.masked), address=address
            )
            if one.state != "passed":
                one = replace(one, used_at=_places(event, start, address))
                file = Path(address.partition("::")[0]).absolute()
                one = _with_doubt(one, event, side, self._variables(event, file, start, job.variables))
            name = address if self.only else name
            parameters = name.removeprefix(test := without_parameters(name))
            if (hidden := side.masked(parameters)) != parameters:
                name, one = test + hidden, replace(one, address=None)
                name += f" #{event.position}" * (name in seen)
            seen[name or WHOLE] = one
        return _whole(done, session, side) | seen

    def _variables(self, event: PytestEvent, file: Path, start: Path, passed: Collection[str]) -> list[str]:
        """A skip is decided in one place. A failure may come of anything in the files that lead to it."""
        raised_in, _, line = event.place.rpartition(":")
        places = [(file, event.line), (Path(os.path.normpath(start / raised_in)), int(line or 0))]
        if event.outcome == "skipped":
            expected = event.text.startswith("expected to fail")
            return [] if expected else self.variables.withheld(passed, event.text, places)
        files = [*(path for path, _ in places), *(folder / "conftest.py" for folder in file.parents)]
        return self.variables.withheld(passed, event.evidence(), [(path, None) for path in files])


def _places(event: PytestEvent, start: Path, address: str) -> list[str]:
    """The team's last line in its traceback, or else the test's own first."""
    file, _, line = event.place.rpartition(":")
    if file:
        return [f"{os.path.relpath(start / file)}:{line}"]
    return [f"{address.partition('::')[0]}:{event.line}"] if event.line else []


def _with_doubt(
    one: Observation, event: PytestEvent, side: PreparedSide, variables: Sequence[str]
) -> Observation:
    """A test that skips itself for a package or a file does so for the team too."""
    evidence, skipped, network = (
        f"{event.evidence()}\n{one.reason}",
        one.state == "skipped",
        side.session.settings.network,
    )
    if denied := not event.text.startswith("expected to fail") and withheld_by_the_gate(evidence, network):
        return replace(one, doubt=denied, withheld=True)
    workspace = side.used_workspace()
    uninstalled = workspace and workspace.failures and (not skipped or "could not import" in evidence)
    doubt = missing("" if skipped else evidence, variables, network)
    return replace(one, doubt=doubt or ("your project could not be installed" if uninstalled else ""))


def _whole(done: Finished, session: PytestRun, side: PreparedSide) -> dict[str, Observation]:
    """What the run says beyond its tests. Nothing, where their failures explain its exit code."""
    code, failed = done.ending.code, done.failure(hides=True)
    cut_short = (
        done.error or done.ending.limit or not session.started or session.running or session.not_run > 0
    )
    if cut_short or code < 0 or code in (2, 3, 4):
        during = f"during {side.masked(session.running)}, " if session.running else ""
        return {WHOLE: replace(failed, reason=shortened(during + failed.reason))}
    if code in (0, NONE_COLLECTED):
        return {WHOLE: Observation("passed", log=done.log, counts=False)}
    if code == 1 and session.failures and session.counted_by_pytest <= session.failures.total():
        return {}
    with (side.session.folder / done.log).open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - 8000))
        complaints = re.findall(r"(?im)^\W*(?:fail|error)\b.*", log.read().decode(errors="replace"))
    reason = f"exit {code}, for no test's failure: {complaints[-1] if complaints else done.last_error}"
    return {
        WHOLE: Observation(
            "failed", shortened(reason), done.log, failure=Failure("", "", lasting_words(reason))
        )
    }


def _absent(name: str, seen: Observations) -> Observation:
    whole = seen.get(WHOLE)
    if name == WHOLE:
        return replace(GONE, counts=False)
    file = name.partition("::")[0]
    above = [
        file,
        *map(str, Path(file).parents),
        *(name[: found.start()] for found in re.finditer("::", name)),
    ]
    for hider in (*([WHOLE] if whole and (whole.hides or whole.state == "error") else []), *above):
        if one := seen.get(hider):
            what = "pytest did not finish" if hider == WHOLE else f"{hider} was not collected"
            return replace(
                one,
                state="error" if one.state == "error" else "gone",
                reason=f"{what}: {one.reason}",
                hides=False,
                address=None,
            )
    return replace(GONE, log=next((one.log for one in seen.values()), None))


def _with_lasting_addresses(seen: Observations) -> Observations:
    """For a test that the new side does not have under this id: all of its parameters, if they all pass."""
    unsound = {without_parameters(name) for name, one in seen.items() if one.state == "failed"}
    tests = {
        without_parameters(name): without_parameters(one.address) for name, one in seen.items() if one.address
    }
    return {
        name: one if (test := without_parameters(name)) in unsound else replace(one, address=tests.get(test))
        for name, one in seen.items()
    }


def _passed(seen: Observations) -> int:
    return sum(one.state == "passed" for one in seen.values())
