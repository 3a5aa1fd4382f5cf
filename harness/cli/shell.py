"""repro shell"""

import contextlib
import math
import os
import shlex
import signal
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from harness.backends.choose import open_backend
from harness.cli.completion import case_names, stack_names, variant_names
from harness.cli.selection import backend_option, case_name, matrix_option
from harness.core.errors import SetupError, UsageError
from harness.core.model import BUG, CURRENT, REPORTED, Skip, label
from harness.core.selection import Selection
from harness.execution.placement import place
from harness.project.loading import load_project
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console, say
from harness.resolve.resolver import Resolver
from harness.system.cache import using_cache
from harness.workflows.selecting import select_cells


@click.command("shell", epilog="Example: repro shell perreplica_conversion --stack keras2 --backend docker")
@click.argument("case", shell_complete=case_names)
@click.option("--stack", metavar="NAME", shell_complete=stack_names, help="Default: reported.")
@click.option("--runner", metavar="NAME", help="Default: the first that the case is for.")
@click.option("--variant", metavar="NAME", shell_complete=variant_names, default=BUG, help="Default: bug.")
@backend_option
@matrix_option
def command(
    case: str, stack: str | None, runner: str | None, variant: str, backend: str | None, matrix: Path | None
) -> int:
    """Open a shell in a cell's environment, isolated as the cell is. Exits as the shell does."""
    project, console = load_project(matrix, [case_name(case)]), make_console(stderr=True)
    progress = Progress(console)
    resolver = Resolver(project, progress)
    stacks = (stack,) if stack else () if backend == CURRENT else (REPORTED,)
    selection = Selection((case_name(case),), stacks, (runner,) if runner else (), (variant,))
    cells = [
        cell for cell in select_cells(project, resolver, selection, backend) if cell.variant.name == variant
    ]
    cells = [cell for cell in cells if cell.runner == cells[0].runner]
    if len(cells) != 1:
        names = "; ".join(label(cell.key) for cell in cells[:10]) or "none"
        raise UsageError(f"a shell opens exactly one cell, and this selects: {names}")

    with using_cache(), contextlib.ExitStack() as held:
        with progress.showing():
            placement = place(cells[0], open_backend(backend or "local", project, resolver, progress, None))
            if isinstance(placement, Skip):
                raise SetupError(f"{label(cells[0].key)} is skipped: {placement.reason}")
            held.enter_context(placement.environment.ready())
        job = placement.job(project.facts, tuple(placement.gpus[: cells[0].runner.gpus]))
        terminal = {"TERM": os.environ.get("TERM", "dumb")}
        job = replace(job, timeout=math.inf, variables={**terminal, **job.variables})
        say(console, f"{label(cells[0].key)}. Files that you make here go when you leave. To run the script:")
        say(console, f"    {shlex.join(['python', f'../script/{job.name}.py', *job.args])}")
        with _terminal_taken_back():
            return placement.environment.shell(job)


@contextlib.contextmanager
def _terminal_taken_back() -> Iterator[None]:
    """A shell in its own process namespace cannot hand the terminal back by itself."""
    try:
        foreground = os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        foreground = False
    try:
        yield
    finally:
        if foreground:
            signal.signal(signal.SIGTTOU, signal.SIG_IGN)
            with contextlib.suppress(OSError):
                os.tcsetpgrp(0, os.getpgrp())
