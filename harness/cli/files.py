"""What `lock` and `render` share: bringing images/ up to date, or checking it."""

from collections.abc import Callable
from pathlib import Path

import click

from harness.core.activity import Activity
from harness.core.errors import ExitCode, UsageError, shown
from harness.core.text import counted
from harness.project.loading import Project, load_project
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console, say
from harness.resolve.resolver import Resolver
from harness.system.cache import using_cache
from harness.workflows.lock import Changes

check_option = click.option(
    "--check", is_flag=True, help="Change nothing and ask no index; exit 1 if a file is stale."
)


class _Locking(Progress):
    notice = Activity.notice


def update(
    name: str, matrix: Path | None, check: bool, work_out: Callable[[Project, Resolver], Changes]
) -> ExitCode:
    project, console = load_project(matrix), make_console()
    if project.borrowed and not check:
        raise UsageError("there is no matrix.yaml in this folder or a parent. Name one with --matrix.")
    progress = _Locking(console)
    with using_cache(), progress.showing():
        changes = work_out(project, Resolver(project, progress, locked_only=check))
    if not check:
        changes.apply()

    for path in changes.write:
        say(console, f"{'out of date:' if check else 'wrote'} {shown(path)}")
    for path in changes.remove:
        say(console, f"{'no longer needed:' if check else 'removed'} {shown(path)}")
    for problem in changes.problems:
        say(console, problem, "red")
    environments = counted(len(changes.environments), "environment")
    if check and changes.stale:
        say(console, f"{shown(changes.images)} is stale. Run `repro {name}`.", "bold red")
        return ExitCode.FAILED
    if changes.problems:
        say(console, f"Up to date for {environments}, but not for those above.", "bold yellow")
        return ExitCode.INCONCLUSIVE
    say(console, f"Up to date: {environments}.", "green")
    return ExitCode.OK
