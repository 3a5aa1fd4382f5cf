"""The part of `repro bisect` that updates `affected` in the header of the user's own case."""

import shlex
import sys
from collections.abc import Sequence

from rich.console import Console

from harness.cli.program import program
from harness.core.errors import SetupError, shown
from harness.formats.bisect import BisectReport
from harness.project.case_editing import affected_line
from harness.reporters.grid import STYLES
from harness.reporters.terminal import say
from harness.system.replacing import replace_files
from harness.workflows.bisect.merging import CannotMerge, Edge, Merge, clauses_of
from harness.workflows.bisect.writing import OwnCase


def update_case(
    console: Console,
    editable: OwnCase,
    report: BisectReport,
    runner: str,
    search_command: Sequence[str],
    *,
    write: bool,
) -> bool:
    """Say what `affected` becomes, and write it if asked. Return False if it cannot be brought up to date.

    `search_command` is the start of the command for another search of this case.
    """
    path = shown(editable.path)
    try:
        merge = Merge(editable.case, report, runner)
    except CannotMerge as reason:
        if write or report.verdict == "found":
            say(console, f"\n{path} stays as it is: {reason}.", STYLES["error"])
        return False
    old_affected = list(map(clauses_of, editable.case.affected))
    if merge.affected == old_affected:
        say(console, f"\nThe `affected` of {path} agrees with every run already.")
    elif not write:
        say(console, f"\nMerged with what {path} says: {affected_line(merge.affected)}")
        say(console, f"To write that: {shlex.join([*program(), 'bisect', '--write', *sys.argv[2:]])}")
        return True
    else:
        try:
            replace_files([editable.change_for(merge)])
        except (CannotMerge, SetupError) as reason:
            say(console, f"\n{path} stays as it is: {reason}.", STYLES["error"])
            say(console, f"To change it by hand: {affected_line(merge.affected)}")
            return False
        say(console, f"\nChanged {path}:", "bold")
        say(console, f"- {affected_line(old_affected)}\n+ {affected_line(merge.affected)}")
    for edge in merge.edges:
        if advice := _far_end_advice(merge, edge, search_command):
            say(console, advice)
    return True


def _far_end_advice(merge: Merge, edge: Edge, search_command: Sequence[str]) -> str | None:
    """Return what is still unknown of an edge's range, with the command that would settle it."""
    last_seen = merge.only_seen_as_far_as(edge)
    if last_seen is None:
        return None
    if edge.is_fix:
        return f"This search tried no {edge.package} before {last_seen}. An older --bad widens the range."
    if not merge.is_newest_good(edge):
        return f"No {edge.package} after {last_seen} was seen to have the bug, so the range ends there."
    ends = ["--package", edge.package, "--good", str(edge.newest), "--bad", str(last_seen)]
    fix_search = shlex.join([*search_command, *ends, "--write"])
    return f"{edge.package} {edge.newest} is good again. To find the fix: {fix_search}"
