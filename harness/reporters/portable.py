"""Takes this machine's paths out of a report, for readers on another machine."""

import os
import re
import shlex
from pathlib import Path
from typing import Any, TypeVar

from harness.formats.stored import StoredFile
from harness.project.loading import reports_folder

# The path by which a suggested command starts this program.
_PROGRAM_PATH = re.compile(
    r"(?:^|(?<=: ))(?:'[^']+'|\S+)(?:(?<=/repro)|(?<=/repro')| -m harness) "
    r"(?=(?:gate|bisect|upgrade|new)\b)"
)
_SITE_PACKAGES_PATH = re.compile(r"/[^\s'\"()]*/(?:site|dist)-packages/")
MOVED_FOLDER_NOTE = "The commands here expect this report's folder to be"
Report = TypeVar("Report", bound=StoredFile)


def without_local_paths(outcome: Report, folder: Path, here: Path) -> Report:
    """Return the report, which is stored in `folder`, with paths that hold in any checkout.

    `here` is the folder in which its command was typed.
    """
    replacements = {}
    notes = []
    if not folder.is_relative_to(here):
        # Without --out, the commands use the default folder.
        default = os.path.relpath(reports_folder(here), here)
        notes.append(f"{MOVED_FOLDER_NOTE} {default}/ in your repository.")
        replacements[f" --out {shlex.quote(str(folder))}"] = ""
        replacements[f"{folder}/"] = f"{default}/"
    if here.parent != here:
        replacements[f"{here}/"] = ""

    data = _replace_paths(outcome.model_dump(), replacements)
    data["notes"] = [*data["notes"], *notes]
    return outcome.model_validate(data)


def _replace_paths(value: Any, replacements: dict[str, str]) -> Any:
    """Return the value with this machine's paths replaced in every string that it holds."""
    if isinstance(value, dict):
        return {key: _replace_paths(member, replacements) for key, member in value.items()}
    if isinstance(value, list):
        return [_replace_paths(member, replacements) for member in value]
    if isinstance(value, str) and "/" in value:
        value = _PROGRAM_PATH.sub("repro ", value)
        value = _SITE_PACKAGES_PATH.sub("", value)
        for path, replacement in replacements.items():
            value = value.replace(path, replacement)
    return value
