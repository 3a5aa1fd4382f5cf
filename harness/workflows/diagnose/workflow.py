"""Diagnoses one log, from its path to what it shows."""

import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.text import shortened
from harness.project.loading import Project
from harness.system.secrecy import redacted
from harness.workflows.diagnose.exposure import DeclaredVersions
from harness.workflows.diagnose.failures import FailureCollector
from harness.workflows.diagnose.log_files import STANDARD_INPUT
from harness.workflows.diagnose.logs import UNPACKING_ERRORS
from harness.workflows.diagnose.lookup import Lookup, look_up
from harness.workflows.diagnose.raiser import bisect_arguments, raiser_of


@dataclass(frozen=True)
class Diagnosis:
    """The known bugs and the unknown error that one log shows."""

    name: str
    lookup: Lookup
    # Describes the log's last error, if no case is a sure match.
    unknown: dict[str, str | None] | None = None
    unreadable: UsageError | None = None

    @property
    def lines(self) -> dict[str, str]:
        """The line that shows each case, the sure matches first."""
        lines = self.lookup.matches | self.lookup.possible
        return {name: _safe_to_print(line) for name, line in lines.items()}


def diagnose_log(
    log: Path, project: Project, lock: str | None, versions: DeclaredVersions | None, program: Sequence[str]
) -> Diagnosis:
    """Search one log. `program` is how to type this program, for the command that is suggested."""
    try:
        with sys.stdin.buffer if log == STANDARD_INPUT else (project.here / log).open("rb") as file:
            lookup = look_up(file, project.cases)
    except (OSError, *UNPACKING_ERRORS) as failure:
        refusal = UsageError(f"cannot be read: {getattr(failure, 'strerror', None) or failure}", log)
        return Diagnosis(str(log), Lookup(), unreadable=refusal)
    if lookup.matches:
        return Diagnosis(str(log), lookup)
    unknown = _describe_last_error(lookup.failures, project, lock, versions, program)
    return Diagnosis(str(log), lookup, unknown)


def _describe_last_error(
    failures: FailureCollector,
    project: Project,
    lock: str | None,
    versions: DeclaredVersions | None,
    program: Sequence[str],
) -> dict[str, str | None] | None:
    failure = failures.last_raised()
    if not failure:
        return None
    raiser = raiser_of(failure, project.facts)
    command = None
    if raiser.suspect:
        arguments = bisect_arguments(failure, failures.failed_test, raiser.suspect, lock, versions)
        command = shlex.join([*program, "bisect", *arguments])
    return {
        "error": _safe_to_print(failure.error),
        "raised_by": raiser.package,
        "raised_at": _safe_to_print(raiser.place) if raiser.place else None,
        "missing_from": raiser.missing_from,
        "command": command,
    }


def _safe_to_print(line: str) -> str:
    return shortened(redacted(line))
