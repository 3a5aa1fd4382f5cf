"""What every report of a gate says, in its order. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.text import counted
from harness.core.verdict import Status
from harness.formats.gate import (
    UNRUN,
    UNRUN_CALLS,
    Category,
    GateReport,
    SideSummary,
    UseCounts,
    WayThrough,
    by_kind,
    ran_own_code,
    tally,
)
from harness.reporters.gate_items import (
    SHOWN_NAMES,
    ReportItem,
    cause_items,
    changes,
    finding_items,
    lines_of,
)
from harness.reporters.wording import moved

_NOT_RUN = "Known bugs that should come in, and that your code does not use (not run; --strict runs them)"
_WITHOUT_A_RUN = f"--no-run only reads your code. --accept {UNRUN_CALLS} keeps what the gate runs now."
_CATEGORIES: tuple[tuple[Category, str, Status], ...] = (
    ("unrelated", "New known bugs that your code does not use", "skip"),
    ("deprecated", "Still works, but now warns of its removal", "skip"),
    ("changed", "The same results, in another form or at another cost", "skip"),
    ("fixed", "Fixed by this upgrade", "pass"),
    ("remaining", "Failing before and after the upgrade", "skip"),
    ("unknown", "Could not be compared", "error"),
    ("no_longer_tested", "No longer tested", "skip"),
)


@dataclass(frozen=True)
class Section:
    """One that is `folded` is background, which a page or a comment shows on request.

    The lines may be `commands`, or so short that a terminal puts them `inline`. Of a blocked upgrade, a
    terminal shows only those that are `urgent`.
    """

    title: str
    items: Sequence[ReportItem] = ()
    lines: Sequence[str] = ()
    folded: bool = False
    commands: bool = False
    inline: bool = False
    urgent: bool = False


def sections(outcome: GateReport) -> list[Section]:
    problems = [line for problem in outcome.problems for line in problem.split("\n")]
    is_blocked = outcome.verdict == "blocked"
    again = [outcome.again] if outcome.again and is_blocked else []
    found = [
        Section("Broken by this upgrade", cause_items(outcome), urgent=True),
        *([_way(outcome.way_through)] if outcome.way_through else []),
        Section("Then gate again", lines=again, commands=True, inline=True, urgent=True),
        Section("Not compared" if is_blocked else "Why there is no answer", lines=problems, urgent=True),
    ]
    for category, title, status in _CATEGORIES:
        findings = getattr(outcome, category)
        if category == "unrelated":
            possible = [one for one in findings if one.possible]
            found.append(
                Section("May concern your code (blocks only with --strict)", finding_items(possible, status))
            )
            unrun = [f"{one.name}: {one.title}" for one in findings if one.after == UNRUN]
            found.append(Section(_NOT_RUN, lines=unrun, folded=True))
            findings = [one for one in findings if not one.possible and one.after != UNRUN]
        found.append(Section(title, finding_items(findings, status)))
    found.append(Section("The same on both sides", lines=_compared(outcome)))
    found.append(Section("Your uses of libraries", lines=_use_counts(outcome.uses) if outcome.uses else ()))
    found.append(Section("Your calls into changed packages that nothing ran", lines=_not_run(outcome)))
    if outcome.settle and not is_blocked:
        found.append(Section("To settle that, run", lines=[outcome.settle], commands=True))
        found.append(Section("To go on without a run", lines=[_WITHOUT_A_RUN]))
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
    if outcome.verdict == "allowed":
        found.append(Section("To make the upgrade", lines=outcome.apply, commands=True))
    written = [
        *outcome.written[:SHOWN_NAMES],
        *[f"{len(outcome.written) - SHOWN_NAMES} more, in gate.json"] * bool(outcome.written[SHOWN_NAMES:]),
    ]
    found.append(
        Section(
            "Files that your code wrote on the new side (copies are in written/, beside the report)",
            lines=written,
            inline=True,
            urgent=True,
        )
    )
    found.append(Section("Notes", lines=outcome.notes))
    for word, side in (("old", outcome.old), ("new", outcome.new)):
        found.append(Section(f"The {word} side", lines=_side(side), folded=True))
    return [section for section in found if section.items or section.lines]


def _way(way: WayThrough) -> Section:
    unsure = way.verdict == "inconclusive"
    label = (
        f"with this, the upgrade {'passes' if way.passes else 'has no answer' if unsure else 'still fails'}"
    )
    lines = [("", changes(way.moves, way.env))]
    lines += [
        ("unknown" if unsure else "still fails", f"{one.name}: {one.reason}")
        for one in way.failing[:SHOWN_NAMES]
    ]
    if unsure and way.unproved:
        lines.append(("unknown", f"none of your calls into {', '.join(way.unproved)} ran"))
    lines += [("add to your requirements", " ".join(way.add))] if way.add else []
    return Section(
        "The upgrade with workarounds",
        [
            ReportItem(
                "pass" if way.passes else "error" if unsure else "fail",
                " and ".join(way.workarounds),
                label,
                lines,
                commands=[("to check it again", way.command)] if way.command else [],
            )
        ],
        urgent=True,
    )


def _compared(outcome: GateReport) -> list[str]:
    lines = []
    for kind, unchanged in by_kind(outcome.unchanged).items():
        if kind in ("model", "script"):
            lines += [f"{one.name}: {line}" for one in unchanged for line in lines_of(one)]
        else:
            state = "not seen on either side" if kind == "case" else "passed on both sides"
            names = f": {', '.join(one.name for one in unchanged)}" if kind in ("case", "check") else ""
            lines.append(f"{tally(unchanged)} {state}{names}")
    if outcome.skipped:
        lines.append(f"{counted(len(outcome.skipped), 'test')} skipped on both sides")
    if outcome.not_met:
        lines.append(
            f"{counted(len(outcome.not_met), 'known bug')} not run, since your code cannot meet them"
        )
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
    """Return a line for each call. With --require-run, each is a finding already."""
    is_news = ran_own_code(outcome) or (outcome.unproved and outcome.verdict != "blocked")
    if not is_news or any(one.kind == "call" for one in outcome.unknown):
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
