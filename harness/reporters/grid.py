"""The terminal's grid of cases by stacks.

In each entry, a word says whether the bug is there, and a mark says whether that was expected.
"""

import itertools
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace

from rich import box
from rich.table import Table
from rich.text import Text

from harness.core.model import BUG, CellKey
from harness.core.text import without_ci_commands
from harness.formats.results import CellResult
from harness.reporters.wording import MARKS, stack_headings

STYLES = {"pass": "green", "fail": "bold red", "error": "bold yellow", "skip": "dim", "new": "bold magenta"}
_ASCII_MARKS = {"pass": "+", "fail": "X", "error": "?", "skip": ".", "new": "!"}
_COLUMN_GAP = 2
# The widths at which headings and the names of rows are wrapped, from the most readable to the narrowest.
_HEADING_WIDTHS = (24, 18, 14, 10)
_NAME_WIDTHS = (60, 40, 30, 24, 18)

# A case and one of its variants.
RowKey = tuple[str, str]


def status_mark(status: str, *, ascii_only: bool) -> str:
    """Return the character that stands for a status."""
    marks = _ASCII_MARKS if ascii_only else MARKS
    return marks[status]


def legend(*, ascii_only: bool) -> Text:
    meanings = {"pass": "as expected", "fail": "not as expected", "error": "no verdict", "skip": "skipped"}
    parts = [
        Text(f"{status_mark(status, ascii_only=ascii_only)} {words}", STYLES[status])
        for status, words in meanings.items()
    ]
    return Text("   ").join([Text("BUG: reproduced"), *parts])


@dataclass
class _StackColumn:
    heading: Sequence[str]
    entries: dict[RowKey, Text]
    # The rows in which this stack has something other than a skip.
    active_rows: set[RowKey]

    @property
    def width(self) -> int:
        return max(*map(len, self.heading), *map(len, self.entries.values()))

    def with_heading_wrapped(self, width: int) -> "_StackColumn":
        lines = []
        for line in self.heading:
            lines += _wrap(line, width)
        return replace(self, heading=lines)


def grid_tables(
    cells: Sequence[CellResult], width: int, new_bugs: Container[CellKey] = (), *, ascii_only: bool
) -> Iterator[Table]:
    """Yield a table for each runner, or several if its stacks do not fit. Rows of skips are left out."""
    runners = list(dict.fromkeys(cell.runner for cell in cells))
    headings = stack_headings(cells)
    row_names = {(cell.case, cell.variant): _row_name(cell) for cell in cells}
    for runner in runners:
        columns: dict[str, _StackColumn] = {}
        for cell in cells:
            if cell.runner != runner:
                continue
            row = (cell.case, cell.variant)
            column = columns.setdefault(cell.stack, _StackColumn(headings[cell.stack], {}, set()))
            column.entries[row] = _entry(cell, ascii_only=ascii_only, is_new_bug=cell.key in new_bugs)
            if cell.status != "skip":
                column.active_rows.add(row)
        corner = "" if runners == ["cpu"] else runner
        active_columns = [column for column in columns.values() if column.active_rows]
        pages, name_lines = _fit_to_width(active_columns, row_names, corner, width)
        for page in pages:
            yield _table(corner, page, name_lines)


def _fit_to_width(
    columns: list[_StackColumn], row_names: dict[RowKey, str], corner: str, width: int
) -> tuple[list[list[_StackColumn]], dict[RowKey, list[str]]]:
    """Return the columns of each table, and the lines of each row's name.

    Text is wrapped no more than it takes to get one table. If no wrapping does that, names stay easy to read.
    """
    layouts = list(itertools.product(_NAME_WIDTHS, _HEADING_WIDTHS))
    readable_name_width = max(width // 2, _NAME_WIDTHS[-1])
    layouts.append((readable_name_width, _HEADING_WIDTHS[-1]))
    for name_width, heading_width in layouts:
        name_lines = {row: _wrap(name, name_width, "    ") for row, name in row_names.items()}
        narrowed = [column.with_heading_wrapped(heading_width) for column in columns]
        pages = list(_split_into_pages(narrowed, name_lines, corner, width))
        if len(pages) <= 1:
            break
    return pages, name_lines


def _wrap(text: str, width: int, indent: str = "") -> list[str]:
    """Break a name between its words, and within a word only if that is too long by itself."""
    lines = [""]
    for word in re.findall(rf"(?: *\+ )?[^ _,-]{{1,{width}}}[ _,-]*|.", text):
        if lines[-1].strip() and len((lines[-1] + word).rstrip()) > width:
            lines.append(indent)
        lines[-1] += word
    return [line.rstrip() for line in lines]


def _split_into_pages(
    columns: list[_StackColumn], name_lines: dict[RowKey, list[str]], corner: str, width: int
) -> Iterator[list[_StackColumn]]:
    page: list[_StackColumn] = []
    for column in columns:
        if page and _table_width([*page, column], name_lines, corner) > width:
            yield page
            page = []
        page.append(column)
    if page:
        yield page


def _table_width(columns: list[_StackColumn], name_lines: dict[RowKey, list[str]], corner: str) -> int:
    first_column = [corner]
    for column in columns:
        for row in column.active_rows:
            first_column += name_lines[row]
    return max(map(len, first_column)) + sum(column.width + _COLUMN_GAP for column in columns)


def _table(corner: str, columns: list[_StackColumn], name_lines: dict[RowKey, list[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), show_edge=False, pad_edge=False, safe_box=True)
    table.add_column(Text(corner), overflow="fold")
    for column in columns:
        table.add_column(Text(without_ci_commands("\n".join(column.heading))), overflow="fold")
    for row, lines in name_lines.items():
        if any(row in column.active_rows for column in columns):
            entries = [column.entries.get(row, Text()) for column in columns]
            table.add_row(Text("\n".join(lines)), *entries)
    return table


def _row_name(cell: CellResult) -> str:
    if cell.variant != BUG:
        return f"  + {cell.variant}"
    if cell.simulated:
        return f"{cell.case} (simulated)"
    return cell.case


def _entry(cell: CellResult, *, ascii_only: bool, is_new_bug: bool) -> Text:
    mark = status_mark(cell.status, ascii_only=ascii_only)
    if is_new_bug:
        return Text(f"{mark} BUG (new)", STYLES["new"])
    return Text(f"{mark} {_outcome_word(cell)}".strip(), STYLES[cell.status])


def _outcome_word(cell: CellResult) -> str:
    if cell.outcome == "reproduced":
        return "BUG"
    if cell.outcome == "skipped":
        return ""
    return cell.outcome if cell.finished else cell.reason
