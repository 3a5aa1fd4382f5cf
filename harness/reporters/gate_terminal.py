"""A gate's answer on the terminal."""

from pathlib import Path

from rich.console import Console

from harness.core.errors import shown
from harness.formats.gate import EXIT_CODES, GateReport
from harness.reporters.gate_view import sections
from harness.reporters.grid import STYLES, mark
from harness.reporters.interface import PAGE_NAME
from harness.reporters.terminal import VERDICT_STYLES, say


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
