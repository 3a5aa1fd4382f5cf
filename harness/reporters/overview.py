"""What every report says first: the verdict, what changed, what did not run and what still fails. Pure."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from harness.core.model import CURRENT, label
from harness.core.text import counted
from harness.core.verdict import Status
from harness.formats.results import NOT_RUN, CellResult, Change, Results, by_key
from harness.reporters.wording import VERDICTS, bisecting, cell_name, headline, moved, when

_ORDER = ("fail", "error", "skip", "pass")


@dataclass(frozen=True)
class CellEntry:
    """`cell` is None for one that only the baseline has. A `searchable` one can be bisected."""

    name: str
    reason: str = ""
    cell: CellResult | None = None
    searchable: bool = False


@dataclass(frozen=True)
class Group:
    """Cells with one story. `title` and `notes` are the harness's own words; the rest is anybody's."""

    status: Status
    title: str
    reason: str = ""
    pins: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    entries: list[CellEntry] = field(default_factory=list, compare=False)

    def bisect(self, program: Sequence[str] = ("repro",), report: str = ".") -> str | None:
        """The command for the first of its cells that has one."""
        cell = next((entry.cell for entry in self.entries if entry.searchable), None)
        return shlex.join([*program, *bisecting(cell, report)]) if cell else None


@dataclass(frozen=True)
class Overview:
    verdict: str
    counts: str
    since: str | None
    changed: list[Group]
    problems: list[str]
    not_run: list[Group]
    failing: list[Group]


def overview(results: Results) -> Overview:
    cells = by_key(results.cells)
    changed = _grouped(_story(change, cells.get(change.key)) for change in results.changes)
    told = {entry.cell.key for group in changed for entry in group.entries if entry.cell}
    failing = _grouped(
        (Group("fail", headline(cell)), CellEntry(cell_name(cell), cell.reason, cell))
        for cell in results.cells
        if cell.status == "fail" and cell.key not in told
    )
    errors = _grouped(
        (
            Group("error", "no verdict", cell.reason) if cell.finished else Group("error", NOT_RUN),
            CellEntry(cell_name(cell), "", cell),
        )
        for cell in results.cells
        if cell.status == "error"
    )
    counts = tally(results.cells)
    if results.nights:
        counts = f"{sum(len(group.entries) for group in changed):,} changed; {counts}"
    idle = [] if any(cell.ran for cell in results.cells) else ["No script ran to a verdict."]
    return Overview(
        verdict=VERDICTS[results.exit_code],
        counts=counts,
        since=when(results.nights[-1].started) if results.nights else None,
        changed=changed,
        problems=[*results.problems, *idle],
        not_run=[*errors, *skipped_throughout(results)],
        failing=failing,
    )


def tally(cells: Sequence[CellResult]) -> str:
    seen = Counter(cell.status if cell.requested else None for cell in cells)
    counts = [f"{seen['pass']:,} passed", f"{seen['fail']:,} failed", counted(seen["error"], "error")]
    counts.append(f"{seen['skip']:,} skipped")
    return ", ".join(counts + [f"{seen[None]:,} not requested"] * bool(seen[None]))


def skipped_throughout(results: Results) -> list[Group]:
    """A runner, stack, case or workaround that ran nowhere is easy to overlook in a grid."""
    namings: dict[str, Callable[[CellResult], str]] = {
        "runner": lambda cell: cell.runner,
        "stack": lambda cell: cell.stack,
        "case": lambda cell: cell.case,
        "workaround": lambda cell: f"{cell.variant} of {cell.case}",
    }
    groups, cells = [], results.cells
    # What one shard skips of a stack or a case, another may run.
    for kind, name_of in list(namings.items())[: 1 if results.shard else None]:
        active = {name_of(cell) for cell in cells if cell.status != "skip"}
        idle: dict[str, list[CellResult]] = {}
        for cell in cells:
            if name_of(cell) not in active:
                idle.setdefault(name_of(cell), []).append(cell)
        for name, skipped in idle.items():
            title = f"{'Skipped' if skipped[0].requested else 'Left out'} {kind} {name}"
            groups.append(Group("skip", f"{title} ({counted(len(skipped), 'cell')})", skipped[0].reason))
        cells = [cell for cell in cells if name_of(cell) in active]
    return groups


def _story(change: Change, cell: CellResult | None) -> tuple[Group, CellEntry] | None:
    """None for a change that is told among what did not run, or that is no news."""
    before = change.before
    if cell is None:
        was_tested = before is not None and before.status != "skip"
        return (Group("skip", "no longer in the run"), CellEntry(label(change.key))) if was_tested else None
    had_verdict = before is not None and before.outcome not in ("error", "skipped")
    if not cell.finished or not cell.requested or (cell.status == "skip" and not had_verdict):
        return None
    was = "new" if before is None else NOT_RUN if before.reason.endswith(NOT_RUN) else before.outcome
    notes, searchable = [], change.is_searchable and not cell.simulated and cell.stack != CURRENT
    if change.last_verdict and not had_verdict:
        notes.append(f"Compared with the last verdict, {change.last_outcome} on {when(change.last_verdict)}.")
    if change.script_changed:
        notes.append("The script changed.")
    if change.pins == []:
        notes.append("No pin changed.")
    elif change.pins is None and before is not None and cell.status != "skip":
        notes.append("One side has no pins to compare.")
    group = Group(
        cell.status, f"{was} → {headline(cell)}", "", tuple(map(moved, change.pins or ())), tuple(notes)
    )
    return group, CellEntry(cell_name(cell), "" if cell.status == "pass" else cell.reason, cell, searchable)


def _grouped(stories: Iterator[tuple[Group, CellEntry] | None]) -> list[Group]:
    groups: dict[Group, Group] = {}
    for group, entry in filter(None, stories):
        groups.setdefault(group, group).entries.append(entry)
    return sorted(groups, key=lambda group: _ORDER.index(group.status))
