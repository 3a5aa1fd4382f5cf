"""The `repro diagnose` command."""

import json
from collections.abc import Sequence
from pathlib import Path

import click

from harness.cli.diagnose_output import diagnoses_json, diagnosis_json, print_diagnoses, print_diagnosis
from harness.cli.program import program
from harness.cli.shared_options import matrix_option
from harness.core.errors import ExitCode, UsageError
from harness.core.pythons import FREE_THREADED, MINORS, minors_within
from harness.depfiles.listing import InstallChoice
from harness.project.loading import Project, load_project
from harness.reporters.terminal import make_console
from harness.workflows.diagnose.exposure import DeclaredVersions, declared_versions
from harness.workflows.diagnose.log_files import log_files
from harness.workflows.diagnose.workflow import Diagnosis, diagnose_log


@click.command("diagnose", epilog="Example: repro diagnose ci.log --lock uv.lock")
@click.argument(
    "logs",
    nargs=-1,
    required=True,
    metavar="LOG...",
    type=click.Path(allow_dash=True, readable=False, path_type=Path),
)
@click.option("--lock", metavar="SIDE", help="A dependency file, git:REV:FILE or env:PATH: is it affected?")
@click.option("--python", metavar="V", help="The lock's Python, where it names none.")
@click.option(
    "--extra", "extras", multiple=True, metavar="NAME", help="An extra of the lock that you install."
)
@click.option("--group", "groups", multiple=True, metavar="NAME", help="The same for a dependency group.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead.")
@matrix_option
def command(
    *,
    logs: tuple[Path, ...],
    lock: str | None,
    python: str | None,
    extras: tuple[str, ...],
    groups: tuple[str, ...],
    as_json: bool,
    matrix: Path | None,
) -> ExitCode:
    """Look tracebacks or CI logs up among the known bugs.

    Each LOG is a file, a folder of them, or - for standard input.
    """
    project = load_project(matrix, here=Path.cwd(), for_lookup=True)
    if (python or extras or groups) and not lock:
        raise UsageError("--python, --extra and --group say more of --lock. Give that too.")
    versions = _read_lock(lock, python, InstallChoice(None, groups, extras), project) if lock else None
    cases = {case.name: case for case in project.cases}
    paths = log_files(logs, project.here)
    diagnoses = [diagnose_log(path, project, lock, versions, program()) for path in paths]

    is_one_file = len(logs) == 1 and paths == list(logs)
    if is_one_file and diagnoses[0].unreadable:
        raise diagnoses[0].unreadable
    if as_json and is_one_file:
        click.echo(json.dumps({"format": 1, **diagnosis_json(diagnoses[0], cases, versions)}, indent=1))
    elif as_json:
        click.echo(json.dumps({"format": 1, **diagnoses_json(diagnoses, cases, versions)}, indent=1))
    elif is_one_file:
        print_diagnosis(make_console(), diagnoses[0], cases, versions)
    else:
        print_diagnoses(make_console(), diagnoses, cases, versions)
    return _exit_code(diagnoses)


def _exit_code(diagnoses: Sequence[Diagnosis]) -> ExitCode:
    if any(diagnosis.unreadable for diagnosis in diagnoses):
        return ExitCode.USAGE
    if any(diagnosis.lines for diagnosis in diagnoses):
        return ExitCode.OK
    if any(diagnosis.lookup.not_searched for diagnosis in diagnoses):
        return ExitCode.INCONCLUSIVE
    return ExitCode.FAILED


def _read_lock(side: str, python: str | None, choice: InstallChoice, project: Project) -> DeclaredVersions:
    # These take a quarter of a second to import, which a plain look-up need not wait for.
    from harness.depfiles.reading import format_of, read_side

    minor = _parse_minor(python) if python else None
    declared = read_side(side, project.here, choice, project.facts)
    listing = declared.listing
    local_python = (declared.local_python or "").removesuffix(FREE_THREADED)
    local_minor = local_python if local_python in minors_within(listing.python) else None
    text = "" if listing.kind == "env" else declared.origin.text(declared.path)
    return declared_versions(
        listing, text, minor or local_minor, project.facts, complete=format_of(listing).is_complete
    )


def _parse_minor(python: str) -> str:
    """Return the minor version that --python names, such as `3.11` for `3.11.4`."""
    parts = python.strip().lstrip("=v").split(".")
    minor = ".".join(parts[:2])
    if minor not in MINORS:
        raise UsageError(f"--python: {python!r} is not a version from {MINORS[0]} on, such as 3.11")
    return minor
