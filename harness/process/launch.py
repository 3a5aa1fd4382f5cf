"""Runs one command under the supervisor, copies its output and enforces its limits."""

import contextlib
import marshal
import math
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from harness.errors import SetupError
from harness.process.tree import ProcessTree, kernel_memory_kills
from harness.threads import check_interrupted

SUPERVISOR = Path(__file__).with_name("supervisor.py")
SHARED_MEMORY = Path("/dev/shm")
POLL_SECONDS = 0.2

Limit = Literal["time", "memory"]
Sink = Callable[[bytes], object]


@dataclass(frozen=True)
class Command:
    """An `interactive` one gets this process's own streams and terminal. `network` outlasts `isolate`."""

    arguments: Sequence[str]
    folder: Path
    variables: Mapping[str, str]
    isolate: bool = False
    read_only: Sequence[Path] = ()
    timeout: float = math.inf
    memory_limit: float = math.inf
    interactive: bool = False
    network: bool = False


@dataclass(frozen=True)
class Ending:
    """`code` is the exit code, or minus the signal; it says nothing where a `limit` ended the command."""

    code: int
    limit: Limit | None = None
    seconds: float = 0.0
    peak_memory: int = 0


def launch(command: Command, sink: Sink) -> Ending:
    """Returns once no process of the command is left. Both of its output streams go to `sink`."""
    started, kills_before = time.monotonic(), kernel_memory_kills()
    status_read, status_write = os.pipe()
    with open(status_read, "rb", buffering=0) as status:
        streams = [os.dup(stream) for stream in (0, 1, 2)] if command.interactive else []
        with contextlib.ExitStack() as handed_over:
            for descriptor in (status_write, *streams):
                handed_over.callback(os.close, descriptor)
            supervisor = subprocess.Popen(
                [sys.executable, "-I", "-S", SUPERVISOR],
                # A script can read its supervisor's variables, so that gets none but what Python needs.
                env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[status_write, *streams],
                start_new_session=not command.interactive,
            )
        assert supervisor.stdin
        assert supervisor.stdout
        lifeline, output, tree = supervisor.stdin, supervisor.stdout, ProcessTree(supervisor.pid)
        with supervisor:
            try:
                lifeline.write(_order(command, status_write, streams))
                lifeline.flush()
                limit = _watch(command, tree, output, status, sink)
            finally:
                with contextlib.suppress(OSError):
                    lifeline.close()
                _wait_briefly(supervisor)
                tree.kill()
            while select.select([output], [], [], 0)[0] and _copy(output, sink):
                pass
        report = marshal.loads(written) if (written := status.read(65536)) else {}

    if "failure" in report:
        raise SetupError(f"cannot start {command.arguments[0]}: {report['failure']}")
    if "code" not in report and limit is None:
        raise SetupError(f"the process that supervised {command.arguments[0]} was killed")
    code = report.get("code", -signal.SIGKILL)
    if limit is None and code == -signal.SIGKILL and kernel_memory_kills() > kills_before:
        limit = "memory"
    return Ending(code, limit, time.monotonic() - started, tree.peak_memory)


def _order(command: Command, status: int, streams: list[int]) -> bytes:
    needed = [command.folder, Path(command.arguments[0]), *command.read_only]
    would_hide = any(path.is_relative_to(SHARED_MEMORY) for path in needed)
    order = {
        "command": [str(argument) for argument in command.arguments],
        "folder": str(command.folder),
        "variables": dict(command.variables),
        "isolate": command.isolate,
        "network": command.network,
        "read_only": [str(folder) for folder in command.read_only if folder.is_dir()],
        "private_shared_memory": SHARED_MEMORY.is_dir() and not would_hide,
        "status": status,
        "streams": streams,
    }
    return marshal.dumps(order)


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


def _wait_briefly(supervisor: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(subprocess.TimeoutExpired):
        supervisor.wait(timeout=3)
