"""A report's folder as the commands on its page name it, and the folder to which those commands write."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path, PurePath

from harness.project.default_out import USUAL_NAME
from harness.project.loading import reports_folder

RERUN_NAME = "rerun"
_RERUN_NAMES = re.compile(rf"{RERUN_NAME}(?:-(\d+))?")
# The commands that replace what --out holds, and the options with which they also read it.
_WRITING_COMMANDS = ("run", "gate", "upgrade", "bisect")
_READING_OPTIONS = ("--failed", "--write")


@dataclass(frozen=True)
class ReportFolder:
    """The folder at `path`, which commands call `name`.

    Unless it `is_in_place`, that name is only where the commands expect the reader to have put it.
    """

    path: Path
    name: PurePath
    is_in_place: bool = False

    @classmethod
    def seen_from(cls, here: Path, path: Path) -> "ReportFolder":
        """Return the folder as a command that is typed in the folder `here` names it on any machine."""
        if path.is_relative_to(here):
            return cls(path, path.relative_to(here), is_in_place=True)
        return cls(path, PurePath(os.path.relpath(reports_folder(here), here)))

    @classmethod
    def of_a_run(cls, path: Path) -> "ReportFolder":
        """Return the folder of a run, whose results do not say where its command was typed."""
        if is_a_rerun(path):
            return cls(path, PurePath(USUAL_NAME, path.name))
        return cls(path, PurePath(USUAL_NAME))

    @property
    def rerun(self) -> str:
        """The --out of the page's commands. That of a rerun's own page is beside it, with the next number."""
        if match := _RERUN_NAMES.fullmatch(self.name.name):
            return str(self.name.with_name(f"{RERUN_NAME}-{int(match[1] or 1) + 1}"))
        return str(self.name / RERUN_NAME)

    @property
    def as_argument(self) -> str:
        """Return its name with a slash, by which the page tells it from a command's other words."""
        return f"{self.name}/"

    def sparing_the_report(self, command: str) -> str:
        """Return the command with an --out that leaves this folder's report as it is."""
        words = shlex.split(command)
        if words[:1] != ["repro"] or not set(words[1:2]).intersection(_WRITING_COMMANDS):
            return command
        end = words.index("--") if "--" in words else len(words)
        own_words = words[:end]
        if "--out" in own_words:
            position = own_words.index("--out")
            del own_words[position : position + 2]
        if "--last-report" not in own_words and set(own_words).intersection(_READING_OPTIONS):
            own_words += ["--last-report", self.as_argument]
        return shlex.join([*own_words, "--out", self.rerun, *words[end:]])


def is_a_rerun(folder: Path) -> bool:
    """Return whether the folder has a name that a page's commands give their --out."""
    return bool(_RERUN_NAMES.fullmatch(folder.name))


def reruns_in(folder: Path) -> list[Path]:
    """Return the folders to which the commands of this folder's page, and of their pages, have written."""
    return [path for path in folder.glob(f"{RERUN_NAME}*/") if is_a_rerun(path)]
