"""The `file` probe: whether each file was read whole, and whether a new Python still takes it."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from harness.analysis.source.parsing import Refusal
from harness.analysis.source.reading import Unit
from harness.comparison.comparison import Comparison
from harness.comparison.error import printed_error
from harness.comparison.evaluation import Evaluation
from harness.comparison.finding import Finding
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.side_parsers import compile_on
from harness.core.conditions import PYTHON
from harness.core.errors import SetupError
from harness.core.text import shortened
from harness.formats.gate import UNRUN
from harness.formats.places import place_text
from harness.probes.interface import Probe
from harness.probes.shared_kinds import FILE

MOST_NAMED = 20
TOO_DEEP = "it nests too deeply"
Refused = tuple[Unit, Refusal]


class Files(Probe):
    """Reports the files that could not be read, and those that only the old side's Python compiles."""

    kind = FILE

    def head_start(self, comparison: Comparison) -> None:
        # `compare` meets the same failure, and reports it.
        with contextlib.suppress(SetupError):
            _newly_refused(comparison)

    def compare(self, comparison: Comparison) -> Evaluation:
        findings = _unread_files(comparison)
        problems = []
        if comparison.new.python != comparison.old.python:
            # A side that cannot be built ends the gate, with its own cause.
            comparison.prepared(comparison.old)
            comparison.prepared(comparison.new)
        try:
            findings += _refused_files(comparison, _newly_refused(comparison))
        except SetupError as failure:
            problems.append(f"Your code could not be compiled with both Pythons. {failure}")
        wanted = [finding for finding in findings if comparison.wants(finding.name)]
        return Evaluation(wanted, problems=problems, notes=_notes_on_dead_code(comparison))


def _unread_files(comparison: Comparison) -> list[Finding]:
    code = comparison.code
    layout = comparison.workbench.layout(comparison.new)
    causes = dict(code.source.unread) | dict.fromkeys(code.library_uses.too_deep, TOO_DEEP)
    findings = []
    for path, cause in sorted(causes.items()):
        reason = (
            f"it was not read: {shortened(comparison.session.secrets.masked(cause))}. "
            "--accept it if the upgrade cannot hurt it, or your tests cover it"
        )
        finding = Finding(
            kind=FILE,
            name=str(layout.from_here(path)),
            category="unknown",
            before=UNRUN,
            after=UNRUN,
            reason=reason,
        )
        findings.append(finding)
    return findings


def _newly_refused(comparison: Comparison) -> list[Refused]:
    """Return the code that the old side's Python compiles, and the new side's does not."""
    if comparison.new.python == comparison.old.python:
        return []

    def ask_both_pythons() -> list[Refused]:
        units = [unit for unit in comparison.code.source.units if unit.text]
        refused_now = _refusals(comparison.prepared(comparison.new), units)
        suspects = [unit for unit, _ in refused_now]
        refused_before = dict(_refusals(comparison.prepared(comparison.old), suspects))
        return [(unit, refusal) for unit, refusal in refused_now if unit not in refused_before]

    key = ("newly refused", comparison.code, comparison.old.python, comparison.new.python)
    return comparison.workbench.once(key, ask_both_pythons)


def _refusals(side: PreparedSide, units: Sequence[Unit]) -> list[Refused]:
    answers = zip(units, compile_on(side, units), strict=True)
    return [(unit, answer.refusal) for unit, answer in answers if answer and answer.refusal]


def _refused_files(comparison: Comparison, refused: Sequence[Refused]) -> list[Finding]:
    """Return one finding for each file, which may be a notebook with several such cells."""
    by_file: dict[Path, list[Refused]] = {}
    for unit, refusal in refused:
        by_file.setdefault(unit.path, []).append((unit, refusal))
    findings = []
    for refusals in by_file.values():
        locations = [unit.location(refusal.line) for unit, refusal in refusals]
        _, first_refusal = refusals[0]
        message = shortened(comparison.session.secrets.masked(first_refusal.error))
        culprit = None
        if first_refusal.is_about_syntax:
            culprit = PYTHON
        finding = Finding(
            kind=FILE,
            name=str(locations[0].path),
            category="introduced",
            before="passed",
            after="failed",
            reason=message,
            error=printed_error(message),
            locations=locations,
            culprit=culprit,
        )
        findings.append(finding)
    return findings


def _notes_on_dead_code(comparison: Comparison) -> list[str]:
    masked = comparison.session.secrets.masked
    places = [
        f"{place_text(location)} ({shortened(masked(error), 80)})"
        for location, error in comparison.code.source.unrunnable
    ]
    if len(places) > MOST_NAMED:
        places[MOST_NAMED:] = [f"and {len(places) - MOST_NAMED:,} more"]
    if places:
        return [f"Left out, as it cannot run on either side: {'; '.join(places)}"]
    return []
