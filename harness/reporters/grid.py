"""Cases by stacks. A word says whether the bug is there, and a mark whether that was expected."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace

from rich import box
from rich.table import Table
from rich.text import Text

from harness.core.model import BUG, CellKey
from harness.core.text import inert
from harness.formats.results import CellResult
from harness.reporters.wording import MARKS, stack_headings

STYLES = {"pass": "green", "fail": "bold red", "error": "bold yellow", "skip": "dim", "new": "bold magenta"}
_ASCII_MARKS = {"pass": "+", "fail": "X", "error": "?", "skip": ".", "new": "!"}
_GAP = 2
# The widths at which headings and the names of rows are wrapped, from the most readable to the narrowest.
_HEADING_WIDTHS, _NAME_WIDTHS = (24, 18, 14, 10), (60, 40, 30, 24, 18)

Row = tuple[str, str]


def mark(status: str, ascii_only: bool) -> str:
    return (_ASCII_MARKS if ascii_only else MARKS)[status]


def legend(ascii_only: bool) -> Text:
    meanings = {"pass": "as expected", "fail": "not as expected", "error": "no verdict", "skip": "skipped"}
    parts = [
        Text(f"{mark(status, ascii_only)} {words}", STYLES[status]) for status, words in meanings.items()
    ]
    return Text("   ").join([Text("BUG: reproduced"), *parts])


@dataclass
class _Column:
    heading: Sequence[str]
    cells: dict[Row, Text]
    # Rows with something other than a skip.
    shown: set[Row]

    @property
    def width(self) -> int:
        return max(*map(len, self.heading), *map(len, self.cells.values()))


def grids(
    cells: Sequence[CellResult], width: int, ascii_only: bool, new_bugs: Container[CellKey] = ()
) -> Iterator[Table]:
    """A table for each runner, or several if it has more stacks than fit. Rows of skips are left out."""
    runners, headings = list(dict.fromkeys(cell.runner for cell in cells)), stack_headings(cells)
    rows = {(cell.case, cell.variant): _row_name(cell) for cell in cells}
    for runner in runners:
        columns: dict[str, _Column] = {}
        for cell in cells:
            if cell.runner == runner:
                column = columns.setdefault(cell.stack, _Column(headings[cell.stack], {}, set()))
                column.cells[cell.case, cell.variant] = _entry(cell, ascii_only, cell.key in new_bugs)
                if cell.status != "skip":
                    column.shown.add((cell.case, cell.variant))
        corner = "" if runners == ["cpu"] else runner
        pages, names = _fitted([column for column in columns.values() if column.shown], rows, corner, width)
        yield from (_table(corner, page, names) for page in pages)


def _fitted(
    columns: list[_Column], rows: dict[Row, str], corner: str, width: int
) -> tuple[list[list[_Column]], dict[Row, list[str]]]:
    """Wraps no more than it takes to get one table. If nothing does, names stay easy to read."""
    tries = [(name, heading) for name in _NAME_WIDTHS for heading in _HEADING_WIDTHS]
    for name_width, heading_width in [*tries, (max(width // 2, _NAME_WIDTHS[-1]), _HEADING_WIDTHS[-1])]:
        names = {row: _wrapped(name, name_width, "    ") for row, name in rows.items()}
        narrowed = [
            replace(column, heading=[line for one in column.heading for line in _wrapped(one, heading_width)])
            for column in columns
        ]
        pages = list(_pages(narrowed, names, corner, width))
        if len(pages) <= 1:
            break
    return pages, names


def _wrapped(text: str, width: int, indent: str = "") -> list[str]:
    """Breaks between the words of a name, and within a word only if that is too long by itself."""
    lines = [""]
    for word in re.findall(rf"(?: *\+ )?[^ _,-]{{1,{width}}}[ _,-]*|.", text):
        if lines[-1].strip() and len((lines[-1] + word).rstrip()) > width:
            lines.append(indent)
        lines[-1] += word
    return [line.rstrip() for line in lines]


def _pages(
    columns: list[_Column], names: dict[Row, list[str]], corner: str, width: int
) -> Iterator[list[_Column]]:
    page: list[_Column] = []
    for column in columns:
        lines = [line for one in (*page, column) for row in one.shown for line in names[row]]
        if (
            page
            and max(map(len, [corner, *lines])) + sum(one.width + _GAP for one in (*page, column)) > width
        ):
            yield page
            page = []
        page.append(column)
    if page:
        yield page


def _table(corner: str, page: list[_Column], names: dict[Row, list[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), show_edge=False, pad_edge=False, safe_box=True)
    table.add_column(Text(corner), overflow="fold")
    for column in page:
        table.add_column(Text(inert("\n".join(column.heading))), overflow="fold")
    for row, lines in names.items():
        if any(row in column.shown for column in page):
            table.add_row(Text("\n".join(lines)), *(column.cells.get(row, Text()) for column in page))
    return table


def _row_name(cell: CellResult) -> str:
    if cell.variant != BUG:
        return f"  + {cell.variant}"
    return cell.case + (" (simulated)" if cell.simulated else "")


def _entry(cell: CellResult, ascii_only: bool, is_new_bug: bool) -> Text:
    if is_new_bug:
        return Text(f"{mark(cell.status, ascii_only)} BUG (new)", STYLES["new"])
    words = {"reproduced": "BUG", "skipped": ""}.get(
        cell.outcome, cell.outcome if cell.finished else cell.reason
    )
    return Text(f"{mark(cell.status, ascii_only)} {words}".strip(), STYLES[cell.status])
