"""The package to blame for each cause: evident from its error, or proved by holding the package back."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from harness.core.conditions import PYTHON
from harness.core.model import Need
from harness.formats.results import Move
from harness.gate.causes.grouping import FindingGroup
from harness.gate.causes.suspects import Suspects
from harness.gate.causes.trials import OutOfTime, Trials
from harness.search.blame import to_blame

MOST_SUSPECTS = 3


@dataclass(frozen=True)
class Blame:
    """`mended_by` is a newer release of another package, with which the cause was seen to go away."""

    moves: Sequence[Move] = ()
    proved: bool = False
    mended_by: Need | None = None


@dataclass(frozen=True)
class Blamer:
    suspects: Suspects
    trials: Trials

    def blame(self, group: FindingGroup) -> Blame:
        moves, roots = self.suspects.moves, sorted(self.trials.baseline.pair.old.required.roots)
        suspects = [
            name for name in dict.fromkeys([*self.suspects.likely(group), *roots, *moves]) if name in moves
        ]
        names, newer = self.suspects.evident(group), None
        with contextlib.suppress(OutOfTime):
            if not group.findings[0].accepted:
                can_be_held = [name for name in suspects if name != PYTHON and moves[name].before]
                names = names or to_blame(can_be_held, partial(self.trials.holding, group))
                newer = self._newer_that_mends(group, names)
        # Where holding packages back mends nothing, a Python that moved is the likeliest.
        likeliest = sorted(suspects, key=lambda name: name != PYTHON)[:MOST_SUSPECTS]
        return Blame([moves[name] for name in names or likeliest], bool(names), newer)

    def _newer_that_mends(self, group: FindingGroup, blamed: Sequence[str]) -> Need | None:
        """A library that stayed behind may be the one that cannot do with the new release."""
        new = self.trials.baseline.pair.new
        behind = [
            name
            for name in self.suspects.involved(group)
            if name in new.required.roots and name in new.versions
        ]
        name = next((one for one in behind if one not in self.suspects.moves and "pytest" not in one), None)
        if not name or not blamed:
            return None
        kept = [Need(one, f"=={new.versions[one]}") for one in blamed if one in new.versions]
        side = self.trials.side([Need(name, f">{new.versions[name]}"), *kept])
        return Need(name, f"=={side.versions[name]}") if side and self.trials.mends(group, side) else None
