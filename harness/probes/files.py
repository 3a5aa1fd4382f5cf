"""The `file` probe: whether each file was read whole, and whether a new Python still takes it."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from harness.analysis.source.parsing import Refusal
from harness.analysis.source.reading import Unit
from harness.comparison.baseline import Baseline
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.side_parsers import compiled_on
from harness.core.errors import SetupError, shown
from harness.core.text import shortened
from harness.formats.gate import UNRUN, Finding
from harness.probes.interface import Compared, ComparingProbe, Evaluation, Preparer
from harness.sides.side import Side
from harness.system.threads import Once

MOST_NAMED = 20
TOO_DEEP = "it nests too deeply"


@dataclass
class Files(ComparingProbe):
    baseline: Baseline
    # By the minor version of a new side's Python, the code that only that one refuses.
    _newly_refused: Once[list[tuple[Unit, Refusal]]] = field(default_factory=Once)
    kind = "file"

    @classmethod
    def for_gate(cls, baseline: Baseline) -> Self:
        return cls(baseline)

    def run_together(self, old: PreparedSide, new: PreparedSide) -> None:
        # `compare` meets the same failure, and tells of it.
        with contextlib.suppress(SetupError):
            self._refused(old, new)

    def compare(
        self, candidate: Side, prepare: Preparer, only: Collection[str] | None, found: Evaluation
    ) -> None:
        baseline = self.baseline
        unread = dict(baseline.source.unread) | dict.fromkeys(
            baseline.library_uses.result().too_deep, TOO_DEEP
        )
        compared = [Compared("unknown", self._unread(path, cause)) for path, cause in sorted(unread.items())]
        if candidate.python != baseline.pair.old.python:
            old, new = prepare(baseline.pair.old), prepare(candidate)
            try:
                compared += [Compared("introduced", item) for item in self._breaks(self._refused(old, new))]
            except SetupError as failure:
                found.problems.append(f"Your code could not be compiled with both Pythons. {failure}")
        found.compared += [item for item in compared if only is None or item.finding.name in only]

    def not_looked_at(self, baseline: Baseline, found: Evaluation) -> list[str]:
        masked = baseline.session.secrets.masked
        places = [f"{place} ({shortened(masked(error), 80)})" for place, error in baseline.source.unrunnable]
        if len(places) > MOST_NAMED:
            places[MOST_NAMED:] = [f"and {len(places) - MOST_NAMED:,} more"]
        return [f"Left out, as it cannot run on either side: {'; '.join(places)}"] if places else []

    def _refused(self, old: PreparedSide, new: PreparedSide) -> list[tuple[Unit, Refusal]]:
        """Return the code that the old side's Python compiles, and the new side's does not."""

        def ask() -> list[tuple[Unit, Refusal]]:
            refused = _refusals(new, [unit for unit in self.baseline.source.units if unit.text])
            refused_before = {unit for unit, _ in _refusals(old, [unit for unit, _ in refused])}
            return [(unit, refusal) for unit, refusal in refused if unit not in refused_before]

        python = new.resolution.request.python.minor
        return [] if python == old.resolution.request.python.minor else self._newly_refused.get(python, ask)

    def _breaks(self, refused: Sequence[tuple[Unit, Refusal]]) -> list[Finding]:
        """Return one finding for each file, which may be a notebook with several such cells."""
        by_file: dict[Path, list[tuple[Unit, Refusal]]] = {}
        for unit, refusal in refused:
            by_file.setdefault(unit.path, []).append((unit, refusal))
        return [
            Finding(
                kind=self.kind,
                name=shown(path),
                before="passed",
                after="failed",
                reason=shortened(self.baseline.session.secrets.masked(refusals[0][1].error)),
                used_at=[unit.place(refusal.line) for unit, refusal in refusals],
            )
            for path, refusals in by_file.items()
        ]

    def _unread(self, path: Path, cause: str) -> Finding:
        cause = shortened(self.baseline.session.secrets.masked(cause))
        reason = (
            f"it was not read: {cause}. --accept it if the upgrade cannot hurt it, or your tests cover it"
        )
        return Finding(kind=self.kind, name=shown(path), before=UNRUN, after=UNRUN, reason=reason)


def _refusals(side: PreparedSide, units: Sequence[Unit]) -> list[tuple[Unit, Refusal]]:
    answers = zip(units, compiled_on(side, units), strict=True)
    return [(unit, answer.refusal) for unit, answer in answers if answer and answer.refusal]
