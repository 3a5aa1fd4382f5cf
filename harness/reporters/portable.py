"""A report for readers on another machine: without this one's paths."""

import os
import re
import shlex
from pathlib import Path
from typing import Any, TypeVar

from harness.formats.stored import StoredFile
from harness.project.loading import reports_folder

_PROGRAM = re.compile(
    r"(?:^|(?<=report: ))(?:'[^']+'|\S+)(?:(?<=/repro)|(?<=/repro')| -m harness) "
    r"(?=(?:gate|bisect|upgrade|new)\b)"
)
_INSTALLED_FILE = re.compile(r"/[^\s'\"()]*/(?:site|dist)-packages/")
MOVED = "The commands here expect this report's folder to be"
Report = TypeVar("Report", bound=StoredFile)


def portable(outcome: Report, folder: Path) -> Report:
    here, is_elsewhere = Path.cwd(), not folder.is_relative_to(Path.cwd())
    changes = {f"{here}/": ""} if here.parent != here else {}
    notes = []
    if is_elsewhere:
        # Without --out, the commands use the default folder.
        default = os.path.relpath(reports_folder())
        notes.append(f"{MOVED} {default}/ in your repository.")
        changes = {f" --out {shlex.quote(str(folder))}": "", f"{folder}/": f"{default}/", **changes}

    def changed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: changed(one) for key, one in value.items()}
        if isinstance(value, list):
            return list(map(changed, value))
        if isinstance(value, str) and "/" in value:
            value = _INSTALLED_FILE.sub("", _PROGRAM.sub("repro ", value))
            for path, instead in changes.items():
                value = value.replace(path, instead)
        return value

    data = changed(outcome.model_dump())
    return outcome.model_validate({**data, "notes": [*data["notes"], *notes]})
