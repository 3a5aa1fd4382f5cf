"""The end of a run: the grid, each cell that did not pass, and the verdict."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from harness.core.errors import ExitCode, shown
from harness.core.text import counted, inert, shortened
from harness.formats.results import RESULTS_NAME, CellResult, Results
from harness.reporters.grid import STYLES, grids, legend, mark
from harness.reporters.interface import PAGE_NAME
from harness.reporters.overview import (
    MAX_SKIPS,
    CellEntry,
    CellGroup,
    caveat,
    early_counts,
    new_bugs,
    overview,
    tally,
)
from harness.reporters.skips import at_most, skips
from harness.reporters.wording import VERDICTS, cell_name, headline, selecting

VERDICT_STYLES = {
    ExitCode.OK: "bold green",
    ExitCode.FAILED: STYLES["fail"],
    ExitCode.INCONCLUSIVE: STYLES["error"],
    ExitCode.INTERRUPTED: STYLES["error"],
}
WIDTH_WITHOUT_TERMINAL = 110
MAX_SKIP_REASONS, MAX_CHANGES, MAX_STEADY, MAX_CELLS_OF_A_CHANGE = 3, 30, 5, 10
# A larger grid is of no use on a terminal, and slow to lay out.
MAX_GRID_CELLS = 2000


def make_console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = WIDTH_WITHOUT_TERMINAL
    return console


def say(console: Console, text: str, style: str = "") -> None:
    """Unwrapped, so that paths and commands can be copied."""
    console.print(Text(inert(text), style), soft_wrap=True)


def cell_line(cell: CellResult, ascii_only: bool) -> str:
    took = "reused" if cell.reused else f"{cell.seconds:.1f} s"
    return f"{mark(cell.status, ascii_only)} {cell_name(cell)}: {headline(cell)}" + (f" ({took})" * cell.ran)


def print_report(
    console: Console, results: Results, folder: Path, command: Sequence[str], resume: Sequence[str] = ()
) -> None:
    """`command` runs cells as this run did, given a selection. `resume` runs those that it did not reach."""
    ascii_only, cells = console.options.ascii_only, results.cells
    fits = sum(cell.status != "skip" for cell in cells) <= MAX_GRID_CELLS
    tables = list(grids(cells, console.width, ascii_only, new_bugs(results))) if fits else []
    if not fits:
        say(console, f"The grid is too large to print. See {shown(folder / PAGE_NAME)}")
    for table in tables:
        console.line()
        console.print(table)
    if tables:
        console.line()
        console.print(legend(ascii_only))
    for name, case in results.cases.items():
        if case.simulated:
            say(console, f"{name} is simulated: {case.simulated}")
    for skipped in at_most(skips(results), MAX_SKIPS):
        say(console, f"{skipped.title}: {'; '.join(skipped.reasons(MAX_SKIP_REASONS))}")
    for cell, start in (
        *((one, "Early warning: ") for one in results.early.cells),
        *((one, "") for one in results.judged.cells),
    ):
        if cell.status in ("fail", "error") and cell.finished:
            console.print()
            say(console, start + cell_line(cell, ascii_only), STYLES["new" if start else cell.status])
            say(console, f"    {cell.reason}")
            if cell.log:
                say(console, f"    log:   {shown(folder / cell.log)}")
            say(console, f"    rerun: {shlex.join([*command, *selecting(cell)])}")
    if unfinished := sum(not cell.finished for cell in cells):
        remedy = f" Go on with: {shlex.join(resume)}" if resume else ""
        say(console, f"\n{counted(unfinished, 'cell')} did not run.{remedy}")


def print_changes(console: Console, results: Results, folder: Path, program: Sequence[str]) -> None:
    seen = overview(results)
    if seen.since:
        say(console, f"\nChanged since {seen.since}:" + ("" if seen.changed else " no verdict."), "bold")
    for groups, limit, noun in (
        (seen.changed, MAX_CHANGES, "more change"),
        (seen.steady, MAX_STEADY, "more group"),
    ):
        for group in groups[:limit]:
            _print_group(console, group, group.bisect(program, shown(folder)))
        if groups[limit:]:
            say(console, f"{PAGE_NAME} has {counted(len(groups) - limit, noun)}.")
    if seen.since and seen.early:
        say(console, "\nEarly warning:", "bold")
        for group in seen.early[:MAX_CHANGES]:
            _print_group(console, group, group.bisect(program, shown(folder)))


def _print_group(console: Console, group: CellGroup, bisect: str | None) -> None:
    ascii_only = console.options.ascii_only
    lines = [f"{mark(group.status, ascii_only)} {group.title}"]
    lines += map(_entry_line, group.entries[:MAX_CELLS_OF_A_CHANGE])
    lines += [f"and {len(more)} more"] if (more := group.entries[MAX_CELLS_OF_A_CHANGE:]) else []
    lines += [f"pins: {', '.join(group.pins)}"] if group.pins else []
    lines += [f"to find the release: {bisect}"] if bisect else []
    text = "\n    ".join([*lines, *group.notes])
    say(console, text.replace("→", "->") if ascii_only else text, STYLES[group.status])


def _entry_line(entry: CellEntry) -> str:
    return f"{entry.name}: {shortened(entry.title)}" if entry.title else entry.name


def print_verdict(console: Console, results: Results, folder: Path, code: ExitCode) -> None:
    console.print()
    for problem in results.problems:
        say(console, problem, STYLES["error"])
    if not any(cell.ran for cell in results.cells):
        say(console, "No script ran to a verdict.", STYLES["error"])
    style = VERDICT_STYLES[code]
    if warning := caveat(results):
        style = STYLES["new"] if code == ExitCode.OK else style
        say(console, warning, style)
    if early := early_counts(results):
        say(console, early)
    verdict = f"{VERDICTS[code]}: {tally(results.judged.cells)}. Results: {shown(folder / RESULTS_NAME)}"
    say(console, verdict, style)
