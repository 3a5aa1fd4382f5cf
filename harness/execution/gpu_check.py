"""Making sure that each framework which a job uses computes on the job's GPU, and not on the CPU."""

import ast
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from harness import guest
from harness.backends.base import NOTING, Job
from harness.core.errors import SetupError
from harness.core.verdict import how_it_ended
from harness.execution.job_log import JobResult, note
from harness.guest.gpu_check import FRAMEWORKS, IMPORTED, STEP_MARK

# On a card that is newer than its kernels, TensorFlow first compiles them for up to half an hour.
CHECK_TIMEOUT = 45 * 60
CHECK_MEMORY = 8 * 2**30


class UnusableGpu(SetupError):
    """Raised when a job would fall back to the CPU, or may have."""


@dataclass(frozen=True)
class _Trial:
    """One run of the check: the steps that worked, and why the next one did not."""

    steps: tuple[str, ...]
    failure: str | None
    hit_a_limit: bool


@dataclass(frozen=True)
class GpuChecks:
    """Runs a job that has GPUs, with the checks around it. `execute` adds a job's output to `log`."""

    execute: Callable[[Job], JobResult]
    log: IO[bytes]

    def run(self, job: Job) -> JobResult:
        """Run the job, or raise UnusableGpu.

        A framework that the script imports outright is checked first. Any other is checked afterwards, if
        one of the job's processes has imported it.
        """
        trials = {framework: self._check(framework, job) for framework in _imported_outright(job.script)}
        result, imported = self._execute_and_note_imports(job)
        checked_late = [framework for framework in imported if framework not in trials]
        for framework in checked_late:
            trials[framework] = self._check(framework, job)
        if checked_late and result.ending.limit == "time" and job.self_contained:
            note(
                self.log,
                "It may have spent its time compiling kernels. Those are cached now, so it runs again.",
            )
            result, imported = self._execute_and_note_imports(job)

        for framework in imported:
            trial = trials.get(framework) or self._check(framework, job)
            if IMPORTED not in trial.steps:
                raise UnusableGpu(
                    f"it is not known whether {framework} used the GPU: the script imported it, "
                    f"and the GPU check cannot ({trial.failure})"
                )
        return result

    def _execute_and_note_imports(self, job: Job) -> tuple[JobResult, list[str]]:
        with tempfile.TemporaryDirectory(prefix="repro-") as scratch:
            outputs = job.outputs or Path(scratch)
            noting_job = replace(
                job,
                inputs={**job.inputs, NOTING: guest.NOTING_FRAMEWORKS},
                variables={**job.variables, "REPRO_FRAMEWORKS": " ".join(FRAMEWORKS)},
                outputs=outputs,
            )
            result = self.execute(noting_job)
            imported = []
            for framework in FRAMEWORKS:
                marker = outputs / f"imported-{framework}"
                if marker.exists():
                    marker.unlink()
                    imported.append(framework)
        return result, imported

    def _check(self, framework: str, job: Job) -> _Trial:
        """Raise UnusableGpu if the framework fails on the card at a step that works without it.

        A framework that fails anywhere may be the very bug that the job is there to show.
        """
        note(self.log, f"checking {framework} on the GPU")
        on_gpu = self._try(framework, "gpu", job)
        if on_gpu.failure is None:
            return on_gpu
        if not on_gpu.hit_a_limit:
            note(self.log, f"checking whether {framework} works without the GPU")
            on_cpu = self._try(framework, "cpu", job)
            if on_cpu.failure and on_cpu.steps == on_gpu.steps:
                note(
                    self.log,
                    f"{framework} fails at the same step without the GPU, so the GPU is not the cause",
                )
                return on_gpu
        raise UnusableGpu(f"the GPU is not usable: {on_gpu.failure}")

    def _try(self, framework: str, device: str, job: Job) -> _Trial:
        # With the job's own variables and cards, since either can hide a GPU.
        check = Job(
            "gpu_check",
            guest.GPU_CHECK.read_bytes(),
            CHECK_TIMEOUT,
            max(job.memory_limit, CHECK_MEMORY),
            (framework, device),
            job.variables,
            job.gpus,
            confined=job.confined,
        )
        result = self.execute(check)
        self.log.seek(result.printed.start)
        lines = self.log.read().decode(errors="replace").splitlines()
        steps = tuple(line.removeprefix(STEP_MARK) for line in lines if line.startswith(STEP_MARK))

        ending = result.ending
        if not ending.code and not ending.limit:
            return _Trial(steps, None, hit_a_limit=False)
        failure = f"the check of {framework} failed ({how_it_ended(ending)})"
        if result.evidence.last_error and not ending.limit:
            failure = result.evidence.last_error
        return _Trial(steps, failure, hit_a_limit=bool(ending.limit))


def _imported_outright(script: bytes) -> list[str]:
    """Return the frameworks that the script imports at its top level, under no condition."""
    try:
        statements = ast.parse(script).body
    except (SyntaxError, ValueError):
        # Its own Python may be a newer one. What it imports is then checked afterwards.
        return []
    modules = []
    for statement in statements:
        if isinstance(statement, ast.Import):
            modules += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.module:
            modules.append(statement.module)
    packages = {module.partition(".")[0] for module in modules}
    return [framework for framework in FRAMEWORKS if framework in packages]
