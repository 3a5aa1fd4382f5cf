"""repro diagnose"""

import json
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from harness.cli.program import program
from harness.cli.selection import matrix_option
from harness.core.errors import ExitCode, UsageError
from harness.core.model import Case
from harness.core.pythons import MINORS, minors_within
from harness.core.text import counted, shortened
from harness.depfiles.listing import Choice
from harness.project.loading import Project, load_project
from harness.reporters.description import affected_words, aligned, brief_rows
from harness.reporters.grid import STYLES
from harness.reporters.terminal import make_console, say
from harness.system.secrecy import redacted
from harness.workflows.diagnose.exposure import Versions, exposure, versions_of
from harness.workflows.diagnose.failures import Failures
from harness.workflows.diagnose.logs import DAMAGED
from harness.workflows.diagnose.lookup import Lookup, look_up
from harness.workflows.diagnose.raiser import bisection, raiser_of

NO_MATCH_HINTS = (
    "Some signatures need the traceback's frames, so give all of it (in a pipe, with 2>&1).",
    "A wrong result or a crash leaves none in a log; `repro gate` runs the cases on your versions.",
)
POSSIBLE_HINT = "The error fits, but other bugs raise it too. Give the whole traceback to be sure."
NO_PACKAGE_HINT = "`repro gate` runs your code before and after an upgrade, and names the package to blame."


@click.command("diagnose", epilog="Example: repro diagnose ci.log --lock uv.lock")
@click.argument("log", type=click.Path(allow_dash=True, readable=False, path_type=Path))
@click.option("--lock", metavar="SIDE", help="A dependency file, git:REV:FILE or env:PATH: is it affected?")
@click.option("--python", metavar="V", help="The lock's Python, where it names none.")
@click.option(
    "--extra", "extras", multiple=True, metavar="NAME", help="An extra of the lock that you install."
)
@click.option("--group", "groups", multiple=True, metavar="NAME", help="The same for a dependency group.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead.")
@matrix_option
def command(
    log: Path,
    lock: str | None,
    python: str | None,
    extras: tuple[str, ...],
    groups: tuple[str, ...],
    as_json: bool,
    matrix: Path | None,
) -> ExitCode:
    """Look a traceback or a CI log up among the known bugs. LOG is a file, or - for standard input."""
    project, console = load_project(matrix, for_lookup=True), make_console()
    if (python or extras or groups) and not lock:
        raise UsageError("--python, --extra and --group say more of --lock. Give that too.")
    versions = _read_lock(lock, python, Choice(None, groups, extras), project) if lock else None
    found = _search(log, project.cases)
    lines = found.matches | found.possible
    by_name = {case.name: case for case in project.cases}
    matches = [(by_name[name], versions and exposure(by_name[name], versions)) for name in lines]
    unknown = None if found.matches else _unknown(found.failures, project, lock, versions)

    if as_json:
        entries = [
            {
                "case": case.name,
                "title": case.title,
                "source": case.source,
                "simulated": bool(case.simulated),
                "line": _safe(lines[case.name]),
                "possible": case.name in found.possible,
                "affected": affected_words(case),
                "workarounds": {variant.name: variant.summary for variant in case.variants[1:]},
                "lock": exposed and {"answer": exposed[0], "reason": exposed[1]},
            }
            for case, exposed in matches
        ]
        answer = {"format": 1, "matches": entries, "not_searched": found.not_searched, "unknown": unknown}
        click.echo(json.dumps(answer, indent=1))
    else:
        for index, (case, exposed) in enumerate(matches):
            rows = [("in the log", [_safe(lines[case.name])]), *brief_rows(case)]
            rows += [("your versions", [": ".join(filter(None, exposed))])] if exposed else []
            possibly = "Possibly " * (case.name in found.possible)
            say(console, "\n" * bool(index) + f"{possibly}{case.name}: {case.title}", "bold")
            say(console, "\n".join(aligned(rows)))
        if found.possible:
            say(console, POSSIBLE_HINT)
        if not matches:
            searched = counted(len(project.cases) - len(found.not_searched), "known bug")
            say(console, f"No match: the log shows none of {searched}.", "bold")
            say(console, "\n".join(_told(unknown) if unknown else NO_MATCH_HINTS))
        for name, reason in found.not_searched.items():
            say(console, f"{name} was not searched for: {reason}", STYLES["error"])
    return ExitCode.OK if matches else ExitCode.INCONCLUSIVE if found.not_searched else ExitCode.FAILED


def _search(log: Path, cases: Sequence[Case]) -> Lookup:
    try:
        with sys.stdin.buffer if str(log) == "-" else log.open("rb") as file:
            return look_up(file, cases)
    except (OSError, *DAMAGED) as failure:
        raise UsageError(f"cannot be read: {getattr(failure, 'strerror', None) or failure}", log) from None


def _safe(line: str) -> str:
    return shortened(redacted(line))


def _unknown(
    failures: Failures, project: Project, lock: str | None, versions: Versions | None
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
        "command": shlex.join([*program(), "bisect", *words]) if words else None,
    }


def _told(unknown: Mapping[str, str | None]) -> list[str]:
    place = unknown["raised_at"]
    rows = {
        "last error": unknown["error"],
        "raised by": place and f"{unknown['raised_by'] or 'your own code'}, at {place}",
        "missing from": unknown["missing_from"],
    }
    lines = aligned((name, [text]) for name, text in rows.items() if text)
    if not unknown["command"]:
        return [*lines, NO_PACKAGE_HINT if place else NO_MATCH_HINTS[0]]
    return [*lines, "To find the release, fill in the words in capitals:", f"  {unknown['command']}"]


def _read_lock(side: str, python: str | None, choice: Choice, project: Project) -> Versions:
    # These take a quarter of a second to import, which a plain look-up need not wait for.
    from harness.depfiles.reading import format_of, read_side

    minor = python and ".".join(python.strip().lstrip("=v").split(".")[:2])
    if python and minor not in MINORS:
        raise UsageError(f"--python: {python!r} is not a version from {MINORS[0]} on, such as 3.11")
    declared = read_side(side, choice, project.facts)
    local = declared.local_python if declared.local_python in minors_within(declared.listing.python) else None
    text = "" if declared.listing.kind == "env" else declared.origin.text(declared.path)
    return versions_of(
        declared.listing, format_of(declared.listing).complete, text, minor or local, project.facts
    )
