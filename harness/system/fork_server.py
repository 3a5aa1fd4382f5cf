"""Getting a new supervisor, from the one process that forks them all."""

import atexit
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from harness.core.errors import SetupError

SCRIPT = Path(__file__).with_name("supervisor.py")


@dataclass(frozen=True)
class Supervisor:
    """It waits for its order on `control`, and reports on `status`."""

    pid: int
    control: IO[bytes]
    output: IO[bytes]
    status: IO[bytes]


@contextmanager
def start_supervisor(interactive: bool) -> Iterator[Supervisor]:
    """An `interactive` one stays in this process's group, and gives its command this process's streams."""
    with ExitStack() as ours:
        with ExitStack() as theirs:
            control, their_control = _pipe("wb", ours, theirs)
            output, their_output = _pipe("rb", ours, theirs)
            status, their_status = _pipe("rb", ours, theirs)
            streams = (0, 1, 2) if interactive else ()
            pid = _fork_server.fork([their_control, their_output, their_status, *streams])
        yield Supervisor(pid, control, output, status)


def _pipe(mode: Literal["rb", "wb"], ours: ExitStack, theirs: ExitStack) -> tuple[IO[bytes], int]:
    reading, writing = os.pipe()
    kept, sent, buffering = (reading, writing, 0) if mode == "rb" else (writing, reading, -1)
    theirs.callback(os.close, sent)
    return ours.enter_context(open(kept, mode, buffering)), sent


class _ForkServer:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def fork(self, descriptors: Sequence[int]) -> int:
        with self._lock:
            if self._running and self._running[0].poll() is not None:
                self.stop()
            self._running = self._running or _start()
            try:
                socket.send_fds(self._running[1], [b"+"], descriptors)
                if answer := self._running[1].recv(4, socket.MSG_WAITALL):
                    return int.from_bytes(answer)
                raise ConnectionResetError
            except BaseException as failure:
                # Or its late answer would be taken for the next one.
                self.stop()
                if isinstance(failure, ConnectionError):
                    raise SetupError("the process that starts commands was killed, or cannot fork") from None
                raise

    def stop(self) -> None:
        if self._running:
            (process, line), self._running = self._running, None
            line.close()
            process.kill()
            process.wait()


def _start() -> "tuple[subprocess.Popen[bytes], socket.socket]":
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", SCRIPT],
            # A script can read its supervisor's variables, so that gets none but what Python needs.
            env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
        )
    return process, ours


_fork_server = _ForkServer()
atexit.register(_fork_server.stop)
