"""One log, from its path to what it shows."""

import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.text import shortened
from harness.project.loading import Project
from harness.system.secrecy import redacted
from harness.workflows.diagnose.exposure import Versions
from harness.workflows.diagnose.failures import Failures
from harness.workflows.diagnose.log_files import STANDARD_INPUT
from harness.workflows.diagnose.logs import DAMAGED
from harness.workflows.diagnose.lookup import Lookup, look_up
from harness.workflows.diagnose.raiser import bisection, raiser_of


@dataclass(frozen=True)
class Diagnosis:
    """What one log shows. `unknown` describes its last error, where no case is a sure match."""

    name: str
    found: Lookup
    unknown: dict[str, str | None] | None = None
    unreadable: UsageError | None = None

    @property
    def lines(self) -> dict[str, str]:
        """Return the line that shows each case, the sure matches first."""
        return {name: _safe(line) for name, line in (self.found.matches | self.found.possible).items()}


def diagnosed(
    log: Path, project: Project, lock: str | None, versions: Versions | None, program: Sequence[str]
) -> Diagnosis:
    """Search one log. `program` is how to type this program, for the command that is suggested."""
    try:
        with sys.stdin.buffer if log == STANDARD_INPUT else log.open("rb") as file:
            found = look_up(file, project.cases)
    except (OSError, *DAMAGED) as failure:
        refusal = UsageError(f"cannot be read: {getattr(failure, 'strerror', None) or failure}", log)
        return Diagnosis(str(log), Lookup({}, {}, {}, Failures()), unreadable=refusal)
    unknown = None if found.matches else _unknown(found.failures, project, lock, versions, program)
    return Diagnosis(str(log), found, unknown)


def _safe(line: str) -> str:
    return shortened(redacted(line))


def _unknown(
    failures: Failures, project: Project, lock: str | None, versions: Versions | None, program: Sequence[str]
) -> dict[str, str | None] | None:
    if not (failure := failures.last()):
        return None
    raiser = raiser_of(failure, project.facts)
    words = raiser.suspect and bisection(failure, failures.failed_test, raiser.suspect, lock, versions)
    return {
        "error": _safe(failure.error),
        "raised_by": raiser.package,
        "raised_at": raiser.place and _safe(raiser.place),
        "missing_from": raiser.lacking,
        "command": shlex.join([*program, "bisect", *words]) if words else None,
    }
