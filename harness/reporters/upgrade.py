"""An upgrade's answer: on the terminal, and as the text of a pull request."""

from pathlib import Path
from typing import NamedTuple

from rich.console import Console

from harness.core.conditions import PYTHON
from harness.core.errors import shown
from harness.core.text import counted, shortened
from harness.formats.gate import Cause
from harness.formats.upgrade import EXIT_CODES, UPGRADE_NAME, UPGRADE_SUMMARY_NAME, HeldPackage, UpgradeReport
from harness.reporters.gate_asides import source_words
from harness.reporters.gate_items import changes
from harness.reporters.gate_markdown import COMMENT_BYTES
from harness.reporters.interface import PAGE_NAME
from harness.reporters.markdown_escaping import as_code, as_link, as_prose, blocks_that_fit, escape_own_words
from harness.reporters.portable import MOVED_FOLDER_NOTE
from harness.reporters.terminal import VERDICT_STYLES, say
from harness.reporters.wording import describe_move

MARK = "<!-- Written by `repro upgrade`. -->"
MOST_CAUSES = 3
MOST_PLACES = 3
MOST_MOVES = 6


class _PackageRow(NamedTuple):
    """A package, its versions, and the lines that say where it stands."""

    name: str
    versions: str
    standing: list[str]
    is_held: bool


def _aligned(rows: list[_PackageRow]) -> list[str]:
    """Return the rows as the lines of a table on the terminal."""
    name_width = max((len(row.name) for row in rows), default=0)
    versions_width = max((len(row.versions) for row in rows), default=0)
    lines = []
    for row in rows:
        start = f"  {row.name:{name_width}}  {row.versions:{versions_width}}  "
        first, *more = row.standing
        lines.append(start + first)
        lines += [" " * len(start) + line for line in more]
    return lines


def print_upgrade(console: Console, report: UpgradeReport, folder: Path) -> None:
    lines = _aligned(_rows(report))
    for title, section in _sections(report).items():
        lines += [f"\n{title}", *(f"  {line}" for line in section)]
    style = VERDICT_STYLES[EXIT_CODES[report.verdict]]
    say(console, f"\n{report.sentence}", style)
    if console.options.ascii_only:
        lines = [line.replace("→", "->") for line in lines]
    for line in lines:
        say(console, line)
    say(console, f"\nPage: {shown(folder / PAGE_NAME)}", style)
    say(console, f"Report: {shown(folder / UPGRADE_SUMMARY_NAME)}", style)


def _rows(report: UpgradeReport) -> list[_PackageRow]:
    held = {package.package: package for package in report.held}
    if not report.covered and not held:
        return []
    rows = []
    for name in [*(name for name in report.asked if name not in held), *held]:
        before = report.old.packages.get(name)
        after = report.new.packages.get(name)
        versions = f"{before} → {after}" if before and after != before else after
        if name in held:
            standing = _why_held(held[name])
        elif after:
            standing = ["newest"]
        else:
            standing = ["removed"]
        rows.append(_PackageRow(name, versions or "", standing, is_held=name in held))
    return rows


def _why_held(held: HeldPackage) -> list[str]:
    lines: list[str] = []
    for cause in held.causes[:MOST_CAUSES]:
        start = "and" if lines else f"held: {held.next}"
        lines.append(f"{start} {_how_it_fails(cause, held)}")
    if len(held.causes) > MOST_CAUSES:
        lines.append(f"and {counted(len(held.causes) - MOST_CAUSES, 'more cause')}, in the report")
    if held.requirement:
        lines.append(f"held: {_ruled_out(held)}")
    if held.later and not held.causes:
        lines.append(f"{release_with(held.later[0], held)} {_how_it_fails(held.later[0], held)}")
    return lines + _what_may_still_work(held)


def _ruled_out(held: HeldPackage) -> str:
    return f"{held.next} is ruled out: {shortened(held.requirement or '', 160)}"


def beyond_the_bound(held: HeldPackage) -> str:
    return f"{held.beyond_bound} works beyond that bound; name {held.package} with no bound to go there"


def _what_may_still_work(held: HeldPackage) -> list[str]:
    lines = []
    if held.beyond_bound:
        lines.append(beyond_the_bound(held))
    if held.untried or not (held.causes or held.requirement):
        lines.append(f"not tried: {_releases(held.untried or [held.next])}")
    return lines + ruled_out_without_a_try(held)


def ruled_out_without_a_try(held: HeldPackage) -> list[str]:
    """Return the lines about the releases that were ruled out on less evidence than a try gives."""
    lines = []
    if held.spot_checked:
        lines.append(f"only spot-checked, with the same error: {_releases(held.spot_checked)}")
    if held.expected_to_fail:
        lines.append(f"not run, since a known bug is expected: {_releases(held.expected_to_fail)}")
    return lines


def _releases(versions: list[str]) -> str:
    if len(versions) > 3:
        return f"{len(versions)} releases, from {versions[0]} to {versions[-1]}"
    return ", ".join(versions)


def _how_it_fails(cause: Cause, held: HeldPackage) -> str:
    text = "fails" if cause.proved else "has no answer"
    if other_moves := [move for move in cause.blame if move.package != held.package]:
        text += f" with {other_moves[0].package} {other_moves[0].after}"
    headline = cause.reason.partition("\n")[0]
    text += f": {shortened(headline, 120)}"
    places = _first_places(cause)
    if len(cause.used_at) > MOST_PLACES:
        places.append("…")
    if places:
        text += f" ({'; '.join(places)})"
    return text


def _first_places(cause: Cause) -> list[str]:
    return cause.used_at[:MOST_PLACES] or cause.findings[:1]


def release_with(cause: Cause, held: HeldPackage) -> str:
    """Return the release of the held package that has this cause."""
    releases = [move.after for move in cause.blame if move.package == held.package and move.after]
    if releases:
        return releases[0]
    return "a later one"


def _sections(report: UpgradeReport) -> dict[str, list[str]]:
    """Return the lines below the table, under their titles."""
    sections = {
        "Problems": [line for problem in report.problems for line in problem.split("\n")],
        "What fails": [line for cause in report.causes for line in _what_fails(cause)],
        "The code that was compared": compared_sources(report),
        "Other packages that move": _other_moves(report),
    }
    if report.covered:
        sections["The gate on the result"] = [report.covered]
    if report.unexercised:
        sections["Moved, and exercised by none of your code"] = [
            shortened(", ".join(report.unexercised), 600)
        ]
    if report.settle:
        sections["To settle that, run"] = [report.settle, "Or add --no-run, to go by reading alone."]
    sections["Second choice, which the gate allows too"] = second_choice_lines(report)
    sections["Not tried"] = list(report.not_tried)
    if report.stopped:
        sections["Not tried"].append("The same command goes on from here.")
    sections["Notes"] = report.notes
    if report.apply:
        sections["To make the upgrade"] = [report.apply]
    sections["Changed"] = report.written
    return {title: lines for title, lines in sections.items() if lines}


def _what_fails(cause: Cause) -> list[str]:
    lines = [f"{shortened(cause.reason, 200)} ({'; '.join(_first_places(cause))})"]
    if cause.edit:
        lines += [f"→ {step}" for step in cause.next]
    return lines


def compared_sources(report: UpgradeReport) -> list[str]:
    if not report.edited:
        return []
    return [
        f"Your present versions had the code of {source_words(report.old)}, and every other set that of "
        f"{source_words(report.new)}.",
        f"They differ in {shortened(', '.join(report.edited), 200)}",
    ]


def _in_the_table(report: UpgradeReport) -> set[str]:
    return {*report.asked, *(held.package for held in report.held)}


def _other_moves(report: UpgradeReport) -> list[str]:
    shown_already = {*_in_the_table(report), PYTHON}
    other_moves = [describe_move(move) for move in report.moves if move.name not in shown_already]
    if len(other_moves) > MOST_MOVES:
        other_moves[MOST_MOVES:] = [f"and {len(other_moves) - MOST_MOVES} more"]
    if other_moves:
        return [", ".join(other_moves)]
    return []


def second_choice_lines(report: UpgradeReport) -> list[str]:
    if report.second_choice is None:
        return []
    way = report.second_choice.way
    further = [move for move in report.second_choice.moves if move.name in _in_the_table(report)]
    lines = [
        f"With {' and '.join(way.workarounds)}: {changes(further, {})}",
        f"It takes: {', '.join(filter(None, [*way.add, changes([], way.env)]))}",
    ]
    if way.command:
        lines.append(f"To gate it: {way.command}")
    return lines


def render_upgrade_summary(report: UpgradeReport) -> str:
    lines = [MARK, f"### {escape_own_words(report.sentence)}", ""]
    if rows := _rows(report):
        lines += ["| Package | Version | |", "|---|---|---|"]
        lines += [*blocks_that_fit(map(_table_row, rows), COMMENT_BYTES // 3, "package", UPGRADE_NAME), ""]
    if report.held:
        lines += ["**What holds the rest back**", ""]
        held_blocks = map(_held_package_block, report.held)
        lines += [*blocks_that_fit(held_blocks, COMMENT_BYTES // 2, "package", UPGRADE_NAME), ""]
    notes = [note for note in report.notes if not note.startswith(MOVED_FOLDER_NOTE)]
    for title, section in _sections(report.model_copy(update={"notes": notes})).items():
        lines += [f"**{title}**", "", *(f"- {as_prose(line, 600)}" for line in section[:20]), ""]
    return "\n".join(lines)


def _table_row(row: _PackageRow) -> str:
    standing = "held" if row.is_held else row.standing[0]
    return f"| {as_code(row.name)} | {escape_own_words(row.versions)} | {standing} |"


def _held_package_block(held: HeldPackage) -> str:
    lines = [
        f"- {as_code(held.package)} stays at {escape_own_words(held.version)}; "
        f"the newest is {escape_own_words(held.newest)}."
    ]
    if held.requirement:
        lines.append(f"  - {as_prose(_ruled_out(held))}")
    lines += [f"  - {as_prose(line)}" for line in _what_may_still_work(held)]
    for cause in (*held.causes, *held.later):
        heading = f"  - {escape_own_words(release_with(cause, held))}: {as_code(cause.reason)}"
        if cause.source:
            heading += f" ({as_link('known bug', cause.source)})"
        lines.append(heading)
        lines += [
            f"    - {as_code(place)} {as_code(cause.code.get(place, ''))}".rstrip()
            for place in cause.used_at[:10]
        ]
        lines += [f"    - → {as_prose(step)}" for step in cause.next]
    return "\n".join(lines)
