"""The `repro bisect` command."""

import datetime
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
from packaging.version import Version
from rich.console import Console

from harness.cli.bisect_write import update_case
from harness.cli.completion import case_names, stack_names, variant_names
from harness.cli.gate_options import given_settings, settings_options
from harness.cli.program import command_words
from harness.cli.shared_options import matrix_option, out_option
from harness.comparison.settings import Settings
from harness.core.dates import parse_timestamp
from harness.core.early_builds import NIGHTLY
from harness.core.errors import ExitCode, UsageError, shown
from harness.core.model import BUG
from harness.core.text import counted
from harness.formats.bisect import BISECT_NAME, BisectReport
from harness.project import fields
from harness.project.loading import Project, load_project
from harness.reporters.gate_asides import words_for_source
from harness.reporters.grid import STYLES
from harness.reporters.ownership import refuse_to_overwrite
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console, say
from harness.system.cache import using_cache
from harness.workflows.bisect.merging import CannotMerge
from harness.workflows.bisect.naming import NamedSubject
from harness.workflows.bisect.workflow import SearchEnds, run_search
from harness.workflows.bisect.writing import OwnCase, own_case
from harness.workflows.gate.settings import settings_of
from harness.workflows.out_folder import writing_to

Value = TypeVar("Value")
# The gate's settings that are options of this command too.
_GATE_SETTINGS = (
    "from",
    "from-source",
    "python",
    "without",
    "group",
    "extra",
    "model",
    "model-import",
    "inputs",
    "rtol",
    "atol",
    "check",
    "with",
    "timeout",
    "network",
    "env",
    "script",
    "source",
    "project",
    "runner",
    "backend",
    "repeat",
)
# The ways to give the two ends of a search, each as the options that it needs.
_WAYS_TO_GIVE_ENDS = (
    ("package", "good", "bad"),
    ("good_date", "bad_date"),
    ("good_lock", "bad_lock"),
    ("report",),
)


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
    _GATE_SETTINGS,
    {
        "from": "Your environment, in place of a stack.",
        "from-source": "The code that every run has. Default: this folder as it is.",
        "script": "A program of yours whose values change.",
    },
)
@matrix_option
@out_option
def command(*, matrix: Path | None, out: Path | None, write: bool, **options: Any) -> ExitCode:
    """Name the release that brought a bug in, or fixed it. CASE is a case or a script."""
    settings = settings_of(given_settings(options), Path.cwd())
    ends = _read_ends(options)
    if settings.from_ and (ends.locks or ends.report or ends.stack):
        raise UsageError("--from stands in for a stack. It goes with --package or the dates.")
    named = _read_subject(options)
    project = load_project(matrix, here=Path.cwd(), for_gate=True)
    console = make_console()
    editable = _editable_case(named, settings, project, write=write)
    folder = project.out_folder(out)
    progress = Progress(make_console(stderr=True))
    try:
        with writing_to(folder, progress), using_cache(), progress.showing():
            refuse_to_overwrite(folder, [BISECT_NAME])
            case = editable.case if editable else None
            report = run_search(
                named, ends, settings, project, folder, progress, progress.tell, case, reuse=write
            )
    except KeyboardInterrupt:
        say(console, "Run the same command to go on from here.")
        raise
    _print_result(console, report, folder, write=write)

    if editable:
        repeated_options = {
            "--stack": ends.stack,
            "--from": settings.from_,
            "--python": settings.python.minor if settings.python else None,
            "--runner": settings.runner,
            "--matrix": matrix,
            "--out": out,
        }
        search_command = [*command_words("bisect", repeated_options), named.case or ""]
        runner = project.runner(settings.runner).name
        is_merged = update_case(console, editable, report, runner, search_command, write=write)
        if write and not is_merged:
            return ExitCode.INCONCLUSIVE
    return ExitCode.OK if report.verdict == "found" else ExitCode.INCONCLUSIVE


def _read_subject(options: dict[str, Any]) -> NamedSubject:
    """Return the options that say what to run, and what counts as bad."""
    signature = None
    if options["signature"]:
        signature = _parse_option("--signature", fields.pattern, options["signature"])
    return NamedSubject(
        options["case"],
        options["test"],
        options["module"],
        options["variant"],
        signature,
        options["broken"],
        options["pytest_arguments"],
    )


def _editable_case(
    named: NamedSubject, settings: Settings, project: Project, *, write: bool
) -> OwnCase | None:
    """Return the case that --write changes. If there is none, --write is refused before any run."""
    try:
        return own_case(named, settings, project)
    except CannotMerge as reason:
        if write:
            raise UsageError(f"--write: {reason}.") from None
        return None


def _read_ends(options: dict[str, Any]) -> SearchEnds:
    """Return the two ends of the search, which must be given in exactly one way."""
    ways_used = [way for way in _WAYS_TO_GIVE_ENDS if any(options[name] for name in way)]
    if len(ways_used) != 1 or not all(options[name] for name in ways_used[0]):
        raise UsageError(
            "give the two ends in one way: --package with --good and --bad, --good-date and --bad-date, "
            "--good-lock and --bad-lock, or --report."
        )
    if options["good_lock"] and options["stack"]:
        raise UsageError("--stack does not go with the two locks, which say all.")
    package = options["package"]
    if package:
        package = _parse_option("--package", fields.package_name, package)
    return SearchEnds(
        package=package,
        releases=_parse_good_and_bad(options, "good", "bad", _parse_release),
        days=_parse_good_and_bad(options, "good_date", "bad_date", _parse_day),
        locks=_parse_good_and_bad(options, "good_lock", "bad_lock", str),
        report=options["report"],
        stack=options["stack"],
        nightly=options["nightly"],
    )


def _parse_good_and_bad(
    options: dict[str, Any], good_name: str, bad_name: str, parse: Callable[[str], Value]
) -> tuple[Value, Value] | None:
    """Parse the options of these two names, or return None if they were not given."""
    if not options[good_name]:
        return None
    good = _parse_option("--" + good_name.replace("_", "-"), parse, options[good_name])
    bad = _parse_option("--" + bad_name.replace("_", "-"), parse, options[bad_name])
    if good == bad:
        raise UsageError(f"both ends are {good or NIGHTLY}. Give two that differ.")
    return good, bad


def _parse_release(text: str) -> Version | None:
    """Return the version, or None for the newest nightly build."""
    if text.lower() == NIGHTLY:
        return None
    return Version(text.lstrip("= "))


def _parse_day(text: str) -> datetime.date:
    return datetime.date.fromisoformat(parse_timestamp(text)[:10])


def _parse_option(option: str, parse: Callable[[str], Value], text: str) -> Value:
    try:
        return parse(text)
    except ValueError as failure:
        raise UsageError(f"{option}: {failure}") from None


def _print_result(console: Console, report: BisectReport, folder: Path, *, write: bool) -> None:
    style = "bold green" if report.verdict == "found" else STYLES["error"]
    say(console, f"\n{report.sentence}", style)
    if report.source:
        say(console, f"Every run had the code of {words_for_source(report.source, report.commit)}.")
    if report.good_day:
        say(console, f"Good on {report.good_day}, bad on {report.bad_day}.")
    if report.also_changed:
        moves = [
            f"{change.package} {change.good or 'absent'} -> {change.bad or 'absent'}"
            for change in report.also_changed
        ]
        say(console, f"Had to move with it: {', '.join(moves)}")
    for skipped in report.skipped:
        say(console, f"Skipped {skipped.what}: {skipped.reason}")
    if report.affected and not write:
        say(console, f"For a case's header: {report.affected}")
    if report.pin:
        say(console, f"To avoid it: {report.pin}")
    say(console, f"{counted(len(report.probes), 'run')}. Record: {shown(folder / BISECT_NAME)}")
