"""Executing a job on this machine, as isolated as the system allows."""

import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from harness import guest
from harness.backends.base import (
    FOLDERS,
    SHELL,
    Job,
    Opening,
    WarmInterpreter,
    job_variables,
    kernel_cache_name,
    kernel_cache_variables,
)
from harness.backends.guest_bytecode import copy_folder
from harness.backends.user_tools import hide_system_python_tools, tool_folders
from harness.core.activity import Activity
from harness.core.errors import SetupError
from harness.core.evidence import Ending
from harness.guest.in_view import VIEW_VARIABLE
from harness.guest.warm_start import SUPERVISOR_NAME
from harness.system import fork_server
from harness.system.confinement import Confinement, isolation_refusal
from harness.system.gpus import Gpu, find_gpus, load_unified_memory_module
from harness.system.launch import Command, Sink, launch
from harness.system.library_path import without_cuda
from harness.system.threads import Once
from harness.system.view import View
from harness.system.warm_process import WarmProcess, warm_process

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Ray's sockets fit only below a temporary folder whose path is at most this long.
LONGEST_TMPDIR = 43


@dataclass(frozen=True)
class HostEnvironment:
    """An environment on this machine. `kernels` holds its kernel cache for each kind of card."""

    python: Path
    variables: Mapping[str, str]
    kernels: Path
    read_only: Sequence[Path] = ()
    # What even a confined job may write to.
    writable: Sequence[Path] = ()
    # The folder of a CUDA that was installed for it.
    cuda: Path | None = None
    # If its CUDA is pinned, the folders of the libraries in its wheels. They replace this machine's.
    pinned_cuda: Sequence[Path] | None = None


class Host:
    """This machine, as the `local` and `current` backends run jobs on it."""

    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._isolates: Once[bool] = Once()
        self._gpus: Once[list[Gpu]] = Once()
        self._confinements: Once[Confinement] = Once()

    def gpus(self) -> Sequence[Gpu]:
        return self._gpus.get(None, _usable_gpus)

    def isolates(self) -> bool:
        return self._isolates.get(None, self._can_isolate)

    def view(self, folder: Path, roots: Sequence[Path], left_out: Collection[Path]) -> View:
        return self._confinement().view(folder, roots, left_out)

    def execute(self, environment: HostEnvironment, job: Job, sink: Sink) -> Ending:
        with self._command(environment, job) as command:
            return launch(command, sink)

    @contextmanager
    def warm(self, environment: HostEnvironment, job: Job, opening: Opening) -> Iterator[WarmInterpreter]:
        starter = replace(
            job,
            name=guest.WARM_START.stem,
            script=guest.WARM_START.read_bytes(),
            args=tuple(opening.statements()),
            inputs={**job.inputs, SUPERVISOR_NAME: fork_server.SCRIPT},
            outputs=None,
        )
        with (
            self._command(environment, starter) as command,
            warm_process(command, command.folder.parent) as process,
        ):
            yield WarmInterpreter(partial(_execute_in_fork, process, environment.python), process.memory)

    def shell(self, environment: HostEnvironment, job: Job) -> int:
        with self._command(environment, job) as command:
            ending = launch(replace(command, arguments=SHELL, interactive=True), sys.stderr.buffer.write)
        if ending.code < 0:
            # A shell reports a death by signal N as 128 + N.
            return 128 - ending.code
        return ending.code

    @contextmanager
    def _command(self, environment: HostEnvironment, job: Job) -> Iterator[Command]:
        """Set up the job's folders and give its command. Afterwards, collect its outputs."""
        isolate = self.isolates()
        with scratch_folder() as folder:
            scratch = Path(folder)
            script = _write_job_files(job, scratch, environment.python)
            variables = {**environment.variables, **_search_paths(environment, job, scratch)}
            if job.view:
                variables[VIEW_VARIABLE] = str(job.view.folder)
            caches = []
            if job.gpus:
                kernels = environment.kernels / kernel_cache_name(job.gpus)
                kernels.mkdir(parents=True, exist_ok=True)
                caches.append(kernels)
                variables |= kernel_cache_variables(str(kernels))
            variables |= job_variables(job, folder, [gpu.id for gpu in job.gpus])
            command = Command(
                [str(environment.python), str(script), *job.args],
                job.folder or scratch / "work",
                variables,
                isolate=isolate,
                read_only=environment.read_only,
                timeout=job.timeout,
                memory_limit=job.memory_limit,
                network=job.network,
                caches=caches,
            )
            if job.view or job.confined:
                writable = [scratch, *environment.writable, *caches]
                command = self._confinement().confine(command, writable, job.view)
            yield command
            if job.outputs:
                _copy_files(scratch / "out", job.outputs)

    def _confinement(self) -> Confinement:
        return self._confinements.get(None, lambda: Confinement(isolates=self.isolates()))

    def _can_isolate(self) -> bool:
        refusal = isolation_refusal()
        if refusal and os.environ.get("REPRO_REQUIRE_ISOLATION", "0") not in ("", "0"):
            raise SetupError(f"this system refuses isolation ({refusal}), and REPRO_REQUIRE_ISOLATION is set")
        if refusal:
            self._activity.notice(
                f"This system refuses isolation ({refusal}). Scripts can reach the network; "
                "their processes are still ended. `repro doctor` says how to allow it."
            )
        return not refusal


def _execute_in_fork(process: WarmProcess, python: Path, job: Job, sink: Sink) -> Ending:
    with scratch_folder() as folder:
        scratch = Path(folder)
        script = _write_job_files(job, scratch, python)
        # The job starts with whatever its imports have written, such as ~/.keras.
        for name in ("work", "home", "tmp", "out"):
            shutil.copytree(process.folder / name, scratch / name, symlinks=True, dirs_exist_ok=True)
        arguments = [str(process.folder / script.relative_to(scratch)), *job.args]
        command = Command(
            arguments, scratch, {}, isolate=True, timeout=job.timeout, memory_limit=job.memory_limit
        )
        ending = process.run(command, sink)
        if job.outputs:
            _copy_files(scratch / "out", job.outputs)
        return ending


def _write_job_files(job: Job, scratch: Path, python: Path) -> Path:
    """Make the job's folders, copy its script and its inputs into them, and return the script's path."""
    for name in FOLDERS:
        (scratch / name).mkdir()
    # It runs a copy, so that the script can neither import its neighbours nor change in mid-run.
    script = scratch / "script" / f"{job.name}.py"
    script.write_bytes(job.script)
    for name, source in job.inputs.items():
        copy = scratch / "in" / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(source, bytes):
            copy.write_bytes(source)
        elif source.is_dir():
            copy_folder(source, copy, python)
        else:
            shutil.copyfile(source, copy)
    return script


def _copy_files(source: Path, destination: Path) -> None:
    for file in source.glob("*"):
        if file.is_file():
            shutil.copyfile(file, destination / file.name)


def _usable_gpus() -> list[Gpu]:
    gpus = find_gpus()
    if gpus:
        load_unified_memory_module()
    return gpus


def _search_paths(environment: HostEnvironment, job: Job, scratch: Path) -> dict[str, str]:
    """Return the variables that say where a job finds programs and shared libraries."""
    # XLA takes a ptxas on PATH before any other.
    programs = [str(environment.cuda / "bin")] if environment.cuda else []
    if job.view:
        programs.append(hide_system_python_tools(scratch / "absent"))
        programs += tool_folders(f"{os.environ.get('PATH', '')}:{SYSTEM_PATH}", scratch / "tools")
    else:
        programs = [str(environment.python.parent), *programs, SYSTEM_PATH]
    variables = {"PATH": ":".join(programs)}

    # Some Pythons and GPU drivers are found only through this machine's library path.
    machines_libraries = os.environ.get("LD_LIBRARY_PATH", "")
    if job.gpus and machines_libraries and environment.pinned_cuda is not None:
        # A package such as ONNX Runtime finds CUDA only on this path.
        other_libraries = without_cuda(machines_libraries, scratch / "libraries")
        machines_libraries = ":".join(filter(None, [*map(str, environment.pinned_cuda), other_libraries]))
    libraries = ":".join(filter(None, [environment.variables.get("LD_LIBRARY_PATH"), machines_libraries]))
    if libraries:
        variables["LD_LIBRARY_PATH"] = libraries
    return variables


def scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    """Return a temporary folder whose path is short, and has no space to end a script's first line."""
    usual_parent = os.fsencode(tempfile.gettempdir())
    fits = len(usual_parent) + len("/repro-12345678/tmp") <= LONGEST_TMPDIR and b" " not in usual_parent
    parent = None
    if not fits and os.access("/tmp", os.W_OK):
        parent = "/tmp"
    return tempfile.TemporaryDirectory(prefix="repro-", dir=parent, ignore_cleanup_errors=True)
