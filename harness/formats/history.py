"""One letter for what a cell said in one run, as `history` stores it."""

from harness.formats.results import CellResult

NIGHTS = 30
ABSENT = "-"
MEANINGS = {
    "B": "reproduced, as expected",
    "C": "clean, as expected",
    "b": "reproduced, expected clean",
    "c": "clean, expected reproduced",
    "x": "broken",
    "f": "flaky",
    "e": "no verdict",
    "n": "not run",
    "s": "skipped",
    ABSENT: "not in that run",
}
_EXPECTED_LETTERS = {"reproduced": "B", "clean": "C"}
_UNEXPECTED_LETTERS = {"reproduced": "b", "clean": "c", "flaky": "f"}


def history_letter(cell: CellResult) -> str:
    """Return the key of MEANINGS that describes the cell's result."""
    if not cell.finished or not cell.requested:
        return "n"
    if cell.status == "error":
        return "e"
    if cell.status == "skip":
        return "s"
    if cell.status == "pass" and cell.outcome in _EXPECTED_LETTERS:
        return _EXPECTED_LETTERS[cell.outcome]
    return _UNEXPECTED_LETTERS.get(cell.outcome, "x")
