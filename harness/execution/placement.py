"""Placing one cell, executing its script there, and judging what it did."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO

from harness import guest
from harness.backends.base import Backend, Environment, Job
from harness.core.activity import Activity
from harness.core.errors import SetupError
from harness.core.evidence import Ending, Evidence
from harness.core.facts import Facts
from harness.core.model import Cell, label
from harness.core.text import counted, gigabytes
from harness.core.verdict import MEMORY_HEADROOM, Judgement, judge
from harness.execution.job_log import KEPT_END, Recorder, note
from harness.resolve.resolver import Skip
from harness.system.capacity import Capacity, Claim
from harness.system.gpus import Gpu
from harness.system.output import examine

# An old CUDA first compiles its kernels for a newer card, which takes minutes.
GPU_PROBE_TIMEOUT, GPU_PROBE_MEMORY = 900, 8 * 2**30


@dataclass(frozen=True)
class Attempt:
    finding: Judgement
    seconds: float
    gpus: tuple[Gpu, ...]


@dataclass(frozen=True)
class Placement:
    """A cell, its environment, and the GPUs that it may be given."""

    cell: Cell
    environment: Environment
    gpus: Sequence[Gpu]

    def job(self, facts: Facts, devices: tuple[Gpu, ...]) -> Job:
        case, variant = self.cell.case, self.cell.variant
        variables, limit = (
            {**facts.env, **dict(self.cell.stack.env), **variant.env},
            MEMORY_HEADROOM * case.memory,
        )
        return Job(case.name, case.script, case.timeout, limit, variant.args, variables, devices)


def place(cell: Cell, backend: Backend) -> Placement | Skip:
    wanted = cell.runner.gpus
    gpus = backend.gpus() if wanted else []
    if len(gpus) < wanted:
        lack = f"needs {counted(wanted, 'GPU')}, and the machine has {len(gpus) or 'none'}"
        if cell.runner.planned:
            raise SetupError(f"the planned runner {cell.runner.name} is absent: it {lack}")
        return Skip(lack)
    environment = backend.environment(cell)
    if isinstance(environment, Skip):
        return environment
    cuda = environment.cuda() if wanted else None
    too_new = [gpu for gpu in gpus if cuda and not cuda.drives(gpu.compute_capability)]
    if cuda and len(gpus) - len(too_new) < wanted:
        card = f"{too_new[0].name} (compute capability {too_new[0].compute_capability})"
        return Skip(f"needs CUDA {cuda.version}, which is too old for {card}")
    return Placement(cell, environment, [gpu for gpu in gpus if gpu not in too_new])


@dataclass(frozen=True)
class Executor:
    facts: Facts
    capacity: Capacity
    activity: Activity

    def attempt(self, placement: Placement, log: IO[bytes], alone: bool = False) -> Attempt:
        cell, environment, case = placement.cell, placement.environment, placement.cell.case
        claim = Claim(case.cpus, case.memory, cell.runner.gpus, placement.gpus, alone)
        subject = label(cell.key) + (" again, alone, to confirm its time-out" if alone else "")
        with self.capacity.hold(claim), self.activity.doing("running", subject):
            job = placement.job(self.facts, claim.devices)
            if job.gpus and (refusal := probe_gpu(environment, job, log)):
                return Attempt(Judgement("error", f"the GPU is not usable: {refusal}"), 0, job.gpus)
            ending, evidence = _observe(environment, job, log, case.signature.patterns)
        if ending.limit == "time" and claim.had_company:
            return self.attempt(placement, log, alone=True)
        return Attempt(judge(case, ending, evidence), ending.seconds, job.gpus)


def probe_gpu(environment: Environment, job: Job, log: IO[bytes]) -> str | None:
    """With the job's own variables and devices, since either can hide a GPU."""
    limit = max(job.memory_limit, GPU_PROBE_MEMORY)
    probe = Job(
        "probe", guest.INSPECTION.read_bytes(), GPU_PROBE_TIMEOUT, limit, ("gpu",), job.variables, job.gpus
    )
    ending, evidence = _observe(environment, probe, log, ())
    if ending.limit:
        return f"the probe passed its {ending.limit} limit"
    return (evidence.last_error or f"the probe ended with status {ending.code}") if ending.code else None


def _observe(
    environment: Environment, job: Job, log: IO[bytes], patterns: tuple[str, ...]
) -> tuple[Ending, Evidence]:
    """Only what this job printed is evidence: not the harness's notes, and not an earlier repeat."""
    note(log, " ".join(["python", f"{job.name}.py", *job.args]))
    recorder = Recorder(log)
    ending = environment.execute(job, recorder.write)
    recorder.close()
    evidence = Evidence()
    if ending.code or ending.limit:
        # A limit outranks any match, so only the end is of interest.
        log.seek(max(recorder.start, log.tell() - KEPT_END) if ending.limit else recorder.start)
        evidence = examine(log, () if ending.limit else patterns, job.script)
        if recorder.dropped and patterns and not ending.limit and evidence.match is None:
            raise SetupError(
                f"it printed {gigabytes(recorder.size)}, too much to search all for its signature"
            )
    how = f"stopped at its {ending.limit} limit" if ending.limit else f"exit status {ending.code}"
    log.write(b"\n")
    note(log, f"{how} after {ending.seconds:.1f} s; its processes held up to {gigabytes(ending.peak_memory)}")
    return ending, evidence
