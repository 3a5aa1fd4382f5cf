"""What is going on right now: a live display on a terminal, and plain lines elsewhere."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from harness.core.activity import Activity, Verb
from harness.core.text import inert
from harness.formats.results import CellResult
from harness.reporters.grid import STYLES
from harness.reporters.terminal import cell_line, say


class Progress(Activity):
    """If `brief`, the steps and cells leave no lines behind."""

    def __init__(self, console: Console, brief: bool = False) -> None:
        self._console, self._brief = console, brief
        self._live = console.is_terminal and not console.is_dumb_terminal
        self._lock = threading.Lock()
        self._steps: dict[object, tuple[Verb, str, float]] = {}
        self._said: set[str] = set()
        self._done = 0
        self.total = 0

    @contextmanager
    def showing(self) -> Iterator[None]:
        if self._live:
            with Live(console=self._console, get_renderable=self._render, transient=True):
                yield
        else:
            yield

    @contextmanager
    def doing(self, verb: Verb, subject: str) -> Iterator[None]:
        step = object()
        if not self._live and not self._brief:
            say(self._console, f"{verb} {subject}")
        with self._lock:
            self._steps[step] = (verb, subject, time.monotonic())
        try:
            yield
        finally:
            with self._lock:
                del self._steps[step]

    def notice(self, message: str) -> None:
        with self._lock:
            repeated = message in self._said
            self._said.add(message)
        if not repeated:
            say(self._console, f"note: {message}", "yellow")

    def tell(self, line: str) -> None:
        say(self._console, line)

    def finished(self, cell: CellResult) -> None:
        with self._lock:
            self._done += 1
        if cell.status != "skip" and not self._brief:
            line = Text(cell_line(cell, self._console.options.ascii_only), STYLES[cell.status])
            if cell.outcome == "reproduced":
                line.append(inert(f"\n    {cell.reason}"), "default not bold")
            self._console.print(line, soft_wrap=True)

    def _render(self) -> Group:
        with self._lock:
            steps, done = list(self._steps.values()), self._done
        lines = [
            Text.assemble((f"{verb:>10} ", "cyan"), f"{time.monotonic() - since:4.0f} s  ", subject)
            for verb, subject, since in steps
        ]
        for line in lines:
            line.no_wrap, line.overflow = True, "ellipsis"
        return Group(*lines, *([Text(f"{done} of {self.total} cells done", "bold")] if self.total else []))
