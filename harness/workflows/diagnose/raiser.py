"""Finds the package that raised an error which no case knows, and the command that finds its release."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from harness.core.facts import Facts
from harness.core.missing_names import missing_name
from harness.workflows.diagnose.exposure import DeclaredVersions
from harness.workflows.diagnose.failures import Frame, LoggedFailure


@dataclass(frozen=True)
class Raiser:
    """The packages that an error points to."""

    # The package of the innermost frame, and that frame's file and line.
    package: str | None
    place: str | None
    # The package in which the error says that a name is missing.
    missing_from: str | None

    @property
    def suspect(self) -> str | None:
        """The package whose releases are worth searching."""
        return self.missing_from or self.package


def raiser_of(failure: LoggedFailure, facts: Facts) -> Raiser:
    missing_from = _package_with_a_missing_name(failure.error, facts)
    if not failure.frames:
        return Raiser(None, None, missing_from)
    frame = failure.frames[-1]
    place = frame.installed_path or frame.path
    if frame.line:
        place += f":{frame.line}"
    package = facts.package_of(_module_of(frame)) if frame.installed_path else None
    return Raiser(package, place, missing_from)


def _package_with_a_missing_name(error: str, facts: Facts) -> str | None:
    name = missing_name(error)
    # Where the module itself is missing, no release of it is to blame.
    if not name or "." not in name or name.partition(".")[0] in sys.stdlib_module_names:
        return None
    return facts.package_of(name)


def bisect_arguments(
    failure: LoggedFailure,
    test: str | None,
    package: str,
    lock: str | None,
    versions: DeclaredVersions | None,
) -> list[str]:
    """Return the arguments of `repro bisect`. What the log cannot tell is a word in capitals."""
    bad = "BAD"
    if versions and len(versions.candidates.get(package, ())) == 1:
        (bad,) = versions.candidates[package]
    subject = _subject_option(failure.frames, test)
    return [subject, "--from", lock or "FILE", "--package", package, "--good", "GOOD", "--bad", bad]


def _subject_option(frames: Sequence[Frame], test: str | None) -> str:
    """Return the option that says what to run: the failed test, the failed import, or the team's script."""
    if test:
        return f"--test={test}"
    installed = [frame for frame in frames if frame.installed_path]
    if installed and installed[0].function == "<module>" and not installed[0].path.endswith("__main__.py"):
        return f"--import={_module_of(installed[0])}"
    for frame in frames:
        if not frame.installed_path and frame.path.endswith(".py"):
            return f"--script={_path_from_here(frame.path)}"
    return "--script=SCRIPT"


def _module_of(frame: Frame) -> str:
    return re.sub(r"(/__init__)?\.pyx?$", "", frame.installed_path or "").replace("/", ".")


def _path_from_here(path: str) -> str:
    """Return the longest end of the path that is a file here, since the log may be from another machine."""
    parts = PurePosixPath(path.lstrip("/")).parts
    for start in range(len(parts)):
        end = "/".join(parts[start:])
        if Path(end).is_file():
            return end
    return parts[-1]
