"""A gate's index.html."""

from pathlib import Path
from urllib.parse import quote

from harness.formats.gate import CONSTRAINTS_NAME, GATE_NAME, PATCH_NAME, PINS_NAMES, GateReport
from harness.formats.kinds import Kinds
from harness.reporters.gate_asides import asides
from harness.reporters.gate_items import STATUS
from harness.reporters.gate_view import sections
from harness.reporters.html import render_html
from harness.reporters.logs import file_end

LOG_BYTES = 6000
MOST_LOGS = 200
_FILES = {
    PINS_NAMES["from"]: "The old side's pins",
    PINS_NAMES["to"]: "The new side's pins",
    PATCH_NAME: "The patch",
    CONSTRAINTS_NAME: "The tested constraints",
}


def render_gate_page(report: GateReport, kinds: Kinds, folder: Path) -> str:
    parts = sections(report, kinds)
    items = [entry for section in parts for item in section.items for entry in (item, *item.parts)]
    logs = list(dict.fromkeys(item.log for item in items if item.log and not item.detail))[:MOST_LOGS]
    return render_html(
        "gate.html.jinja",
        "gate.js",
        "gate.css",
        outcome=report,
        asides=asides(report, kinds),
        status=STATUS[report.verdict],
        sections=parts,
        logs={log: file_end(folder / log, LOG_BYTES) for log in logs},
        files={**_linked_files(report, folder), GATE_NAME: GATE_NAME},
        address=lambda name: f"./{quote(name)}",
    )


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
