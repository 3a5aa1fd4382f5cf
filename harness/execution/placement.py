"""One cell in its environment: which GPUs it may get, its job, and what its script did."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import IO

from harness.backends.base import Backend, Environment, Job
from harness.core.errors import SetupError
from harness.core.evidence import Ending, Evidence
from harness.core.facts import Facts
from harness.core.model import Cell, Skip, cell_label
from harness.core.stack_names import stack_versions
from harness.core.text import counted
from harness.core.verdict import MEMORY_HEADROOM, Expected, Judgement, judge
from harness.execution.forks import ForkGroup, ForkTrial
from harness.execution.gpu_check import FailedGpuCheck, UnusableGpu
from harness.execution.job_log import write_note
from harness.execution.jobs import JobRunner
from harness.execution.memory import why_stopped_early, why_too_large
from harness.system.capacity import Claim
from harness.system.gpus import Gpu


@dataclass(frozen=True)
class Attempt:
    """The outcome of one run of a cell's script."""

    judgement: Judgement
    seconds: float
    gpus: tuple[Gpu, ...]
    reused: bool = False
    failed_gpu_check: bool = False
    passed_on_gpu: tuple[str, ...] = ()
    # The modules that were imported before it was forked. A new interpreter has none.
    loaded_ahead: tuple[str, ...] = ()


@dataclass(frozen=True)
class Placement:
    """A cell, its environment, and the GPUs that it may be given."""

    cell: Cell
    environment: Environment
    gpus: Sequence[Gpu]
    # The memory within which a plan's scripts have to stay, all together.
    room: int | None = None

    def job(self, facts: Facts, devices: tuple[Gpu, ...]) -> Job:
        """Return the cell's job, to run on these GPUs."""
        cell = self.cell
        return Job(
            cell.case.name,
            cell.case.script,
            cell.timeout,
            MEMORY_HEADROOM * cell.memory,
            cell.variant.args,
            {**facts.env, **dict(cell.stack.env), **cell.variant.env},
            devices,
            self_contained=True,
        )

    def may_be_forked(self) -> bool:
        """Return whether a fork could give the verdict, which rules out a hang, a crash or full memory."""
        signature = self.cell.case.signature
        return not (
            self.cell.runner.gpus or signature.timeout or signature.out_of_memory or signature.signals
        )

    def fork_trial(self, group: ForkGroup, expected: Expected) -> ForkTrial:
        """Return a try in a fork, whose result stands only if it has the expected outcome."""

        def is_expected(ending: Ending, evidence: Evidence) -> bool:
            return judge(self.cell, ending, evidence).outcome == expected

        return ForkTrial(group, self.cell.case.signature.patterns, is_expected)

    def attempt(
        self,
        jobs: JobRunner,
        facts: Facts,
        log: IO[bytes],
        *,
        alone: bool = False,
        fork: ForkTrial | None = None,
    ) -> Attempt:
        """Run the cell's script and judge it.

        A script that timed out beside other jobs is tried again alone, since they may have slowed it.
        """
        cell = self.cell
        case = cell.case
        job = self.job(facts, ())
        claim = Claim(case.cpus, cell.memory, cell.runner.gpus, among=self.gpus, alone=alone)
        subject = _describe(cell)
        if alone:
            subject += " again, alone, to confirm its time-out"
        own_limit = job.memory_limit
        if self.room is not None:
            job = replace(job, memory_limit=min(own_limit, self.room))
            claim.memory = int(job.memory_limit)
        write_note(log, " ".join(["python", f"{job.name}.py", *job.args]))
        try:
            result = jobs.run(self.environment, job, claim, log, subject, case.signature.patterns, fork=fork)
        except UnusableGpu as refusal:
            failed_check = isinstance(refusal, FailedGpuCheck)
            return Attempt(Judgement("error", str(refusal)), 0, claim.devices, failed_gpu_check=failed_check)
        if result.ending.limit == "time" and claim.had_company:
            return self.attempt(jobs, facts, log, alone=True)
        judgement = judge(cell, result.ending, result.evidence)
        if result.ending.limit == "memory" and job.memory_limit < own_limit:
            judgement = Judgement("error", why_stopped_early(cell, job.memory_limit))
        return Attempt(
            judgement,
            result.ending.seconds,
            claim.devices,
            result.reused,
            passed_on_gpu=result.passed_on_gpu,
            loaded_ahead=result.ending.loaded_ahead,
        )


def _describe(cell: Cell) -> str:
    versions = ", ".join(stack_versions(cell.stack))
    stack = f"{cell.stack.group} ({versions})" if versions else cell.stack.name
    return cell_label((cell.case.name, cell.variant.name, stack, cell.runner.name))


def place_cell(cell: Cell, backend: Backend) -> Placement | Skip:
    """Find the cell's environment and GPUs, or why it is skipped.

    Raise SetupError if a planned runner lacks the GPUs or the memory for it.
    """
    gpus_needed = cell.runner.gpus
    gpus = backend.gpus() if gpus_needed else []
    if len(gpus) < gpus_needed:
        shortage = f"needs {counted(gpus_needed, 'GPU')}, and the machine has {len(gpus) or 'none'}"
        if cell.runner.planned:
            raise SetupError(f"the planned runner {cell.runner.name} is absent: it {shortage}")
        return Skip(shortage)
    environment = backend.environment(cell)
    if isinstance(environment, Skip):
        return environment
    room = None
    if cell.runner.planned:
        room = backend.capacity.memory
        if reason := why_too_large(cell, room):
            raise SetupError(reason)
    cuda = environment.cuda() if gpus_needed else None
    too_new = [gpu for gpu in gpus if cuda and not cuda.supports_card(gpu.compute_capability)]
    usable = [gpu for gpu in gpus if gpu not in too_new]
    if cuda and len(usable) < gpus_needed:
        card = f"{too_new[0].name} (compute capability {too_new[0].compute_capability})"
        return Skip(f"needs CUDA {cuda.version}, which is too old for {card}")
    return Placement(cell, environment, usable, room)
