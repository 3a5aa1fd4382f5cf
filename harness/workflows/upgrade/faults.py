"""What a gate found on one set of versions, as the faults that a search works with."""

import re
from collections.abc import Sequence

from harness.comparison.comparison import Comparison
from harness.comparison.finding import Finding
from harness.core.conditions import PYTHON
from harness.core.errors import SetupError
from harness.core.text import shortened
from harness.formats.gate import Cause
from harness.formats.results import moves
from harness.formats.upgrade import Fault
from harness.gate.advice.advising import has_a_hint, with_tried_advice
from harness.gate.causes.blaming import Blame
from harness.gate.causes.explaining import as_cause, quoted_lines
from harness.gate.causes.grouping import FindingGroup, groups_with_known_bugs
from harness.gate.causes.steps import next_steps
from harness.gate.causes.suspects import Suspects
from harness.sides.side import Side
from harness.system.secrecy import redacted

# The kind of the fault of a set that cannot be built.
BUILD = "build"
_VERSION_OR_ADDRESS = re.compile(r"\d+(?:\.\d+)+|0x[\da-f]+")
_NOT_BUILT = re.compile(r"Failed to (?:download and )?build `([\w.-]+)")


def faults_of(comparison: Comparison, broken: Sequence[Finding], unknown: Sequence[Finding]) -> list[Fault]:
    """Return a fault for each cause that the team does not accept. Those of `unknown` findings are doubts."""
    before = {PYTHON: comparison.old.python, **comparison.old.versions}
    after = {PYTHON: comparison.new.python, **comparison.new.versions}
    suspects = Suspects(comparison, {move.name: move for move in moves(before, after)})
    # A search meets many sets, so it tries only the hints that it would quote, and looks for no others.
    hinted = with_tried_advice(list(filter(has_a_hint, broken)), comparison)
    advised = iter(hinted)
    broken = [next(advised) if has_a_hint(finding) else finding for finding in broken]
    faults = []
    for findings, is_a_doubt in ((broken, False), (unknown, True)):
        for group in groups_with_known_bugs(findings, comparison):
            if group.accepted is None:
                faults.append(_fault(group, suspects, is_a_doubt=is_a_doubt))
    return faults


def unbuilt(side: Side, failure: SetupError) -> Fault:
    """Return the fault of a set that cannot be built. It is a doubt unless a package failed to compile."""
    reason = shortened(redacted(str(failure)), 600)
    match = _NOT_BUILT.search(f"{failure}\n{failure.transcript}")
    name = side.required.facts.family(match[1]).name if match else None
    owner = name if name in side.versions else None
    named = [
        package for package in side.versions if re.search(rf"(?<![\w-]){re.escape(package)}(?![\w-])", reason)
    ]
    return Fault(
        error=BUILD,
        kind=BUILD,
        findings=frozenset(),
        cause=Cause(reason=reason, blame=[], proved=False, used_at=[], findings=[], next=[]),
        suspects=named,
        evident=owner,
        owner=owner,
        doubt=not owner,
    )


def without_versions(error: str) -> str:
    """Return an error without the versions and addresses in which the same one differs between releases."""
    return _VERSION_OR_ADDRESS.sub("", error)


def _fault(group: FindingGroup, suspects: Suspects, *, is_a_doubt: bool) -> Fault:
    comparison = suspects.comparison
    owner = None
    culprits: list[str] = []
    if not is_a_doubt:
        owner = suspects.owner(group)
        culprits = [owner] if owner else suspects.evident(group)
    blame = Blame([suspects.moves[name] for name in culprits], proved=bool(culprits))
    # The search itself holds packages back, so that is no step for the team.
    steps = next_steps(group, Blame(), comparison.session.settings)
    quickest = group.quickest()
    return Fault(
        error=without_versions(group.error.text or group.reason.partition("\n")[0]),
        kind=quickest[0].kind.name,
        findings=frozenset(finding.name for finding in quickest),
        cause=as_cause(group, blame, steps, quoted_lines(group, comparison)),
        suspects=suspects.likely(group),
        mentions=frozenset(suspects.mentioned(group)),
        evident=next((name for name in culprits if name != PYTHON), None),
        owner=owner,
        doubt=is_a_doubt,
    )
