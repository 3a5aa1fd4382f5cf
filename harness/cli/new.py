"""repro new"""

import os
import shlex
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import click
from rich.console import Console

from harness.cli.program import program
from harness.cli.selection import case_name, matrix_option
from harness.core.dates import now
from harness.core.errors import ExitCode, UsageError, shown
from harness.core.pythons import ONLY_USUAL_BUILDS
from harness.project import fields
from harness.project.loading import load_project
from harness.reporters.grid import STYLES
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console, say
from harness.system.cache import using_cache
from harness.workflows.authoring.adopting import Adopted
from harness.workflows.authoring.scaffold import packaging_warning, template
from harness.workflows.authoring.upstream import issue_text
from harness.workflows.authoring.workflow import Author, NewCaseOptions, already_there, write_case
from harness.workflows.gate.settings import settings_of

BUDGET_MINUTES = 10
NO_GOOD_SIDE = (
    "No release is blamed, as no earlier install was found in which it works. Name one with --good."
)
OWN_STRINGS = (
    "That text and the case hold your script's own strings and data. Read them before you post either."
)
_GOES_WITH = {
    "signature": "from",
    "timeout": "from",
    "reduce": "from",
    "bad": "from",
    "good": "reduce",
    "budget": "reduce",
    "python": "good",
}


@click.command("new", epilog="Example: repro new nan_loss --from train.py --reduce")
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
@click.option("--reduce", is_flag=True, help="With --from: shrink the script, and find the release to blame.")
@click.option("--good", metavar="SIDE", help="With --reduce: a dependency file with which the script works.")
@click.option(
    "--bad", metavar="SIDE", help="With --from: one with which it fails. Default: the active environment."
)
@click.option("--python", metavar="V", help="With --good: its Python. Default: the failing side's.")
@click.option(
    "--budget",
    type=click.FloatRange(0, 10**6, min_open=True),
    metavar="MINUTES",
    help=f"With --reduce: stop shrinking after this long. Default: {BUDGET_MINUTES}.",
)
@matrix_option
def command(name: str, script: Path | None, matrix: Path | None, **given: Any) -> ExitCode:
    """Write a case to repros/NAME.py: a placeholder that runs, or your own failing script."""
    project, console = load_project(matrix), make_console()
    name = _checked(case_name(name), given["signature"])
    path = project.root / "repros" / f"{name}.py"
    if os.path.lexists(path):
        raise already_there(path)
    for option, needed in _GOES_WITH.items():
        if given[option] and not {**given, "from": script}[needed]:
            raise UsageError(f"--{option} goes with --{needed}.")

    in_matrix = ["--matrix", str(matrix)] if matrix else []
    draft = None
    if script:
        python = given["python"] and settings_of({"python": given["python"]}).python
        given |= {
            "timeout": given["timeout"] or 600,
            "budget": given["budget"] or BUDGET_MINUTES,
            "python": python,
        }
        progress = Progress(make_console(stderr=True), brief=given["reduce"])
        with using_cache(), progress.showing(), ExitStack() as held:
            asked = NewCaseOptions(script.absolute(), **given)
            author = Author(asked, path, project, progress, partial(say, console), held)
            draft = _from_a_script(author, asked, console)
            if not draft:
                return ExitCode.INCONCLUSIVE
    else:
        for written in write_case(project, path, template("blank.py.txt").replace("{today}", now()[:10])):
            say(console, f"wrote {shown(written)}")
    if project.borrowed and (warning := packaging_warning(project.root)):
        say(console, warning, "yellow")
    run = [*program(), "run", name, *in_matrix]
    say(console, f"Next: edit its header, then {shlex.join(run)}")
    if draft and not given["reduce"] and (suspect := draft.suspect):
        ends = ["--package", suspect.name, "--good", "GOOD", "--bad", str(suspect.pin)]
        search = shlex.join([*program(), "bisect", name, *ends, "--write", *in_matrix])
        say(console, f"To find which releases have the bug, put one that works for GOOD: {search}")
    return ExitCode.OK


def _from_a_script(author: Author, asked: NewCaseOptions, console: Console) -> Adopted | None:
    """Write the case, and return its draft if it reproduces."""
    draft = author.drafted()
    say(console, f"signature = {draft.signature}")
    draft, result = author.on_its_pins(draft)
    if draft.active.interpreter.free_threaded:
        say(console, f"The script ran on a free-threaded Python, but {ONLY_USUAL_BUILDS}.", "yellow")
    if result.outcome != "reproduced":
        cause = f"In a new environment of its pins it is {result.outcome}: {result.reason}"
        say(console, f"{cause}\nMend its header before you commit it.", STYLES["error"])
        return None
    say(console, "It reproduces in a new environment of its pins.", STYLES["pass"])
    if asked.reduce:
        blame = author.blamed(draft)
        style = STYLES["pass" if blame and blame.verdict == "found" else "error"]
        say(console, blame.sentence if blame else NO_GOOD_SIDE, style)
        say(console, "\nFor an upstream issue:\n", "bold")
        say(console, issue_text(draft, blame) + "\n")
        say(console, OWN_STRINGS, "yellow")
    return draft


def _checked(name: str, signature: str | None) -> str:
    if name.startswith("_"):
        raise UsageError("a file whose name starts with _ is not a case. Choose another name.")
    try:
        if signature is not None:
            fields.pattern(signature)
        return fields.name(name)
    except ValueError as failure:
        raise UsageError(str(failure)) from None
