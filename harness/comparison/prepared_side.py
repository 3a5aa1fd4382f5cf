"""One side, as a place to execute the team's own things."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from harness import guest
from harness.backends.base import Environment, Job
from harness.comparison.error import Error, printed_error
from harness.comparison.layout import Layout
from harness.comparison.observation import Observation
from harness.comparison.session import Session
from harness.comparison.workspace import Statements, Workspace, WorkspacePlan
from harness.core.conditions import PYTHON
from harness.core.errors import SetupError, shown
from harness.core.evidence import Ending
from harness.core.text import shortened
from harness.core.verdict import how_it_ended
from harness.execution.job_log import JobResult, write_note
from harness.formats.results import LOGS
from harness.resolve.build_variables import variables_for_a_build
from harness.resolve.resolution import Resolution
from harness.resolve.uv_files import requirement_name
from harness.system.capacity import Claim
from harness.system.secrecy import secrets_among
from harness.system.threads import Once

INSTALL_TIMEOUT = 3600
_PASSED_ON = ("CI", "USER", "LOGNAME")


@dataclass(frozen=True)
class Finished:
    """A job that has ended. `outputs` has the files that it left."""

    ending: Ending
    log: str
    outputs: Path
    # The last line of its output that names an exception, or else the last of all.
    last_error: str | None = None
    # A failure that was not the job's own doing.
    error: str | None = None

    @property
    def succeeded(self) -> bool:
        return not (self.error or self.ending.code or self.ending.limit)

    def failure(self, *, hides: bool = False) -> Observation:
        """Return the job as an observation, for a caller that knows that it did not succeed."""
        if self.error:
            return Observation("error", self.error, self.log, Error(self.error, says_why=True))
        reason = how_it_ended(self.ending)
        if self.last_error and not self.ending.limit:
            reason += f": {self.last_error}"
            error = printed_error(self.last_error, otherwise=reason)
        else:
            # A signal or a limit is a cause of its own, and a bare exit code is none.
            error = Error(reason, says_why=bool(self.ending.limit) or self.ending.code < 0)
        return Observation("failed", reason, self.log, error, hides=hides)


@dataclass(frozen=True)
class PreparedSide:
    """A side's environment, with its own view of the team's folders.

    Each one, also a changed copy of another, starts from a clean view and remembers nothing.
    """

    session: Session
    # Its name in the names of logs, and in messages.
    label: str
    words: str
    resolution: Resolution
    layout: Layout
    variables: Mapping[str, str] = field(default_factory=dict)
    # The variables that only the team's own code gets.
    private: Mapping[str, str] = field(default_factory=dict)
    projects: Sequence[Path] = ()
    # These go on top of the layout's tree.
    dependency_files: Mapping[Path, bytes] = field(default_factory=dict)
    # What was added to the side for the team's code, in words.
    notes: Sequence[str] = ()
    # Its jobs in the team's folder note which of these they run.
    traced: Statements = field(default_factory=dict)
    # What has been run on this side already. Probes keep it here, since they have no state.
    results: Once[Any] = field(default_factory=Once, init=False, compare=False)
    _workspace: Once[Workspace] = field(default_factory=Once, init=False, compare=False)

    def again(self) -> "PreparedSide":
        """Return the same side for a rerun."""
        return replace(self, label=f"{self.label}-again", words=f"{self.words}, again", traced={})

    def workspace(self) -> Workspace:
        """Return its view of the team's folders, which the first call sets up. Raises SetupError."""
        return self._workspace.get(None, self._new_workspace)

    def used_workspace(self) -> Workspace | None:
        """Return its view of the team's folders, if one has been set up."""
        return self._workspace.get_if_computed(None)

    def discard_workspace(self) -> None:
        if workspace := self.used_workspace():
            workspace.discard()
        self._workspace.forget(None)

    def job(self, name: str, script: Path, *args: str) -> Job:
        """Return a job that runs a script of the harness's, and sees nothing of the team's."""
        session = self.session
        variables = {
            **session.facts.env,
            **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
            "PYTHONDONTWRITEBYTECODE": "1",
            "MPLBACKEND": "agg",
            **self.variables,
            **self.private,
        }
        return Job(
            name,
            script.read_bytes(),
            session.settings.timeout,
            session.backend.capacity.memory,
            args,
            variables,
            confined=True,
        )

    def job_in_folder(self, *args: str, folder: Path | None = None) -> Job:
        """Return a job for guest/in_view.py, which gets what the team's own code was granted."""
        job = self.job("in_view", guest.IN_VIEW, *args)
        return replace(job, folder=folder or self.layout.here, network=self.session.settings.network)

    def execute(self, job: Job, subject: str, *, alone: bool = True) -> Finished:
        """Run a job, with a log of its own that is named after the `subject`."""
        session = self.session
        subject = self.masked(subject)
        log_name = self._new_log_name(subject)
        outputs = session.scratch / Path(log_name).stem
        outputs.mkdir()
        log_path = session.folder / log_name
        with log_path.open("w+b", buffering=0) as log:
            try:
                result = self._execute_in_its_view(replace(job, outputs=outputs), subject, log, alone=alone)
            except (SetupError, OSError) as failure:
                write_note(log, self.masked(f"{failure}\n{getattr(failure, 'transcript', '')}"))
                return Finished(Ending(1), log_name, outputs, error=shortened(self.masked(str(failure)), 600))
        error = None
        if result.evidence.full_disk and result.ending.code:
            error = f"the disk is full: {result.evidence.full_disk}"
        elif result.ending.limit == "memory":
            error = "it was killed for memory"
        return Finished(result.ending, log_name, outputs, result.evidence.last_error, error)

    def write_log(self, subject: str, text: str) -> str:
        """Keep a text of the harness's own as a log of this side, and return the log's name."""
        subject = self.masked(subject)
        log_name = self._new_log_name(subject)
        with (self.session.folder / log_name).open("wb") as log:
            write_note(log, f"{subject} on {self.words}\n{self.masked(text)}")
        return log_name

    def project_options(self) -> list[str]:
        """Return the options that give `repro bisect` the team's projects."""
        folders = dict.fromkeys(filter(None, [*self.projects, self.layout.service]))
        return [f"--project={shown(folder)}" for folder in folders]

    def environment(self) -> Environment:
        return self.session.backend.environment_for(self.resolution, self.resolution.pins)

    def installed_versions(self) -> dict[str, str]:
        """Return the version of each package, and Python's exact one. Nothing, if it cannot be built."""
        try:
            with self.environment().ready() as installed:
                return {**installed.packages, PYTHON: installed.python}
        except SetupError:
            return {}

    def providers(self) -> Mapping[str, set[str]]:
        """Return the packages that have each top module, under the names of their families."""
        providers: dict[str, set[str]] = {}
        for name, package in self._installed().items():
            for module in package.modules:
                providers.setdefault(module, set()).add(self._family(name))
        return providers

    def own_modules(self) -> Mapping[str, Sequence[str]]:
        """Return the modules that belong to each package alone, under the name of its family."""
        return {self._family(name): package.own_modules for name, package in self._installed().items()}

    def requirements(self) -> Mapping[str, set[str]]:
        """Return what each package always needs, under the names of their families."""
        requirements = {}
        for name, package in self._installed().items():
            always = [line for line in package.requires if "extra" not in line]
            requirements[self._family(name)] = {self._family(requirement_name(line)) for line in always}
        return requirements

    def masked(self, text: str) -> str:
        return self.session.secrets.masked(text)

    def _new_log_name(self, subject: str) -> str:
        (self.session.folder / LOGS).mkdir(parents=True, exist_ok=True)
        stem = re.sub(r"[^A-Za-z0-9_.-]+", "-", subject).strip(".-")[:80]
        return f"{LOGS}/{stem}-{next(self.session.log_numbers)}@{self.label}.log"

    def _installed(self) -> Mapping[str, Any]:
        assert self.session.kept, "only a gate looks into its environments"
        return self.session.kept.interpreter(self.environment()).installed

    def _family(self, package: str) -> str:
        return self.session.facts.family(package).name

    def _new_workspace(self) -> Workspace:
        def execute(job: Job) -> tuple[str, Path]:
            subject = "installing your project" if job.installs else "setting up your folder"
            finished = self.execute(job, subject, alone=False)
            if not finished.succeeded:
                raise SetupError(f"your folder cannot be set up: {finished.failure().reason}")
            return finished.log, finished.outputs

        build_date = self.resolution.build_date
        plan = WorkspacePlan(self.layout, self.projects, self.dependency_files, build_date, self.traced)
        job = replace(self.job("view_setup", guest.VIEW_SETUP), timeout=INSTALL_TIMEOUT)
        return self.session.workspaces.new(plan, job, execute)

    def _execute_in_its_view(self, job: Job, subject: str, log: IO[bytes], *, alone: bool) -> JobResult:
        if not job.folder or job.view:
            return self._execute(job, subject, log, alone=alone)
        workspace = self.workspace()
        result = self._execute(replace(job, view=workspace.view), subject, log, alone=alone)
        workspace.check_packages()
        return result

    def _execute(self, job: Job, subject: str, log: IO[bytes], *, alone: bool) -> JobResult:
        session = self.session
        subject = f"{subject} on {self.words}"
        environment = self.environment()
        claim = Claim(1, 2**30, session.runner.gpus, session.gpus(), alone=alone)
        if job.view:
            session.secrets.add_public_words(self.resolution.versions)
            session.secrets_read.search_the_repository()
        if job.installs:
            session.secrets.add(secrets_among(variables_for_a_build(os.environ)))

        def masked(output: str) -> str:
            if job.view:
                session.secrets_read.catch_up(job.view)
            return session.secrets.masked(output)

        with environment.ready():
            write_note(log, f"{subject}: Python {self.resolution.request.python.minor}")
            return session.jobs.run(environment, job, claim, log, subject, masked=masked)


def with_their_requirements(packages: set[str], requirements: Mapping[str, set[str]]) -> set[str]:
    """Return these packages and all that they need, directly or not."""
    closure = set(packages)
    waiting = list(packages)
    while waiting:
        needed = requirements.get(waiting.pop(), set()) - closure
        closure |= needed
        waiting += needed
    return closure
