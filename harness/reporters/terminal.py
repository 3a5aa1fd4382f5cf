"""The end of a run: the grid, each cell that did not pass, and the verdict."""

import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from harness.errors import ExitCode, shown
from harness.model import CURRENT
from harness.reporters.grid import STYLES, grids, legend, mark
from harness.reporters.wording import cell_name, headline
from harness.results import FILE_NAME, CellResult, Results
from harness.text import counted, printable

_VERDICTS = {
    ExitCode.OK: ("All as expected", "bold green"),
    ExitCode.FAILED: ("Failed", STYLES["fail"]),
    ExitCode.INCONCLUSIVE: ("Inconclusive", STYLES["error"]),
    ExitCode.INTERRUPTED: ("Interrupted", STYLES["error"]),
}
WIDTH_WITHOUT_TERMINAL = 110
MAX_SKIP_REASONS = 8


def make_console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = WIDTH_WITHOUT_TERMINAL
    return console


def say(console: Console, text: str, style: str = "") -> None:
    """Unwrapped, so that paths and commands can be copied."""
    console.print(Text(printable(text), style), soft_wrap=True)


def cell_line(cell: CellResult, ascii_only: bool) -> str:
    took = "reused" if cell.reused else f"{cell.seconds:.1f} s"
    return f"{mark(cell.status, ascii_only)} {cell_name(cell)}: {headline(cell)}" + (f" ({took})" * cell.ran)


def print_report(console: Console, results: Results, folder: Path, command: Sequence[str]) -> None:
    """`command` is how this run was started, without its selection."""
    ascii_only, cells = console.options.ascii_only, results.cells
    tables = list(grids(cells, console.width, ascii_only))
    for table in tables:
        console.line()
        console.print(table)
    if tables:
        console.line()
        console.print(legend(ascii_only))
    for name, case in results.cases.items():
        if case.simulated:
            say(console, f"{name} is simulated: {case.simulated}")
    _print_skips(console, cells)
    for cell in cells:
        if cell.status in ("fail", "error") and cell.finished:
            console.print()
            say(console, cell_line(cell, ascii_only), STYLES[cell.status])
            say(console, f"    {cell.reason}")
            if cell.log:
                say(console, f"    log:   {shown(folder / cell.log)}")
            say(console, f"    rerun: {shlex.join([*command, *_selection(cell)])}")
    if unfinished := sum(not cell.finished for cell in cells):
        say(
            console,
            f"\n{counted(unfinished, 'cell')} did not run. Go on with: {shlex.join([*command, '--failed'])}",
        )


def print_verdict(
    console: Console, results: Results, folder: Path, code: ExitCode, idle: Sequence[str]
) -> None:
    tally = Counter(cell.status for cell in results.cells)
    counts = [f"{tally['pass']} passed", f"{tally['fail']} failed", counted(tally["error"], "error")]
    counts.append(f"{tally['skip']} skipped")
    console.print()
    for request in idle:
        say(console, f"Nothing ran for {request}.", STYLES["error"])
    if not any(cell.ran for cell in results.cells):
        say(console, "No script ran to a verdict.", STYLES["error"])
    words, style = _VERDICTS[code]
    say(console, f"{words}: {', '.join(counts)}. Results: {shown(folder / FILE_NAME)}", style)


def _print_skips(console: Console, cells: Sequence[CellResult]) -> None:
    """The grid has no place for a runner, stack, case or workaround that was skipped throughout."""
    namings: dict[str, Callable[[CellResult], str]] = {
        "runner": lambda cell: cell.runner,
        "stack": lambda cell: cell.stack,
        "case": lambda cell: cell.case,
        "workaround": lambda cell: f"{cell.variant} of {cell.case}",
    }
    for kind, name_of in namings.items():
        active = {name_of(cell) for cell in cells if cell.status != "skip"}
        idle: dict[str, list[CellResult]] = {}
        for cell in cells:
            if name_of(cell) not in active:
                idle.setdefault(name_of(cell), []).append(cell)
        for name, skipped in list(idle.items())[:MAX_SKIP_REASONS]:
            say(console, f"Skipped {kind} {name} ({counted(len(skipped), 'cell')}): {skipped[0].reason}")
        if len(idle) > MAX_SKIP_REASONS:
            say(console, f"Skipped {counted(len(idle) - MAX_SKIP_REASONS, f'more {kind}')}.")
        cells = [cell for cell in cells if name_of(cell) in active]


def _selection(cell: CellResult) -> list[str]:
    stack = [] if cell.stack == CURRENT else ["--stack", cell.stack]
    return [cell.case, *stack, "--runner", cell.runner, "--variant", cell.variant]
