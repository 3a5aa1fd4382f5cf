"""What every report of a gate says, in its order. Pure."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.text import counted
from harness.core.verdict import Status
from harness.formats.gate import (
    Category,
    Finding,
    GateReport,
    SideSummary,
    UseCounts,
    WayThrough,
    Workaround,
    by_kind,
    noun,
    ran_own_code,
)
from harness.formats.results import Move
from harness.reporters.wording import moved

STATUS: dict[str, Status] = {"allowed": "pass", "blocked": "fail", "inconclusive": "error"}
SHOWN_NAMES = 12
_CATEGORIES: tuple[tuple[Category, str, Status], ...] = (
    ("introduced", "Broken by this upgrade", "fail"),
    ("unrelated", "New known bugs that your code does not use", "skip"),
    ("deprecated", "Still works, but now warns of its removal", "skip"),
    ("changed", "The same results, in another form or at another cost", "skip"),
    ("fixed", "Fixed by this upgrade", "pass"),
    ("remaining", "Failing before and after the upgrade", "skip"),
    ("unknown", "Could not be compared", "error"),
    ("no_longer_tested", "No longer tested", "skip"),
)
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
class Item:
    """Each line is the harness's own label, and anybody's text. So is `name`."""

    status: Status
    name: str
    label: str = ""
    lines: Sequence[tuple[str, str]] = ()
    source: str | None = None
    log: str | None = None


@dataclass(frozen=True)
class Section:
    """One that is `folded` is background, which a page or a comment shows on request.

    The lines may be `commands`, or so short that a terminal puts them `inline`.
    """

    title: str
    items: Sequence[Item] = ()
    lines: Sequence[str] = ()
    folded: bool = False
    commands: bool = False
    inline: bool = False


def sections(outcome: GateReport) -> list[Section]:
    problems = [line for problem in outcome.problems for line in problem.split("\n")]
    found = [
        Section("Why there is no answer" if outcome.verdict != "blocked" else "Not compared", lines=problems)
    ]
    for category, title, status in _CATEGORIES:
        findings = getattr(outcome, category)
        if category == "unrelated":
            possible = [one for one in findings if one.possible]
            found.append(
                Section("May concern your code (blocks only with --strict)", _items(possible, status))
            )
            findings = [one for one in findings if not one.possible]
        found.append(Section(title, _items(findings, status)))
        if category == "introduced" and outcome.way_through:
            found.append(_way(outcome.way_through))
    found.append(Section("The same on both sides", lines=_compared(outcome)))
    found.append(Section("Your uses of libraries", lines=_use_counts(outcome.uses) if outcome.uses else ()))
    found.append(Section("Your calls into changed packages that nothing ran", lines=_not_run(outcome)))
    found.append(Section("To run your code too, add", lines=outcome.suggested))
    own = [
        move
        for move in outcome.moves
        if move.name in (*outcome.old.declared, *outcome.new.declared, "python")
    ]
    found.append(
        Section(
            f"Your dependencies that change ({len(own)})", lines=list(map(moved, own)), folded=len(own) > 12
        )
    )
    others = [moved(move) for move in outcome.moves if move not in own]
    found.append(
        Section(f"Other packages that change ({len(others)})", lines=others, folded=True, inline=True)
    )
    found.append(Section("To make the upgrade", lines=outcome.apply, commands=True))
    written = [
        *outcome.written[:SHOWN_NAMES],
        *[f"{len(outcome.written) - SHOWN_NAMES} more, in gate.json"] * bool(outcome.written[SHOWN_NAMES:]),
    ]
    found.append(Section("Files that your code wrote on the new side", lines=written, inline=True))
    found.append(Section("Notes", lines=outcome.notes))
    for word, side in (("old", outcome.old), ("new", outcome.new)):
        found.append(Section(f"The {word} side", lines=_side(side), folded=True))
    return [section for section in found if section.items or section.lines]


def _items(findings: Sequence[Finding], status: Status) -> list[Item]:
    """Findings with one cause are one item."""
    groups: dict[object, list[Finding]] = {}
    for one in findings:
        key = (
            (one.kind, one.name)
            if one.kind in ("case", "api", "script", "call")
            else (one.kind, one.before, one.after, one.reason, one.accepted)
        )
        groups.setdefault(key, []).append(one)
    return [_item(group, status) for group in groups.values()]


def _item(group: Sequence[Finding], status: Status) -> Item:
    first, others = group[0], [one.name for one in group[1:]]
    lines = [("", text) for text in (first.title, *_lines_of(first)) if text]
    lines += [("accepted", first.accepted)] if first.accepted else []
    lines += [("in the same way", name) for name in others[:SHOWN_NAMES]]
    lines += [("in the same way", f"{len(others) - SHOWN_NAMES} more")] if others[SHOWN_NAMES:] else []
    places, most = (
        # A script's reason starts each line with its place.
        [place for one in group for place in one.used_at if one.kind != "script"],
        SHOWN_NAMES if first.kind == "api" else 3,
    )
    lines += [("your code", place) for place in places[:most]]
    lines += (
        [("your code", f"{len(places) - most} more, in gate.json")]
        if places[most:] and first.kind == "api"
        else []
    )
    lines += (
        [("replacement", first.replacement)]
        if first.replacement and first.replacement not in first.reason
        else []
    )
    lines += [("to check", first.possible)] if first.possible else []
    lines += [
        (f"workaround {one.name}, {'proved on the new side' if one.proved else 'NOT proved'}", _remedy(one))
        for one in first.workarounds
    ]
    if first.added and status in ("fail", "error"):
        lines.append(
            (
                "packages added to run it",
                ", ".join(f"{name} {version}" for name, version in first.added.items()),
            )
        )
    lines += [("to find the release", first.bisect)] if first.bisect and not first.accepted else []
    label = f"{noun(first.kind)}: {_before_and_after(first)}"
    return Item("skip" if first.accepted else status, first.name, label, lines, first.source, first.log)


def _lines_of(finding: Finding) -> list[str]:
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
    changes = _changes(workaround.moves[:6], workaround.env)
    return workaround.summary + (f" ({changes})" if changes else "")


def _changes(moves: Sequence[Move], variables: dict[str, str]) -> str:
    return ", ".join(
        [*map(moved, moves), *(f"{name}={shlex.quote(value)}" for name, value in variables.items())]
    )


def _way(way: WayThrough) -> Section:
    unsure = way.verdict == "inconclusive"
    label = (
        f"with this, the upgrade {'passes' if way.passes else 'has no answer' if unsure else 'still fails'}"
    )
    lines = [("", _changes(way.moves, way.env))]
    lines += [
        ("unknown" if unsure else "still fails", f"{one.name}: {one.reason}")
        for one in way.failing[:SHOWN_NAMES]
    ]
    lines += [("add to your requirements", " ".join(way.add))] if way.add else []
    lines += [("to check it again", way.command)] if way.command else []
    return Section(
        "The upgrade with workarounds",
        [
            Item(
                "pass" if way.passes else "error" if unsure else "fail",
                " and ".join(way.workarounds),
                label,
                lines,
            )
        ],
    )


def _compared(outcome: GateReport) -> list[str]:
    lines = []
    for kind, unchanged in by_kind(outcome.unchanged).items():
        if kind in ("model", "script"):
            lines += [f"{one.name}: {line}" for one in unchanged for line in _lines_of(one)]
        else:
            state = "not seen on either side" if kind == "case" else "passed on both sides"
            names = f": {', '.join(one.name for one in unchanged)}" if kind in ("case", "check") else ""
            lines.append(f"{counted(len(unchanged), noun(kind))} {state}{names}")
    if outcome.skipped:
        lines.append(f"{counted(len(outcome.skipped), 'test')} skipped on both sides")
    if outcome.not_applicable:
        lines.append(f"{counted(len(outcome.not_applicable), 'case')} did not apply to either side")
    return lines


def _use_counts(uses: UseCounts) -> list[str]:
    guarded = f", of which you have guarded {uses.guarded:,}" if uses.guarded else ""
    lines = [f"{counted(uses.checked, 'use')} checked; {uses.not_checked:,} could not be checked{guarded}"]
    if uses.untyped:
        lines.append(
            f"Also not checked: {counted(uses.untyped, 'method call')} on values of an unknown class"
        )
    return lines if uses.checked or uses.not_checked else []


def _not_run(outcome: GateReport) -> list[str]:
    """Where nothing ran, that is all of them. With --require-run, each is a finding."""
    if not ran_own_code(outcome) or any(one.kind == "call" for one in outcome.unknown):
        return []
    calls, lines = outcome.not_run, []
    for one in calls[:SHOWN_NAMES]:
        more = f"; {len(one.used_at) - 3} more" * bool(one.used_at[3:])
        lines.append(f"{one.name}: {'; '.join(one.used_at[:3])}{more}")
    return lines + [f"{len(calls) - SHOWN_NAMES} more, in gate.json"] * bool(calls[SHOWN_NAMES:])


def _side(side: SideSummary) -> list[str]:
    if side.python is None:
        return []
    return [f"{side.side}: Python {side.python}, {counted(len(side.packages), 'package')}", *side.assumed]
