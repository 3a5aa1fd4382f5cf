"""A shell in a container, on this process's own streams."""

import contextlib
import os
import sys
import termios
import threading
import tty
from collections.abc import Iterator

from harness.backends.base import SHELL, Job
from harness.backends.docker.attachment import STDOUT, Attachment
from harness.backends.docker.containers import PATIENCE, started
from harness.backends.docker.engine import Engine, Refused


def open_shell(engine: Engine, image: str, job: Job) -> int:
    terminal, size = os.isatty(0) and os.isatty(1), os.terminal_size((0, 0))
    with started(engine, image, job, SHELL, terminal) as (container, attachment):
        threading.Thread(target=_copy_input, args=[attachment], daemon=True).start()
        with _raw_terminal() if terminal else contextlib.nullcontext():
            while not attachment.ended:
                if terminal and size != (size := os.get_terminal_size(1)):
                    with contextlib.suppress(Refused), engine.asked_to("resize the terminal") as api:
                        api.resize(container, size.lines, size.columns)
                for number, piece in attachment.read():
                    stream = sys.stdout.buffer if number == STDOUT else sys.stderr.buffer
                    stream.write(piece)
                    stream.flush()
        with engine.asked_to("wait for a container") as api:
            return int(api.wait(container, timeout=PATIENCE)["StatusCode"])


def _copy_input(attachment: Attachment) -> None:
    with contextlib.suppress(OSError):
        while typed := os.read(0, 4096):
            attachment.write(typed)
        attachment.end_input()


@contextlib.contextmanager
def _raw_terminal() -> Iterator[None]:
    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, before)
