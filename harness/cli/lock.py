"""repro lock"""

from pathlib import Path

import click

from harness.activity import Activity
from harness.cli.selection import matrix_option
from harness.errors import ExitCode, UsageError, shown
from harness.inputs.project import load_project
from harness.locking import lock_changes
from harness.reporters.progress import Progress
from harness.reporters.terminal import make_console, say
from harness.resolve.resolver import Resolver
from harness.text import counted


class _Locking(Progress):
    notice = Activity.notice


@click.command("lock", epilog="Example: repro lock --check")
@click.option("--check", is_flag=True, help="Change nothing and ask no index; exit 1 if a lock is stale.")
@matrix_option
def command(check: bool, matrix: Path | None) -> ExitCode:
    """Write the exact pins of every dated environment to images/."""
    project, console = load_project(matrix), make_console()
    if project.borrowed and not check:
        raise UsageError("there is no matrix.yaml in this folder or a parent. Name one with --matrix.")
    progress = _Locking(console)
    with progress.showing():
        changes = lock_changes(project, Resolver(project, progress, locked_only=check))
    if not check:
        changes.apply()

    for path in changes.write:
        say(console, f"{'out of date:' if check else 'wrote'} {shown(path)}")
    for path in changes.remove:
        say(console, f"{'no longer needed:' if check else 'removed'} {shown(path)}")
    for problem in changes.problems:
        say(console, problem, "red")
    if check and (changes.write or changes.remove or changes.problems):
        say(console, "The locks are stale. Run `repro lock`.", "bold red")
        return ExitCode.FAILED
    if changes.problems:
        say(
            console,
            f"Locked {counted(changes.environments, 'environment')}, but not those above.",
            "bold yellow",
        )
        return ExitCode.INCONCLUSIVE
    say(console, f"The locks are up to date: {counted(changes.environments, 'environment')}.", "green")
    return ExitCode.OK
