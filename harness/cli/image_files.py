"""The part that `repro lock` and `repro render` share: updating the files in images/, or checking them."""

from collections.abc import Callable
from pathlib import Path

import click
from rich.console import Console

from harness.core.activity import Activity
from harness.core.errors import ExitCode, UsageError, shown
from harness.core.text import counted
from harness.project.loading import Project, load_project
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console, say
from harness.resolve.resolver import Resolver
from harness.system.cache import using_cache
from harness.workflows.lock import ImageChanges

check_option = click.option(
    "--check", is_flag=True, help="Change nothing and ask no index; exit 1 if a file is stale."
)


class _ProgressWithoutNotices(Progress):
    """A progress display that drops notices, which would advise running this very command."""

    notice = Activity.notice


def update_image_files(
    command_name: str,
    matrix: Path | None,
    find_changes: Callable[[Project, Resolver], ImageChanges],
    *,
    check: bool,
) -> ExitCode:
    """Apply the changes that `find_changes` returns, and list them. With `check`, only list them."""
    project = load_project(matrix, here=Path.cwd())
    console = make_console()
    if project.borrowed and not check:
        raise UsageError("there is no matrix.yaml in this folder or a parent. Name one with --matrix.")
    progress = _ProgressWithoutNotices(console)
    with using_cache(), progress.showing():
        changes = find_changes(project, Resolver(project, progress, locked_only=check))
    if check:
        _print_changes(console, changes, write_label="out of date:", remove_label="no longer needed:")
    else:
        changes.apply()
        _print_changes(console, changes, write_label="wrote", remove_label="removed")

    environments = counted(len(changes.environments), "environment")
    if check and changes.stale:
        say(console, f"{shown(changes.images)} is stale. Run `repro {command_name}`.", "bold red")
        return ExitCode.FAILED
    if changes.problems:
        say(console, f"Up to date for {environments}, but not for those above.", "bold yellow")
        return ExitCode.INCONCLUSIVE
    say(console, f"Up to date: {environments}.", "green")
    return ExitCode.OK


def _print_changes(console: Console, changes: ImageChanges, *, write_label: str, remove_label: str) -> None:
    for path in changes.write:
        say(console, f"{write_label} {shown(path)}")
    for path in changes.remove:
        say(console, f"{remove_label} {shown(path)}")
    for problem in changes.problems:
        say(console, problem, "red")
