"""Making sure that each framework which a job uses computes on the job's GPU, and not on the CPU."""

import ast
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from harness import guest
from harness.backends.base import IMPORT_RECORDER, Job
from harness.core.errors import SetupError
from harness.core.verdict import how_it_ended
from harness.execution.job_log import KEPT_END, JobResult, write_note
from harness.guest.gpu_check import FRAMEWORKS, MULTIPLIED, STEP_MARK

# On a card that is newer than its kernels, TensorFlow first compiles them for up to half an hour.
CHECK_TIMEOUT = 45 * 60
CHECK_MEMORY = 8 * 2**30


class UnusableGpu(SetupError):
    """Raised when a job would fall back to the CPU, or may have."""


class FailedGpuCheck(UnusableGpu):
    """Raised when the check itself shows that a framework cannot use the card."""


@dataclass(frozen=True)
class _CheckRun:
    """One run of the check: the steps that worked, and why the next one did not."""

    steps: tuple[str, ...]
    failure: str | None
    hit_a_limit: bool


@dataclass(frozen=True)
class _JobRun:
    """One run of the job: the frameworks that it imported, and those of them from which it hid the card."""

    result: JobResult
    imported: list[str]
    hidden_from: list[str]


@dataclass(frozen=True)
class GpuChecks:
    """Runs a job that has GPUs, with the checks around it. `execute` adds a job's output to `log`."""

    execute: Callable[[Job], JobResult]
    log: IO[bytes]

    def run(self, job: Job) -> JobResult:
        """Run the job, or raise UnusableGpu. A refused job leaves no outputs to be taken for results."""
        try:
            return self._run_between_checks(job)
        except UnusableGpu:
            if job.outputs:
                for file in job.outputs.iterdir():
                    file.unlink()
            raise

    def _run_between_checks(self, job: Job) -> JobResult:
        """Check first the frameworks that the script imports outright, and afterwards the others."""
        check_runs = {framework: self._check(framework, job) for framework in _imported_outright(job.script)}
        run = self._execute_and_note_imports(job)
        used = list(run.imported)
        if job.self_contained:
            used += _imported_anywhere(job.script)
        checked_late = [framework for framework in dict.fromkeys(used) if framework not in check_runs]
        for framework in checked_late:
            check_runs[framework] = self._check(framework, job)
        if checked_late and run.result.ending.limit == "time" and job.self_contained:
            write_note(
                self.log, "It may have spent its time compiling kernels. With those cached, it runs again."
            )
            run = self._execute_and_note_imports(job)

        for framework in run.imported:
            if framework not in check_runs:
                check_runs[framework] = self._check(framework, job)
            self._refuse_if_in_doubt(framework, check_runs[framework], run)
        passed = [
            name
            for name, check_run in check_runs.items()
            if MULTIPLIED in check_run.steps and not check_run.failure
        ]
        return replace(run.result, passed_on_gpu=tuple(passed))

    def _refuse_if_in_doubt(self, framework: str, check_run: _CheckRun, run: _JobRun) -> None:
        """Raise UnusableGpu unless the job's own use of a framework can only have been on the card."""
        if MULTIPLIED in check_run.steps:
            if framework in run.hidden_from:
                raise UnusableGpu(
                    f"{framework} computed on the CPU: the script or a package that it imports "
                    "hid the card with CUDA_VISIBLE_DEVICES"
                )
        elif check_run.failure and not self._failed_with(check_run.failure, run.result):
            raise UnusableGpu(
                f"it is not known whether {framework} used the GPU: the script got further with it "
                f"than the GPU check ({check_run.failure})"
            )

    def _failed_with(self, error: str, result: JobResult) -> bool:
        # A long error was shortened.
        return bool(result.ending.code) and error[:80] in self._printed(result)

    def _execute_and_note_imports(self, job: Job) -> _JobRun:
        with tempfile.TemporaryDirectory(prefix="repro-") as scratch:
            outputs = job.outputs or Path(scratch)
            inputs = {**job.inputs, IMPORT_RECORDER: guest.NOTING_FRAMEWORKS}
            inputs["frameworks"] = " ".join(FRAMEWORKS).encode()
            result = self.execute(replace(job, inputs=inputs, outputs=outputs))
            imported = []
            hidden_from = []
            for framework in FRAMEWORKS:
                importers = _take_processes(outputs, f"gpu-imported-{framework}-")
                without_card = _take_processes(outputs, f"gpu-hidden-{framework}-")
                if importers:
                    imported.append(framework)
                    # It is usual to hide the card from some workers.
                    if importers <= without_card:
                        hidden_from.append(framework)
        return _JobRun(result, imported, hidden_from)

    def _check(self, framework: str, job: Job) -> _CheckRun:
        """Check a framework. Raise FailedGpuCheck if it fails on the card at a step that works without it.

        A framework that fails anywhere may be the very bug that the job is there to show.
        """
        write_note(self.log, f"checking {framework} on the GPU")
        on_gpu = self._run_check(framework, "gpu", job)
        if on_gpu.failure is None:
            return on_gpu
        if not on_gpu.hit_a_limit:
            write_note(self.log, f"checking whether {framework} works without the GPU")
            on_cpu = self._run_check(framework, "cpu", job)
            if on_cpu.failure and on_cpu.steps == on_gpu.steps:
                write_note(
                    self.log, f"{framework} fails at the same step without the GPU, so that is not the cause"
                )
                return on_gpu
        raise FailedGpuCheck(f"the GPU is not usable: {on_gpu.failure}")

    def _run_check(self, framework: str, device: str, job: Job) -> _CheckRun:
        # The check gets the job's own variables and cards, since either can hide a GPU.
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
        lines = self._printed(result).splitlines()
        steps = tuple(line.removeprefix(STEP_MARK) for line in lines if line.startswith(STEP_MARK))

        ending = result.ending
        if not ending.code and not ending.limit:
            return _CheckRun(steps, None, hit_a_limit=False)
        failure = f"the check of {framework} failed ({how_it_ended(ending)})"
        if result.evidence.last_error and not ending.limit:
            failure = result.evidence.last_error
        return _CheckRun(steps, failure, hit_a_limit=bool(ending.limit))

    def _printed(self, result: JobResult) -> str:
        """Return the end of what a job printed, and leave the log ready for more."""
        end_of_log = self.log.tell()
        start = max(result.printed.start, result.printed.stop - KEPT_END)
        self.log.seek(start)
        printed = self.log.read(result.printed.stop - start)
        self.log.seek(end_of_log)
        return printed.decode(errors="replace")


def _take_processes(outputs: Path, prefix: str) -> set[str]:
    """Remove the notes whose names start so, and return the ids of the processes that left them."""
    notes = list(outputs.glob(f"{prefix}*"))
    for path in notes:
        path.unlink()
    return {path.name.removeprefix(prefix) for path in notes}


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


def _imported_anywhere(script: bytes) -> list[str]:
    """Return the frameworks of which the script's text has an import, also in a string for another Python.

    A worker that is given a PYTHONPATH of its own notes none of its imports.
    """
    imports = re.findall(r"\bimport (\w+)|\bfrom (\w+)[\w.]* import\b", script.decode(errors="replace"))
    packages = {imported or imported_from for imported, imported_from in imports}
    return [framework for framework in FRAMEWORKS if framework in packages]
