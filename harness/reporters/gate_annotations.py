"""Each cause as an annotation on its line, in the form that GitHub Actions reads from a step's output."""

import os
import re
from pathlib import Path
from typing import Literal

from harness.core.text import printable
from harness.formats.gate import GateReport
from harness.reporters.gate_items import who_is_to_blame

_PLACE = re.compile(r"(.+?)(?::(\d+)|, cell \d+, line \d+)?")
_OF_A_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_OF_A_PROPERTY = _OF_A_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotation(level: Literal["warning", "error"], message: str) -> str:
    """Return the line that shows a message on the page of the run."""
    return f"::{level}::{printable(message).translate(_OF_A_MESSAGE)}"


def annotations(outcome: GateReport, repository: Path) -> list[str]:
    """A cell's line is no line of the notebook's file, so its place goes into the message."""
    lines = []
    for cause in (one for one in outcome.causes if not one.accepted):
        found = _PLACE.fullmatch(cause.used_at[0]) if cause.used_at else None
        where = {"file": os.path.relpath(found[1], repository), "line": found[2]} if found else {}
        title = who_is_to_blame(cause) or "Broken by this upgrade"
        places = cause.used_at[bool(where.get("line")) :][:10]
        message = "\n".join([cause.reason, *(f"At {one}" for one in places), *cause.next])
        properties = ",".join(
            f"{key}={printable(value).translate(_OF_A_PROPERTY)}"
            for key, value in {**where, "title": title}.items()
            if value
        )
        lines.append(f"::error {properties}::{printable(message).translate(_OF_A_MESSAGE)}")
    return lines
