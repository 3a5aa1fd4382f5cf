"""A process that has done some imports, and forks a supervisor for each script that it is to run."""

import socket
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from harness.core.errors import SetupError
from harness.core.evidence import Ending
from harness.core.verdict import how_it_ended
from harness.guest.warm_start import READY_MARK, SOCKET_NAME
from harness.system.launch import Command, Sink, kept_running, launch
from harness.system.output import last_error

# A fork that waits for a lock which no thread will release uses no CPU. That should not cost a whole timeout.
IDLE_SECONDS = 5
ANSWER_SECONDS = 10
LONGEST_IMPORT_OUTPUT = 2**20
# A `struct ucred`: the ids of a process, of its user and of its group.
_CREDENTIALS = struct.Struct("iII")


@dataclass(frozen=True)
class WarmProcess:
    """A running guest/warm_start.py, with its imports' output, and the time and memory that they took."""

    folder: Path
    printed: bytes
    seconds: float
    memory: int

    def run(self, command: Command, sink: Sink) -> Ending:
        """Run a script in a fork, which finds the command's folder in place of this process's own.

        The imports count towards the limits and are part of the output, as they are in a new interpreter.
        """
        sink(self.printed)
        within_limits = replace(
            command,
            timeout=command.timeout - self.seconds,
            memory_limit=command.memory_limit - self.memory,
            idle_limit=IDLE_SECONDS,
        )
        ending = launch(within_limits, sink, self._fork)
        return replace(ending, peak_memory=max(ending.peak_memory, self.memory))

    def _fork(self, descriptors: Sequence[int]) -> int:
        """Have a supervisor forked that gets these descriptors, and return its process id."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(ANSWER_SECONDS)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
            connection.connect(str(self.folder / SOCKET_NAME))
            socket.send_fds(connection, [b"+"], descriptors)
            answer, attachments, _, _ = connection.recvmsg(1, socket.CMSG_SPACE(_CREDENTIALS.size))
        if not answer:
            raise SetupError("the warm interpreter has ended")
        _, _, credentials = attachments[0]
        pid: int = _CREDENTIALS.unpack(credentials)[0]
        return pid


@contextmanager
def warm_process(command: Command, folder: Path) -> Iterator[WarmProcess]:
    """Start guest/warm_start.py, whose job has this folder. Raise SetupError unless it gets ready to fork."""
    printed = bytearray()

    def keep(chunk: bytes) -> None:
        printed.extend(chunk)
        if len(printed) > LONGEST_IMPORT_OUTPUT:
            raise SetupError("the imports print too much")

    with kept_running(command, keep, until=lambda: READY_MARK in printed) as start:
        output, is_ready, _ = bytes(printed).partition(READY_MARK)
        if start.limit:
            raise SetupError(f"the imports were {how_it_ended(start)}")
        if not is_ready:
            raise SetupError(last_error(output.decode(errors="replace").splitlines()) or "the imports failed")
        yield WarmProcess(folder, output, start.seconds, start.peak_memory)
