"""Executing a job on this machine, as isolated as the system allows."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.activity import Activity
from harness.backends.base import Job
from harness.errors import SetupError
from harness.process.launch import Command, Ending, Sink, launch
from harness.threads import Once

INHERITED = ("LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH", "TZ")
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Ray's sockets fit only below a temporary folder whose path is at most this long.
LONGEST_TMPDIR = 43


def isolation_refusal() -> str | None:
    """Why this system cannot isolate a cell, found by trying."""
    with tempfile.TemporaryDirectory(prefix="repro-") as folder:
        trial = Command(["/bin/sh", "-c", ":"], Path("/"), {}, isolate=True, read_only=[Path(folder)])
        try:
            launch(trial, lambda _: None)
        except SetupError as failure:
            return str(failure).removeprefix("cannot start /bin/sh: ")
    return None


class Host:
    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._isolates: Once[bool] = Once()

    def execute(
        self, python: Path, job: Job, sink: Sink, variables: Mapping[str, str], read_only: Sequence[Path] = ()
    ) -> Ending:
        isolate = self._isolates.get(None, self._can_isolate)
        with _scratch_folder() as scratch:
            work, home, temporary, scripts = (
                Path(scratch) / name for name in ("work", "home", "tmp", "script")
            )
            for folder in (work, home, temporary, scripts):
                folder.mkdir()
            # A copy, so that the script can neither import its neighbours nor change in mid-run.
            script = scripts / f"{job.name}.py"
            script.write_bytes(job.script)
            allowed = {
                **{name: os.environ[name] for name in INHERITED if name in os.environ},
                "PATH": f"{python.parent}:{SYSTEM_PATH}",
                "HOME": str(home),
                "TMPDIR": str(temporary),
                "USER": "repro",
                "PYTHONUNBUFFERED": "1",
                "PYTHONIOENCODING": "utf-8",
                "CUDA_VISIBLE_DEVICES": ",".join(gpu.id for gpu in job.gpus),
                "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
                **variables,
                **job.variables,
            }
            arguments = [str(python), str(script), *job.args]
            return launch(
                Command(arguments, work, allowed, isolate, read_only, job.timeout, job.memory_limit), sink
            )

    def _can_isolate(self) -> bool:
        refusal = isolation_refusal()
        if refusal and os.environ.get("REPRO_REQUIRE_ISOLATION", "0") not in ("", "0"):
            raise SetupError(f"this system refuses isolation ({refusal}), and REPRO_REQUIRE_ISOLATION is set")
        if refusal:
            self._activity.notice(
                f"This system refuses isolation ({refusal}). Scripts can reach the network and change their "
                "packages; their processes are still ended. `repro doctor` says how to allow it."
            )
        return not refusal


def _scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    longest = len(os.fsencode(tempfile.gettempdir())) + len("/repro-12345678/tmp")
    parent = None if longest <= LONGEST_TMPDIR or not os.access("/tmp", os.W_OK) else "/tmp"
    return tempfile.TemporaryDirectory(prefix="repro-", dir=parent, ignore_cleanup_errors=True)
