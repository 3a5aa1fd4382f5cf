"""summary.md: the first things of a run's report, for a CI server's summary page."""

from collections.abc import Sequence

from harness.core.text import counted
from harness.formats.results import Results
from harness.reporters.gate_markdown import render_gate_summary
from harness.reporters.interface import PAGE_NAME, SUMMARY_NAME, Reporter
from harness.reporters.markdown_escaping import as_code, as_prose, blocks_that_fit, escape_own_words
from harness.reporters.overview import CellGroup, Overview, make_overview
from harness.reporters.skips import SkipGroup
from harness.reporters.wording import MARKS, format_time

# GitHub drops a summary of more than 1 MiB, and this has eight lists that can grow.
SECTION_BYTES = 120_000
SHOWN_CELLS = 10
SHOWN_PINS = 8
SHOWN_REASONS = 5


def render_summary(results: Results) -> str:
    run = make_overview(results)
    lines = [f"# {run.verdict}", "", f"{run.counts}. Run at {format_time(results.started)}.", ""]
    if run.caveat:
        lines += [f"**{run.caveat}**", ""]
    if run.cause:
        lines += [as_code(run.cause), ""]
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
    problems = [f"- **?** {as_code(problem, 600)}" for problem in run.problems]
    entries = [
        *blocks_that_fit(problems, SECTION_BYTES, "problem", "results.json"),
        *_groups(run.not_run),
        *blocks_that_fit(map(_skips, run.skipped), SECTION_BYTES, "group", PAGE_NAME),
    ]
    if entries:
        lines += [*entries, ""]
    return lines


def _simulated(results: Results) -> list[str]:
    cases = results.cases.items()
    notes = [
        f"- {as_code(name)} is simulated: {as_code(case.simulated)}" for name, case in cases if case.simulated
    ]
    return (
        ["## Simulated", "", *blocks_that_fit(notes, SECTION_BYTES, "case", PAGE_NAME), ""] if notes else []
    )


def _groups(groups: Sequence[CellGroup]) -> list[str]:
    return blocks_that_fit(map(_group, groups), SECTION_BYTES, "group", PAGE_NAME)


def _group(group: CellGroup) -> str:
    how_many = f" ({counted(len(group.entries), 'cell')})" if len(group.entries) > 1 else ""
    lines = [f"- **{MARKS[group.status]} {escape_own_words(group.title)}**{how_many}{_because(group.reason)}"]
    for entry in group.entries[:SHOWN_CELLS]:
        title = f" ({as_prose(entry.title, 300)})" if entry.title.strip() else ""
        lines.append(f"  - {as_code(entry.name)}{title}{_because(entry.reason)}")
    if len(group.entries) > SHOWN_CELLS:
        lines.append(f"  - … and {counted(len(group.entries) - SHOWN_CELLS, 'more cell')}")
    if group.pins:
        lines.append(f"  - Pins: {_pins(group.pins)}")
    lines += [f"  - {escape_own_words(note)}" for note in group.notes]
    if command := group.bisect_command():
        lines.append(
            f"  - To find the release, with the report's folder for the dot: {as_code(command, 600)}"
        )
    return "\n".join(lines)


def _pins(pins: Sequence[str]) -> str:
    text = ", ".join(map(as_code, pins[:SHOWN_PINS]))
    if others := pins[SHOWN_PINS:]:
        text += f" <details><summary>{len(others)} more</summary>{', '.join(map(as_code, others))}</details>"
    return text


def _skips(skipped: SkipGroup) -> str:
    reasons = "; ".join(map(as_code, skipped.reasons(SHOWN_REASONS)))
    return f"- **{MARKS['skip']} {escape_own_words(skipped.title)}**: {reasons}"


def _because(reason: str) -> str:
    return f": {as_code(reason)}" if reason.strip() else ""


_STARTS = r"# [A-Z][a-z ]+\s+[^\n]*\. Run at .*\n## Did not run\s|### . (Allowed|Blocked|Inconclusive): "
REPORTER = Reporter(
    SUMMARY_NAME, _STARTS, lambda results, _: render_summary(results), render_gate_summary, portable=True
)
