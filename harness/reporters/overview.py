"""The summary that opens every report: the verdict, what changed, what did not run and what fails. Pure."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from harness.core.errors import ExitCode
from harness.core.model import CURRENT, REPORTED, CellKey, cell_label
from harness.core.text import counted, shortened
from harness.core.verdict import Status
from harness.formats.results import NOT_RUN, CellChange, CellResult, Results, by_key
from harness.reporters.skips import SkipGroup, group_skips, limit_skips
from harness.reporters.wording import (
    VERDICTS,
    bisect_arguments,
    cell_name,
    describe_move,
    format_time,
    headline,
)

_STATUS_ORDER = ("fail", "new", "error", "skip", "pass")
MAX_SKIPS = 24


@dataclass(frozen=True)
class CellEntry:
    """One cell, as a group lists it."""

    name: str
    reason: str = ""
    # None for a cell that only the baseline has.
    cell: CellResult | None = None
    # Whether its change can be bisected.
    searchable: bool = False
    # The title of its case.
    title: str = ""


@dataclass(frozen=True)
class CellGroup:
    """Cells to which the same thing happened.

    `title` and `notes` are the harness's own words. The other texts may be anybody's, and need escaping.
    """

    status: Status | Literal["new"]
    title: str
    reason: str = ""
    pins: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    entries: list[CellEntry] = field(default_factory=list, compare=False)

    def bisect_command(self, program: Sequence[str] = ("repro",), report: str = ".") -> str | None:
        """Return the `bisect_command` command for the first of its cells that can be bisected."""
        for entry in self.entries:
            if entry.searchable and entry.cell:
                return shlex.join([*program, *bisect_arguments(entry.cell, report)])
        return None


# An entry, and the still empty group that it belongs in.
_Member = tuple[CellGroup, CellEntry]


@dataclass(frozen=True)
class Overview:
    """The parts of the summary, for a reporter to lay out."""

    verdict: str
    # What the verdict alone would hide.
    caveat: str
    # The chief cause of an inconclusive run.
    cause: str
    counts: str
    # When the baseline ran, if there is one.
    since: str | None
    changed: list[CellGroup]
    # The cells in which pins moved and the verdict did not.
    steady: list[CellGroup]
    problems: list[str]
    not_run: list[CellGroup]
    skipped: list[SkipGroup]
    failing: list[CellGroup]
    # The early warnings: cells on builds that are not released yet.
    early: list[CellGroup]
    early_counts: str

    @property
    def ran_all_that_applies(self) -> bool:
        return not (self.problems or self.not_run or any(skips.throughout for skips in self.skipped))


def make_overview(results: Results) -> Overview:
    """Return the summary of a run. Early warnings have a part of their own, and count in no other."""
    judged = results.without_early_warnings
    changed = _group(_changed_cells(judged))
    counts = tally(judged.cells)
    since = None
    if judged.nights:
        changed_count = sum(len(group.entries) for group in changed)
        counts = f"{changed_count:,} changed; {counts}"
        since = format_time(judged.nights[-1].started)
    problems = list(judged.problems)
    if not any(cell.ran for cell in results.cells):
        problems.append("No script ran to a verdict.")
    return Overview(
        verdict=VERDICTS[results.exit_code],
        caveat=caveat(results),
        cause=_chief_cause(judged) if results.exit_code == ExitCode.INCONCLUSIVE else "",
        counts=counts,
        since=since,
        changed=changed,
        steady=_group(_steady_cells(judged)),
        problems=problems,
        not_run=_group(_cells_without_verdict(judged)),
        skipped=limit_skips(group_skips(judged), MAX_SKIPS),
        failing=_group(_unchanged_cells(judged, ["fail"], changed)),
        early=_early_warnings(results.early_warnings),
        early_counts=early_counts(results),
    )


def early_counts(results: Results) -> str:
    """Return a sentence that counts the early warnings, or an empty text if there are none."""
    cells = [cell for cell in results.early_warnings.cells if cell.requested]
    if not cells:
        return ""
    return f"Builds that are not released yet, which do not count: {tally(cells)}."


def tally(cells: Sequence[CellResult]) -> str:
    """Return the counts of each status, such as `3 passed, 1 failed, 0 errors, 2 skipped`."""
    statuses = Counter(cell.status for cell in cells if cell.requested)
    counts = [
        f"{statuses['pass']:,} passed",
        f"{statuses['fail']:,} failed",
        counted(statuses["error"], "error"),
        f"{statuses['skip']:,} skipped",
    ]
    not_requested = len(cells) - statuses.total()
    if not_requested:
        counts.append(f"{not_requested:,} not requested")
    return ", ".join(counts)


def caveat(results: Results) -> str:
    """Return what the verdict alone would hide, in the harness's own words. It may be empty."""
    sentences = []
    if results.exit_code == ExitCode.INCONCLUSIVE:
        sentences.append(_why_inconclusive(results.without_early_warnings))
    new_bug_cells = new_bugs(results.without_early_warnings)
    if new_bug_cells:
        cases = {case for case, *_ in new_bug_cells}
        bugs = counted(len(cases), "known bug")
        sentences.append(f"{bugs} newly appeared, in {counted(len(new_bug_cells), 'cell')}.")
    return " ".join(sentences)


def new_bugs(results: Results) -> set[CellKey]:
    """Return the cells that pass with a bug that they did not show before.

    Expected or not, that is bad news.
    """
    return {change.key for change in results.changes if _is_new_bug(change)}


def _is_new_bug(change: CellChange) -> bool:
    after = change.after
    if not after or after.outcome != "reproduced" or after.status != "pass":
        return False
    # Every case that is added shows its bug on its reported stack.
    if change.stack == REPORTED and not change.last_outcome:
        return False
    return change.last_outcome != "reproduced"


def _why_inconclusive(results: Results) -> str:
    errors = [cell for cell in results.cells if cell.status == "error"]
    unfinished = sum(not cell.finished for cell in errors)
    causes = []
    if unfinished:
        causes.append(f"{counted(unfinished, 'cell')} did not run")
    if len(errors) > unfinished:
        causes.append(f"{counted(len(errors) - unfinished, 'cell')} gave no verdict")
    if not results.cells:
        causes.append("the run has no cells")
    elif all(cell.status == "skip" for cell in results.cells):
        causes.append("every cell was skipped")
    if results.problems:
        causes.append(f"the run itself has {counted(len(results.problems), 'problem')}")
    return f"Nothing failed, but {', and '.join(causes)}."


def _chief_cause(results: Results) -> str:
    """Return the run's first problem, or else the commonest reason that a script did not run."""
    if results.problems:
        return shortened(results.problems[0])
    errors = [cell for cell in results.cells if cell.status == "error"]
    reasons = Counter(cell.reason for cell in errors or results.cells if cell.finished and not cell.ran)
    if not reasons:
        return ""
    [(commonest, _count)] = reasons.most_common(1)
    return shortened(commonest)


def _early_warnings(early: Results) -> list[CellGroup]:
    """Return the early warnings that changed, and then the others that did not pass."""
    changed = _group(_changed_cells(early))
    return changed + _group(_unchanged_cells(early, ["fail", "error"], changed))


def _group(members: Iterable[_Member]) -> list[CellGroup]:
    """Put the entries of equal groups together, and return the groups with the worst first."""
    groups: dict[CellGroup, CellGroup] = {}
    for group, entry in members:
        groups.setdefault(group, group).entries.append(entry)
    return sorted(groups, key=lambda group: _STATUS_ORDER.index(group.status))


def _steady_cells(results: Results) -> Iterator[_Member]:
    if not results.nights:
        return
    for cell in results.cells:
        if cell.moved:
            group = CellGroup(
                "skip", "other versions, same verdict", pins=tuple(map(describe_move, cell.moved))
            )
            yield group, CellEntry(cell_name(cell), cell=cell)


def gist_of(reason: str) -> str:
    """Return an error without the paths of its addresses. A server that is down fails alike for each."""
    return re.sub(r"(https?://[^/\s]+)/\S*", r"\1", reason)


def _cells_without_verdict(results: Results) -> Iterator[_Member]:
    first_reasons: dict[str, str] = {}
    for cell in results.cells:
        if cell.status != "error":
            continue
        entry = CellEntry(cell_name(cell), cell=cell)
        if cell.finished:
            reason = first_reasons.setdefault(gist_of(cell.reason), cell.reason)
            yield CellGroup("error", "no verdict", reason), entry
        else:
            yield CellGroup("error", NOT_RUN), entry


def _unchanged_cells(results: Results, statuses: list[Status], changed: list[CellGroup]) -> Iterator[_Member]:
    """Yield the cells of these statuses that are not already listed among those that changed."""
    listed = cell_keys_in(changed)
    for cell in results.cells:
        if cell.status in statuses and cell.key not in listed:
            yield CellGroup(cell.status, headline(cell)), _titled_entry(cell, results, cell.reason)


def cell_keys_in(groups: Iterable[CellGroup]) -> set[CellKey]:
    """Return the keys of this run's cells that the groups list."""
    keys: set[CellKey] = set()
    for group in groups:
        keys.update(entry.cell.key for entry in group.entries if entry.cell)
    return keys


def _changed_cells(results: Results) -> Iterator[_Member]:
    cells = by_key(results.cells)
    for change in results.changes:
        cell = cells.get(change.key)
        if cell is None:
            if change.before is not None and change.before.status != "skip":
                yield CellGroup("skip", "no longer in the run"), CellEntry(cell_label(change.key))
        elif _is_news(change, cell):
            group = _group_of_change(change, cell)
            reason = "" if group.status == "pass" else cell.reason
            searchable = change.is_searchable and not cell.simulated and cell.stack != CURRENT
            yield group, _titled_entry(cell, results, reason, searchable=searchable)


def _is_news(change: CellChange, cell: CellResult) -> bool:
    """Return whether a change is worth listing. A cell that did not run is listed elsewhere."""
    if not cell.finished or not cell.requested:
        return False
    return cell.status != "skip" or _had_verdict(change)


def _had_verdict(change: CellChange) -> bool:
    return change.before is not None and change.before.outcome not in ("error", "skipped")


def _group_of_change(change: CellChange, cell: CellResult) -> CellGroup:
    title = f"{_earlier_outcome(change)} → {headline(cell)}"
    pins = tuple(map(describe_move, change.pins or ()))
    notes = _notes_on_change(change, cell)
    if _is_new_bug(change):
        return CellGroup("new", f"A bug appeared: {title}", pins=pins, notes=notes)
    return CellGroup(cell.status, title, pins=pins, notes=notes)


def _earlier_outcome(change: CellChange) -> str:
    if change.before is None:
        return "new"
    if change.before.reason.endswith(NOT_RUN):
        return NOT_RUN
    return change.before.outcome


def _notes_on_change(change: CellChange, cell: CellResult) -> tuple[str, ...]:
    notes = []
    if change.last_verdict and not _had_verdict(change):
        notes.append(
            f"Compared with the last verdict, {change.last_outcome} on {format_time(change.last_verdict)}."
        )
    if change.script_changed:
        notes.append("The script changed.")
    if change.pins == []:
        notes.append("No pin changed.")
    elif change.pins is None and change.before is not None and cell.status != "skip":
        notes.append("One side has no pins to compare.")
    return tuple(notes)


def _titled_entry(cell: CellResult, results: Results, reason: str, *, searchable: bool = False) -> CellEntry:
    case = results.cases.get(cell.case)
    title = case.title if case else ""
    return CellEntry(cell_name(cell), reason, cell, searchable, title)
