"""repro bisect"""

import datetime
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
from packaging.version import Version

from harness.cli.bisect_write import update_case
from harness.cli.completion import case_names, stack_names, variant_names
from harness.cli.gate_options import as_settings, settings_options
from harness.cli.program import typed_command
from harness.cli.selection import matrix_option, out_option
from harness.comparison.settings import Settings
from harness.core.dates import moment
from harness.core.early_builds import NIGHTLY
from harness.core.errors import ExitCode, UsageError, shown
from harness.core.model import BUG
from harness.core.text import counted
from harness.formats.bisect import BISECT_NAME, BisectReport
from harness.project import fields
from harness.project.loading import Project, load_project
from harness.reporters.grid import STYLES
from harness.reporters.ownership import refuse_to_overwrite
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console, say
from harness.system.cache import using_cache
from harness.workflows.bisect.merging import CannotMerge
from harness.workflows.bisect.starting import Named
from harness.workflows.bisect.workflow import Ends, search
from harness.workflows.bisect.writing import OwnCase, own_case
from harness.workflows.gate.settings import settings_of
from harness.workflows.out_folder import writing_to

Value = TypeVar("Value")
_SHARED = "from python without group extra model model-import inputs rtol atol check with timeout network env"


@click.command(
    "bisect", epilog="Example: repro bisect jinja_soft_unicode --package markupsafe --good 1.1.1 --bad 2.1.5"
)
@click.argument("case", required=False, shell_complete=case_names)
@click.option("--package", metavar="NAME", help="Search this package's releases, or `python`.")
@click.option(
    "--good", metavar="V", help="A release without the bug. It may be the newer one, to find a fix."
)
@click.option("--bad", metavar="V", help="A release with it, or `nightly` for the newest nightly build.")
@click.option("--nightly", is_flag=True, help="Search the nightly builds between two releases too.")
@click.option("--good-date", metavar="D", help="Search by day, and then for the package.")
@click.option("--bad-date", metavar="D")
@click.option("--good-lock", metavar="SIDE", help="Search between two sides, as the gate reads them.")
@click.option("--bad-lock", metavar="SIDE")
@click.option(
    "--report", type=click.Path(path_type=Path), metavar="DIR", help="Search a cell's change in this report."
)
@click.option("--stack", metavar="NAME", shell_complete=stack_names, help="Default: reported.")
@click.option("--variant", metavar="NAME", shell_complete=variant_names, default=BUG, help="Default: bug.")
@click.option("--signature", metavar="REGEX", help="What counts as bad. A script without a header needs one.")
@click.option(
    "--broken", is_flag=True, help="Search for the bad end's own failure, not the case's signature."
)
@click.option("--write", is_flag=True, help="Merge the range that is found into your case's `affected`.")
@click.option("--test", metavar="NODE_ID", help="Run this test of yours in place of a case.")
@click.option(
    "--pytest-argument",
    "pytest_arguments",
    multiple=True,
    metavar="WORD",
    help="One more for that test's pytest.",
)
@click.option("--import", "module", metavar="MODULE", help="Or try this import.")
@settings_options(
    [*_SHARED.split(), "script", "source", "project", "runner", "backend", "repeat"],
    {"from": "Your environment, in place of a stack.", "script": "A program of yours whose values change."},
)
@matrix_option
@out_option
def command(matrix: Path | None, out: Path | None, write: bool, **given: Any) -> ExitCode:
    """Name the release that brought a bug in, or fixed it. CASE is a case or a script."""
    settings, ends = settings_of(as_settings(given)), _ends(given)
    if settings.from_ and (ends.locks or ends.report or ends.stack):
        raise UsageError("--from stands in for a stack. It goes with --package or the dates.")
    signature = _parsed("--signature", fields.pattern, given["signature"]) if given["signature"] else None
    named = Named(
        given["case"],
        given["test"],
        given["module"],
        given["variant"],
        signature,
        given["broken"],
        given["pytest_arguments"],
    )
    project, console = load_project(matrix, for_gate=True), make_console()
    own = _own_case(named, settings, project, write)
    folder, progress = (
        project.out_folder(out),
        Progress(make_console(stderr=True)),
    )
    try:
        with writing_to(folder, progress), using_cache(), progress.showing():
            refuse_to_overwrite(folder, [BISECT_NAME])
            case = own.case if own else None
            found = search(named, ends, settings, project, folder, progress, progress.tell, case, reuse=write)
    except KeyboardInterrupt:
        say(console, "Run the same command to go on from here.")
        raise
    for line, style in _account(found, folder, write):
        say(console, line, style)
    if own:
        start = {
            "--stack": ends.stack,
            "--from": settings.from_,
            "--python": settings.python and settings.python.minor,
            "--runner": settings.runner,
            "--matrix": matrix,
            "--out": out,
        }
        again = [*typed_command("bisect", start), named.case or ""]
        is_merged = update_case(console, own, found, project.runner(settings.runner).name, write, again)
        if write and not is_merged:
            return ExitCode.INCONCLUSIVE
    return ExitCode.OK if found.verdict == "found" else ExitCode.INCONCLUSIVE


def _own_case(named: Named, settings: Settings, project: Project, write: bool) -> OwnCase | None:
    """Return the case that --write changes. If there is none, --write is refused before any run."""
    try:
        return own_case(named, settings, project)
    except CannotMerge as reason:
        if write:
            raise UsageError(f"--write: {reason}.") from None
        return None


def _ends(given: dict[str, Any]) -> Ends:
    forms = [("package", "good", "bad"), ("good_date", "bad_date"), ("good_lock", "bad_lock"), ("report",)]
    begun = [form for form in forms if any(given[name] for name in form)]
    if len(begun) != 1 or not all(given[name] for name in begun[0]):
        raise UsageError(
            "give the two ends in one way: --package with --good and --bad, --good-date and --bad-date, "
            "--good-lock and --bad-lock, or --report."
        )

    def both(suffix: str, parse: Callable[[str], Value]) -> tuple[Value, Value] | None:
        if not given[f"good{suffix}"]:
            return None
        good, bad = (
            _parsed(f"--{end}{suffix}".replace("_", "-"), parse, given[end + suffix])
            for end in ("good", "bad")
        )
        if good == bad:
            raise UsageError(f"both ends are {good or NIGHTLY}. Give two that differ.")
        return good, bad

    if given["good_lock"] and given["stack"]:
        raise UsageError("--stack does not go with the two locks, which say all.")
    return Ends(
        package=given["package"] and _parsed("--package", fields.package_name, given["package"]),
        releases=both("", lambda typed: None if typed.lower() == NIGHTLY else Version(typed.lstrip("= "))),
        days=both("_date", lambda typed: datetime.date.fromisoformat(moment(typed)[:10])),
        locks=both("_lock", str),
        report=given["report"],
        stack=given["stack"],
        nightly=given["nightly"],
    )


def _parsed(option: str, parse: Callable[[str], Value], typed: str) -> Value:
    try:
        return parse(typed)
    except ValueError as failure:
        raise UsageError(f"{option}: {failure}") from None


def _account(found: BisectReport, folder: Path, write: bool) -> list[tuple[str, str]]:
    lines = [f"Good on {found.good_day}, bad on {found.bad_day}."] if found.good_day else []
    moved = [f"{one.package} {one.good or 'absent'} -> {one.bad or 'absent'}" for one in found.also_changed]
    lines += [f"Had to move with it: {', '.join(moved)}"] if moved else []
    lines += [f"Skipped {one.what}: {one.reason}" for one in found.skipped]
    lines += [f"For a case's header: {found.affected}"] if found.affected and not write else []
    lines += [f"To avoid it: {found.pin}"] if found.pin else []
    lines.append(f"{counted(len(found.probes), 'run')}. Record: {shown(folder / BISECT_NAME)}")
    style = "bold green" if found.verdict == "found" else STYLES["error"]
    return [(f"\n{found.sentence}", style), *((line, "") for line in lines)]
