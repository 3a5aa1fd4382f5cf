"""The package to blame for each cause: evident from its error, or proved by holding the package back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from harness.core.conditions import PYTHON
from harness.core.model import Need
from harness.formats.results import Move
from harness.gate.causes.grouping import FindingGroup
from harness.gate.causes.suspects import Suspects
from harness.gate.causes.trials import Trials
from harness.search.blame import find_culprits
from harness.sides.pair import Pair

MOST_SUSPECTS = 3


@dataclass(frozen=True)
class Blame:
    """The version changes that a cause is blamed on. Unless `proved`, they are only the likeliest."""

    moves: Sequence[Move] = ()
    proved: bool = False
    # A newer release of another package, with which the cause was seen to go away.
    mended_by: Need | None = None


def blame_for(group: FindingGroup, suspects: Suspects, pair: Pair, trials: Trials | None = None) -> Blame:
    """Return the blame for a cause. Without `trials`, only what is evident is proved."""
    if group.is_the_edits:
        return Blame(proved=True)
    moves = suspects.moves
    declared = sorted(pair.old.required.roots)
    ranked = [name for name in dict.fromkeys([*suspects.likely(group), *declared, *moves]) if name in moves]
    if group.may_be_the_edits:
        # Holding the packages back does not mend it, as the trial with all of the old ones has shown.
        return Blame([moves[name] for name in ranked[:1]])
    culprits = suspects.evident(group)
    mended_by = None
    if trials and not culprits:
        can_be_held = [name for name in ranked if name != PYTHON and moves[name].before]
        culprits = find_culprits(can_be_held, partial(trials.holding, group), reverting=trials.reverted_with)
    if trials and culprits:
        mended_by = _newer_release_that_mends(group, culprits, suspects, trials)
    if culprits:
        return Blame([moves[name] for name in culprits], proved=True, mended_by=mended_by)
    # Where holding packages back mends nothing, a Python that moved is the likeliest.
    likeliest = sorted(ranked, key=lambda name: name != PYTHON)[:MOST_SUSPECTS]
    return Blame([moves[name] for name in likeliest])


def _newer_release_that_mends(
    group: FindingGroup, culprits: Sequence[str], suspects: Suspects, trials: Trials
) -> Need | None:
    """Return the newest release of a library that stayed behind, if upgrading it too mends the cause."""
    new = trials.pair.new
    versions = new.versions
    declared = [name for name in suspects.involved(group) if name in new.required.roots and name in versions]
    stayed_behind = [name for name in declared if name not in suspects.moves and "pytest" not in name]
    if not stayed_behind:
        return None
    library = stayed_behind[0]
    upgraded = [Need(name, f"=={versions[name]}") for name in culprits if name in versions]
    side = trials.side_with([Need(library, f">{versions[library]}"), *upgraded])
    if not side:
        return None
    newer = Need(library, f"=={side.versions[library]}")
    # The team's own bounds and holds count for the option that it would type.
    if not trials.settings.to and not trials.side_by_options(upgrade=[newer]):
        return None
    return newer if trials.mends(group, side) else None
