"""Runs one command under the supervisor, copies its output and enforces its limits."""

import contextlib
import marshal
import math
import os
import select
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from harness.core.errors import SetupError
from harness.core.evidence import Ending, Limit
from harness.system.fork_server import start_supervisor
from harness.system.process_tree import ProcessTree, kernel_memory_kills
from harness.system.threads import check_interrupted

SHARED_MEMORY = Path("/dev/shm")
POLL_SECONDS = 0.2

Sink = Callable[[bytes], object]


@dataclass(frozen=True)
class Mount:
    """What an isolated command finds at `target`. Without a `layer`, that is the original, read-only.

    Writes go to the layer. One that `shows_original` is an overlay; any other takes the original's place.
    A mount that fails leaves its target read-only, and stops the command only if it `is_required`.
    """

    target: Path
    layer: Path | None
    shows_original: bool = True
    is_required: bool = False


@dataclass(frozen=True)
class Command:
    """An `interactive` one gets this process's own streams and terminal. `network` outlasts `isolate`.

    If `writable` is given, the command can write only below those folders and to its `mounts`, whose work
    folders are made in `mount_work`. Its `caches` stay writable inside what is `read_only`.
    """

    arguments: Sequence[str]
    folder: Path
    variables: Mapping[str, str]
    isolate: bool = False
    read_only: Sequence[Path] = ()
    timeout: float = math.inf
    memory_limit: float = math.inf
    interactive: bool = False
    network: bool = False
    writable: Sequence[Path] | None = None
    mounts: Sequence[Mount] = ()
    mount_work: Path = Path()
    caches: Sequence[Path] = ()


def launch(command: Command, sink: Sink) -> Ending:
    """Returns once no process of the command is left. Both of its output streams go to `sink`."""
    started, kills_before = time.monotonic(), kernel_memory_kills()
    with start_supervisor(command.interactive) as supervisor:
        output, status, tree = supervisor.output, supervisor.status, ProcessTree(supervisor.pid)
        try:
            supervisor.control.write(_order(command))
            supervisor.control.flush()
            limit = _watch(command, tree, output, status, sink)
        finally:
            with contextlib.suppress(OSError):
                supervisor.control.close()
            written = _final_report(status)
            tree.kill()
        while select.select([output], [], [], 0)[0] and _copy(output, sink):
            pass
    report = marshal.loads(written) if written else {}

    if "failure" in report:
        raise SetupError(f"cannot start {command.arguments[0]}: {report['failure']}")
    if "code" not in report and limit is None:
        raise SetupError(f"the process that supervised {command.arguments[0]} was killed")
    code = report.get("code", -signal.SIGKILL)
    if limit is None and code == -signal.SIGKILL and kernel_memory_kills() > kills_before:
        limit = "memory"
    return Ending(code, limit, time.monotonic() - started, tree.peak_memory)


def _order(command: Command) -> bytes:
    needed = [command.folder, Path(command.arguments[0]), *command.read_only, *(command.writable or ())]
    would_hide = any(path.is_relative_to(SHARED_MEMORY) for path in needed)
    order = {
        "command": [str(argument) for argument in command.arguments],
        "folder": str(command.folder),
        "variables": dict(command.variables),
        "isolate": command.isolate,
        "network": command.network,
        "read_only": [str(folder) for folder in command.read_only if folder.is_dir()],
        "caches": [str(folder) for folder in command.caches],
        "writable": None if command.writable is None else [str(folder) for folder in command.writable],
        "mounts": [
            (str(mount.target), mount.layer and str(mount.layer), mount.shows_original, mount.is_required)
            for mount in command.mounts
        ],
        "mount_work": str(command.mount_work),
        "sockets": _servers_sockets() if command.mounts and command.network else [],
        "shared_memory_holds_files": would_hide,
        "private_shared_memory": SHARED_MEMORY.is_dir() and not would_hide,
    }
    return marshal.dumps(order)


def _servers_sockets() -> list[str]:
    """Return the paths at which this machine's servers listen, which an overlay would cut off."""
    with open("/proc/net/unix", errors="surrogateescape", encoding="utf-8") as table:
        paths = {line.rstrip("\n").split(maxsplit=7)[-1] for line in table}
    return sorted(os.path.realpath(path) for path in paths if path.startswith("/") and os.path.exists(path))


def _watch(
    command: Command, tree: ProcessTree, output: IO[bytes], status: IO[bytes], sink: Sink
) -> Limit | None:
    deadline, next_poll = time.monotonic() + command.timeout, time.monotonic() + POLL_SECONDS
    streams = [output, status]
    while True:
        check_interrupted()
        ready = select.select(streams, [], [], POLL_SECONDS)[0]
        if status in ready:
            return None
        if output in ready and not _copy(output, sink):
            streams.remove(output)
        now = time.monotonic()
        if now >= deadline:
            return "time"
        if now >= next_poll:
            if tree.exceeds(command.memory_limit):
                return "memory"
            next_poll = time.monotonic() + POLL_SECONDS


def _copy(output: IO[bytes], sink: Sink) -> bool:
    chunk = os.read(output.fileno(), 1 << 16)
    sink(chunk)
    return bool(chunk)


def _final_report(status: IO[bytes]) -> bytes:
    """The supervisor's report. The pipe closes when it has ended everything, and itself."""
    written, deadline = b"", time.monotonic() + 3
    while select.select([status], [], [], max(0, deadline - time.monotonic()))[0]:
        if not (chunk := status.read(65536)):
            break
        written += chunk
    return written
