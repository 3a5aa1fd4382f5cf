"""One side, as a place to execute the team's own things."""

import itertools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness import guest
from harness.backends.base import Installer, Job
from harness.core.activity import Activity
from harness.core.errors import SetupError
from harness.core.evidence import Ending
from harness.core.facts import Facts
from harness.core.model import Runner
from harness.core.text import counted, shortened
from harness.core.verdict import how_it_ended
from harness.execution.job_log import KEPT_END, Recorder, note
from harness.execution.placement import probe_gpu
from harness.formats.results import LOGS
from harness.probes.rules import Observation
from harness.probes.workspace import Workspace, Workspaces
from harness.resolve.pinning import Solution
from harness.system.capacity import Claim
from harness.system.gpus import Gpu
from harness.system.output import examine
from harness.system.secrecy import MaskingSink, Secrets
from harness.system.threads import Once

INSTALL_TIMEOUT = 3600


@dataclass(frozen=True)
class Session:
    """What all benches of one gate share. `folder` is --out, and `scratch` lasts as long as the gate."""

    backend: Installer
    facts: Facts
    runner: Runner
    activity: Activity
    folder: Path
    scratch: Path
    timeout: float
    network: bool
    workspaces: Workspaces
    secrets: Secrets
    turns: "itertools.count[int]" = field(default_factory=itertools.count)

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

    Each bench, also one that is a changed copy of another, starts from a clean view of the team's folders.
    """

    session: Session
    label: str
    words: str
    solution: Solution
    variables: Mapping[str, str]
    private: Mapping[str, str]
    projects: Sequence[Path]
    # The team's dependency files, as they are on this side.
    files: Mapping[Path, bytes] = field(default_factory=dict)
    _workspace: Once[Workspace] = field(default_factory=Once, init=False, compare=False)

    def again(self) -> "PreparedSide":
        return replace(self, label=f"{self.label}-again", words=f"{self.words}, again")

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
                self.projects, self.files, self.solution.complete, job, execute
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
            name, script.read_bytes(), session.timeout, session.backend.capacity.memory, args, variables
        )

    def job_in_folder(self, *args: str, folder: Path | None = None) -> Job:
        """For guest/in_view.py. It gets what the team's own code was granted."""
        job = self.job("in_view", guest.IN_VIEW, *args)
        return replace(job, folder=folder or Path.cwd(), network=self.session.network)

    def execute(self, job: Job, subject: str, alone: bool = True) -> Finished:
        session, subject = self.session, self.masked(subject)
        stem = re.sub(r"[^A-Za-z0-9_.-]+", "-", subject).strip(".-")[:80]
        log_name = f"{LOGS}/{stem}-{next(session.turns)}@{self.label}.log"
        outputs = session.scratch / Path(log_name).stem
        outputs.mkdir()
        path = session.folder / log_name
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            workspace = self.workspace() if job.folder and not job.view else None
            job = replace(job, outputs=outputs, view=workspace.view if workspace else job.view)
            done = self._execute(job, subject, alone, log_name)
            if workspace:
                workspace.check_packages()
        except (SetupError, OSError) as failure:
            with path.open("ab") as log:
                note(log, self.masked(f"{failure}\n{getattr(failure, 'transcript', '')}"))
            return Finished(Ending(1), log_name, outputs, error=shortened(self.masked(str(failure)), 600))
        return done

    def masked(self, text: str) -> str:
        return self.session.secrets.masked(text)

    def _execute(self, job: Job, subject: str, alone: bool, log_name: str) -> Finished:
        session, runner = self.session, self.session.runner
        assert job.outputs
        gpus = session.gpus()
        resolved = self.solution.resolved(runner)
        environment, claim = (
            session.backend.holding(resolved, resolved.pins),
            Claim(1, 2**30, runner.gpus, gpus, alone),
        )
        with (
            environment.ready(),
            session.backend.capacity.hold(claim),
            session.activity.doing("running", f"{subject} on {self.words}"),
            (session.folder / log_name).open("w+b", buffering=0) as log,
        ):
            job = replace(job, gpus=claim.devices)
            note(log, f"{subject} on {self.words}: Python {resolved.request.python.minor}")
            if job.gpus and (refusal := probe_gpu(environment, job, log)):
                raise SetupError(f"the GPU is not usable: {refusal}")
            recorder = Recorder(log)
            with MaskingSink(session.secrets, recorder.write) as sink:
                ending = environment.execute(job, sink.write)
            recorder.close()
            start = max(recorder.start, log.tell() - KEPT_END)
        with (session.folder / log_name).open("rb") as written:
            written.seek(start)
            evidence = examine(written, ())
        error = "it was killed for memory" if ending.limit == "memory" else None
        if evidence.full_disk and ending.code:
            error = f"the disk is full: {evidence.full_disk}"
        assert job.outputs
        return Finished(ending, log_name, job.outputs, evidence.last_error, error)
