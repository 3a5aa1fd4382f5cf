"""An upgrade's answer: on the terminal, and as the text of a pull request."""

from collections.abc import Iterator
from pathlib import Path

from rich.console import Console

from harness.core.conditions import PYTHON
from harness.core.errors import shown
from harness.core.text import counted, shortened
from harness.formats.gate import Cause
from harness.formats.upgrade import EXIT_CODES, UPGRADE_NAME, UPGRADE_SUMMARY_NAME, HeldPackage, UpgradeReport
from harness.reporters.gate_items import changes
from harness.reporters.markdown import COMMENT_BYTES
from harness.reporters.markup import code, link, plain, prose, within
from harness.reporters.portable import MOVED, portable
from harness.reporters.terminal import VERDICT_STYLES, say
from harness.reporters.wording import moved
from harness.system.files import write_atomically

MARK = "<!-- Written by `repro upgrade`. -->"
MOST_CAUSES, MOST_PLACES, MOST_MOVES = 3, 3, 6
# A package, its versions, and the lines that say where it stands.
_Row = tuple[str, str, list[str]]


def write_upgrade_reports(folder: Path, outcome: UpgradeReport) -> None:
    write_atomically(folder / UPGRADE_NAME, outcome.model_dump_json(indent=1) + "\n")
    write_atomically(folder / UPGRADE_SUMMARY_NAME, _summary(portable(outcome, folder)))


def print_upgrade(console: Console, outcome: UpgradeReport, folder: Path) -> None:
    rows = list(_rows(outcome))
    names, versions = (max((len(row[at]) for row in rows), default=0) for at in (0, 1))
    lines = []
    for name, version, (first, *more) in rows:
        start = f"  {name:{names}}  {version:{versions}}  "
        lines += [start + first, *(" " * len(start) + one for one in more)]
    for title, some in _sections(outcome):
        lines += [f"\n{title}", *(f"  {one}" for one in some)]
    style = VERDICT_STYLES[EXIT_CODES[outcome.verdict]]
    say(console, f"\n{outcome.sentence}", style)
    for line in lines:
        say(console, line.replace("→", "->") if console.options.ascii_only else line)
    say(console, f"\nReport: {shown(folder / UPGRADE_SUMMARY_NAME)}", style)


def _rows(outcome: UpgradeReport) -> Iterator[_Row]:
    held, before = {one.package: one for one in outcome.held}, outcome.old.packages
    if not outcome.covered and not held:
        return
    for name in [*(one for one in outcome.asked if one not in held), *held]:
        after = outcome.new.packages.get(name)
        versions = f"{before[name]} → {after}" if name in before and after != before[name] else after
        yield (
            name,
            versions or "",
            list(_why(held[name])) if name in held else ["newest" if after else "removed"],
        )


def _why(held: HeldPackage) -> Iterator[str]:
    for at, cause in enumerate(held.causes[:MOST_CAUSES]):
        yield f"{'and' if at else f'held: {held.next}'} {_told(cause, held)}"
    if more := len(held.causes[MOST_CAUSES:]):
        yield f"and {counted(more, 'more cause')}, in the report"
    later = [f"{_release(one, held)} {_told(one, held)}" for one in held.later[:1] if not held.causes]
    yield from _other_reasons(held, *later)


def _other_reasons(held: HeldPackage, *later: str) -> Iterator[str]:
    if held.requirement:
        yield f"held: {held.next} is ruled out: {shortened(held.requirement, 160)}"
    yield from later
    if held.beyond_bound:
        yield f"{held.beyond_bound} works beyond that bound; name {held.package} with no bound to go there"
    if held.untried or not (held.causes or held.requirement):
        some = held.untried or [held.next]
        span = f"{len(some)} releases, from {some[0]} to {some[-1]}"
        yield f"not tried: {span if some[3:] else ', '.join(some)}"


def _told(cause: Cause, held: HeldPackage) -> str:
    others = [f"{one.package} {one.after}" for one in cause.blame if one.package != held.package]
    places = cause.used_at[:MOST_PLACES] or cause.findings[:1]
    where = f" ({'; '.join(places)}{'; …' * (len(cause.used_at) > MOST_PLACES)})" if places else ""
    reason = shortened(cause.reason.partition("\n")[0], 120)
    beside = f" with {others[0]}" if others else ""
    return f"{'fails' if cause.proved else 'has no answer'}{beside}: {reason}{where}"


def _release(cause: Cause, held: HeldPackage) -> str:
    return next(
        (one.after for one in cause.blame if one.package == held.package and one.after), "a later one"
    )


def _sections(outcome: UpgradeReport) -> Iterator[tuple[str, list[str]]]:
    shown_already = {*outcome.asked, *(one.package for one in outcome.held), PYTHON}
    others = [moved(one) for one in outcome.moves if one.name not in shown_already]
    listed = ", ".join(
        [*others[:MOST_MOVES], *[f"and {len(others) - MOST_MOVES} more"] * (len(others) > MOST_MOVES)]
    )
    goes_on = ["The same command goes on from here."] * bool(outcome.stopped)
    sections = {
        "Problems": [line for one in outcome.problems for line in one.split("\n")],
        "What fails": [
            f"{shortened(one.reason, 200)} ({'; '.join(one.used_at[:MOST_PLACES] or one.findings[:1])})"
            for one in outcome.causes
        ],
        "Other packages that move": [listed] * bool(others),
        "The gate on the result": [outcome.covered] if outcome.covered else [],
        "Moved, and exercised by none of your code": [shortened(", ".join(outcome.unexercised), 600)]
        if outcome.unexercised
        else [],
        "To settle that, run": [outcome.settle, "Or add --no-run, to go by reading alone."]
        if outcome.settle
        else [],
        "Second choice, which the gate allows too": _second_choice(outcome),
        "Not tried": [*outcome.not_tried, *goes_on],
        "Notes": outcome.notes,
        "To make the upgrade": [outcome.apply] if outcome.apply else [],
        "Changed": outcome.written,
    }
    return ((title, lines) for title, lines in sections.items() if lines)


def _second_choice(outcome: UpgradeReport) -> list[str]:
    if not (choice := outcome.second_choice):
        return []
    named = {*outcome.asked, *(one.package for one in outcome.held)}
    further = changes([one for one in choice.moves if one.name in named], {})
    return [
        f"With {' and '.join(choice.way.workarounds)}: {further}",
        f"It takes: {', '.join(filter(None, [*choice.way.add, changes([], choice.way.env)]))}",
        *([f"To gate it: {choice.way.command}"] if choice.way.command else []),
    ]


def _summary(outcome: UpgradeReport) -> str:
    held = {one.package for one in outcome.held}
    rows = [
        f"| {code(name)} | {plain(versions)} | {'held' if name in held else lines[0]} |"
        for name, versions, lines in _rows(outcome)
    ]
    table = [
        "| Package | Version | |",
        "|---|---|---|",
        *within(rows, COMMENT_BYTES // 3, "package", UPGRADE_NAME),
        "",
    ]
    holds = [
        "**What holds the rest back**",
        "",
        *within(map(_hold, outcome.held), COMMENT_BYTES // 2, "package", UPGRADE_NAME),
        "",
    ]
    lines = [MARK, f"### {plain(outcome.sentence)}", "", *table * bool(rows), *holds * bool(held)]
    for title, some in _sections(
        outcome.model_copy(update={"notes": [note for note in outcome.notes if not note.startswith(MOVED)]})
    ):
        lines += [f"**{title}**", "", *(f"- {prose(one, 600)}" for one in some[:20]), ""]
    return "\n".join(lines)


def _hold(held: HeldPackage) -> str:
    lines = [f"- {code(held.package)} stays at {plain(held.version)}; the newest is {plain(held.newest)}."]
    lines += [f"  - {prose(one.removeprefix('held: '))}" for one in _other_reasons(held)]
    for cause in (*held.causes, *held.later):
        report = f" ({link('known bug', cause.source)})" if cause.source else ""
        lines.append(f"  - {plain(_release(cause, held))}: {code(cause.reason)}{report}")
        lines += [
            f"    - {code(place)} {code(cause.code.get(place, ''))}".rstrip() for place in cause.used_at[:10]
        ]
        lines += [f"    - → {prose(step)}" for step in cause.next]
    return "\n".join(lines)
