"""summary.md: the first things of a run's report, for a CI server's summary page."""

from collections.abc import Sequence

from harness.core.text import counted
from harness.formats.results import Results
from harness.reporters.gate_markdown import render_gate_summary
from harness.reporters.interface import PAGE_NAME, SUMMARY_NAME, Reporter
from harness.reporters.markup import code, plain, prose, within
from harness.reporters.overview import CellGroup, Overview, overview
from harness.reporters.skips import Skips
from harness.reporters.wording import MARKS, when

# GitHub drops a summary of more than 1 MiB, and this has eight lists that can grow.
SECTION_BYTES = 120_000
SHOWN_CELLS = 10
SHOWN_PINS = 8
SHOWN_REASONS = 5


def render_summary(results: Results) -> str:
    run = overview(results)
    lines = [f"# {run.verdict}", "", f"{run.counts}. Run at {when(results.started)}.", ""]
    if run.caveat:
        lines += [f"**{run.caveat}**", ""]
    if run.cause:
        lines += [code(run.cause), ""]
    lines += _changed(run)
    lines += _did_not_run(run)
    if run.failing:
        lines += ["## Still failing" if run.since else "## Failing", "", *_groups(run.failing), ""]
    if run.early_counts:
        lines += ["## Early warning", "", run.early_counts, "", *_groups(run.early), ""]
    lines += _simulated(results)
    return "\n".join([*lines, "`index.html` has the grid, the logs and the commands that rerun a cell.", ""])


def _changed(run: Overview) -> list[str]:
    if not run.since:
        return ["## Changed", "", "There is no baseline, so nothing was compared.", ""]
    lines = [f"## Changed since {run.since}", "", *(_groups(run.changed) or ["No verdict changed."]), ""]
    if run.steady:
        lines += [*_groups(run.steady), ""]
    return lines


def _did_not_run(run: Overview) -> list[str]:
    lines = ["## Did not run", ""]
    if run.ran_all_that_applies:
        lines += ["Every cell that applies ran to a verdict.", ""]
    problems = [f"- **?** {code(problem, 600)}" for problem in run.problems]
    entries = [
        *within(problems, SECTION_BYTES, "problem", "results.json"),
        *_groups(run.not_run),
        *within(map(_skips, run.skipped), SECTION_BYTES, "group", PAGE_NAME),
    ]
    if entries:
        lines += [*entries, ""]
    return lines


def _simulated(results: Results) -> list[str]:
    cases = results.cases.items()
    notes = [f"- {code(name)} is simulated: {code(case.simulated)}" for name, case in cases if case.simulated]
    return ["## Simulated", "", *within(notes, SECTION_BYTES, "case", PAGE_NAME), ""] if notes else []


def _groups(groups: Sequence[CellGroup]) -> list[str]:
    return within(map(_group, groups), SECTION_BYTES, "group", PAGE_NAME)


def _group(group: CellGroup) -> str:
    how_many = f" ({counted(len(group.entries), 'cell')})" if len(group.entries) > 1 else ""
    lines = [f"- **{MARKS[group.status]} {plain(group.title)}**{how_many}{_because(group.reason)}"]
    for entry in group.entries[:SHOWN_CELLS]:
        title = f" ({prose(entry.title, 300)})" if entry.title.strip() else ""
        lines.append(f"  - {code(entry.name)}{title}{_because(entry.reason)}")
    if len(group.entries) > SHOWN_CELLS:
        lines.append(f"  - … and {counted(len(group.entries) - SHOWN_CELLS, 'more cell')}")
    if group.pins:
        lines.append(f"  - Pins: {_pins(group.pins)}")
    lines += [f"  - {plain(note)}" for note in group.notes]
    if command := group.bisect():
        lines.append(f"  - To find the release, with the report's folder for the dot: {code(command, 600)}")
    return "\n".join(lines)


def _pins(pins: Sequence[str]) -> str:
    text = ", ".join(map(code, pins[:SHOWN_PINS]))
    if others := pins[SHOWN_PINS:]:
        text += f" <details><summary>{len(others)} more</summary>{', '.join(map(code, others))}</details>"
    return text


def _skips(skipped: Skips) -> str:
    reasons = "; ".join(map(code, skipped.reasons(SHOWN_REASONS)))
    return f"- **{MARKS['skip']} {plain(skipped.title)}**: {reasons}"


def _because(reason: str) -> str:
    return f": {code(reason)}" if reason.strip() else ""


_STARTS = r"# [A-Z][a-z ]+\s+[^\n]*\. Run at .*\n## Did not run\s|### . (Allowed|Blocked|Inconclusive): "
REPORTER = Reporter(SUMMARY_NAME, _STARTS, lambda results, _: render_summary(results), render_gate_summary)
