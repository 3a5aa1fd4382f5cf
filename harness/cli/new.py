"""repro new"""

import os
import shlex
import tempfile
from pathlib import Path

import click

from harness.cli.program import program
from harness.cli.selection import case_name, matrix_option
from harness.core.dates import now
from harness.core.errors import ExitCode, UsageError, shown
from harness.core.model import Cell
from harness.formats.results import CellResult
from harness.project import fields
from harness.project.case import read_case
from harness.project.loading import MATRIX, Project, load_project
from harness.reporters.grid import STYLES
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console, say
from harness.resolve.resolver import Resolver
from harness.system.cache import using_cache
from harness.system.files import write_atomically
from harness.workflows.authoring.adopting import adopt, case_text
from harness.workflows.authoring.scaffold import BARE_MATRIX, create, template
from harness.workflows.one_by_one import OneByOne


@click.command("new", epilog="Example: repro new nan_loss --from train.py")
@click.argument("name")
@click.option(
    "--from",
    "script",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="SCRIPT",
    help="A script that fails in the active environment. It is run, and its versions are pinned.",
)
@click.option("--signature", metavar="REGEX", help="With --from: in place of the one that is proposed.")
@click.option(
    "--timeout",
    type=click.IntRange(1),
    metavar="SECONDS",
    help="With --from: a script that runs longer is taken to hang. Default: 600.",
)
@matrix_option
def command(
    name: str, script: Path | None, signature: str | None, timeout: int | None, matrix: Path | None
) -> ExitCode:
    """Write a case to repros/NAME.py: a placeholder that runs, or your own failing script."""
    project, console = load_project(matrix), make_console()
    name, progress = _checked(case_name(name), signature), Progress(make_console(stderr=True))
    path = project.root / "repros" / f"{name}.py"
    taken = UsageError("exists already. Choose another name.", path)
    if os.path.lexists(path):
        raise taken
    if (signature or timeout) and not script:
        raise UsageError("--signature and --timeout go with --from.")

    resolver, draft = Resolver(project, progress), None
    text = template("blank.py.txt").replace("{today}", now()[:10])
    if script:
        with using_cache(), progress.showing():
            draft = adopt(name, script.absolute(), signature, timeout or 600, resolver, progress)
            text = case_text(draft, resolver)
    if project.borrowed and create(project.root / MATRIX, BARE_MATRIX):
        say(console, f"wrote {shown(project.root / MATRIX)}")
    if not create(path, text):
        raise taken
    say(console, f"wrote {shown(path)}")

    if draft:
        say(console, f"signature = {draft.signature}")
        result = _on_its_pins(path, project, resolver, progress)
        while result.outcome == "broken" and (draft := draft.with_what_it_lacked(result.reason)):
            write_atomically(path, case_text(draft, resolver))
            result = _on_its_pins(path, project, resolver, progress)
        if result.outcome != "reproduced":
            cause = f"In a new environment of its pins it is {result.outcome}: {result.reason}"
            say(console, f"{cause}\nMend its header before you commit it.", STYLES["error"])
            return ExitCode.INCONCLUSIVE
        say(console, "It reproduces in a new environment of its pins.", STYLES["pass"])
    run = [*program(), "run", name, *(["--matrix", str(matrix)] if matrix else [])]
    say(console, f"Next: edit its header, then {shlex.join(run)}")
    return ExitCode.OK


def _checked(name: str, signature: str | None) -> str:
    if name.startswith("_"):
        raise UsageError("a file whose name starts with _ is not a case. Choose another name.")
    try:
        if signature is not None:
            fields.pattern(signature)
        return fields.name(name)
    except ValueError as failure:
        raise UsageError(str(failure)) from None


def _on_its_pins(path: Path, project: Project, resolver: Resolver, progress: Progress) -> CellResult:
    case, _ = read_case(path, project.facts)
    cell = Cell(case, case.variants[0], case.reported, project.runner(None))
    with tempfile.TemporaryDirectory(prefix="repro-") as logs, progress.showing():
        return OneByOne(project, resolver, "local", progress, Path(logs)).result(cell)
