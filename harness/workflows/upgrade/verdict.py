"""From an upgrade's result to its verdict, and the sentence that says it. It runs nothing."""

from harness.core.conditions import PYTHON
from harness.core.text import counted
from harness.formats.upgrade import UpgradeReport, Verdict


def concluded(report: UpgradeReport) -> UpgradeReport:
    """Return the report with its verdict and its sentence."""
    verdict, sentence = _with_a_result(report) if report.covered else _without_a_result(report)
    return report.model_copy(update={"verdict": verdict, "sentence": sentence})


def _without_a_result(report: UpgradeReport) -> tuple[Verdict, str]:
    if report.problems:
        return "inconclusive", "Inconclusive: no set of versions could be judged."
    if report.stopped:
        return "inconclusive", f"Inconclusive: no set of versions was proved yet. {report.stopped}"
    if report.causes and all(cause.edit for cause in report.causes):
        return "none", "Nothing was upgraded: your edit is to blame for what fails, and no package is."
    if report.causes:
        return "none", "No set of versions works on the new side."
    return "none", f"Nothing can move: {counted(len(report.held), 'package')} held."


def _with_a_result(report: UpgradeReport) -> tuple[Verdict, str]:
    if report.unproved:
        packages = " and ".join(report.unproved)
        sentence = f"Inconclusive: reading finds no break in these versions, but no call into {packages} ran."
        return "inconclusive", sentence
    moved = {move.name for move in report.moves}
    upgraded = len(moved.intersection(report.asked))
    total = counted(len(report.asked), "package")
    sentence = (
        f"Upgraded {upgraded} of {total}" if upgraded or report.held else f"Already at their newest: {total}"
    )
    if PYTHON in moved:
        sentence += f", on Python {report.new.python}"
    sentence += ". The gate allows the result."
    if report.stopped:
        sentence += f" {report.stopped}"
    return "partial" if report.held else "newest", sentence
