"""Refuses a script whose failure is no bug. Its case would reproduce for ever, and prove nothing."""

import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from harness.core.errors import SetupError, UsageError, shown
from harness.core.evidence import FULL_DISK, Ending
from harness.core.text import printable, shortened
from harness.core.verdict import COULD_NOT_TEST, how_it_ended
from harness.workflows.authoring.tracebacks import is_frame

NO_MODULE = re.compile(r"No module named '?(\w+)")
_NO_FILE = re.compile(r"no such file|not found|does not exist|unable to open|no file or dir", re.IGNORECASE)
_QUOTED_OR_BARE_PATH = re.compile(r"""'([^']+)'|"([^"]+)"|([\w./-]*\w)""")
# The folders of a job, in which `__file__` and the working folder lie.
_JOB_FOLDER = re.compile(r".*/repro-\w{8}/(script/|work/|home/|)")
_NO_NETWORK = re.compile(
    r"name resolution|Network is unreachable|Name or service not known|URL fetch failure"
)


def check_is_a_bug(path: Path, here: Path, python: Path, ending: Ending, lines: Sequence[str]) -> None:
    """Raise an error that says what to do, unless the script's failure may be a package's bug."""
    last_output = printable("".join(lines[-30:]))
    if ending.code in (0, COULD_NOT_TEST) and not ending.limit:
        raise SetupError(f"{shown(path)} does not fail here ({how_it_ended(ending)}), so no case was written")
    if ending.limit == "memory" or FULL_DISK.search(last_output):
        raise SetupError(f"{shown(path)} ran out of memory or disk, so no case was written")
    if ending.code == 2 and re.search(r"(?im)^usage: ", "".join(lines)):
        raise UsageError("wants arguments, and a case gets none. Put their values into the script.", path)
    if _NO_NETWORK.search(last_output):
        raise UsageError("needs the network, and a case has none. Make its data up in the script.", path)
    _check_runs_alone(path, here, python, lines)


def _check_runs_alone(path: Path, here: Path, python: Path, lines: Sequence[str]) -> None:
    """Raise UsageError if the script does not compile, or lacks a file or a module of its own."""
    frames = [line for line in lines if is_frame(line)]
    raised_in_the_script = bool(frames) and "-packages/" not in frames[-1]
    last_line = next((line.strip() for line in reversed(lines) if line.strip()), "")
    if raised_in_the_script and last_line.startswith(("SyntaxError", "IndentationError", "TabError")):
        raise UsageError(f"does not compile: {shortened(last_line)}", path)

    missing_paths = _missing_files(lines, here)
    module = NO_MODULE.search(last_line)
    if module:
        missing_paths = [module[1], f"{module[1]}.py", *missing_paths]
    for name in missing_paths:
        if any(os.path.exists(folder / name) for folder in (path.parent, here)):
            raise UsageError(f"needs {name}, and a case runs alone. Put what it needs into the script.", path)
    if module and raised_in_the_script:
        remedy = "Activate the environment in which the script fails."
        raise UsageError(f"imports {module[1]}, which {python} does not have. {remedy}", path)


def _missing_files(lines: Sequence[str], here: Path) -> list[str]:
    """Return the words that may name a missing file, as paths from the script's own folder.

    Earlier errors count too, since the last one may only follow from them.
    """
    names = []
    for line in lines[-200:]:
        if not _NO_FILE.search(line) or is_frame(line):
            continue
        for match in _QUOTED_OR_BARE_PATH.finditer(line):
            word = match[1] or match[2] or match[3]
            name = _JOB_FOLDER.sub(partial(_folder_outside_the_job, here), word)
            if name and not name.startswith("/"):
                names.append(name)
    return names


def _folder_outside_the_job(here: Path, job_folder: re.Match[str]) -> str:
    """Return the start of a relative path that means to the user what this folder means to the job."""
    if job_folder[1] == "home/":
        return f"{os.path.relpath(Path.home(), here)}/"
    if job_folder[1] == "":
        return "../"
    return ""
