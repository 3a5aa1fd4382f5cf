"""A gate's answer on the terminal. Unless it is verbose, a blocked one fits a screen."""

from collections.abc import Iterator
from pathlib import Path

from rich.console import Console

from harness.core.errors import shown
from harness.formats.gate import EXIT_CODES, GateReport
from harness.reporters.gate_items import ReportItem
from harness.reporters.gate_view import Section, sections
from harness.reporters.grid import STYLES, mark
from harness.reporters.interface import PAGE_NAME
from harness.reporters.terminal import VERDICT_STYLES, say

MOST_ITEMS, MOST_PLACES = 12, 12
# So many source lines are shown, in all of a section's causes together.
QUOTED = 4
# A text, and its style.
_Line = tuple[str, str]


def print_gate(console: Console, outcome: GateReport, folder: Path, verbose: bool) -> None:
    is_ascii, style = console.options.ascii_only, VERDICT_STYLES[EXIT_CODES[outcome.verdict]]
    lines = [(f"\n{outcome.sentence}", style)]
    for section in sections(outcome):
        if verbose or section.urgent or not (section.folded or outcome.verdict == "blocked"):
            lines += _Printer(folder, verbose, is_ascii).section(section)
    more = " (--verbose prints more)" * (outcome.verdict == "blocked" and not verbose)
    lines.append((f"\n{outcome.verdict.capitalize()}. Report: {shown(folder / PAGE_NAME)}{more}", style))
    for text, style in lines:
        say(console, text.replace("→", "->") if is_ascii else text, style)


class _Printer:
    def __init__(self, folder: Path, verbose: bool, is_ascii: bool) -> None:
        self._folder, self._verbose, self._is_ascii = folder, verbose, is_ascii

    def section(self, section: Section) -> Iterator[_Line]:
        if section.inline and section.commands:
            yield f"\n{section.title}: {section.lines[0]}", ""
            return
        yield f"\n{section.title}", "bold"
        items = section.items if self._verbose else section.items[:MOST_ITEMS]
        for item in items:
            yield from self._item(item, "  ", max(QUOTED // len(items), 1))
        if left_out := len(section.items) - len(items):
            yield f"  {left_out} more, in the report", ""
        for line in [", ".join(section.lines)] if section.inline else section.lines:
            yield f"  {line}", ""

    def _item(self, item: ReportItem, indent: str, quoted: int) -> Iterator[_Line]:
        label = f" ({item.label})" if item.label else ""
        yield f"{indent}{mark(item.status, self._is_ascii)} {item.name}{label}", STYLES[item.status]
        for line in self._lines(item, len(item.places) if self._verbose else quoted):
            yield f"{indent}    {line}", ""
        for part in item.parts if self._verbose else ():
            yield from self._item(part, indent + "    ", quoted)

    def _lines(self, item: ReportItem, quoted: int) -> Iterator[str]:
        for label, text in item.lines:
            if label or self._verbose or "\n" not in text:
                yield from (f"{label}: {text}" if label else text).split("\n")
        yield from (f"{place}  {code}".rstrip() for place, code in item.places[:quoted])
        if others := [place for place, _ in item.places[quoted:]]:
            more = f"; {len(others) - MOST_PLACES} more" * (len(others) > MOST_PLACES)
            yield f"also at {'; '.join(others[:MOST_PLACES])}{more}"
        yield from (f"→ {step}" for step in item.steps)
        if self._verbose or not item.parts:
            log = item.log and shown(self._folder / item.log)
            told = [*item.commands, ("report", item.source), ("log", log)]
            yield from (f"{label}: {text}" for label, text in told if text)
