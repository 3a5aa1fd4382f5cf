"""What every report of a gate says, in its order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from harness.core.conditions import PYTHON
from harness.core.text import counted
from harness.core.verdict import Status
from harness.formats.gate import UNRUN, UNRUN_CALLS, Category, GateReport, SideSummary, UseCounts, WayThrough
from harness.formats.kinds import Kinds
from harness.reporters.gate_asides import fate_of, source_words
from harness.reporters.gate_items import SHOWN_NAMES, ReportItem, cause_items, changes, finding_items
from harness.reporters.wording import describe_move

SHOWN_PLACES_OF_A_CALL = 3
_NOT_RUN = "Known bugs that should come in, and that your code does not use (not run; --strict runs them)"
_WRITTEN = "Files that your code wrote on the new side (copies are in written/, beside the report)"
_WITHOUT_A_RUN = f"--no-run only reads your code. --accept {UNRUN_CALLS} keeps what the gate runs now."
_WHY_UNCHECKED = {
    "guarded": "you have guarded it",
    "unresolved": "its library gave no answer",
    "untyped": "the class of its value is unknown",
}
_PLAIN_LISTS: tuple[tuple[Category, str, Status], ...] = (
    ("deprecated", "Still works, but now warns of its removal", "skip"),
    ("changed", "The same results, in another form or at another cost", "skip"),
    ("fixed", "Fixed by this upgrade", "pass"),
    ("remaining", "Failing before and after the upgrade", "skip"),
    ("unknown", "Could not be compared", "error"),
    ("no_longer_tested", "No longer tested", "skip"),
)


@dataclass(frozen=True)
class Section:
    """A part of a report, with either items or plain lines."""

    title: str
    items: Sequence[ReportItem] = ()
    lines: Sequence[str] = ()
    # Background, which a page or a comment shows on request.
    folded: bool = False
    # The lines are commands, or are so short that a terminal puts them on one.
    commands: bool = False
    inline: bool = False
    # The lines are advice, and may end in a command.
    advises: bool = False
    # Of a blocked upgrade, a terminal shows only the urgent sections.
    urgent: bool = False
    # The address of the report of each known bug that the lines name.
    links: Mapping[str, str] = field(default_factory=dict)


def sections(report: GateReport, kinds: Kinds, *, in_full: bool = False) -> list[Section]:
    """Return the sections that have anything to say. `in_full`, they name all that is otherwise counted."""
    every_section = [
        *_what_blocks(report, kinds),
        *_other_findings(report, kinds),
        *_what_was_covered(report, kinds, in_full=in_full),
        *_what_changes(report),
        Section("Notes", lines=report.notes, advises=True),
        Section("The old side", lines=_side(report.old), folded=True),
        Section("The new side", lines=_side(report.new), folded=True),
    ]
    return [section for section in every_section if section.items or section.lines]


def _what_blocks(report: GateReport, kinds: Kinds) -> list[Section]:
    is_blocked = report.verdict == "blocked"
    parts = [Section("Broken by this upgrade", cause_items(report, kinds), urgent=True)]
    if report.way_through:
        parts.append(Section("The upgrade with workarounds", [_way_item(report.way_through)], urgent=True))
    parts.append(Section("Not looked into", lines=report.left_out, urgent=True))
    if report.explain:
        parts.append(
            Section("To go on with that", lines=[report.explain], commands=True, inline=True, urgent=True)
        )
    if report.again and is_blocked:
        parts.append(
            Section("Then gate again", lines=[report.again], commands=True, inline=True, urgent=True)
        )
    if report.recheck and is_blocked:
        parts.append(
            Section(
                "Or first only what blocks", lines=[report.recheck], commands=True, inline=True, urgent=True
            )
        )
    problems = [line for problem in report.problems for line in problem.split("\n")]
    if is_blocked:
        parts.append(Section("Not compared", lines=problems, urgent=True))
    else:
        parts.append(Section("Why there is no answer", lines=problems, urgent=True))
    return parts


def _other_findings(report: GateReport, kinds: Kinds) -> list[Section]:
    possible = [finding for finding in report.unrelated if finding.possible]
    not_run = [f"{finding.name}: {finding.title}" for finding in report.unrelated if finding.after == UNRUN]
    unused = [finding for finding in report.unrelated if not finding.possible and finding.after != UNRUN]
    parts = [
        Section("May concern your code (blocks only with --strict)", finding_items(possible, "skip", kinds)),
        Section(_NOT_RUN, lines=not_run, folded=True, links=bug_links(report)),
        Section("New known bugs that your code does not use", finding_items(unused, "skip", kinds)),
    ]
    for category, title, status in _PLAIN_LISTS:
        parts.append(Section(title, finding_items(getattr(report, category), status, kinds)))
    return parts


def _what_was_covered(report: GateReport, kinds: Kinds, *, in_full: bool) -> list[Section]:
    calls = _calls_not_run(report, kinds)
    parts = [
        Section("The same on both sides", lines=_unchanged(report, kinds), links=bug_links(report)),
        Section("Your uses of libraries", lines=_use_counts(report.uses)),
        Section(
            "Your calls into changed packages that nothing ran", lines=calls if in_full else _first_few(calls)
        ),
    ]
    if in_full:
        parts += _what_was_not_checked(report)
    if report.settle and report.verdict != "blocked":
        parts.append(Section("To settle that, run", lines=[report.settle], commands=True))
        parts.append(Section("To go on without a run", lines=[_WITHOUT_A_RUN]))
    parts.append(Section("To run your code too, add", lines=report.suggested))
    return parts


def _what_was_not_checked(report: GateReport) -> list[Section]:
    uses = [
        f"{use.name} ({_WHY_UNCHECKED[use.why]}): {'; '.join(use.used_at)}"
        for use in (report.uses.unchecked if report.uses else ())
    ]
    skipped = [": ".join(filter(None, [finding.name, finding.reason])) for finding in report.skipped]
    parts = [
        Section(f"{title} ({len(lines)})", lines=lines, folded=len(lines) > SHOWN_NAMES)
        for title, lines in (("Uses that were not checked", uses), ("Tests skipped on both sides", skipped))
    ]
    for title, names in (
        ("Known bugs that your code cannot meet", report.not_met),
        ("Known bugs that apply to neither side", report.not_applicable),
    ):
        parts.append(Section(f"{title} ({len(names)})", lines=names, folded=True, links=report.bug_reports))
    return parts


def bug_links(report: GateReport) -> dict[str, str]:
    """Return the address of the upstream report of each known bug that is among the findings."""
    return {finding.name: finding.source for finding in report.all_findings() if finding.source}


def _what_changes(report: GateReport) -> list[Section]:
    declared = {*report.old.declared, *report.new.declared, PYTHON}
    own = [describe_move(move) for move in report.moves if move.name in declared]
    others = [describe_move(move) for move in report.moves if move.name not in declared]
    parts = [
        Section(f"Your dependencies that change ({len(own)})", lines=own, folded=len(own) > SHOWN_NAMES),
        Section(f"Other packages that change ({len(others)})", lines=others, folded=True, inline=True),
    ]
    parts.append(
        Section(
            f"Your files that change ({len(report.edited)})", lines=_first_few(report.edited), inline=True
        )
    )
    if report.verdict == "allowed":
        parts.append(Section("To make the upgrade", lines=report.apply, commands=True))
    parts.append(Section(_WRITTEN, lines=_first_few(report.written), inline=True, urgent=True))
    return parts


def _way_item(way: WayThrough) -> ReportItem:
    is_unsure = way.verdict == "inconclusive"
    label = "unknown" if is_unsure else "still fails"
    lines = [("", changes(way.moves, way.env))]
    lines += [(label, f"{finding.name}: {finding.reason}") for finding in way.failing[:SHOWN_NAMES]]
    if is_unsure and way.unproved:
        lines.append((label, f"none of your calls into {', '.join(way.unproved)} ran"))
    if way.add:
        lines.append(("add to your requirements", " ".join(way.add)))
    commands = []
    if way.command:
        commands.append(("to check it again", way.command))
    return ReportItem(
        status=_way_status(way),
        name=" and ".join(way.workarounds),
        label=f"with this, the upgrade {fate_of(way)}",
        lines=lines,
        commands=commands,
        links={finding.name: finding.source for finding in way.failing if finding.source},
    )


def _way_status(way: WayThrough) -> Status:
    if way.passes:
        return "pass"
    if way.verdict == "inconclusive":
        return "error"
    return "fail"


def _unchanged(report: GateReport, kinds: Kinds) -> list[str]:
    lines = []
    for kind, findings in kinds.grouped(report.unchanged).items():
        if kind.unchanged_as == "reasons":
            lines += [
                f"{finding.name}: {line}" for finding in findings for line in finding.reason.split("\n")
            ]
            continue
        if any(finding.before == UNRUN for finding in findings):
            state = "not seen on the new side, and not expected on the old"
        elif kind.is_known_bug:
            state = "not seen on either side"
        else:
            state = "passed on both sides"
        line = f"{kinds.tally(findings)} {state}"
        if kind.unchanged_as == "names":
            line += f": {', '.join(finding.name for finding in findings)}"
        lines.append(line)
    if report.skipped:
        lines.append(f"{counted(len(report.skipped), 'test')} skipped on both sides")
    if report.not_met:
        lines.append(f"{counted(len(report.not_met), 'known bug')} not run, since your code cannot meet them")
    if report.not_applicable:
        lines.append(f"{counted(len(report.not_applicable), 'case')} did not apply to either side")
    return lines


def _use_counts(uses: UseCounts | None) -> list[str]:
    if uses is None or not (uses.checked or uses.not_checked):
        return []
    summary = f"{counted(uses.checked, 'use')} checked; {uses.not_checked:,} could not be checked"
    if uses.guarded:
        summary += f", of which you have guarded {uses.guarded:,}"
    lines = [summary]
    if uses.untyped:
        lines.append(
            f"Also not checked: {counted(uses.untyped, 'method call')} on values of an unknown class"
        )
    return lines


def _calls_not_run(report: GateReport, kinds: Kinds) -> list[str]:
    """Return a line for each call, unless nothing ran at all, or --require-run has made findings of them."""
    is_news = kinds.ran_own_code(report) or (report.unproved and report.verdict != "blocked")
    unrun_findings = {finding.name for finding in report.unknown if finding.after == UNRUN}
    if not is_news or any(call.name in unrun_findings for call in report.not_run):
        return []
    lines = []
    for call in report.not_run:
        places = call.used_at[:SHOWN_PLACES_OF_A_CALL]
        if len(call.used_at) > SHOWN_PLACES_OF_A_CALL:
            places.append(f"{len(call.used_at) - SHOWN_PLACES_OF_A_CALL} more")
        lines.append(f"{call.name}: {'; '.join(places)}")
    return lines


def _first_few(lines: list[str]) -> list[str]:
    if len(lines) <= SHOWN_NAMES:
        return lines
    return [*lines[:SHOWN_NAMES], f"{len(lines) - SHOWN_NAMES} more, in gate.json"]


def _side(side: SideSummary) -> list[str]:
    if side.python is None:
        return []
    packages = counted(len(side.packages), "package")
    return [
        f"{side.side}: Python {side.python}, {packages}",
        f"Its code: {source_words(side)}",
        *side.assumed,
    ]
