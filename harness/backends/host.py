"""Executing a job on this machine, as isolated as the system allows."""

import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from harness.backends.base import FOLDERS, SHELL, Job, job_variables
from harness.backends.user_tools import tool_folders, without_pythons_own
from harness.core.activity import Activity
from harness.core.errors import SetupError
from harness.core.evidence import Ending
from harness.guest.in_view import VIEW
from harness.system.confinement import Confinement, isolation_refusal
from harness.system.gpus import Gpu, find_gpus
from harness.system.launch import Command, Sink, launch
from harness.system.threads import Once
from harness.system.view import View

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Ray's sockets fit only below a temporary folder whose path is at most this long.
LONGEST_TMPDIR = 43


@dataclass(frozen=True)
class Place:
    """An environment on this machine."""

    python: Path
    variables: Mapping[str, str]
    read_only: Sequence[Path] = ()
    # What even a confined job may write to.
    writable: Sequence[Path] = ()


class Host:
    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._isolates: Once[bool] = Once()
        self._gpus: Once[list[Gpu]] = Once()
        self._confinements: Once[Confinement] = Once()

    def gpus(self) -> Sequence[Gpu]:
        return self._gpus.get(None, find_gpus)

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
            # Some Pythons and GPU drivers are found only through the host's library path.
            libraries = filter(None, (one.get("LD_LIBRARY_PATH") for one in (place.variables, os.environ)))
            variables = {"PATH": f"{place.python.parent}:{SYSTEM_PATH}", **place.variables}
            if job.view:
                tools = tool_folders(f"{os.environ.get('PATH', '')}:{SYSTEM_PATH}", Path(scratch, "tools"))
                variables |= {
                    "PATH": os.pathsep.join([without_pythons_own(Path(scratch, "absent")), *tools]),
                    VIEW: str(job.view.folder),
                }
            variables |= {"LD_LIBRARY_PATH": path} if (path := ":".join(libraries)) else {}
            variables |= job_variables(job, scratch, [gpu.id for gpu in job.gpus])
            arguments, work = [str(place.python), str(script), *job.args], job.folder or Path(scratch, "work")
            limits = (job.timeout, job.memory_limit)
            command = Command(
                arguments, work, variables, isolate, place.read_only, *limits, network=job.network
            )
            if job.view or job.confined:
                command = self._confinement().applied(command, [Path(scratch), *place.writable], job.view)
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


def scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    """Its path is short, and has no space to end a script's first line."""
    usual = os.fsencode(tempfile.gettempdir())
    fits = len(usual) + len("/repro-12345678/tmp") <= LONGEST_TMPDIR and b" " not in usual
    parent = None if fits or not os.access("/tmp", os.W_OK) else "/tmp"
    return tempfile.TemporaryDirectory(prefix="repro-", dir=parent, ignore_cleanup_errors=True)
