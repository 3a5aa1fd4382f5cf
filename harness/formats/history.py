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


def letter(cell: CellResult) -> str:
    if not cell.finished or not cell.requested:
        return "n"
    if cell.status in ("error", "skip"):
        return cell.status[0]
    code = {"reproduced": "b", "clean": "c", "flaky": "f"}.get(cell.outcome, "x")
    return code.upper() if cell.status == "pass" and code in "bc" else code
