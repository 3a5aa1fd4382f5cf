"""The `repro new` command."""

import os
import shlex
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import click
from rich.console import Console

from harness.cli.program import program
from harness.cli.shared_options import case_name, matrix_option
from harness.core.dates import now
from harness.core.errors import ExitCode, UsageError, shown
from harness.core.pythons import ONLY_USUAL_BUILDS
from harness.project import fields
from harness.project.loading import load_project
from harness.reporters.grid import STYLES
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console, say
from harness.system.cache import using_cache
from harness.workflows.authoring.adopting import Draft
from harness.workflows.authoring.scaffold import packaging_warning, read_template
from harness.workflows.authoring.upstream import issue_text
from harness.workflows.authoring.workflow import Author, NewCaseOptions, already_exists_error, write_case
from harness.workflows.gate.settings import settings_of

DEFAULT_BUDGET_MINUTES = 10
DEFAULT_TIMEOUT_SECONDS = 600
NO_GOOD_SIDE = (
    "No release is blamed, as no earlier install was found in which it works. Name one with --good."
)
PRIVACY_WARNING = (
    "That text and the case hold your script's own strings and data. Read them before you post either."
)
# Each option, and the one that it is refused without.
_REQUIRED_OPTIONS = {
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
    help=f"With --reduce: stop shrinking after this long. Default: {DEFAULT_BUDGET_MINUTES}.",
)
@matrix_option
def command(name: str, script: Path | None, matrix: Path | None, **options: Any) -> ExitCode:
    """Write a case to repros/NAME.py: a placeholder that runs, or your own failing script."""
    project = load_project(matrix, here=Path.cwd())
    console = make_console()
    name = _check_name_and_signature(case_name(name), options["signature"])
    path = project.root / "repros" / f"{name}.py"
    if os.path.lexists(path):
        raise already_exists_error(path)
    _check_required_options({**options, "from": script})

    draft = None
    if script:
        case_options = _case_options(script, options)
        progress = Progress(make_console(stderr=True), brief=case_options.reduce)
        with using_cache(), progress.showing(), ExitStack() as cleanup:
            author = Author(case_options, path, project, progress, partial(say, console), cleanup)
            draft = _write_from_script(author, case_options, console)
            if not draft:
                return ExitCode.INCONCLUSIVE
    else:
        placeholder = read_template("blank.py.txt").replace("{today}", now()[:10])
        for written in write_case(project, path, placeholder):
            say(console, f"wrote {shown(written)}")
    if project.borrowed and (warning := packaging_warning(project.root)):
        say(console, warning, "yellow")

    matrix_words = ["--matrix", str(matrix)] if matrix else []
    run_command = shlex.join([*program(), "run", name, *matrix_words])
    say(console, f"Next: edit its header, then {run_command}")
    if draft and not options["reduce"] and (suspect := draft.suspect):
        ends = ["--package", suspect.name, "--good", "GOOD", "--bad", str(suspect.pin)]
        bisect_command = shlex.join([*program(), "bisect", name, *ends, "--write", *matrix_words])
        say(console, f"To find which releases have the bug, put one that works for GOOD: {bisect_command}")
    return ExitCode.OK


def _check_required_options(options: dict[str, Any]) -> None:
    for option, required in _REQUIRED_OPTIONS.items():
        if options[option] and not options[required]:
            raise UsageError(f"--{option} goes with --{required}.")


def _case_options(script: Path, options: dict[str, Any]) -> NewCaseOptions:
    """Return the options that go with --from, with their defaults filled in."""
    python = None
    if options["python"]:
        python = settings_of({"python": options["python"]}, Path.cwd()).python
    return NewCaseOptions(
        script.absolute(),
        signature=options["signature"],
        timeout=options["timeout"] or DEFAULT_TIMEOUT_SECONDS,
        reduce=options["reduce"],
        good=options["good"],
        bad=options["bad"],
        python=python,
        budget=options["budget"] or DEFAULT_BUDGET_MINUTES,
    )


def _write_from_script(author: Author, options: NewCaseOptions, console: Console) -> Draft | None:
    """Write the case, and return its draft if it reproduces."""
    draft = author.write_draft()
    say(console, f"signature = {draft.signature}")
    draft, result = author.settle_pins(draft)
    if draft.active.interpreter.free_threaded:
        say(console, f"The script ran on a free-threaded Python, but {ONLY_USUAL_BUILDS}.", "yellow")
    if result.outcome != "reproduced":
        cause = f"In a new environment of its pins it is {result.outcome}: {result.reason}"
        say(console, f"{cause}\nMend its header before you commit it.", STYLES["error"])
        return None
    say(console, "It reproduces in a new environment of its pins.", STYLES["pass"])
    if options.reduce:
        blame = author.find_culprit(draft)
        if not blame:
            say(console, NO_GOOD_SIDE, STYLES["error"])
        elif blame.verdict == "found":
            say(console, blame.sentence, STYLES["pass"])
        else:
            say(console, blame.sentence, STYLES["error"])
        say(console, "\nFor an upstream issue:\n", "bold")
        say(console, issue_text(draft, blame) + "\n")
        say(console, PRIVACY_WARNING, "yellow")
    return draft


def _check_name_and_signature(name: str, signature: str | None) -> str:
    """Return the case's name, or raise UsageError if it or the signature is not valid."""
    if name.startswith("_"):
        raise UsageError("a file whose name starts with _ is not a case. Choose another name.")
    try:
        if signature is not None:
            fields.pattern(signature)
        return fields.name(name)
    except ValueError as failure:
        raise UsageError(str(failure)) from None
