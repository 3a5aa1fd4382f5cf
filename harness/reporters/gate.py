"""The reports of a gate, each from its stored outcome and logs alone."""

from pathlib import Path
from urllib.parse import quote

from junitparser import TestCase
from rich.console import Console

from harness.core.errors import shown
from harness.core.verdict import Status
from harness.formats.gate import EXIT_CODES, GATE_NAME, Category, Finding, GateReport
from harness.reporters.files import JUNIT_NAME, PAGE_NAME, SUMMARY_NAME
from harness.reporters.gate_view import STATUS, Item, Section, sections
from harness.reporters.grid import STYLES, mark
from harness.reporters.html import render
from harness.reporters.junit import junit_case, junit_text
from harness.reporters.logs import file_end
from harness.reporters.markup import code, link, plain, prose, within
from harness.reporters.terminal import VERDICT_STYLES, say
from harness.reporters.wording import MARKS
from harness.system.files import write_atomically

# GitHub takes a comment of up to 65,536 characters.
COMMENT_BYTES, SECTION_BYTES = 60_000, 20_000
LOG_BYTES, QUOTED_LOGS = 6000, 200
_JUNIT: dict[Category, Status] = {
    "introduced": "fail",
    "unknown": "error",
    "unrelated": "skip",
    "remaining": "skip",
    "no_longer_tested": "skip",
    "skipped": "skip",
    "fixed": "pass",
    "unchanged": "pass",
}


def write_gate_reports(folder: Path, outcome: GateReport) -> None:
    parts = sections(outcome)
    logs = list(dict.fromkeys(item.log for part in parts for item in part.items if item.log))[:QUOTED_LOGS]
    ends = {log: (f"./{quote(log)}", file_end(folder / log, LOG_BYTES)) for log in logs}
    write_atomically(folder / GATE_NAME, outcome.model_dump_json(indent=1) + "\n")
    write_atomically(folder / JUNIT_NAME, _junit(outcome))
    write_atomically(folder / SUMMARY_NAME, _markdown(outcome, parts))
    page = render(
        "gate.html.jinja", outcome=outcome, status=STATUS[outcome.verdict], sections=parts, logs=ends
    )
    write_atomically(folder / PAGE_NAME, page)


def print_gate(console: Console, outcome: GateReport, folder: Path) -> None:
    def tell(text: str, style: str = "") -> None:
        say(console, text.replace("→", "->") if console.options.ascii_only else text, style)

    style = VERDICT_STYLES[EXIT_CODES[outcome.verdict]]
    tell(f"\n{outcome.sentence}", style)
    for section in sections(outcome):
        tell(f"\n{section.title}", "bold")
        for item in section.items:
            tell(
                f"  {mark(item.status, console.options.ascii_only)} {item.name} ({item.label})",
                STYLES[item.status],
            )
            lines = [*item.lines, ("report", item.source), ("log", item.log and shown(folder / item.log))]
            for label, text in lines:
                if text:
                    tell(f"      {label}: {text}" if label else f"      {text}")
        for line in [", ".join(section.lines)] if section.inline else section.lines:
            tell(f"  {line}")
    tell(f"\n{outcome.verdict.capitalize()}. Report: {shown(folder / PAGE_NAME)}", style)


def _markdown(outcome: GateReport, parts: list[Section]) -> str:
    start = [f"### {MARKS[STATUS[outcome.verdict]]} {plain(outcome.sentence)}", ""]
    blocks = within(map(_section, parts), COMMENT_BYTES - 2000, "section", PAGE_NAME)
    return "\n".join([*start, *blocks])


def _section(section: Section) -> str:
    blocks = [
        *map(_item, section.items),
        *(f"- {(code if section.commands else prose)(line, 600)}" for line in section.lines),
    ]
    body = "\n".join(within(blocks, SECTION_BYTES, "line", PAGE_NAME))
    if section.folded:
        return f"<details><summary>{section.title}</summary>\n\n{body}\n\n</details>\n"
    return f"**{section.title}**\n\n{body}\n"


def _item(item: Item) -> str:
    report = f", {link('upstream report', item.source)}" if item.source else ""
    lines = [f"  - {plain(label) + ': ' if label else ''}{prose(text, 1000)}" for label, text in item.lines]
    return "\n".join([f"- {MARKS[item.status]} {code(item.name)} ({plain(item.label)}){report}", *lines])


def _junit(outcome: GateReport) -> str:
    verdict = junit_case(
        "gate",
        "verdict",
        STATUS[outcome.verdict],
        outcome.verdict,
        outcome.sentence,
        "\n".join(outcome.problems),
    )
    suites: dict[str, list[TestCase]] = {"gate": [verdict]}
    for category, status in _JUNIT.items():
        findings: list[Finding] = getattr(outcome, category)
        for one in findings:
            message = (
                f"{'accepted' if one.accepted else category.replace('_', ' ')} ({one.before} → {one.after})"
            )
            message += f": {one.reason}" if one.reason else ""
            details = "\n".join(
                filter(None, [one.accepted, one.source, *one.used_at, one.log and f"log: {one.log}"])
            )
            suites.setdefault(f"{one.kind}s", []).append(
                junit_case(one.kind, one.name, "skip" if one.accepted else status, category, message, details)
            )
    return junit_text("repro gate", suites)
