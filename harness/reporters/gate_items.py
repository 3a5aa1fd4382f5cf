"""A cause or a finding, as every report of a gate tells it. Pure."""

import re
import shlex
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.verdict import Status
from harness.formats.gate import (
    Cause,
    Finding,
    GateReport,
    Workaround,
    bugs_and_other_errors,
    gives_another_error,
    noun,
    tally,
)
from harness.formats.results import Move
from harness.reporters.wording import moved

STATUS: dict[str, Status] = {"allowed": "pass", "blocked": "fail", "inconclusive": "error"}
SHOWN_NAMES, SHOWN_PLACES, SHOWN_LINES = 12, 50, 20
# Each stored state, in the past and in the present.
_STATES = {
    "passed": ("passed", "passes"),
    "failed": ("failed", "fails"),
    "skipped": ("was skipped", "is skipped"),
    "gone": ("was not there", "is not there"),
    "error": ("could not be run", "cannot be run"),
    "warns": ("warned", "warns"),
    "unsure": ("may have failed", "may fail"),
    "differs": ("gave other values", "gives other values"),
    "unfinished": ("did not finish", "does not finish"),
    "unrun": ("was not run", "is not run"),
}
_CASE_STATES = _STATES | {
    "clean": ("absent", "absent"),
    "reproduced": ("present", "present"),
    "broken": ("failed in another way", "fails in another way"),
    "skipped": ("did not apply", "does not apply"),
}
_GONE = {"test": "can no longer be collected", "import": "is no longer installed"}


@dataclass(frozen=True)
class ReportItem:
    """Each of the `lines` and `commands` is the harness's own label, and anybody's text. So is `name`.

    A cause has `places`, each with its line of code, and `steps`. Its findings are its `parts`.
    """

    status: Status
    name: str
    label: str = ""
    lines: Sequence[tuple[str, str]] = ()
    source: str | None = None
    log: str | None = None
    detail: str | None = None
    commands: Sequence[tuple[str, str]] = ()
    places: Sequence[tuple[str, str]] = ()
    steps: Sequence[str] = ()
    parts: Sequence["ReportItem"] = ()


def cause_items(outcome: GateReport) -> list[ReportItem]:
    findings = {(one.kind, one.name): one for one in outcome.introduced}
    return [
        _cause(cause, [findings[key] for key in zip(cause.kinds, cause.findings, strict=True)], outcome.again)
        for cause in outcome.causes
    ]


def who_is_to_blame(cause: Cause) -> str:
    moves = [moved(Move(name=one.package, before=one.before, after=one.after)) for one in cause.blame]
    return " with ".join(moves) if cause.proved or not moves else f"perhaps {' or '.join(moves)}"


def _cause(cause: Cause, findings: Sequence[Finding], again: str | None) -> ReportItem:
    reason, *more = cause.reason.split("\n")
    own = [one for one in findings if one.kind != "case"]
    if own:
        harm = f"breaks {tally(own)}"
    else:
        bugs, others = bugs_and_other_errors(findings)
        harm = f"brings in {tally(bugs)}" if bugs else gives_another_error(others)
    which = f": {own[0].name}" if len(own) == 1 and own[0].name not in reason else ""
    lines = [("", f"{who_is_to_blame(cause) or 'The upgrade'} {harm}{which}")]
    lines += [("", one) for one in more]
    lines += [("", text)] if (text := _marked_lines(findings[0])) else []
    lines += [(f"known bug {cause.case}", cause.title or "")] if cause.case else []
    lines += [("to check", one) for one in dict.fromkeys(one.possible for one in findings) if one]
    lines += [("accepted", cause.accepted)] if cause.accepted else []
    status: Status = "skip" if cause.accepted else "fail"
    places = [(one, cause.code.get(one, "")) for one in cause.used_at[:SHOWN_PLACES]]
    return ReportItem(
        status,
        reason,
        lines=lines,
        source=cause.source,
        # A script's reason starts each line with its place.
        places=[one for one in places if f"\n{one[0]}  " not in f"\n{cause.reason}" or one == places[0]],
        steps=[one for one in cause.next if one != again],
        parts=finding_items(findings, status, cause),
    )


def finding_items(
    findings: Sequence[Finding], status: Status, cause: Cause | None = None
) -> list[ReportItem]:
    """Those that fail in the same words are one item. What their `cause` says is not said again."""
    groups: dict[object, list[Finding]] = {}
    for one in findings:
        by_name = one.kind in ("case", "api", "script", "call")
        key = (one.kind, one.name) if by_name else (one.kind, one.before, one.after, one.reason, one.accepted)
        groups.setdefault(key, []).append(one)
    return [_item(group, status, cause) for group in groups.values()]


def _item(group: Sequence[Finding], status: Status, cause: Cause | None) -> ReportItem:
    first, others = group[0], [one.name for one in group[1:]]
    said = [marked] if cause and (marked := _marked_lines(first)) else lines_of(first)
    told = cause.reason.split("\n") if cause else []
    lines = [("", text) for text in (first.title, *said) if text and text not in told]
    lines += [("in the same way", name) for name in others[:SHOWN_NAMES]]
    lines += [("in the same way", f"{len(others) - SHOWN_NAMES} more")] if others[SHOWN_NAMES:] else []
    lines += [] if cause else _about_the_code(group)
    lines += [("to check", first.possible)] if first.possible and not cause else []
    lines += [
        (f"workaround {one.name}, {'proved on the new side' if one.proved else 'NOT proved'}", _remedy(one))
        for one in first.workarounds
    ]
    if first.added and status in ("fail", "error"):
        added = ", ".join(f"{name} {version}" for name, version in first.added.items())
        lines.append(("packages added to run it", added))
    return ReportItem(
        "skip" if first.accepted else status,
        first.name,
        f"{noun(first.kind)}: {_before_and_after(first)}",
        lines,
        None if cause and cause.source == first.source else first.source,
        first.log,
        first.detail,
        [("to find the release", first.bisect)] if first.bisect and not first.accepted else [],
    )


def _about_the_code(group: Sequence[Finding]) -> list[tuple[str, str]]:
    first = group[0]
    places = list(dict.fromkeys(place for one in group for place in one.used_at if one.kind != "script"))
    most = SHOWN_NAMES if first.kind == "api" else 3
    lines = [("accepted", first.accepted)] if first.accepted else []
    lines += [("your code", place) for place in places[:most]]
    lines += [("your code", f"{len(places) - most} more, in gate.json")] if places[most:] else []
    if first.replacement and first.replacement not in first.reason:
        lines.append(("replacement", first.replacement))
    return lines


def _marked_lines(finding: Finding) -> str:
    """pytest's own lines about a failure, where there are several, as for the difference of two values."""
    lines = re.findall(r"(?m)^E {3}(.*)", finding.detail or "")[:SHOWN_LINES]
    return textwrap.dedent("\n".join(lines)) if lines[1:] else ""


def lines_of(finding: Finding) -> list[str]:
    return finding.reason.split("\n") if finding.kind == "script" else [finding.reason]


def _before_and_after(finding: Finding) -> str:
    words = _CASE_STATES if finding.kind == "case" else _STATES
    was, now = (words.get(state, (state, state)) for state in (finding.before, finding.after))
    if finding.before == finding.after:
        return f"{was[0]} on both sides"
    gone = _GONE.get(finding.kind) if finding.after == "gone" else None
    return f"{was[0]} before; {gone or f'{now[1]} now'}"


def _remedy(workaround: Workaround) -> str:
    if not workaround.proved:
        return workaround.reason
    changed = changes(workaround.moves[:6], workaround.env)
    return workaround.summary + (f" ({changed})" if changed else "")


def changes(moves: Sequence[Move], variables: dict[str, str]) -> str:
    return ", ".join(
        [*map(moved, moves), *(f"{name}={shlex.quote(value)}" for name, value in variables.items())]
    )
