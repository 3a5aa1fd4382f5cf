"""What is going on right now: a live display on a terminal, and plain lines elsewhere."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from harness.core.activity import Activity, Verb
from harness.core.cache_paths import without_cache_paths
from harness.core.text import without_ci_commands
from harness.formats.results import CellResult
from harness.reporters.grid import STYLES
from harness.reporters.terminal import cell_line, say


class _Task(NamedTuple):
    verb: Verb
    subject: str
    started: float


class Progress(Activity):
    """Shows what a command is doing. If it is `brief`, its tasks and cells leave no lines behind."""

    def __init__(self, console: Console, *, brief: bool = False) -> None:
        # The number of cells that are to run, if the command counts any.
        self.total = 0
        self._console = console
        self._brief = brief
        self._is_live = console.is_terminal and not console.is_dumb_terminal
        self._lock = threading.Lock()
        self._tasks: dict[object, _Task] = {}
        self._open_steps = 0
        self._notices: set[str] = set()
        self._finished_cells = 0

    @contextmanager
    def showing(self) -> Iterator[None]:
        """Keep the live display up, on a terminal that can have one."""
        if self._is_live:
            with Live(console=self._console, get_renderable=self._render, transient=True):
                yield
        else:
            yield

    @contextmanager
    def step(self, description: str, *, always: bool = False) -> Iterator[None]:
        if always:
            self.tell(description)
        else:
            self._log(description)
        with self._lock:
            self._open_steps += 1
        try:
            yield
        finally:
            with self._lock:
                self._open_steps -= 1

    @contextmanager
    def doing(self, verb: Verb, subject: str) -> Iterator[None]:
        self._log(f"{verb} {subject}")
        token = object()
        with self._lock:
            self._tasks[token] = _Task(verb, subject, time.monotonic())
        try:
            yield
        finally:
            with self._lock:
                del self._tasks[token]

    def notice(self, message: str) -> None:
        with self._lock:
            is_new = message not in self._notices
            self._notices.add(message)
        if is_new:
            say(self._console, f"note: {message}", "yellow")

    def tell(self, line: str) -> None:
        say(self._console, without_cache_paths(line))

    def finished(self, cell: CellResult) -> None:
        with self._lock:
            self._finished_cells += 1
        if cell.status != "skip" and not self._brief:
            line = Text(cell_line(cell, ascii_only=self._console.options.ascii_only), STYLES[cell.status])
            if cell.outcome == "reproduced":
                line.append(
                    without_ci_commands(f"\n    {without_cache_paths(cell.reason)}"), "default not bold"
                )
            self._console.print(line, soft_wrap=True)

    def _log(self, line: str) -> None:
        """Print a line where there is no live display, unless it is a detail of a step that has its own."""
        if not self._is_live and not self._brief and not self._open_steps:
            say(self._console, line)

    def _render(self) -> Group:
        with self._lock:
            tasks = list(self._tasks.values())
        lines = []
        for task in tasks:
            seconds = f"{time.monotonic() - task.started:4.0f} s  "
            verb = (f"{task.verb:>10} ", "cyan")
            lines.append(Text.assemble(verb, seconds, task.subject, no_wrap=True, overflow="ellipsis"))
        if self.total:
            lines.append(Text(f"{self._finished_cells} of {self.total} cells done", "bold"))
        return Group(*lines)
