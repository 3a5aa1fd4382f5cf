"""A gate's index.html."""

from pathlib import Path
from urllib.parse import quote

from harness.formats.gate import CONSTRAINTS_NAME, GATE_NAME, PATCH_NAME, PINS_NAMES, GateReport
from harness.reporters.gate_items import STATUS
from harness.reporters.gate_view import sections
from harness.reporters.html import render
from harness.reporters.logs import file_end
from harness.reporters.portable import portable

LOG_BYTES, MOST_LOGS = 6000, 200
_FILES = {
    PINS_NAMES["from"]: "The old side's pins",
    PINS_NAMES["to"]: "The new side's pins",
    PATCH_NAME: "The patch",
    CONSTRAINTS_NAME: "The tested constraints",
}


def render_gate_page(outcome: GateReport, folder: Path) -> str:
    parts = sections(outcome := portable(outcome, folder))
    items = [one for part in parts for item in part.items for one in (item, *item.parts)]
    logs = list(dict.fromkeys(item.log for item in items if item.log and not item.detail))[:MOST_LOGS]
    # The others may be the team's own files of those names.
    told = " ".join([*outcome.apply, *outcome.notes, *(PINS_NAMES.values() if outcome.new.python else ())])
    files = {name: words for name, words in _FILES.items() if name in told and (folder / name).is_file()}
    return render(
        "gate.html.jinja",
        "gate.js",
        "gate.css",
        outcome=outcome,
        status=STATUS[outcome.verdict],
        sections=parts,
        logs={log: file_end(folder / log, LOG_BYTES) for log in logs},
        files={**files, GATE_NAME: GATE_NAME},
        address=lambda name: f"./{quote(name)}",
    )
