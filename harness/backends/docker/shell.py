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
from harness.backends.docker.containers import PATIENCE_SECONDS, running_container
from harness.backends.docker.engine import Engine, EngineRefusal


def open_shell(engine: Engine, image: str, job: Job) -> int:
    """Run a shell in a container that is set up for the job, and return the shell's exit code."""
    has_terminal = os.isatty(0) and os.isatty(1)
    known_size = os.terminal_size((0, 0))
    with running_container(engine, image, job, SHELL, terminal=has_terminal) as (container, attachment):
        threading.Thread(target=_copy_input, args=[attachment], daemon=True).start()
        with _raw_terminal() if has_terminal else contextlib.nullcontext():
            while not attachment.ended:
                if has_terminal and os.get_terminal_size(1) != known_size:
                    known_size = os.get_terminal_size(1)
                    with contextlib.suppress(EngineRefusal), engine.client_for("resize the terminal") as api:
                        api.resize(container, known_size.lines, known_size.columns)
                _print_output(attachment)
        with engine.client_for("wait for a container") as api:
            return int(api.wait(container, timeout=PATIENCE_SECONDS)["StatusCode"])


def _print_output(attachment: Attachment) -> None:
    for number, piece in attachment.read():
        stream = sys.stdout.buffer if number == STDOUT else sys.stderr.buffer
        stream.write(piece)
        stream.flush()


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
