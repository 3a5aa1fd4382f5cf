"""Starts supervisors, by asking the one process that forks them all."""

import atexit
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from harness.core.errors import SetupError

SCRIPT = Path(__file__).with_name("supervisor.py")
_STANDARD_STREAMS = (0, 1, 2)

# Has a supervisor forked that gets these descriptors, and returns its process id.
Fork = Callable[[Sequence[int]], int]


@dataclass(frozen=True)
class Supervisor:
    """A running supervisor, which waits for its order on `control` and reports on `status`."""

    pid: int
    control: IO[bytes]
    output: IO[bytes]
    status: IO[bytes]


@contextmanager
def start_supervisor(*, interactive: bool, fork: Fork | None = None) -> Iterator[Supervisor]:
    """Start a supervisor, and close the pipes to it afterwards.

    An `interactive` one stays in this process's group, and gives its command this process's streams.
    Without `fork`, it comes from the fork server.
    """
    with ExitStack() as our_ends:
        with ExitStack() as their_ends:
            control, their_control = _open_pipe("wb", our_ends, their_ends)
            output, their_output = _open_pipe("rb", our_ends, their_ends)
            status, their_status = _open_pipe("rb", our_ends, their_ends)
            descriptors = [their_control, their_output, their_status]
            if interactive:
                descriptors += _STANDARD_STREAMS
            pid = (fork or _fork_server.fork)(descriptors)
        yield Supervisor(pid, control, output, status)


def _open_pipe(
    mode: Literal["rb", "wb"], our_ends: ExitStack, their_ends: ExitStack
) -> tuple[IO[bytes], int]:
    """Return this process's end of a new pipe as a file, and the supervisor's end as a descriptor."""
    reading, writing = os.pipe()
    if mode == "rb":
        their_ends.callback(os.close, writing)
        return our_ends.enter_context(open(reading, "rb", buffering=0)), writing
    their_ends.callback(os.close, reading)
    return our_ends.enter_context(open(writing, "wb")), reading


@dataclass(frozen=True)
class _ServerProcess:
    process: subprocess.Popen[bytes]
    connection: socket.socket


class _ForkServer:
    """The process that forks supervisors. It is started at its first use, and again if it has died."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._server: _ServerProcess | None = None

    def fork(self, descriptors: Sequence[int]) -> int:
        """Have a supervisor forked that gets these descriptors, and return its process id."""
        with self._lock:
            if self._server and self._server.process.poll() is not None:
                self.stop()
            if self._server is None:
                self._server = _start_server()
            try:
                socket.send_fds(self._server.connection, [b"+"], descriptors)
                answer = self._server.connection.recv(4, socket.MSG_WAITALL)
                if not answer:
                    raise ConnectionResetError
                return int.from_bytes(answer)
            except BaseException as failure:
                # Otherwise its late answer would be taken for the answer to the next request.
                self.stop()
                if isinstance(failure, ConnectionError):
                    raise SetupError("the process that starts commands was killed, or cannot fork") from None
                raise

    def stop(self) -> None:
        server = self._server
        if server:
            self._server = None
            server.connection.close()
            server.process.kill()
            server.process.wait()


def _start_server() -> _ServerProcess:
    our_end, their_end = socket.socketpair()
    with their_end:
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", SCRIPT],
            # A script can read its supervisor's variables, so that gets none but what Python needs.
            env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
            stdin=their_end.fileno(),
            stdout=subprocess.DEVNULL,
        )
    return _ServerProcess(process, our_end)


_fork_server = _ForkServer()
atexit.register(_fork_server.stop)
