"""For an error that no case knows: the package that raised it, and the search for its release. Pure."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from harness.core.facts import Facts
from harness.core.missing_names import missing_name
from harness.workflows.diagnose.exposure import Versions
from harness.workflows.diagnose.failures import Frame, LoggedFailure


@dataclass(frozen=True)
class Raiser:
    """`package` has the innermost frame, at `place`. `lacking` is the one whose name the error misses."""

    package: str | None
    place: str | None
    lacking: str | None

    @property
    def suspect(self) -> str | None:
        return self.lacking or self.package


def raiser_of(failure: LoggedFailure, facts: Facts) -> Raiser:
    # Where the module itself is missing, no release of it is to blame.
    name = missing_name(failure.error) or ""
    is_a_package = "." in name and name.partition(".")[0] not in sys.stdlib_module_names
    lacking = facts.package_of(name) if is_a_package else None
    if not failure.frames:
        return Raiser(None, None, lacking)
    frame = failure.frames[-1]
    place = ":".join(filter(None, [frame.installed or frame.path, frame.line]))
    return Raiser(facts.package_of(_module(frame)) if frame.installed else None, place, lacking)


def bisection(
    failure: LoggedFailure, test: str | None, package: str, lock: str | None, versions: Versions | None
) -> list[str]:
    """The arguments of `repro bisect`. What the log cannot tell is a word in capitals."""
    pinned = sorted(versions.candidates.get(package, ())) if versions else []
    ends = ["--package", package, "--good", "GOOD", "--bad", pinned[0] if len(pinned) == 1 else "BAD"]
    return [*_subject(failure.frames, test), "--from", lock or "FILE", *ends]


def _subject(frames: Sequence[Frame], test: str | None) -> list[str]:
    if test:
        return [f"--test={test}"]
    installed = [one for one in frames if one.installed]
    if installed and installed[0].function == "<module>" and not installed[0].path.endswith("__main__.py"):
        return [f"--import={_module(installed[0])}"]
    own = next((one.path for one in frames if not one.installed and one.path.endswith(".py")), None)
    return [f"--script={_from_here(own) if own else 'SCRIPT'}"]


def _module(frame: Frame) -> str:
    return re.sub(r"(/__init__)?\.pyx?$", "", frame.installed or "").replace("/", ".")


def _from_here(path: str) -> str:
    """The log may be from another machine, so this is the longest end of the path that is a file here."""
    parts = PurePosixPath(path.lstrip("/")).parts
    ends = ["/".join(parts[start:]) for start in range(len(parts))]
    return next((end for end in ends if Path(end).is_file()), ends[-1])
