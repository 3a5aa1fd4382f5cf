"""The one way in which a job runs, whether it is a case, a team's tests or the GPU check."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from typing import IO

from harness import guest
from harness.backends.base import IMPORT_RECORDER, Environment, Job
from harness.core.activity import Activity
from harness.core.errors import SetupError
from harness.core.evidence import Ending
from harness.core.text import digest, format_size
from harness.execution.forks import ForkTrial
from harness.execution.gpu_check import GpuChecks
from harness.execution.job_cache import KEPT_NOTE, JobCache
from harness.execution.job_log import KEPT_END, JobResult, LogSink, write_note
from harness.system.capacity import Capacity, Claim
from harness.system.launch import Sink
from harness.system.output import examine_output
from harness.system.secrecy import MaskingSink

HARNESS_VERSION = version("repro-matrix")


@dataclass(frozen=True)
class JobRunner:
    """Runs jobs within the machine's capacity, with the cache of results and the GPU check."""

    capacity: Capacity
    activity: Activity
    job_cache: JobCache | None = None

    def run(
        self,
        environment: Environment,
        job: Job,
        claim: Claim,
        log: IO[bytes],
        subject: str,
        patterns: Sequence[str] = (),
        masked: Callable[[str], str] | None = None,
        fork: ForkTrial | None = None,
    ) -> JobResult:
        """Wait until the machine has room for `claim`, and run the job.

        If the job fails, its output is searched for `patterns`. `masked` hides secrets in that output.
        With `fork`, it is first tried in a fork of a warm interpreter.
        """
        slot = None
        if self.job_cache and not claim.gpus:
            slot = self.job_cache.slot(environment, job)
        if slot and slot.cached:
            write_note(log, KEPT_NOTE)
            result = _execute_and_log(slot.cached.replay, job, log, patterns, masked)
            return replace(result, reused=True)
        execute: Callable[[Job, Sink], Ending] = environment.execute
        if fork and not claim.gpus:
            # A result that is kept has to note the modules that were loaded ahead too.
            inputs = {**job.inputs, IMPORT_RECORDER: guest.NOTING} if slot else job.inputs
            interpreter = fork.group.interpreter(replace(job, inputs=inputs), self.capacity, claim)
            if interpreter:
                execute = partial(fork.execute, interpreter, environment)
            else:
                fork.fell_back = f"no warm interpreter: {fork.group.refusal}"
        if slot:
            execute = partial(slot.fill, execute)
        with self.capacity.hold(claim), self.activity.doing("running", subject):
            job = replace(job, gpus=claim.devices)
            if job.gpus:
                checks = GpuChecks(
                    partial(_execute_and_log, execute, log=log, patterns=patterns, masked=masked), log
                )
                return checks.run(job)
            return _execute_and_log(execute, job, log, patterns, masked)


def job_key(
    script: str,
    name: object,
    environment: Environment,
    variables: Mapping[str, str],
    hardware: object,
    backend: str,
) -> str:
    """Return a key that is equal for jobs with the same result. `name` has the limits that `script` lacks."""
    return digest(script, name, (environment.identity(), dict(variables), hardware, backend), HARNESS_VERSION)


def _execute_and_log(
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
    is_searched = bool(ending.code and not ending.limit)
    if is_searched:
        log.seek(printed.start)
        evidence = examine_output(log, patterns, job.script)
    else:
        log.seek(max(printed.start, printed.stop - KEPT_END))
        evidence = examine_output(log, (), job.script)
    if recorder.dropped and patterns and is_searched and evidence.match is None:
        raise SetupError(f"it printed {format_size(recorder.size)}, too much to search all for its signature")
    outcome = f"stopped at its {ending.limit} limit" if ending.limit else f"exit status {ending.code}"
    log.write(b"\n")
    write_note(
        log,
        f"{outcome} after {ending.seconds:.1f} s; its processes held up to {format_size(ending.peak_memory)}",
    )
    return JobResult(ending, evidence, printed)
