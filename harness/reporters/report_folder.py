"""A report's folder as the commands on its page name it, and the folder to which those commands write."""

import os
import re
import shlex
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePath

from harness.formats.gate import CONSTRAINTS_NAME, COPIES, PATCH_NAME, PINS_NAMES
from harness.formats.plan import PLAN_NAME
from harness.project.default_out import USUAL_NAME
from harness.project.loading import reports_folder

RERUN_NAME = "rerun"
_RERUN_NAMES = re.compile(rf"{RERUN_NAME}(?:-(\d+))?")
# The commands that replace what --out holds.
_WRITING_COMMANDS = ("repro gate", "repro upgrade", "repro bisect")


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

    def for_the_page(self) -> dict[str, object]:
        """Return what a page needs to name the folder rightly in its commands, wherever it is opened.

        `paths` has each word of a command that leads into the folder, with the way there from the page.
        `home` is a checksum of the place at which these words hold as they are, which gives no path away.
        """
        copies = [f"{COPIES}/{copy.name}" for copy in (self.path / COPIES).glob("*")]
        names = [*PINS_NAMES.values(), PATCH_NAME, CONSTRAINTS_NAME, PLAN_NAME, *copies]
        paths = {str(self.name / name): name for name in names}
        paths[self.as_argument] = "."
        paths[self.rerun] = os.path.relpath(self.rerun, self.name)
        home = zlib.adler32(os.fsencode(os.path.normpath(self.path))) if self.is_in_place else None
        return {"paths": paths, "home": home}

    def sparing_the_report(self, command: str) -> str:
        """Return the command with an --out that leaves this folder's report as it is."""
        if not command.startswith(_WRITING_COMMANDS):
            return command
        words = shlex.split(command)
        end = words.index("--") if "--" in words else len(words)
        own_words = words[:end]
        if "--out" in own_words:
            position = own_words.index("--out")
            del own_words[position : position + 2]
        reads_the_last_report = own_words[1] == "upgrade" or "--failed" in own_words
        if reads_the_last_report:
            own_words += ["--last-report", self.as_argument]
        return shlex.join([*own_words, "--out", self.rerun, *words[end:]])


def is_a_rerun(folder: Path) -> bool:
    """Return whether the folder has a name that a page's commands give their --out."""
    return bool(_RERUN_NAMES.fullmatch(folder.name))


def reruns_in(folder: Path) -> list[Path]:
    """Return the folders to which the commands of this folder's page, and of their pages, have written."""
    return [path for path in folder.glob(f"{RERUN_NAME}*/") if is_a_rerun(path)]
