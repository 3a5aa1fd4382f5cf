"""The one way in which a job runs, whether it is a case, a team's tests or the GPU check."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from typing import IO

from harness.backends.base import Environment, Job
from harness.core.activity import Activity
from harness.core.errors import SetupError
from harness.core.evidence import Ending
from harness.core.text import digest, gigabytes
from harness.execution.gpu_check import GpuChecks
from harness.execution.job_cache import KeptJobs
from harness.execution.job_log import KEPT_END, JobResult, LogSink, note
from harness.system.capacity import Capacity, Claim
from harness.system.launch import Sink
from harness.system.output import examine
from harness.system.secrecy import MaskingSink

HARNESS_VERSION = version("repro-matrix")


@dataclass(frozen=True)
class JobRunner:
    capacity: Capacity
    activity: Activity
    kept: KeptJobs | None = None

    def run(
        self,
        environment: Environment,
        job: Job,
        claim: Claim,
        log: IO[bytes],
        subject: str,
        patterns: Sequence[str] = (),
        masked: Callable[[str], str] | None = None,
    ) -> JobResult:
        """Waits until the machine has room for `claim`. The output is searched for `patterns` if it fails."""
        slot = self.kept.slot(environment, job) if self.kept and not claim.gpus else None
        if slot and slot.found:
            note(log, "This is kept from an earlier gate. --fresh runs it again.")
            return replace(_execute(slot.found.replay, job, log, patterns, masked), reused=True)
        execute = partial(slot.fill, environment.execute) if slot else environment.execute
        with self.capacity.hold(claim), self.activity.doing("running", subject):
            job = replace(job, gpus=claim.devices)
            if job.gpus:
                checks = GpuChecks(partial(_execute, execute, log=log, patterns=patterns, masked=masked), log)
                return checks.run(job)
            return _execute(execute, job, log, patterns, masked)


def job_key(
    script: str,
    name: object,
    environment: Environment,
    variables: Mapping[str, str],
    hardware: object,
    backend: str,
) -> str:
    """Equal for jobs that give the same result. `name` has the limits that are not in `script`."""
    return digest(script, name, (environment.identity(), dict(variables), hardware, backend), HARNESS_VERSION)


def _execute(
    execute: Callable[[Job, Sink], Ending],
    job: Job,
    log: IO[bytes],
    patterns: Sequence[str] = (),
    masked: Callable[[str], str] | None = None,
) -> JobResult:
    with LogSink(log) as recorder, ExitStack() as masking:
        sink = masking.enter_context(MaskingSink(masked, recorder.write)) if masked else recorder
        ending = execute(job, sink.write)
    printed = range(recorder.start, log.tell())
    # A success or a limit outranks any match, so only the end is of interest.
    searched = bool(ending.code and not ending.limit)
    log.seek(printed.start if searched else max(printed.start, printed.stop - KEPT_END))
    evidence = examine(log, patterns if searched else (), job.script)
    if recorder.dropped and patterns and searched and evidence.match is None:
        raise SetupError(f"it printed {gigabytes(recorder.size)}, too much to search all for its signature")
    how = f"stopped at its {ending.limit} limit" if ending.limit else f"exit status {ending.code}"
    log.write(b"\n")
    note(log, f"{how} after {ending.seconds:.1f} s; its processes held up to {gigabytes(ending.peak_memory)}")
    return JobResult(ending, evidence, printed)
