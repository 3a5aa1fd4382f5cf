"""summary.md: the first things of the report, for a CI server's summary page."""

from collections.abc import Sequence
from pathlib import Path

from harness.core.text import counted
from harness.formats.gate import GateReport
from harness.formats.results import Results
from harness.reporters.gate_items import SHOWN_NAMES, STATUS, ReportItem
from harness.reporters.gate_view import Section, sections
from harness.reporters.interface import PAGE_NAME, SUMMARY_NAME, Reporter
from harness.reporters.markup import code, link, plain, prose, within
from harness.reporters.overview import CellGroup, overview
from harness.reporters.portable import portable
from harness.reporters.skips import Skips
from harness.reporters.wording import MARKS, when

# GitHub drops a summary of more than 1 MiB, and this has eight lists that can grow.
SECTION_BYTES = 120_000
SHOWN_CELLS, SHOWN_PINS, SHOWN_REASONS, SHOWN_PARTS = 10, 8, 5, 5
# GitHub takes a comment of up to 65,536 characters.
COMMENT_BYTES, GATE_SECTION_BYTES = 60_000, 20_000


def render_summary(results: Results) -> str:
    seen = overview(results)
    lines = [f"# {seen.verdict}", "", f"{seen.counts}. Run at {when(results.started)}.", ""]
    lines += [f"**{seen.caveat}**", ""] if seen.caveat else []
    lines += [code(seen.cause), ""] if seen.cause else []
    if seen.since:
        lines += [
            f"## Changed since {seen.since}",
            "",
            *(_groups(seen.changed) or ["No verdict changed."]),
            "",
        ]
        lines += [*_groups(seen.steady), ""] if seen.steady else []
    else:
        lines += ["## Changed", "", "There is no baseline, so nothing was compared.", ""]
    problems = within(
        (f"- **?** {code(one, 600)}" for one in seen.problems), SECTION_BYTES, "problem", "results.json"
    )
    skipped = within(map(_skips, seen.skipped), SECTION_BYTES, "group", "index.html")
    missing = [*problems, *_groups(seen.not_run), *skipped]
    lines += ["## Did not run", ""]
    lines += ["Every cell that applies ran to a verdict.", ""] if seen.ran_all_that_applies else []
    lines += [*missing, ""] if missing else []
    if seen.failing:
        lines += [f"## {'Still failing' if seen.since else 'Failing'}", "", *_groups(seen.failing), ""]
    if seen.early_counts:
        lines += ["## Early warning", "", seen.early_counts, "", *_groups(seen.early), ""]
    simulated = [(name, case.simulated) for name, case in results.cases.items() if case.simulated]
    notes = (f"- {code(name)} is simulated: {code(why)}" for name, why in simulated)
    if simulated:
        lines += ["## Simulated", "", *within(notes, SECTION_BYTES, "case", "index.html"), ""]
    return "\n".join([*lines, "`index.html` has the grid, the logs and the commands that rerun a cell.", ""])


def _groups(groups: Sequence[CellGroup]) -> list[str]:
    return within(map(_group, groups), SECTION_BYTES, "group", "index.html")


def _group(group: CellGroup) -> str:
    many = f" ({counted(len(group.entries), 'cell')})" if len(group.entries) > 1 else ""
    lines = [f"- **{MARKS[group.status]} {plain(group.title)}**{many}{_because(group.reason)}"]
    for entry in group.entries[:SHOWN_CELLS]:
        title = f" ({prose(entry.title, 300)})" if entry.title.strip() else ""
        lines.append(f"  - {code(entry.name)}{title}{_because(entry.reason)}")
    if len(group.entries) > SHOWN_CELLS:
        lines.append(f"  - … and {counted(len(group.entries) - SHOWN_CELLS, 'more cell')}")
    if group.pins:
        shown, others = group.pins[:SHOWN_PINS], group.pins[SHOWN_PINS:]
        more = f"<details><summary>{len(others)} more</summary>{', '.join(map(code, others))}</details>"
        lines.append(f"  - Pins: {', '.join(map(code, shown))} {more if others else ''}".rstrip())
    lines += [f"  - {plain(note)}" for note in group.notes]
    if command := group.bisect():
        lines.append(f"  - To find the release, with the report's folder for the dot: {code(command, 600)}")
    return "\n".join(lines)


def _skips(skipped: Skips) -> str:
    reasons = "; ".join(map(code, skipped.reasons(SHOWN_REASONS)))
    return f"- **{MARKS['skip']} {plain(skipped.title)}**: {reasons}"


def _because(reason: str) -> str:
    return f": {code(reason)}" if reason.strip() else ""


def _gate_summary(outcome: GateReport, folder: Path) -> str:
    outcome = portable(outcome, folder)
    start = [f"### {MARKS[STATUS[outcome.verdict]]} {plain(outcome.sentence)}", ""]
    blocks = within(map(_section, sections(outcome)), COMMENT_BYTES - 2000, "section", PAGE_NAME)
    return "\n".join([*start, *blocks])


def _section(section: Section) -> str:
    blocks = [
        *map(_item, section.items),
        *(f"- {(code if section.commands else prose)(line, 600)}" for line in section.lines),
    ]
    body = "\n".join(within(blocks, GATE_SECTION_BYTES, "line", PAGE_NAME))
    if section.folded:
        return f"<details><summary>{section.title}</summary>\n\n{body}\n\n</details>\n"
    return f"**{section.title}**\n\n{body}\n"


def _item(item: ReportItem) -> str:
    report = f", {link('upstream report', item.source)}" if item.source else ""
    lines = [
        f"{plain(label) + ': ' if label else ''}{prose(text, 1000)}"
        for label, text in item.lines
        if label or "\n" not in text
    ]
    lines += [
        f"{code(place)} {code(text) if text else ''}".rstrip() for place, text in item.places[:SHOWN_NAMES]
    ]
    lines += [f"{len(item.places) - SHOWN_NAMES} more places"] * (len(item.places) > SHOWN_NAMES)
    lines += [f"→ {prose(step, 1000)}" for step in item.steps]
    if names := [code(part.name) for part in item.parts]:
        lines.append(f"findings: {', '.join(names[:SHOWN_PARTS])}{', …' * (len(names) > SHOWN_PARTS)}")
    commands = item.commands or [one for part in item.parts for one in part.commands][:1]
    lines += [f"{label}: {code(text, 1000)}" for label, text in commands]
    label = f" ({plain(item.label)})" if item.label else ""
    start = f"- {MARKS[item.status]} {code(item.name)}{label}{report}"
    return "\n".join([start, *(f"  - {line}" for line in lines)])


_STARTS = r"# [A-Z][a-z ]+\s+[^\n]*\. Run at .*\n## Did not run\s|### . (Allowed|Blocked|Inconclusive): "
REPORTER = Reporter(SUMMARY_NAME, _STARTS, lambda run, _: render_summary(run), _gate_summary)
