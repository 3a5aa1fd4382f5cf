"""Executing one cell's script in its ready environment, and judging what it did."""

from dataclasses import dataclass
from typing import IO

from harness import guest
from harness.activity import Activity
from harness.backends.base import Environment, Job
from harness.capacity import Capacity, Claim
from harness.facts import Facts
from harness.model import Cell, label
from harness.output import Evidence, examine
from harness.process.launch import Ending
from harness.text import gigabytes
from harness.verdict import MEMORY_HEADROOM, Finding, judge

GPU_PROBE_TIMEOUT = 300


@dataclass(frozen=True)
class Attempt:
    finding: Finding
    seconds: float


@dataclass(frozen=True)
class Executor:
    facts: Facts
    capacity: Capacity
    activity: Activity

    def attempt(self, cell: Cell, environment: Environment, log: IO[bytes], alone: bool = False) -> Attempt:
        case, variables = cell.case, {**self.facts.env, **cell.variant.env}
        claim = Claim(case.cpus, case.memory, cell.runner.gpus, alone)
        subject = label(cell.key) + (" again, alone, to confirm its time-out" if alone else "")
        with self.capacity.hold(claim), self.activity.doing("running", subject):
            if claim.devices:
                script = guest.PROBE.read_bytes()
                probe = Job(
                    "probe",
                    script,
                    GPU_PROBE_TIMEOUT,
                    self.capacity.memory,
                    ("gpu",),
                    variables,
                    claim.devices,
                )
                ending, evidence = _observe(environment, probe, log, ())
                if ending.code or ending.limit:
                    cause = (
                        f"the probe passed its {ending.limit} limit" if ending.limit else evidence.last_error
                    )
                    return Attempt(Finding("error", f"the GPU is not usable: {cause}"), 0)
            limit = MEMORY_HEADROOM * case.memory
            job = Job(
                case.name, case.script, case.timeout, limit, cell.variant.args, variables, claim.devices
            )
            ending, evidence = _observe(environment, job, log, case.signature.patterns)
        if ending.limit == "time" and claim.had_company:
            return self.attempt(cell, environment, log, alone=True)
        return Attempt(judge(case, ending, evidence), ending.seconds)


def note(log: IO[bytes], text: str) -> None:
    log.write(f"[repro] {text}\n".encode(errors="replace"))


def _observe(
    environment: Environment, job: Job, log: IO[bytes], patterns: tuple[str, ...]
) -> tuple[Ending, Evidence]:
    """Only what this job printed is evidence: not the harness's notes, and not an earlier repeat."""
    note(log, " ".join(["python", f"{job.name}.py", *job.args]))
    start = log.tell()

    def keep(chunk: bytes) -> None:
        log.write(chunk)
        log.flush()

    ending = environment.execute(job, keep)
    evidence = Evidence()
    if ending.code or ending.limit:
        log.seek(start)
        evidence = examine(log, patterns, job.script)
    how = f"stopped at its {ending.limit} limit" if ending.limit else f"exit status {ending.code}"
    log.write(b"\n")
    note(log, f"{how} after {ending.seconds:.1f} s; its processes held up to {gigabytes(ending.peak_memory)}")
    return ending, evidence
