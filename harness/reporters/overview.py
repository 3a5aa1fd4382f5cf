"""What every report says first: the verdict, what changed, what did not run and what still fails. Pure."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from harness.core.errors import ExitCode
from harness.core.model import CURRENT, REPORTED, CellKey, label
from harness.core.text import counted, shortened
from harness.core.verdict import Status
from harness.formats.results import NOT_RUN, CellChange, CellResult, Results, by_key
from harness.reporters.skips import Skips, at_most, skips
from harness.reporters.wording import VERDICTS, bisecting, cell_name, headline, moved, when

_ORDER = ("fail", "new", "error", "skip", "pass")
MAX_SKIPS = 24


@dataclass(frozen=True)
class CellEntry:
    """`cell` is None for one that only the baseline has. A `searchable` one can be bisected.

    `title` is its case's.
    """

    name: str
    reason: str = ""
    cell: CellResult | None = None
    searchable: bool = False
    title: str = ""


@dataclass(frozen=True)
class CellGroup:
    """Cells with one story. `title` and `notes` are the harness's own words; the rest is anybody's."""

    status: Status | Literal["new"]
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
    """`caveat` is what the verdict alone would hide, and `cause` the chief one of an inconclusive run.

    In `steady`, pins moved and the verdict did not.
    """

    verdict: str
    caveat: str
    cause: str
    counts: str
    since: str | None
    changed: list[CellGroup]
    steady: list[CellGroup]
    problems: list[str]
    not_run: list[CellGroup]
    skipped: list[Skips]
    failing: list[CellGroup]
    early: list[CellGroup]
    early_counts: str

    @property
    def ran_all_that_applies(self) -> bool:
        return not (self.problems or self.not_run or any(one.throughout for one in self.skipped))


def overview(whole: Results) -> Overview:
    results = whole.judged
    cells, new = by_key(results.cells), new_bugs(results)
    changed = _grouped(
        _story(change, cells.get(change.key), results, change.key in new) for change in results.changes
    )
    steady = _grouped(
        (
            CellGroup("skip", "other versions, same verdict", pins=tuple(map(moved, cell.moved))),
            CellEntry(cell_name(cell), "", cell),
        )
        for cell in results.cells
        if cell.moved and results.nights
    )
    told = {entry.cell.key for group in changed for entry in group.entries if entry.cell}
    failing = _grouped(
        (CellGroup("fail", headline(cell)), _entry(cell, results, cell.reason))
        for cell in results.cells
        if cell.status == "fail" and cell.key not in told
    )
    errors = _grouped(
        (
            CellGroup("error", "no verdict", cell.reason) if cell.finished else CellGroup("error", NOT_RUN),
            CellEntry(cell_name(cell), "", cell),
        )
        for cell in results.cells
        if cell.status == "error"
    )
    counts = tally(results.cells)
    if results.nights:
        counts = f"{sum(len(group.entries) for group in changed):,} changed; {counts}"
    idle = [] if any(cell.ran for cell in whole.cells) else ["No script ran to a verdict."]
    return Overview(
        verdict=VERDICTS[whole.exit_code],
        caveat=caveat(whole),
        cause=_chief_cause(results) if whole.exit_code == ExitCode.INCONCLUSIVE else "",
        counts=counts,
        since=when(results.nights[-1].started) if results.nights else None,
        changed=changed,
        steady=steady,
        problems=[*results.problems, *idle],
        not_run=errors,
        skipped=at_most(skips(results), MAX_SKIPS),
        failing=failing,
        early=early_warnings(whole.early),
        early_counts=early_counts(whole),
    )


def early_warnings(early: Results) -> list[CellGroup]:
    """What changed among them, and then what else did not pass."""
    cells, new = by_key(early.cells), new_bugs(early)
    changed = _grouped(_story(one, cells[one.key], early, one.key in new) for one in early.changes)
    told = {entry.cell.key for group in changed for entry in group.entries if entry.cell}
    return changed + _grouped(
        (CellGroup(cell.status, headline(cell)), _entry(cell, early, cell.reason))
        for cell in early.cells
        if cell.status in ("fail", "error") and cell.key not in told
    )


def early_counts(whole: Results) -> str:
    cells = [cell for cell in whole.early.cells if cell.requested]
    return f"Builds that are not released yet, which do not count: {tally(cells)}." if cells else ""


def tally(cells: Sequence[CellResult]) -> str:
    seen = Counter(cell.status if cell.requested else None for cell in cells)
    counts = [f"{seen['pass']:,} passed", f"{seen['fail']:,} failed", counted(seen["error"], "error")]
    counts.append(f"{seen['skip']:,} skipped")
    return ", ".join(counts + [f"{seen[None]:,} not requested"] * bool(seen[None]))


def caveat(results: Results) -> str:
    """In the harness's own words, or empty."""
    sentences = [_why_inconclusive(results.judged)] if results.exit_code == ExitCode.INCONCLUSIVE else []
    if new := new_bugs(results.judged):
        bugs = counted(len({case for case, *_ in new}), "known bug")
        sentences.append(f"{bugs} newly appeared, in {counted(len(new), 'cell')}.")
    return " ".join(sentences)


def _why_inconclusive(results: Results) -> str:
    errors = [cell for cell in results.cells if cell.status == "error"]
    unfinished = sum(not cell.finished for cell in errors)
    causes = [f"{counted(unfinished, 'cell')} did not run"] * bool(unfinished)
    causes += [f"{counted(len(errors) - unfinished, 'cell')} gave no verdict"] * (len(errors) > unfinished)
    if not any(cell.status != "skip" for cell in results.cells):
        causes.append("every cell was skipped" if results.cells else "the run has no cells")
    causes += [f"the run itself has {counted(len(results.problems), 'problem')}"] * bool(results.problems)
    return f"Nothing failed, but {', and '.join(causes)}."


def _chief_cause(results: Results) -> str:
    errors = [cell for cell in results.cells if cell.status == "error"]
    reasons = Counter(cell.reason for cell in errors or results.cells if cell.finished and not cell.ran)
    return shortened(next(iter([*results.problems, *dict(reasons.most_common(1))]), ""))


def new_bugs(results: Results) -> set[CellKey]:
    """The cells that pass with a bug that they did not show before. Expected or not, that is bad news."""
    return {
        change.key
        for change in results.changes
        if change.after
        and (change.after.outcome, change.after.status) == ("reproduced", "pass")
        and change.last_outcome != "reproduced"
        # Every case that is added shows its bug there.
        and (change.stack != REPORTED or change.last_outcome)
    }


def _entry(cell: CellResult, results: Results, reason: str = "", searchable: bool = False) -> CellEntry:
    case = results.cases.get(cell.case)
    return CellEntry(cell_name(cell), reason, cell, searchable, case.title if case else "")


def _story(
    change: CellChange, cell: CellResult | None, results: Results, is_new_bug: bool
) -> tuple[CellGroup, CellEntry] | None:
    """None for a change that is told among what did not run, or that is no news."""
    before = change.before
    if cell is None:
        was_tested = before is not None and before.status != "skip"
        return (
            (CellGroup("skip", "no longer in the run"), CellEntry(label(change.key))) if was_tested else None
        )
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
    title, pins = f"{was} → {headline(cell)}", tuple(map(moved, change.pins or ()))
    if is_new_bug:
        group = CellGroup("new", f"A bug appeared: {title}", "", pins, tuple(notes))
    else:
        group = CellGroup(cell.status, title, "", pins, tuple(notes))
    return group, _entry(cell, results, "" if group.status == "pass" else cell.reason, searchable)


def _grouped(stories: Iterator[tuple[CellGroup, CellEntry] | None]) -> list[CellGroup]:
    groups: dict[CellGroup, CellGroup] = {}
    for group, entry in filter(None, stories):
        groups.setdefault(group, group).entries.append(entry)
    return sorted(groups, key=lambda group: _ORDER.index(group.status))
