"""An upgrade's result to its verdict, and the sentence that says it. Pure."""

from harness.core.conditions import PYTHON
from harness.core.text import counted
from harness.formats.upgrade import UpgradeReport, Verdict


def concluded(outcome: UpgradeReport) -> UpgradeReport:
    verdict, sentence = _verdict(outcome)
    return outcome.model_copy(update={"verdict": verdict, "sentence": sentence})


def _verdict(outcome: UpgradeReport) -> tuple[Verdict, str]:
    moved, total = {one.name for one in outcome.moves}, counted(len(outcome.asked), "package")
    stopped = f" {outcome.stopped}" if outcome.stopped else ""
    if not outcome.covered and outcome.problems:
        return "inconclusive", "Inconclusive: no set of versions could be judged."
    if not outcome.covered and stopped:
        return "inconclusive", f"Inconclusive: no set of versions was proved yet.{stopped}"
    if not outcome.covered and outcome.causes:
        return "none", "No set of versions works on the new side."
    if not outcome.covered:
        return "none", f"Nothing can move: {counted(len(outcome.held), 'package')} held."
    if outcome.unproved:
        packages = " and ".join(outcome.unproved)
        return (
            "inconclusive",
            f"Inconclusive: reading finds no break in these versions, but no call into {packages} ran.",
        )
    count = len(moved.intersection(outcome.asked))
    python = f", on Python {outcome.new.python}" if PYTHON in moved else ""
    did = f"Upgraded {count} of {total}" if count or outcome.held else f"Already at their newest: {total}"
    return "partial" if outcome.held else "newest", f"{did}{python}. The gate allows the result.{stopped}"
