"""What a team can do about a cause. Pure."""

import shlex
from collections.abc import Sequence

from harness.comparison.settings import Settings
from harness.core.conditions import PYTHON
from harness.formats.gate import Finding
from harness.gate.causes.blaming import Blame
from harness.gate.causes.grouping import FindingGroup
from harness.gate.verdict import acceptance

MOST_ACCEPTED = 8


def next_steps(group: FindingGroup, blame: Blame, settings: Settings, asked_for: Sequence[str]) -> list[str]:
    """`asked_for` are the packages that --upgrade names, which cannot be held as well."""
    findings = group.findings
    steps = list(dict.fromkeys(one.replacement for one in findings if one.replacement))
    steps += dict.fromkeys(
        f"Use the workaround {one.name}: {one.summary}"
        for finding in findings
        for one in finding.workarounds
        if one.proved
    )
    if newer := blame.mended_by:
        how = f"pin {newer}" if settings.to else f"--upgrade {newer}"
        steps.append(f"Upgrade {newer.name} too, which mends it: {how}")
    held = [one for one in blame.moves if one.before and blame.proved]
    if held and (settings.to or any(one.name in (*asked_for, PYTHON) for one in held)):
        steps.append("Stay on " + " and ".join(f"{one.name} {one.before}" for one in held))
    elif held:
        options = " ".join(f"--hold {one.name}" for one in held)
        steps.append(f"Hold {' and '.join(f'{one.name} at {one.before}' for one in held)}: {options}")
    return [*steps, _accepting(findings)]


def _accepting(findings: Sequence[Finding]) -> str:
    names: dict[str, str] = {}
    for one in sorted(findings, key=lambda one: len(one.name)):
        if len(names) <= MOST_ACCEPTED and not acceptance(one, names):
            names[one.name] = ""
    if len(names) > MOST_ACCEPTED:
        return f"To go on all the same, --accept its {len(findings):,} findings, which gate.json lists"
    return "To go on all the same: " + " ".join(f"--accept {shlex.quote(name)}" for name in names)
