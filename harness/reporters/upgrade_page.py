"""An upgrade's index.html: what moved, what is held and by which line, what was not tried, and the gate."""

from typing import NamedTuple

from harness.core.conditions import PYTHON
from harness.formats.gate import Cause, GateReport
from harness.formats.kinds import Kinds
from harness.formats.upgrade import UPGRADE_NAME, UPGRADE_SUMMARY_NAME, HeldPackage, UpgradeReport
from harness.reporters.gate_items import SHOWN_NAMES, SHOWN_PLACES, ReportItem, quoted_place
from harness.reporters.gate_page import gate_page_values
from harness.reporters.gate_view import Section
from harness.reporters.html import render_html
from harness.reporters.portable import MOVED_FOLDER_NOTE
from harness.reporters.report_folder import ReportFolder
from harness.reporters.upgrade import (
    beyond_the_bound,
    compared_sources,
    release_with,
    ruled_out_without_a_try,
    second_choice_lines,
)
from harness.reporters.wording import describe_move

# An upgrade that holds a package back is not all done, so it is not green.
_STATUS = {"newest": "pass", "partial": "new", "none": "fail", "inconclusive": "error"}


class _VersionRow(NamedTuple):
    """A package that was to move, with its version before, in the result, and at its newest."""

    name: str
    before: str
    after: str
    newest: str
    standing: str


def render_upgrade_page(report: UpgradeReport, gate: GateReport, kinds: Kinds, folder: ReportFolder) -> str:
    """Return the page. `gate` is that on the result, or without one on the first set that was tried."""
    rows = _version_rows(report)
    return render_html(
        "upgrade.html.jinja",
        ["gate.js"],
        "gate.css",
        upgrade=report,
        upgrade_status="error" if report.problems else _STATUS[report.verdict],
        upgrade_files=[UPGRADE_SUMMARY_NAME, UPGRADE_NAME],
        problems=[line for problem in report.problems for line in problem.split("\n")],
        rows=rows,
        held={held.package: _held_items(held) for held in report.held},
        beyond_the_bound=beyond_the_bound,
        not_tried=_not_tried(report),
        failures=[_cause_item(cause, "") for cause in report.causes],
        later_sections=_later_sections(report, {row.name for row in rows}),
        **gate_page_values(gate, kinds, folder, report.again),
    )


def _version_rows(report: UpgradeReport) -> list[_VersionRow]:
    """Return a row for each package that was to move or is held, and for a Python that moved."""
    held = {package.package: package for package in report.held}
    if not report.covered and not held:
        return []
    rows = []
    if report.covered and report.old.python != report.new.python:
        rows.append(_VersionRow(PYTHON, report.old.python or "", report.new.python or "", "", "as asked"))
    for name in dict.fromkeys([*report.asked, *held]):
        before = report.old.packages.get(name, "")
        after = report.new.packages.get(name, "")
        if name in held:
            rows.append(_VersionRow(name, before, after, held[name].newest, "held"))
        elif not after:
            rows.append(_VersionRow(name, before, "", "", "removed"))
        else:
            rows.append(_VersionRow(name, before, after, after, "newest"))
    return rows


def _held_items(held: HeldPackage) -> list[ReportItem]:
    """Return an item for each reason why the package stops short."""
    items = []
    if held.requirement:
        items.append(ReportItem("skip", f"{held.next} is ruled out", lines=[("", held.requirement)]))
    for cause in (*held.causes, *held.later):
        # Another package may be to blame for what the next release meets.
        release = held.next if cause in held.causes else release_with(cause, held)
        fate = f"{held.package} {release} {'fails' if cause.proved else 'has no answer'}"
        others = [f"{move.package} {move.after}" for move in cause.blame if move.package != held.package]
        if others:
            fate += f" with {' and '.join(others)}"
        items.append(_cause_item(cause, fate))
    return items


def _cause_item(cause: Cause, fate: str) -> ReportItem:
    """Return the cause as an item. For a held package, `fate` says what became of which release."""
    headline, *more_lines = cause.reason.split("\n")
    lines = [("", line) for line in (fate, *more_lines) if line]
    if cause.case:
        lines.append((f"known bug {cause.case}", cause.title or ""))
    if cause.findings:
        names = cause.findings[:SHOWN_NAMES]
        if len(cause.findings) > SHOWN_NAMES:
            names.append(f"{len(cause.findings) - SHOWN_NAMES} more")
        lines.append(("seen in", ", ".join(names)))
    is_a_doubt = bool(fate) and not cause.proved
    return ReportItem(
        "error" if is_a_doubt else "fail",
        headline,
        is_a_cause=True,
        lines=lines,
        source=cause.source,
        places=[quoted_place(place, cause) for place in cause.used_at[:SHOWN_PLACES]],
        steps=cause.next,
    )


def _not_tried(report: UpgradeReport) -> list[str]:
    lines = []
    for held in report.held:
        if held.untried or not (held.causes or held.requirement):
            lines.append(f"{held.package} {', '.join(held.untried or [held.next])}")
        lines += [f"{held.package}, {line}" for line in ruled_out_without_a_try(held)]
    if not report.covered and not report.held and report.asked:
        lines.append(f"No newer release was proved of {', '.join(report.asked)}.")
    lines += report.not_tried
    if report.stopped:
        ending = f": {report.again}" if report.again else "."
        lines.append(f"{report.stopped} The same command goes on from here{ending}")
    if report.unexercised:
        lines.append(f"Moved, and exercised by none of your code: {', '.join(report.unexercised)}")
    return lines


def _later_sections(report: UpgradeReport, in_the_table: set[str]) -> list[Section]:
    others = [describe_move(move) for move in report.moves if move.name not in in_the_table]
    sections = [
        Section("To settle that, run", lines=[report.settle] if report.settle else [], commands=True),
        Section("To make the upgrade", lines=[report.apply] if report.apply else [], commands=True),
        Section("Files that --write changed", lines=report.written),
        Section("Second choice, which the gate allows too", lines=second_choice_lines(report), advises=True),
        Section("The code that was compared", lines=compared_sources(report)),
        Section(f"Other packages that move ({len(others)})", lines=others, folded=len(others) > SHOWN_NAMES),
        Section("Notes", lines=[note for note in report.notes if not note.startswith(MOVED_FOLDER_NOTE)]),
    ]
    return [section for section in sections if section.lines]
