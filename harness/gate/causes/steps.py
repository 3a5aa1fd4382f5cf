"""What a team can do about a cause. It runs nothing."""

import shlex
from collections.abc import Mapping, Sequence

from harness.comparison.finding import Finding, accepting_pattern
from harness.comparison.settings import Settings
from harness.formats.gate import CAUSE_OF
from harness.gate.advice.wording import steps_for
from harness.gate.causes.blaming import Blame
from harness.gate.causes.grouping import FindingGroup
from harness.gate.causes.holding import Holding


def next_steps(
    group: FindingGroup, blame: Blame, settings: Settings, holding: Holding | None = None
) -> list[str]:
    """Return the steps, the best first."""
    steps = replacing_steps(group)
    for finding in group.findings:
        if not finding.known_bug:
            continue
        for workaround in finding.known_bug.workarounds:
            if workaround.proved:
                steps.append(f"Use the workaround {workaround.name}: {workaround.summary}")
    if newer := blame.mended_by:
        how = f"pin {newer}" if settings.to else f"--upgrade {newer}"
        steps.append(f"Upgrade {newer.name} too, which mends it: {how}")
    if holding:
        steps.append(_holding_back(holding))
    accept = f"--accept {shlex.quote(_name_to_accept(group.findings))}"
    if group.is_the_edits:
        steps.append(f"If the edit is meant to change this: {accept}")
    else:
        steps.append(f"To go on all the same: {accept}")
    return list(dict.fromkeys(steps))


def replacing_steps(group: FindingGroup) -> list[str]:
    """Return the steps that say what to write in place of a name or a keyword."""
    tried = [replacement for finding in group.findings for replacement in finding.replacements]
    if tried:
        return steps_for(tried, "\n".join(finding.error.printed for finding in group.findings))
    return list(dict.fromkeys(finding.replacement for finding in group.findings if finding.replacement))


def _holding_back(holding: Holding) -> str:
    """Return the step that keeps the blamed packages at their old versions."""
    if holding.options:
        step = f"Hold {_listed(holding.held, ' at ')}"
        if holding.lowered:
            step += f", which leaves {_listed(holding.lowered, ' at ')}"
        return f"{step}: {shlex.join(holding.options)}"
    step = f"Stay on {_listed({**holding.staying, **holding.held})}"
    if holding.lowered:
        step += f", with {_listed(holding.lowered)}"
    if others := [*holding.staying, *holding.lowered]:
        step += f" (the new {' and '.join(others)} cannot be installed beside {_listed(holding.held)})"
    return step


def _listed(versions: Mapping[str, str], between: str = " ") -> str:
    return " and ".join(f"{name}{between}{version}" for name, version in versions.items())


def _name_to_accept(findings: Sequence[Finding]) -> str:
    """Return the one value of --accept that covers these findings, which have one cause."""
    shortest = min((finding.name for finding in findings), key=len)
    if all(accepting_pattern(finding.kind, finding.name, {shortest: ""}) for finding in findings):
        return shortest
    return CAUSE_OF + findings[0].name
