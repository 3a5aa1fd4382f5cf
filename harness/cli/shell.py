"""The `repro shell` command."""

import contextlib
import math
import os
import shlex
import signal
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from harness.backends.opening import open_backend
from harness.cli.completion import case_names, stack_names, variant_names
from harness.cli.shared_options import backend_option, case_name, matrix_option
from harness.core.errors import SetupError, UsageError
from harness.core.model import BUG, CURRENT, REPORTED, Cell, Skip, cell_label
from harness.core.selection import Selection
from harness.execution.placement import place_cell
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
    case = case_name(case)
    project = load_project(matrix, [case], here=Path.cwd())
    console = make_console(stderr=True)
    progress = Progress(console)
    resolver = Resolver(project, progress)
    runners = (runner,) if runner else ()
    selection = Selection((case,), _stacks_to_select(stack, backend), runners, (variant,))
    cell = _only_cell(select_cells(project, resolver, selection, backend), variant)

    with using_cache(), contextlib.ExitStack() as cleanup:
        with progress.showing():
            placement = place_cell(cell, open_backend(backend or "local", project, resolver, progress, None))
            if isinstance(placement, Skip):
                raise SetupError(f"{cell_label(cell.key)} is skipped: {placement.reason}")
            cleanup.enter_context(placement.environment.ready())
        job = placement.job(project.facts, tuple(placement.gpus[: cell.runner.gpus]))
        terminal = {"TERM": os.environ.get("TERM", "dumb")}
        job = replace(job, timeout=math.inf, variables={**terminal, **job.variables})
        say(
            console, f"{cell_label(cell.key)}. Files that you make here go when you leave. To run the script:"
        )
        say(console, f"    {shlex.join(['python', f'../script/{job.name}.py', *job.args])}")
        with _taking_terminal_back():
            return placement.environment.shell(job)


def _stacks_to_select(stack: str | None, backend: str | None) -> tuple[str, ...]:
    if stack:
        return (stack,)
    if backend == CURRENT:
        return ()
    return (REPORTED,)


def _only_cell(selected: list[Cell], variant: str) -> Cell:
    """Return the variant's cell on the first runner, or raise UsageError unless there is exactly one."""
    cells = [cell for cell in selected if cell.variant.name == variant]
    cells = [cell for cell in cells if cell.runner == cells[0].runner]
    if len(cells) != 1:
        names = "; ".join(cell_label(cell.key) for cell in cells[:10]) or "none"
        raise UsageError(f"a shell opens exactly one cell, and this selects: {names}")
    return cells[0]


@contextlib.contextmanager
def _taking_terminal_back() -> Iterator[None]:
    """Take the terminal back afterwards, since a shell in its own process namespace cannot hand it back."""
    try:
        was_in_foreground = os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        was_in_foreground = False
    try:
        yield
    finally:
        if was_in_foreground:
            signal.signal(signal.SIGTTOU, signal.SIG_IGN)
            with contextlib.suppress(OSError):
                os.tcsetpgrp(0, os.getpgrp())
