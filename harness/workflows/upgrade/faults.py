"""What a gate found on one set, as the faults that a search works with."""

import re
from collections.abc import Iterator, Sequence

from harness.comparison.baseline import Baseline
from harness.core.conditions import PYTHON
from harness.core.errors import SetupError
from harness.core.text import shortened
from harness.formats.gate import Cause, Finding
from harness.formats.results import moves
from harness.formats.upgrade import Fault
from harness.gate.causes.blaming import Blame
from harness.gate.causes.finding import as_cause, known_groups, quoter
from harness.gate.causes.steps import next_steps
from harness.gate.causes.suspects import Suspects
from harness.gate.causes.trials import quickest
from harness.sides.side import Side
from harness.system.secrecy import redacted

BUILD = "build"
_VARIES = re.compile(r"\d+(?:\.\d+)+|0x[\da-f]+")
_NOT_BUILT = re.compile(r"Failed to (?:download and )?build `([\w.-]+)")


def faults_of(
    baseline: Baseline, side: Side, broken: Sequence[Finding], unknown: Sequence[Finding]
) -> Iterator[Fault]:
    old = baseline.pair.old
    moved = moves({PYTHON: old.python, **old.versions}, {PYTHON: side.python, **side.versions})
    suspects, quote = Suspects(baseline, side, {move.name: move for move in moved}), quoter(baseline)
    for findings, doubt in ((broken, False), (unknown, True)):
        for group in known_groups(findings, baseline, side):
            owner = None if doubt else suspects.owner(group)
            blamed = [owner] if owner else [] if doubt else suspects.evident(group)
            blame = Blame([suspects.moves[name] for name in blamed], bool(blamed))
            cause = as_cause(group, blame, next_steps(group, Blame(), baseline.session.settings, ()), quote)
            kind, own = quickest(group)
            yield Fault(
                error=_VARIES.sub("", group.reason.partition("\n")[0]),
                kind=kind,
                findings=frozenset(one.name for one in own),
                cause=cause,
                suspects=suspects.likely(group),
                mentions=frozenset(suspects.mentioned(group)),
                evident=next((name for name in blamed if name != PYTHON), None),
                owner=owner,
                doubt=doubt,
            )


def unbuilt(side: Side, failure: SetupError) -> Fault:
    """Unless a package failed to compile, the machine or the index may be at fault."""
    reason = shortened(redacted(str(failure)), 600)
    found = _NOT_BUILT.search(f"{failure}\n{failure.transcript}")
    name = found and side.required.facts.family(found[1]).name
    owner = name if name in side.versions else None
    return Fault(
        error=BUILD,
        kind=BUILD,
        findings=frozenset(),
        cause=Cause(reason=reason, blame=[], proved=False, used_at=[], findings=[], next=[]),
        suspects=[one for one in side.versions if re.search(rf"(?<![\w-]){re.escape(one)}(?![\w-])", reason)],
        evident=owner,
        owner=owner,
        doubt=not owner,
    )
