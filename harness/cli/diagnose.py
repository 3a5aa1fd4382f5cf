"""repro diagnose"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from harness.cli.selection import matrix_option
from harness.core.errors import ExitCode, UsageError
from harness.core.model import Case
from harness.core.pythons import MINORS, minors_within
from harness.core.text import counted, shortened
from harness.depfiles.listing import Choice
from harness.project.loading import Project, load_project
from harness.reporters.description import affected_words, aligned, brief_rows
from harness.reporters.terminal import make_console, say
from harness.system.secrecy import redacted
from harness.workflows.diagnose.exposure import Versions, exposure, versions_of
from harness.workflows.diagnose.logs import DAMAGED, signatures_in

NO_MATCH_HINTS = (
    "Some signatures need the traceback's frames, so give all of it (in a pipe, with 2>&1).",
    "A wrong result or a crash leaves none in a log; `repro gate` runs the cases on your versions.",
)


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
    lines = _search(log, project.cases)
    matches = [(case, versions and exposure(case, versions)) for case in project.cases if case.name in lines]

    if as_json:
        entries = [
            {
                "case": case.name,
                "title": case.title,
                "source": case.source,
                "simulated": bool(case.simulated),
                "line": lines[case.name],
                "affected": affected_words(case),
                "workarounds": {variant.name: variant.summary for variant in case.variants[1:]},
                "lock": exposed and {"answer": exposed[0], "reason": exposed[1]},
            }
            for case, exposed in matches
        ]
        click.echo(json.dumps({"format": 1, "matches": entries}, indent=1))
    elif not matches:
        say(console, f"No match: the log shows none of {counted(len(project.cases), 'known bug')}.", "bold")
        say(console, "\n".join(NO_MATCH_HINTS))
    for index, (case, exposed) in enumerate([] if as_json else matches):
        rows = [("in the log", [lines[case.name]]), *brief_rows(case)]
        rows += [("your versions", [": ".join(filter(None, exposed))])] if exposed else []
        say(console, "\n" * bool(index) + f"{case.name}: {case.title}", "bold")
        say(console, "\n".join(aligned(rows)))
    return ExitCode.OK if matches else ExitCode.FAILED


def _search(log: Path, cases: Sequence[Case]) -> dict[str, str]:
    try:
        with sys.stdin.buffer if str(log) == "-" else log.open("rb") as file:
            found = signatures_in(file, cases)
    except (OSError, *DAMAGED) as failure:
        raise UsageError(f"cannot be read: {getattr(failure, 'strerror', None) or failure}", log) from None
    return {name: shortened(redacted(line)) for name, line in found.items()}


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
