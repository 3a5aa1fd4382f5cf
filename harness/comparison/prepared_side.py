"""One side, as a place to execute the team's own things."""

import itertools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from harness import guest
from harness.backends.base import Environment, Installer, Job
from harness.comparison.rules import Observation
from harness.comparison.secrets_read import SecretsRead
from harness.comparison.settings import Settings
from harness.comparison.workspace import Statements, Workspace, Workspaces
from harness.comparison.written_copies import WrittenFiles
from harness.core.activity import Activity
from harness.core.conditions import PYTHON
from harness.core.errors import SetupError, shown
from harness.core.evidence import Ending
from harness.core.facts import Facts
from harness.core.model import Runner
from harness.core.text import counted, shortened
from harness.core.verdict import how_it_ended
from harness.execution.job_cache import KeptJobs
from harness.execution.job_log import JobResult, note
from harness.execution.jobs import JobRunner
from harness.formats.results import LOGS
from harness.resolve.build_variables import for_a_build
from harness.resolve.resolution import Resolution
from harness.resolve.uv import name_in
from harness.system.capacity import Claim
from harness.system.gpus import Gpu
from harness.system.secrecy import Secrets, secrets_among
from harness.system.threads import Once

INSTALL_TIMEOUT = 3600


@dataclass(frozen=True)
class Session:
    """What all sides of one gate or bisection share. `folder` is --out, and `scratch` lasts as long as it."""

    settings: Settings
    backend: Installer
    facts: Facts
    runner: Runner
    activity: Activity
    folder: Path
    scratch: Path
    workspaces: Workspaces
    secrets: Secrets
    secrets_read: SecretsRead
    written: WrittenFiles
    kept: KeptJobs | None = None
    log_numbers: "itertools.count[int]" = field(default_factory=itertools.count)

    @property
    def jobs(self) -> JobRunner:
        return JobRunner(self.backend.capacity, self.activity, self.kept)

    def gpus(self) -> Sequence[Gpu]:
        runner = self.runner
        gpus = self.backend.gpus() if runner.gpus else []
        if len(gpus) < runner.gpus:
            raise SetupError(
                f"runner {runner.name} needs {counted(runner.gpus, 'GPU')}, and the machine has {len(gpus)}"
            )
        return gpus


@dataclass(frozen=True)
class Finished:
    """`outputs` has the files that the job left. `error` is a failure that was not the job's doing."""

    ending: Ending
    log: str
    outputs: Path
    last_error: str | None = None
    error: str | None = None

    def failure(self, hides: bool = False) -> Observation:
        if self.error:
            return Observation("error", self.error, self.log)
        said = f": {self.last_error}" if self.last_error and not self.ending.limit else ""
        return Observation("failed", how_it_ended(self.ending) + said, self.log, hides)


@dataclass(frozen=True)
class PreparedSide:
    """`label` goes into the names of logs. `private` are the variables that only the team's own code gets.

    Each one, also a changed copy of another, starts from a clean view of the team's folders.
    """

    session: Session
    label: str
    words: str
    resolution: Resolution
    variables: Mapping[str, str]
    private: Mapping[str, str]
    projects: Sequence[Path]
    # The team's dependency files, as they are on this side.
    files: Mapping[Path, bytes] = field(default_factory=dict)
    # What was added to the side for the team's code, in words.
    notes: Sequence[str] = ()
    # Its jobs in the team's folder note which of these they run.
    traced: Statements = field(default_factory=dict)
    _workspace: Once[Workspace] = field(default_factory=Once, init=False, compare=False)

    def again(self) -> "PreparedSide":
        return replace(self, label=f"{self.label}-again", words=f"{self.words}, again", traced={})

    def workspace(self) -> Workspace:
        """Raises SetupError."""

        def execute(job: Job) -> tuple[str, Path]:
            done = self.execute(
                job, "installing your project" if job.installs else "setting up your folder", alone=False
            )
            if done.error or done.ending.code or done.ending.limit:
                raise SetupError(f"your folder cannot be set up: {done.failure().reason}")
            return done.log, done.outputs

        job = replace(self.job("view_setup", guest.VIEW_SETUP), timeout=INSTALL_TIMEOUT)
        return self._workspace.get(
            None,
            lambda: self.session.workspaces.new(
                self.projects, self.files, self.resolution.build_date, self.traced, job, execute
            ),
        )

    def used_workspace(self) -> Workspace | None:
        return self._workspace.known(None)

    def discard_workspace(self) -> None:
        if workspace := self.used_workspace():
            workspace.discard()
        self._workspace.forget(None)

    def job(self, name: str, script: Path, *args: str) -> Job:
        session = self.session
        variables = {
            **session.facts.env,
            **{name: os.environ[name] for name in ("CI", "USER", "LOGNAME") if name in os.environ},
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
        """For guest/in_view.py. It gets what the team's own code was granted."""
        job = self.job("in_view", guest.IN_VIEW, *args)
        return replace(job, folder=folder or Path.cwd(), network=self.session.settings.network)

    def execute(self, job: Job, subject: str, alone: bool = True) -> Finished:
        session, subject = self.session, self.masked(subject)
        stem = re.sub(r"[^A-Za-z0-9_.-]+", "-", subject).strip(".-")[:80]
        log_name = f"{LOGS}/{stem}-{next(session.log_numbers)}@{self.label}.log"
        outputs = session.scratch / Path(log_name).stem
        outputs.mkdir()
        path = session.folder / log_name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w+b", buffering=0) as log:
            try:
                workspace = self.workspace() if job.folder and not job.view else None
                job = replace(job, outputs=outputs, view=workspace.view if workspace else job.view)
                result = self._execute(job, subject, alone, log)
                if workspace:
                    workspace.check_packages()
            except (SetupError, OSError) as failure:
                note(log, self.masked(f"{failure}\n{getattr(failure, 'transcript', '')}"))
                return Finished(Ending(1), log_name, outputs, error=shortened(self.masked(str(failure)), 600))
        ending, evidence = result.ending, result.evidence
        error = "it was killed for memory" if ending.limit == "memory" else None
        if evidence.full_disk and ending.code:
            error = f"the disk is full: {evidence.full_disk}"
        return Finished(ending, log_name, outputs, evidence.last_error, error)

    def project_options(self) -> list[str]:
        """Those that give `repro bisect` the team's projects."""
        folders = dict.fromkeys(filter(None, [*self.projects, self.session.workspaces.layout.service]))
        return [f"--project={shown(folder)}" for folder in folders]

    def environment(self) -> Environment:
        return self.session.backend.holding(self.resolution, self.resolution.pins)

    def installed_versions(self) -> dict[str, str]:
        """Return the version of each package, and Python's exact one. Nothing, if it cannot be built."""
        try:
            with self.environment().ready() as installed:
                return {**installed.packages, PYTHON: installed.python}
        except SetupError:
            return {}

    def providers(self) -> Mapping[str, set[str]]:
        """The packages that have each top module, under the names of their families. Only in a gate."""
        assert self.session.kept
        found: dict[str, set[str]] = {}
        for name, one in self.session.kept.interpreter(self.environment()).installed.items():
            for module in one.modules:
                found.setdefault(module, set()).add(self.session.facts.family(name).name)
        return found

    def requirements(self) -> Mapping[str, set[str]]:
        """Return what each package always needs, under the names of their families. Only in a gate."""
        assert self.session.kept
        family = self.session.facts.family
        return {
            family(name).name: {
                family(name_in(line)).name for line in package.requires if "extra" not in line
            }
            for name, package in self.session.kept.interpreter(self.environment()).installed.items()
        }

    def masked(self, text: str) -> str:
        return self.session.secrets.masked(text)

    def _execute(self, job: Job, subject: str, alone: bool, log: IO[bytes]) -> JobResult:
        session, subject, environment = self.session, f"{subject} on {self.words}", self.environment()
        claim = Claim(1, 2**30, session.runner.gpus, session.gpus(), alone)
        if job.view:
            session.secrets.add_public_words(self.resolution.versions)
            session.secrets_read.search_the_repository()
        if job.installs:
            session.secrets.add(secrets_among(for_a_build(os.environ)))

        def masked(output: str) -> str:
            if job.view:
                session.secrets_read.catch_up(job.view)
            return session.secrets.masked(output)

        with environment.ready():
            note(log, f"{subject}: Python {self.resolution.request.python.minor}")
            return session.jobs.run(environment, job, claim, log, subject, masked=masked)
