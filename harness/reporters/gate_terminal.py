"""A gate's answer on the terminal. Unless it is verbose, a blocked one fits a screen."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rich.console import Console

from harness.core.errors import shown
from harness.formats.gate import EXIT_CODES, GateReport
from harness.formats.kinds import Kinds
from harness.reporters.gate_asides import asides
from harness.reporters.gate_items import ReportItem
from harness.reporters.gate_view import Section, sections
from harness.reporters.grid import STYLES, status_mark
from harness.reporters.interface import PAGE_NAME
from harness.reporters.terminal import VERDICT_STYLES, say

MOST_ITEMS = 12
MOST_PLACES = 12
# So many source lines are shown, in all of a section's causes together.
QUOTED_LINES = 4


class _StyledLine(NamedTuple):
    text: str
    style: str = ""


def print_gate(console: Console, report: GateReport, kinds: Kinds, folder: Path, *, verbose: bool) -> None:
    """Print the verdict, the sections that matter (all of them if `verbose`), and where the report is."""
    is_ascii = console.options.ascii_only
    is_blocked = report.verdict == "blocked"
    verdict_style = VERDICT_STYLES[EXIT_CODES[report.verdict]]
    lines = [_StyledLine(f"\n{report.sentence}", verdict_style), *map(_StyledLine, asides(report, kinds))]
    printer = _SectionPrinter(folder, verbose=verbose, is_ascii=is_ascii)
    for section in sections(report, kinds):
        if verbose or section.urgent or not (section.folded or is_blocked):
            lines += printer.section(section)
    last = f"\n{report.verdict.capitalize()}. Report: {shown(folder / PAGE_NAME)}"
    if is_blocked and not verbose:
        last += " (--verbose prints more)"
    lines.append(_StyledLine(last, verdict_style))
    for text, style in lines:
        if is_ascii:
            say(console, text.replace("→", "->"), style)
        else:
            say(console, text, style)


def early_verdict(report: GateReport) -> list[str]:
    """Return the verdict with the lines of code that block, for a gate that goes on to look into them."""
    code_by_place: dict[str, str] = {}
    for cause in report.causes:
        if cause.accepted is None:
            code_by_place |= {place: cause.code.get(place, "") for place in cause.used_at}
    lines = [f"  {place}  {code}".rstrip() for place, code in code_by_place.items()]
    if len(lines) > MOST_PLACES:
        lines[MOST_PLACES:] = [f"  {len(lines) - MOST_PLACES} more, in the report"]
    return [report.sentence, *lines]


@dataclass(frozen=True)
class _SectionPrinter:
    folder: Path
    verbose: bool
    is_ascii: bool

    def section(self, section: Section) -> Iterator[_StyledLine]:
        if section.inline and section.commands:
            yield _StyledLine(f"\n{section.title}: {section.lines[0]}")
            return
        yield _StyledLine(f"\n{section.title}", "bold")
        items = section.items if self.verbose else section.items[:MOST_ITEMS]
        for item in items:
            yield from self._item(item, "  ", max(QUOTED_LINES // len(items), 1))
        if left_out := len(section.items) - len(items):
            yield _StyledLine(f"  {left_out} more, in the report")
        if section.inline:
            yield _StyledLine(f"  {', '.join(section.lines)}")
        else:
            for line in section.lines:
                yield _StyledLine(f"  {line}")

    def _item(self, item: ReportItem, indent: str, most_quoted: int) -> Iterator[_StyledLine]:
        label = f" ({item.label})" if item.label else ""
        symbol = status_mark(item.status, ascii_only=self.is_ascii)
        yield _StyledLine(f"{indent}{symbol} {item.name}{label}", STYLES[item.status])
        if self.verbose:
            most_quoted = len(item.places)
        for line in self._lines(item, most_quoted):
            yield _StyledLine(f"{indent}    {line}")
        if self.verbose:
            for part in item.parts:
                yield from self._item(part, indent + "    ", most_quoted)

    def _lines(self, item: ReportItem, most_quoted: int) -> Iterator[str]:
        for label, text in item.lines:
            if label:
                yield from f"{label}: {text}".split("\n")
            elif self.verbose or "\n" not in text:
                yield from text.split("\n")
        for place, code, before in item.places[:most_quoted]:
            yield f"{place}  {code}".rstrip()
            if before:
                label, old_code = before
                yield f"{label.rjust(len(place))}  {old_code}"
        if unquoted := [quoted.place for quoted in item.places[most_quoted:]]:
            if len(unquoted) > MOST_PLACES:
                unquoted[MOST_PLACES:] = [f"{len(unquoted) - MOST_PLACES} more"]
            yield f"also at {'; '.join(unquoted)}"
        for step in item.steps:
            yield f"→ {step}"
        if self.verbose or not item.parts:
            yield from self._references(item)

    def _references(self, item: ReportItem) -> Iterator[str]:
        for label, command in item.commands:
            yield f"{label}: {command}"
        if item.source:
            yield f"report: {item.source}"
        if item.log:
            yield f"log: {shown(self.folder / item.log)}"
