"""Runs one command under the supervisor, copies its output and enforces its limits."""

import contextlib
import marshal
import math
import os
import select
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from harness.core.errors import SetupError
from harness.core.evidence import Ending, Limit
from harness.system.fork_server import Fork, Supervisor, start_supervisor
from harness.system.process_tree import ProcessTree, kernel_memory_kills
from harness.system.threads import check_interrupted

SHARED_MEMORY = Path("/dev/shm")
# After less output than this, more may gather for this long. A pipe holds eight times as much.
SMALL_CHUNK = 2**13
GATHERING_SECONDS = 0.001
POLL_SECONDS = 0.2

Sink = Callable[[bytes], object]


@dataclass(frozen=True)
class Mount:
    """A mount that an isolated command finds at `target`. Without a `layer`, it is the original, read-only.

    Writes go to the layer. A layer that `shows_original` is an overlay; any other takes the original's place.
    A mount that fails leaves its target read-only, and stops the command only if it `is_required`.
    """

    target: Path
    layer: Path | None
    shows_original: bool = True
    is_required: bool = False


@dataclass(frozen=True)
class Command:
    """A program to run, with its limits and what it may reach."""

    arguments: Sequence[str]
    folder: Path
    variables: Mapping[str, str]
    isolate: bool = False
    read_only: Sequence[Path] = ()
    timeout: float = math.inf
    memory_limit: float = math.inf
    # A command that uses no CPU for this many seconds has reached its time limit.
    idle_limit: float | None = None
    # Whether it gets this process's own streams and terminal.
    interactive: bool = False
    # Whether it keeps the network even when it is isolated.
    network: bool = False
    # If this is given, the command can write only below these folders and to its `mounts`.
    writable: Sequence[Path] | None = None
    mounts: Sequence[Mount] = ()
    # Where the work folders of its overlays are made. A command with `mounts` needs one.
    mount_work: Path | None = None
    # Folders that stay writable inside those that are `read_only`.
    caches: Sequence[Path] = ()


def launch(command: Command, sink: Sink, fork: Fork | None = None) -> Ending:
    """Run a command, and return once none of its processes is left. Both output streams go to `sink`.

    `fork` has a warm interpreter supervise and run it.
    """
    started = time.monotonic()
    kills_before = kernel_memory_kills()
    with start_supervisor(interactive=command.interactive, fork=fork) as supervisor:
        tree = ProcessTree(supervisor.pid, is_forked=fork is not None)
        try:
            _send_order(command, supervisor)
            limit = _watch(command, supervisor, tree, sink)
        finally:
            raw_report = _stop(supervisor, tree)
        _copy_remaining_output(supervisor.output, sink)
    report = marshal.loads(raw_report) if raw_report else {}

    if "failure" in report:
        raise SetupError(f"cannot start {command.arguments[0]}: {report['failure']}")
    if "code" not in report and limit is None:
        raise SetupError(f"the process that supervised {command.arguments[0]} was killed")
    code = report.get("code", -signal.SIGKILL)
    if limit is None and code == -signal.SIGKILL and kernel_memory_kills() > kills_before:
        limit = "memory"
    return Ending(code, limit, time.monotonic() - started, tree.peak_memory)


@contextlib.contextmanager
def kept_running(command: Command, sink: Sink, until: Callable[[], bool]) -> Iterator[Ending]:
    """Watch a command `until` it is ready or has ended, and then leave it alone while the context is held.

    The `Ending` has no code: only a limit that it passed on the way, and the time and memory that it took.
    """
    started = time.monotonic()
    with start_supervisor(interactive=False) as supervisor:
        tree = ProcessTree(supervisor.pid)
        try:
            _send_order(command, supervisor)
            limit = _watch(command, supervisor, tree, sink, until)
            if not limit:
                _copy_remaining_output(supervisor.output, sink)
                if tree.exceeds(command.memory_limit):
                    limit = "memory"
            yield Ending(0, limit, time.monotonic() - started, tree.peak_memory)
        finally:
            _stop(supervisor, tree)


def _send_order(command: Command, supervisor: Supervisor) -> None:
    supervisor.control.write(_order_for(command))
    supervisor.control.flush()


def _stop(supervisor: Supervisor, tree: ProcessTree) -> bytes:
    """End whatever still runs, and return the supervisor's report."""
    with contextlib.suppress(OSError):
        supervisor.control.close()
    raw_report = _read_report(supervisor.status)
    tree.kill()
    return raw_report


def _order_for(command: Command) -> bytes:
    """Return the command in the form that the supervisor reads."""
    needed = [command.folder, Path(command.arguments[0]), *command.read_only, *(command.writable or ())]
    # A private /dev/shm would hide these from the command.
    shared_memory_holds_files = any(path.is_relative_to(SHARED_MEMORY) for path in needed)
    writable = None
    if command.writable is not None:
        writable = [str(folder) for folder in command.writable]
    sockets = []
    if command.mounts and command.network:
        sockets = _server_sockets()
    order = {
        "command": [str(argument) for argument in command.arguments],
        "folder": str(command.folder),
        "variables": dict(command.variables),
        "isolate": command.isolate,
        "network": command.network,
        "read_only": [str(folder) for folder in command.read_only if folder.is_dir()],
        "caches": [str(folder) for folder in command.caches],
        "writable": writable,
        "mounts": [_mount_as_tuple(mount) for mount in command.mounts],
        "mount_work": str(command.mount_work),
        "sockets": sockets,
        "shared_memory_holds_files": shared_memory_holds_files,
        "private_shared_memory": SHARED_MEMORY.is_dir() and not shared_memory_holds_files,
    }
    return marshal.dumps(order)


def _mount_as_tuple(mount: Mount) -> tuple[str, str | None, bool, bool]:
    layer = str(mount.layer) if mount.layer else None
    return str(mount.target), layer, mount.shows_original, mount.is_required


def _server_sockets() -> list[str]:
    """Return the paths at which this machine's servers listen, which an overlay would cut off."""
    with open("/proc/net/unix", errors="surrogateescape", encoding="utf-8") as table:
        paths = {line.rstrip("\n").split(maxsplit=7)[-1] for line in table}
    return sorted(os.path.realpath(path) for path in paths if path.startswith("/") and os.path.exists(path))


def _watch(
    command: Command,
    supervisor: Supervisor,
    tree: ProcessTree,
    sink: Sink,
    until: Callable[[], bool] = lambda: False,
) -> Limit | None:
    """Copy the output until the command ends, passes a limit or `until` holds. Return that limit."""
    deadline = time.monotonic() + command.timeout
    next_poll = time.monotonic() + POLL_SECONDS
    streams = [supervisor.output, supervisor.status]
    while not until():
        check_interrupted()
        readable = _readable(streams, POLL_SECONDS)
        if supervisor.status in readable:
            return None
        if supervisor.output in readable and not _copy_chunk(supervisor.output, sink):
            streams.remove(supervisor.output)
        now = time.monotonic()
        if now >= deadline:
            return "time"
        if now >= next_poll:
            if tree.exceeds(command.memory_limit):
                return "memory"
            if command.idle_limit and tree.idle_seconds() > command.idle_limit:
                return "time"
            next_poll = time.monotonic() + POLL_SECONDS
    return None


def _readable(streams: Sequence[IO[bytes]], timeout: float) -> list[IO[bytes]]:
    readable, _, _ = select.select(streams, [], [], timeout)
    return readable


def _copy_chunk(output: IO[bytes], sink: Sink) -> bool:
    """Copy what has arrived, and return whether the stream is still open."""
    chunk = os.read(output.fileno(), 1 << 16)
    sink(chunk)
    if 0 < len(chunk) < SMALL_CHUNK:
        # Waking up for each line would cost both processes more than the printing does.
        time.sleep(GATHERING_SECONDS)
    return bool(chunk)


def _copy_remaining_output(output: IO[bytes], sink: Sink) -> None:
    while _readable([output], timeout=0):
        if not _copy_chunk(output, sink):
            break


def _read_report(status: IO[bytes]) -> bytes:
    """Return the supervisor's report. The pipe closes when it has ended everything, and itself."""
    report = b""
    deadline = time.monotonic() + 3
    while _readable([status], timeout=max(0, deadline - time.monotonic())):
        chunk = status.read(1 << 16)
        if not chunk:
            break
        report += chunk
    return report
