"""Finds the way to keep the blamed packages at their old versions that really resolves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from harness.core.conditions import PYTHON
from harness.core.model import Need
from harness.gate.causes.blaming import Blame
from harness.gate.causes.trials import Trials


@dataclass(frozen=True)
class Holding:
    """The blamed packages at their old versions, and the team's packages that cannot then be as new."""

    held: Mapping[str, str]
    # Those that have to stay at their old versions too, and those that can go a part of the way.
    staying: Mapping[str, str] = field(default_factory=dict)
    lowered: Mapping[str, str] = field(default_factory=dict)
    # The options that have the gate make this side, if there are any.
    options: Sequence[str] = ()


def holding_for(blame: Blame, trials: Trials) -> Holding | None:
    """Return the smallest step back from a proved blame. Nothing is built for it."""
    held = {move.name: move.before for move in blame.moves if move.before}
    if not held or not blame.proved:
        return None
    if PYTHON in held:
        return Holding(held)
    asked_for = [need.name for need in trials.upgrades]
    # --hold goes with --upgrade, and cannot undo it.
    takes_options = not trials.settings.to and held.keys().isdisjoint(asked_for)
    if takes_options and (holding := _by_options(held, [], trials)):
        return holding

    side = trials.side_with([Need(name, f"=={version}") for name, version in held.items()])
    # Where nothing else resolves, the old side still does.
    versions = (side or trials.pair.old).versions
    holding = _holding_at(held, versions, [*asked_for, *sorted(trials.pair.new.required.roots)], trials)
    lowered = [
        replace(need, specifier=f"=={holding.lowered[need.name]}")
        for need in trials.upgrades
        if need.name in holding.lowered
    ]
    if takes_options and lowered:
        return _by_options(held, lowered, trials) or holding
    return holding


def _by_options(held: Mapping[str, str], lowered: Sequence[Need], trials: Trials) -> Holding | None:
    """Return the holding by --hold, unless the gate would refuse that, or have nothing left to upgrade."""
    side = trials.side_by_options(upgrade=lowered, hold=list(held))
    if side is None:
        return None
    holding = _holding_at(held, side.versions, [need.name for need in trials.upgrades], trials)
    if holding.staying:
        return None
    options = []
    for name in held:
        options += ["--hold", name]
    for need in lowered:
        options += ["--upgrade", str(need)]
    return replace(holding, options=options)


def _holding_at(
    held: Mapping[str, str], versions: Mapping[str, str], names: Sequence[str], trials: Trials
) -> Holding:
    """Return the holding with those of the `names` whose `versions` are not the new side's."""
    staying = {}
    lowered = {}
    for name in names:
        version = versions.get(name)
        if name in held or version is None or version == trials.pair.new.versions.get(name):
            continue
        if version == trials.pair.old.versions.get(name):
            staying[name] = version
        else:
            lowered[name] = version
    return Holding(held, staying, lowered)
