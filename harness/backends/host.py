"""Executing a job on this machine, as isolated as the system allows."""

import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from harness.backends.base import (
    FOLDERS,
    SHELL,
    Job,
    job_variables,
    kernel_cache_name,
    kernel_cache_variables,
)
from harness.backends.user_tools import tool_folders, without_pythons_own
from harness.core.activity import Activity
from harness.core.errors import SetupError
from harness.core.evidence import Ending
from harness.guest.in_view import VIEW
from harness.system.confinement import Confinement, isolation_refusal
from harness.system.gpus import Gpu, find_gpus, load_unified_memory_module
from harness.system.launch import Command, Sink, launch
from harness.system.library_path import without_cuda
from harness.system.threads import Once
from harness.system.view import View

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Ray's sockets fit only below a temporary folder whose path is at most this long.
LONGEST_TMPDIR = 43


@dataclass(frozen=True)
class Place:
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

    def execute(self, place: Place, job: Job, sink: Sink) -> Ending:
        with self._command(place, job) as command:
            return launch(command, sink)

    def shell(self, place: Place, job: Job) -> int:
        with self._command(place, job) as command:
            ending = launch(replace(command, arguments=SHELL, interactive=True), sys.stderr.buffer.write)
        return ending.code if ending.code >= 0 else 128 - ending.code

    @contextmanager
    def _command(self, place: Place, job: Job) -> Iterator[Command]:
        isolate = self.isolates()
        with scratch_folder() as scratch:
            for name in FOLDERS:
                Path(scratch, name).mkdir()
            # A copy, so that the script can neither import its neighbours nor change in mid-run.
            script = Path(scratch, "script", f"{job.name}.py")
            script.write_bytes(job.script)
            for name, source in job.inputs.items():
                if isinstance(source, bytes):
                    Path(scratch, "in", name).write_bytes(source)
                else:
                    (shutil.copytree if source.is_dir() else shutil.copyfile)(
                        source, Path(scratch, "in", name)
                    )
            variables = {**place.variables, **_search_paths(place, job, Path(scratch))}
            if job.view:
                variables[VIEW] = str(job.view.folder)
            caches = []
            if job.gpus:
                kernels = place.kernels / kernel_cache_name(job.gpus)
                kernels.mkdir(parents=True, exist_ok=True)
                caches.append(kernels)
                variables |= kernel_cache_variables(str(kernels))
            variables |= job_variables(job, scratch, [gpu.id for gpu in job.gpus])
            arguments, work = [str(place.python), str(script), *job.args], job.folder or Path(scratch, "work")
            limits = (job.timeout, job.memory_limit)
            command = Command(
                arguments,
                work,
                variables,
                isolate,
                place.read_only,
                *limits,
                network=job.network,
                caches=caches,
            )
            if job.view or job.confined:
                command = self._confinement().applied(
                    command, [Path(scratch), *place.writable, *caches], job.view
                )
            yield command
            for file in Path(scratch, "out").glob("*") if job.outputs else ():
                if job.outputs and file.is_file():
                    shutil.copyfile(file, job.outputs / file.name)

    def _confinement(self) -> Confinement:
        return self._confinements.get(None, lambda: Confinement(self.isolates()))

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


def _usable_gpus() -> list[Gpu]:
    gpus = find_gpus()
    if gpus:
        load_unified_memory_module()
    return gpus


def _search_paths(place: Place, job: Job, scratch: Path) -> dict[str, str]:
    """Return the variables that say where a job finds programs and shared libraries."""
    # XLA takes a ptxas on PATH before any other.
    programs = [str(place.cuda / "bin")] if place.cuda else []
    if job.view:
        programs.append(without_pythons_own(scratch / "absent"))
        programs += tool_folders(f"{os.environ.get('PATH', '')}:{SYSTEM_PATH}", scratch / "tools")
    else:
        programs = [str(place.python.parent), *programs, SYSTEM_PATH]
    variables = {"PATH": ":".join(programs)}

    # Some Pythons and GPU drivers are found only through this machine's library path.
    machines_libraries = os.environ.get("LD_LIBRARY_PATH", "")
    if job.gpus and machines_libraries and place.pinned_cuda is not None:
        # A package such as ONNX Runtime finds CUDA only on this path.
        others = without_cuda(machines_libraries, scratch / "libraries")
        machines_libraries = ":".join(filter(None, [*map(str, place.pinned_cuda), others]))
    libraries = ":".join(filter(None, [place.variables.get("LD_LIBRARY_PATH"), machines_libraries]))
    if libraries:
        variables["LD_LIBRARY_PATH"] = libraries
    return variables


def scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    """Its path is short, and has no space to end a script's first line."""
    usual = os.fsencode(tempfile.gettempdir())
    fits = len(usual) + len("/repro-12345678/tmp") <= LONGEST_TMPDIR and b" " not in usual
    parent = None if fits or not os.access("/tmp", os.W_OK) else "/tmp"
    return tempfile.TemporaryDirectory(prefix="repro-", dir=parent, ignore_cleanup_errors=True)
