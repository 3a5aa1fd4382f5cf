"""A cause or a finding, as every report of a gate shows it."""

import re
import shlex
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.core.cache_paths import without_cache_paths
from harness.core.verdict import Status
from harness.formats.gate import Cause, Curve, FindingRecord, GateReport, ValuePair, Workaround
from harness.formats.kinds import Kind, Kinds
from harness.formats.results import Move
from harness.reporters.wording import describe_move

STATUS: dict[str, Status] = {"allowed": "pass", "blocked": "fail", "inconclusive": "error"}
SHOWN_NAMES = 12
SHOWN_PLACES = 50
SHOWN_LINES = 20
SHOWN_CURVES = 6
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
# A label in the harness's own words, which may be empty, and a text from outside, which needs escaping.
Labelled = tuple[str, str]


class QuotedPlace(NamedTuple):
    """A place with its line of code. For an edited one, `before` has what the old side has there."""

    place: str
    code: str
    before: Labelled | None = None


@dataclass(frozen=True)
class ReportItem:
    """A cause, a finding, or several that fail alike. Its `name` comes from outside, and needs escaping."""

    status: Status
    name: str
    label: str = ""
    lines: Sequence[Labelled] = ()
    source: str | None = None
    log: str | None = None
    old_log: str | None = None
    detail: str | None = None
    commands: Sequence[Labelled] = ()
    values: Sequence[ValuePair] = ()
    curves: Sequence[Curve] = ()
    # The address of the report of each known bug that its lines name.
    links: Mapping[str, str] = field(default_factory=dict)
    # A cause's name is a sentence, and a finding's is the team's own text.
    is_a_cause: bool = False
    # Only a cause has these: its places, each with its line of code, what to do, and its findings.
    places: Sequence[QuotedPlace] = ()
    steps: Sequence[str] = ()
    parts: Sequence["ReportItem"] = ()


def cause_items(report: GateReport, kinds: Kinds) -> list[ReportItem]:
    """Return an item for each cause, with its findings as its parts."""
    by_kind_and_name = {(finding.kind, finding.name): finding for finding in report.introduced}
    items = []
    for cause in report.causes:
        findings = [by_kind_and_name[key] for key in zip(cause.kinds, cause.findings, strict=True)]
        items.append(_cause_item(cause, findings, report.again, kinds))
    return items


def finding_items(
    findings: Sequence[FindingRecord], status: Status, kinds: Kinds, cause: Cause | None = None
) -> list[ReportItem]:
    """Return an item for each finding, or for all that fail in the same words.

    What their `cause` says is not said again.
    """
    groups: dict[object, list[FindingRecord]] = {}
    for finding in findings:
        key: object = (finding.kind, finding.name)
        if kinds.of(finding).merges_in_reports:
            key = (finding.kind, finding.before, finding.after, finding.reason, finding.accepted)
        groups.setdefault(key, []).append(finding)
    return [_finding_item(group, kinds.of(group[0]), status, cause) for group in groups.values()]


def who_is_to_blame(cause: Cause) -> str:
    """Return the edit or the moves that a cause is blamed on, such as `numpy 1.26.4 → 2.0.0`."""
    if cause.edit:
        return "Your edit"
    moves = [
        describe_move(Move(name=move.package, before=move.before, after=move.after)) for move in cause.blame
    ]
    if cause.may_be_edit:
        return " or ".join(["Your edit", *moves])
    if moves and not cause.proved:
        return f"perhaps {' or '.join(moves)}"
    return " with ".join(moves)


def changes(moves: Sequence[Move], variables: dict[str, str]) -> str:
    """Return the moves of packages and the variables that make up a workaround."""
    assignments = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
    return ", ".join([*map(describe_move, moves), *assignments])


def _cause_item(
    cause: Cause, findings: Sequence[FindingRecord], again: str | None, kinds: Kinds
) -> ReportItem:
    headline, *more_lines = cause.reason.split("\n")
    own = kinds.of_the_team(findings)
    harm = kinds.harms(own or findings)[0]
    if len(own) == 1 and own[0].name not in headline:
        harm += f": {own[0].name}"
    lines = [("", f"{who_is_to_blame(cause) or 'The upgrade'} {harm}")]
    lines += [("", line) for line in more_lines]
    if error_lines := _pytests_error_lines(findings[0]):
        lines.append(("", error_lines))
    if cause.case:
        lines.append((f"known bug {cause.case}", cause.title or ""))
    lines += dict.fromkeys(("to check", finding.possible) for finding in findings if finding.possible)
    if cause.accepted:
        lines.append(("accepted", cause.accepted))

    # A script's reason starts each line with its place, so only the first and the edited ones are quoted.
    places = [quoted_place(place, cause) for place in cause.used_at[:SHOWN_PLACES]]
    places[1:] = [
        quoted for quoted in places[1:] if quoted.before or f"\n{quoted.place}  " not in f"\n{cause.reason}"
    ]
    status: Status = "skip" if cause.accepted else "fail"
    return ReportItem(
        status,
        headline,
        is_a_cause=True,
        lines=lines,
        source=cause.source,
        values=_values_of(findings),
        curves=_curves_of(findings),
        places=places,
        steps=[step for step in cause.next if step != again],
        parts=finding_items(findings, status, kinds, cause),
    )


def quoted_place(place: str, cause: Cause) -> QuotedPlace:
    code = cause.code.get(place, "")
    if place in cause.old_code:
        return QuotedPlace(place, code, ("was", cause.old_code[place]))
    if place in cause.removed_code:
        return QuotedPlace(place, code, ("removed here", cause.removed_code[place]))
    return QuotedPlace(place, code)


def _finding_item(
    group: Sequence[FindingRecord], kind: Kind, status: Status, cause: Cause | None
) -> ReportItem:
    first, *others = group
    lines = [("", text) for text in _what_it_says(first, cause)]
    lines += [("in the same way", finding.name) for finding in others[:SHOWN_NAMES]]
    if len(others) > SHOWN_NAMES:
        lines.append(("in the same way", f"{len(others) - SHOWN_NAMES} more"))
    if cause is None:
        lines += _about_the_code(group, kind)
    lines += map(_workaround_line, first.workarounds)
    if first.added and status in ("fail", "error"):
        added = ", ".join(f"{name} {version}" for name, version in first.added.items())
        lines.append(("packages added to run it", added))
    commands = []
    if first.accepted:
        status = "skip"
    elif first.bisect:
        commands.append(("to find the release", first.bisect))
    source = first.source
    if cause and cause.source == source:
        source = None
    return ReportItem(
        status=status,
        name=first.name,
        label=f"{kind.noun}: {_before_and_after(first, kind)}",
        lines=lines,
        source=source,
        log=first.log,
        old_log=first.old_log,
        values=[] if cause else _values_of(group),
        curves=[] if cause else _curves_of(group),
        detail=first.detail,
        commands=commands,
    )


def _values_of(findings: Sequence[FindingRecord]) -> list[ValuePair]:
    """Return the first values that differ. One that several findings share is there once."""
    return list(dict.fromkeys(pair for finding in findings for pair in finding.values))[:SHOWN_LINES]


def _curves_of(findings: Sequence[FindingRecord]) -> list[Curve]:
    curves: list[Curve] = []
    for finding in findings:
        for curve in finding.curves:
            if curve not in curves and len(curves) < SHOWN_CURVES:
                curves.append(curve)
    return curves


def _what_it_says(finding: FindingRecord, cause: Cause | None) -> list[str]:
    """Return a finding's title and the lines of its reason, without those that its cause has."""
    texts = finding.reason.split("\n")
    shown_already = []
    if cause:
        shown_already = cause.reason.split("\n")
        if error_lines := _pytests_error_lines(finding):
            texts = [error_lines]
    return [text for text in (finding.title, *texts) if text and text not in shown_already]


def _about_the_code(group: Sequence[FindingRecord], kind: Kind) -> list[Labelled]:
    """Return the lines on the team's code: its acceptance, its places, a replacement and what to check."""
    first = group[0]
    lines = []
    if first.accepted:
        lines.append(("accepted", first.accepted))
    if not kind.reason_is_an_account:
        places = list(dict.fromkeys(place for finding in group for place in finding.used_at))
        most = SHOWN_NAMES if kind.fails_at_each_location else 3
        lines += [("your code", place) for place in places[:most]]
        if len(places) > most:
            lines.append(("your code", f"{len(places) - most} more, in gate.json"))
    if first.replacement and first.replacement not in first.reason:
        lines.append(("replacement", first.replacement))
    if first.possible:
        lines.append(("to check", first.possible))
    return lines


def _pytests_error_lines(finding: FindingRecord) -> str:
    """Return pytest's own lines about a failure if there are several, as for the difference of two values."""
    lines = re.findall(r"(?m)^E {3}(.*)", finding.detail or "")[:SHOWN_LINES]
    if len(lines) > 1:
        return without_cache_paths(textwrap.dedent("\n".join(lines)))
    return ""


def _before_and_after(finding: FindingRecord, kind: Kind) -> str:
    words = {**_STATES, **kind.state_words}
    was, _ = words.get(finding.before, (finding.before, ""))
    _, is_now = words.get(finding.after, ("", finding.after))
    if finding.before == finding.after:
        return f"{was} on both sides"
    if finding.after == "gone" and kind.gone_words:
        return f"{was} before; {kind.gone_words}"
    return f"{was} before; {is_now} now"


def _workaround_line(workaround: Workaround) -> Labelled:
    if not workaround.proved:
        return f"workaround {workaround.name}, NOT proved", workaround.reason
    text = workaround.summary
    if changed := changes(workaround.moves[:6], workaround.env):
        text += f" ({changed})"
    return f"workaround {workaround.name}, proved on the new side", text
