"""A gate's summary.md, which also serves as the comment on a pull request."""

from harness.formats.gate import GateReport
from harness.formats.kinds import Kinds
from harness.reporters.gate_asides import asides
from harness.reporters.gate_items import SHOWN_NAMES, STATUS, QuotedPlace, ReportItem
from harness.reporters.gate_view import Section, sections
from harness.reporters.interface import PAGE_NAME
from harness.reporters.markdown_escaping import as_code, as_link, as_prose, blocks_that_fit, escape_own_words
from harness.reporters.report_folder import ReportFolder
from harness.reporters.wording import MARKS, linked_parts

# GitHub takes a comment of up to 65,536 characters.
COMMENT_BYTES = 60_000
SECTION_BYTES = 20_000
SHOWN_PARTS = 5


def render_gate_summary(report: GateReport, kinds: Kinds, folder: ReportFolder) -> str:
    lines = [f"### {MARKS[STATUS[report.verdict]]} {escape_own_words(report.sentence)}", ""]
    for aside in asides(report, kinds):
        lines += [escape_own_words(aside), ""]
    blocks = map(_section, sections(report, kinds))
    lines += blocks_that_fit(blocks, COMMENT_BYTES - 2000, "section", PAGE_NAME)
    return "\n".join(lines)


def _section(section: Section) -> str:
    as_markdown = as_code if section.commands else as_prose
    blocks = list(map(_item, section.items))
    for line in section.lines:
        links = [
            as_link(f"report of {name}", address)
            for name, address in linked_parts(line, section.links)
            if address
        ]
        blocks.append(", ".join([f"- {as_markdown(line, 600)}", *links]))
    body = "\n".join(blocks_that_fit(blocks, SECTION_BYTES, "line", PAGE_NAME))
    if section.folded:
        return f"<details><summary>{section.title}</summary>\n\n{body}\n\n</details>\n"
    return f"**{section.title}**\n\n{body}\n"


def _item(item: ReportItem) -> str:
    heading = f"- {MARKS[item.status]} {as_code(item.name)}"
    if item.label:
        heading += f" ({escape_own_words(item.label)})"
    if item.source:
        heading += f", {as_link('upstream report', item.source)}"
    return "\n".join([heading, *(f"  - {line}" for line in _details(item))])


def _place(quoted: QuotedPlace) -> str:
    text = " ".join(as_code(part) for part in (quoted.place, quoted.code) if part)
    if quoted.before:
        label, old_code = quoted.before
        text += f" ({label}: {as_code(old_code)})"
    return text


def _details(item: ReportItem) -> list[str]:
    lines = []
    for label, text in item.lines:
        if label:
            lines.append(f"{escape_own_words(label)}: {as_prose(text, 1000)}")
        elif "\n" not in text:
            lines.append(as_prose(text, 1000))
    lines += map(_place, item.places[:SHOWN_NAMES])
    if len(item.places) > SHOWN_NAMES:
        lines.append(f"{len(item.places) - SHOWN_NAMES} more places")
    lines += [f"→ {as_prose(step, 1000)}" for step in item.steps]
    if names := [as_code(part.name) for part in item.parts]:
        if len(names) > SHOWN_PARTS:
            names[SHOWN_PARTS:] = ["…"]
        lines.append(f"findings: {', '.join(names)}")
    commands = item.commands
    if not commands:
        commands = [command for part in item.parts for command in part.commands][:1]
    return lines + [f"{label}: {as_code(command, 1000)}" for label, command in commands]
