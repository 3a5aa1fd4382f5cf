"""Prints the end of a run: the grid, each cell that did not pass, what changed, and the verdict."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from harness.core.errors import ExitCode, shown
from harness.core.text import counted, shortened, without_ci_commands
from harness.formats.results import RESULTS_NAME, CellResult, Results
from harness.reporters.grid import STYLES, grid_tables, legend, status_mark
from harness.reporters.interface import PAGE_NAME
from harness.reporters.overview import (
    MAX_SKIPS,
    CellEntry,
    CellGroup,
    caveat,
    early_counts,
    make_overview,
    new_bugs,
    tally,
)
from harness.reporters.skips import group_skips, limit_skips
from harness.reporters.wording import VERDICTS, cell_name, headline, selection_arguments

VERDICT_STYLES = {
    ExitCode.OK: "bold green",
    ExitCode.FAILED: STYLES["fail"],
    ExitCode.INCONCLUSIVE: STYLES["error"],
    ExitCode.INTERRUPTED: STYLES["error"],
}
WIDTH_WITHOUT_TERMINAL = 110
MAX_SKIP_REASONS = 3
MAX_CHANGES = 30
MAX_STEADY = 5
MAX_CELLS_OF_A_CHANGE = 10
# A larger grid is of no use on a terminal, and slow to lay out.
MAX_GRID_CELLS = 2000


def make_console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = WIDTH_WITHOUT_TERMINAL
    return console


def say(console: Console, text: str, style: str = "") -> None:
    """Print text without wrapping it, so that paths and commands can be copied."""
    console.print(Text(without_ci_commands(text), style), soft_wrap=True)


def cell_line(cell: CellResult, *, ascii_only: bool) -> str:
    """Return one line with the cell's mark, name, outcome and duration."""
    line = f"{status_mark(cell.status, ascii_only=ascii_only)} {cell_name(cell)}: {headline(cell)}"
    if not cell.ran:
        return line
    duration = "reused" if cell.reused else f"{cell.seconds:.1f} s"
    return f"{line} ({duration})"


def print_report(
    console: Console,
    results: Results,
    folder: Path,
    rerun_command: Sequence[str],
    resume_command: Sequence[str] = (),
) -> None:
    """Print the grid, the skips, and each cell that did not pass.

    `rerun_command` runs cells as this run did, given a selection. `resume_command` runs those that it did
    not reach.
    """
    _print_grid(console, results, folder)
    for name, case in results.cases.items():
        if case.simulated:
            say(console, f"{name} is simulated: {case.simulated}")
    for skips in limit_skips(group_skips(results), MAX_SKIPS):
        say(console, f"{skips.title}: {'; '.join(skips.reasons(MAX_SKIP_REASONS))}")
    for cell in filter(_went_wrong, results.early_warnings.cells):
        _print_cell(console, cell, folder, rerun_command, prefix="Early warning: ", style=STYLES["new"])
    for cell in filter(_went_wrong, results.without_early_warnings.cells):
        _print_cell(console, cell, folder, rerun_command, prefix="", style=STYLES[cell.status])
    unfinished = sum(not cell.finished for cell in results.cells)
    if unfinished:
        remedy = f" Go on with: {shlex.join(resume_command)}" if resume_command else ""
        say(console, f"\n{counted(unfinished, 'cell')} did not run.{remedy}")


def _print_grid(console: Console, results: Results, folder: Path) -> None:
    if sum(cell.status != "skip" for cell in results.cells) > MAX_GRID_CELLS:
        say(console, f"The grid is too large to print. See {shown(folder / PAGE_NAME)}")
        return
    ascii_only = console.options.ascii_only
    tables = list(grid_tables(results.cells, console.width, new_bugs(results), ascii_only=ascii_only))
    for table in tables:
        console.line()
        console.print(table)
    if tables:
        console.line()
        console.print(legend(ascii_only=ascii_only))


def _went_wrong(cell: CellResult) -> bool:
    return cell.status in ("fail", "error") and cell.finished


def _print_cell(
    console: Console, cell: CellResult, folder: Path, rerun_command: Sequence[str], *, prefix: str, style: str
) -> None:
    console.print()
    say(console, prefix + cell_line(cell, ascii_only=console.options.ascii_only), style)
    say(console, f"    {cell.reason}")
    if cell.log:
        say(console, f"    log:   {shown(folder / cell.log)}")
    say(console, f"    rerun: {shlex.join([*rerun_command, *selection_arguments(cell)])}")


def print_changes(console: Console, results: Results, folder: Path, program: Sequence[str]) -> None:
    """Print what changed since the baseline, with the commands that search for each cause."""

    def print_groups(groups: list[CellGroup]) -> None:
        for group in groups:
            _print_group(console, group, group.bisect_command(program, shown(folder)))

    def print_at_most(groups: list[CellGroup], limit: int, noun: str) -> None:
        print_groups(groups[:limit])
        if len(groups) > limit:
            say(console, f"{PAGE_NAME} has {counted(len(groups) - limit, noun)}.")

    summary = make_overview(results)
    if summary.since:
        heading = f"\nChanged since {summary.since}:"
        if not summary.changed:
            heading += " no verdict."
        say(console, heading, "bold")
    print_at_most(summary.changed, MAX_CHANGES, "more change")
    print_at_most(summary.steady, MAX_STEADY, "more group")
    if summary.since and summary.early:
        say(console, "\nEarly warning:", "bold")
        print_groups(summary.early[:MAX_CHANGES])


def _print_group(console: Console, group: CellGroup, bisect_command: str | None) -> None:
    ascii_only = console.options.ascii_only
    lines = [f"{status_mark(group.status, ascii_only=ascii_only)} {group.title}"]
    lines += map(_entry_line, group.entries[:MAX_CELLS_OF_A_CHANGE])
    omitted = len(group.entries) - MAX_CELLS_OF_A_CHANGE
    if omitted > 0:
        lines.append(f"and {omitted} more")
    if group.pins:
        lines.append(f"pins: {', '.join(group.pins)}")
    if bisect_command:
        lines.append(f"to find the release: {bisect_command}")
    lines += group.notes
    text = "\n    ".join(lines)
    if ascii_only:
        text = text.replace("→", "->")
    say(console, text, STYLES[group.status])


def _entry_line(entry: CellEntry) -> str:
    return f"{entry.name}: {shortened(entry.title)}" if entry.title else entry.name


def print_verdict(console: Console, results: Results, folder: Path, exit_code: ExitCode) -> None:
    console.print()
    for problem in results.problems:
        say(console, problem, STYLES["error"])
    if not any(cell.ran for cell in results.cells):
        say(console, "No script ran to a verdict.", STYLES["error"])
    style = VERDICT_STYLES[exit_code]
    if warning := caveat(results):
        if exit_code == ExitCode.OK:
            style = STYLES["new"]
        say(console, warning, style)
    if early := early_counts(results):
        say(console, early)
    counts = tally(results.without_early_warnings.cells)
    verdict = f"{VERDICTS[exit_code]}: {counts}. Results: {shown(folder / RESULTS_NAME)}"
    say(console, verdict, style)
