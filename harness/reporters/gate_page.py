"""A gate's index.html."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from harness.core.tracebacks import GAP, with_own_frames
from harness.formats.gate import CONSTRAINTS_NAME, GATE_NAME, PATCH_NAME, PINS_NAMES, GateReport
from harness.formats.kinds import Kinds
from harness.reporters.curve_plot import plot_of
from harness.reporters.gate_asides import asides
from harness.reporters.gate_items import STATUS, ReportItem
from harness.reporters.gate_view import sections
from harness.reporters.html import render_html
from harness.reporters.logs import file_end
from harness.reporters.page_commands import split_off_the_command
from harness.reporters.portable import MOVED_FOLDER_NOTE
from harness.reporters.report_folder import ReportFolder
from harness.reporters.side_by_side import marked_differences

LOG_BYTES = 6000
# So much of a log's end is searched for the frames of the team's code.
SEARCHED_BYTES = 100_000
MOST_LOGS = 200
_FILES = {
    PINS_NAMES["from"]: "The old side's pins",
    PINS_NAMES["to"]: "The new side's pins",
    PATCH_NAME: "The patch",
    CONSTRAINTS_NAME: "The tested constraints",
}


class LogExcerpt(NamedTuple):
    """The `end` of a failure or a log, and the team's `own_frames` from before that."""

    own_frames: str
    end: str


@dataclass
class _PageLogs:
    """What a page shows of the logs in its folder."""

    folder: Path
    _read: dict[str, str] = field(default_factory=dict)

    def links(self, item: ReportItem) -> dict[str, str]:
        """Return the item's logs that are in the folder, each with the text of its link."""
        # Where the old side's log explains the finding, the two are one.
        links = {
            item.log: "The new side's log" if item.old_log else "Whole log",
            item.old_log: "The old side's log",
        }
        return {name: words for name, words in links.items() if name and (self.folder / name).is_file()}

    def excerpt(self, item: ReportItem) -> LogExcerpt | None:
        text = item.detail or self._end_of(item.log)
        if not text:
            return None
        own_frames, gap, end = text.partition(f"\n{GAP}\n")
        if gap:
            return LogExcerpt(own_frames, f"{GAP}\n{end}")
        return LogExcerpt("", text)

    def _end_of(self, log: str | None) -> str:
        if log and log not in self._read and len(self._read) < MOST_LOGS:
            self._read[log] = with_own_frames(file_end(self.folder / log, SEARCHED_BYTES), LOG_BYTES)
        return self._read.get(log or "", "")


def render_gate_page(report: GateReport, kinds: Kinds, folder: ReportFolder) -> str:
    return render_html(
        "gate.html.jinja", ["gate.js"], "gate.css", **gate_page_values(report, kinds, folder, report.again)
    )


def gate_page_values(
    report: GateReport, kinds: Kinds, folder: ReportFolder, again: str | None
) -> dict[str, object]:
    """Return all that the templates need to show a gate. The options of its advice go with `again`."""
    # The page says by itself where it expects its folder, and only if it cannot see where that is.
    notes = [note for note in report.notes if not note.startswith(MOVED_FOLDER_NOTE)]
    return {
        "outcome": report,
        "asides": asides(report, kinds),
        "status": STATUS[report.verdict],
        "sections": sections(report.model_copy(update={"notes": notes}), kinds, in_full=True),
        "logs": _PageLogs(folder.path),
        "files": {**_linked_files(report, folder.path), GATE_NAME: GATE_NAME},
        "address": lambda name: f"./{quote(name)}",
        "folder": folder,
        "split_off_the_command": partial(split_off_the_command, again=again, folder=folder),
        "marked_differences": marked_differences,
        "plot_of": plot_of,
    }


def _linked_files(report: GateReport, folder: Path) -> dict[str, str]:
    """Return the files that this gate wrote, each with the text of its link.

    A file of such a name that the report does not mention may be the team's.
    """
    mentions = [*report.apply, *report.notes]
    if report.new.python:
        mentions += PINS_NAMES.values()
    return {
        name: words
        for name, words in _FILES.items()
        if any(name in text for text in mentions) and (folder / name).is_file()
    }
