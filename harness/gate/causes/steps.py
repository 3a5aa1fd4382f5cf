"""What a team can do about a cause. It runs nothing."""

import shlex
from collections.abc import Sequence

from harness.comparison.finding import Finding, accepting_pattern
from harness.comparison.settings import Settings
from harness.core.conditions import PYTHON
from harness.formats.gate import CAUSE_OF
from harness.gate.causes.blaming import Blame
from harness.gate.causes.grouping import FindingGroup


def next_steps(group: FindingGroup, blame: Blame, settings: Settings, asked_for: Sequence[str]) -> list[str]:
    """Return the steps, the best first. `asked_for` are the packages that --upgrade names."""
    steps = [finding.replacement for finding in group.findings if finding.replacement]
    for finding in group.findings:
        if not finding.known_bug:
            continue
        for workaround in finding.known_bug.workarounds:
            if workaround.proved:
                steps.append(f"Use the workaround {workaround.name}: {workaround.summary}")
    if newer := blame.mended_by:
        how = f"pin {newer}" if settings.to else f"--upgrade {newer}"
        steps.append(f"Upgrade {newer.name} too, which mends it: {how}")
    if holding := _holding_back(blame, settings, asked_for):
        steps.append(holding)
    accept = f"--accept {shlex.quote(_name_to_accept(group.findings))}"
    if group.is_the_edits:
        steps.append(f"If the edit is meant to change this: {accept}")
    else:
        steps.append(f"To go on all the same: {accept}")
    return list(dict.fromkeys(steps))


def _holding_back(blame: Blame, settings: Settings, asked_for: Sequence[str]) -> str | None:
    """Return the step that keeps the blamed packages at their old versions, if the blame is proved."""
    moves = [move for move in blame.moves if move.before]
    if not moves or not blame.proved:
        return None
    # --hold goes with --upgrade, and cannot undo it.
    if settings.to or any(move.name in (*asked_for, PYTHON) for move in moves):
        return "Stay on " + " and ".join(f"{move.name} {move.before}" for move in moves)
    packages = " and ".join(f"{move.name} at {move.before}" for move in moves)
    options = " ".join(f"--hold {move.name}" for move in moves)
    return f"Hold {packages}: {options}"


def _name_to_accept(findings: Sequence[Finding]) -> str:
    """Return the one value of --accept that covers these findings, which have one cause."""
    shortest = min((finding.name for finding in findings), key=len)
    if all(accepting_pattern(finding.kind, finding.name, {shortest: ""}) for finding in findings):
        return shortest
    return CAUSE_OF + findings[0].name
