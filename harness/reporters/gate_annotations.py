"""Each cause as an annotation on its line, in the form that GitHub Actions reads from a step's output."""

import os
from pathlib import Path
from typing import Literal

from harness.core.text import printable
from harness.formats.gate import Cause, GateReport
from harness.formats.places import read_place
from harness.reporters.gate_items import who_is_to_blame

MOST_PLACES = 10
_OF_A_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_OF_A_PROPERTY = _OF_A_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotation(level: Literal["warning", "error"], message: str) -> str:
    """Return the line that shows a message on the page of the run."""
    return f"::{level}::{printable(message).translate(_OF_A_MESSAGE)}"


def annotations(report: GateReport, here: Path, repository: Path) -> list[str]:
    """Return a line for each cause that blocks. Its places start in the folder `here`."""
    return [_annotation_of(cause, here, repository) for cause in report.causes if not cause.accepted]


def _annotation_of(cause: Cause, here: Path, repository: Path) -> str:
    properties = {}
    other_places = cause.used_at
    if cause.used_at:
        location = read_place(cause.used_at[0])
        properties["file"] = os.path.relpath(here / location.path, repository)
        # A cell's line is no line of the notebook's file, so its place stays in the message.
        if location.line and location.cell is None:
            properties["line"] = str(location.line)
            other_places = cause.used_at[1:]
    properties["title"] = who_is_to_blame(cause) or "Broken by this upgrade"
    escaped = [f"{key}={printable(value).translate(_OF_A_PROPERTY)}" for key, value in properties.items()]
    message = "\n".join([cause.reason, *(f"At {place}" for place in other_places[:MOST_PLACES]), *cause.next])
    return f"::error {','.join(escaped)}::{printable(message).translate(_OF_A_MESSAGE)}"
