"""Cases by stacks. A word says whether the bug is there, and a mark whether that was expected."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich import box
from rich.table import Table
from rich.text import Text

from harness.core.model import BUG
from harness.formats.results import CellResult
from harness.reporters.wording import MARKS

STYLES = {"pass": "green", "fail": "bold red", "error": "bold yellow", "skip": "dim"}
_ASCII_MARKS = {"pass": "+", "fail": "X", "error": "?", "skip": "."}
_GAP = 2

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
    heading: list[str]
    cells: dict[Row, Text]
    # Rows with something other than a skip.
    shown: set[Row]

    @property
    def width(self) -> int:
        return max(*map(len, self.heading), *map(len, self.cells.values()))


def grids(cells: Sequence[CellResult], width: int, ascii_only: bool) -> Iterator[Table]:
    """As many tables as it takes to fit the width. Each leaves out the rows that it would only skip."""
    runners = list(dict.fromkeys(cell.runner for cell in cells))
    rows = {(cell.case, cell.variant): _row_name(cell) for cell in cells}
    for runner in runners:
        columns: dict[str, _Column] = {}
        for cell in cells:
            if cell.runner == runner:
                column = columns.setdefault(cell.stack, _Column(_heading(cell), {}, set()))
                column.cells[cell.case, cell.variant] = _entry(cell, ascii_only)
                if cell.status != "skip":
                    column.shown.add((cell.case, cell.variant))
        corner = "" if runners == ["cpu"] else runner
        for page in _pages([column for column in columns.values() if column.shown], rows, width):
            yield _table(corner, page, rows)


def _pages(columns: list[_Column], rows: dict[Row, str], width: int) -> Iterator[list[_Column]]:
    page: list[_Column] = []
    for column in columns:
        names = max(len(rows[row]) for one in (*page, column) for row in one.shown)
        if page and names + sum(one.width + _GAP for one in (*page, column)) > width:
            yield page
            page = []
        page.append(column)
    if page:
        yield page


def _table(corner: str, page: list[_Column], rows: dict[Row, str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), show_edge=False, pad_edge=False, safe_box=True)
    table.add_column(Text(corner), overflow="fold")
    for column in page:
        table.add_column(Text("\n".join(column.heading)), overflow="fold")
    for row, name in rows.items():
        if any(row in column.shown for column in page):
            table.add_row(Text(name), *(column.cells.get(row, Text()) for column in page))
    return table


def _heading(cell: CellResult) -> list[str]:
    if cell.group and cell.stack.startswith(cell.group + "-"):
        return [cell.group + "-", cell.stack.removeprefix(cell.group + "-")]
    return [cell.stack]


def _row_name(cell: CellResult) -> str:
    if cell.variant != BUG:
        return f"  + {cell.variant}"
    return cell.case + (" (simulated)" if cell.simulated else "")


def _entry(cell: CellResult, ascii_only: bool) -> Text:
    words = {"reproduced": "BUG", "skipped": ""}.get(
        cell.outcome, cell.outcome if cell.finished else cell.reason
    )
    return Text(f"{mark(cell.status, ascii_only)} {words}".strip(), STYLES[cell.status])
