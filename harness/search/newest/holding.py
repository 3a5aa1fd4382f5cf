"""Finds which packages to hold back, or to bring along, so that a set loses its faults."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from harness.formats.upgrade import Fault
from harness.search.blame import HoldResult, find_culprits
from harness.search.newest.knowledge import Knowledge, exactly
from harness.search.newest.world import NoAnswer, Versions, public_version

# Gives the release that a package would be held at, or None if it cannot go back.
_ReleaseToHold = Callable[[str], str | None]


def more_holds(known: Knowledge, failing: Versions, faults: Sequence[Fault]) -> dict[str, str]:
    """Return further holds: for all the faults whose package is evident, or else for the first fault.

    Raise NoAnswer if the old versions have no answer to that fault either.
    """
    choices = known.limits(known.world.old) | exactly(known.holds)
    release_to_hold = cache(partial(_release_to_hold, known, failing, choices))

    holds = _evident_holds(known, faults, release_to_hold)
    if holds and known.newest(known.holds | holds, known.world.old):
        return holds

    fault = faults[0]
    _require_an_answer_on_the_old_side(known, fault)
    holds = _searched_holds(known, failing, fault, choices, release_to_hold)
    _remember(known, fault, holds)
    return holds


def _release_to_hold(
    known: Knowledge, failing: Versions, choices: dict[str, Sequence[str]], name: str
) -> str | None:
    """Return the package's old release, or its oldest that fits if the new side is on another Python."""
    world = known.world
    if name in known.holds or name not in failing or failing[name] == world.old.get(name):
        return None
    if name not in world.old:
        return _oldest_together(known, failing, [name]).get(name)
    if world.old_works:
        return world.old[name]
    oldest = known.oldest_fitting(name, choices, failing)
    return oldest if oldest != failing[name] else None


def _evident_holds(
    known: Knowledge, faults: Sequence[Fault], release_to_hold: _ReleaseToHold
) -> dict[str, str]:
    holds = {}
    for fault in faults:
        if not fault.evident or fault.doubt:
            continue
        if version := release_to_hold(fault.evident):
            holds[fault.evident] = version
            _remember(known, fault, {fault.evident: version})
    return holds


def _require_an_answer_on_the_old_side(known: Knowledge, fault: Fault) -> None:
    if fault.doubt and known.world.old_works and not known.mends(known.world.old, fault):
        reason = ": ".join([*fault.cause.findings[:1], fault.cause.reason])
        headline = f"This has no answer with your present versions either: {reason}"
        raise NoAnswer("\n".join([headline, *fault.cause.next]))


def _searched_holds(
    known: Knowledge,
    failing: Versions,
    fault: Fault,
    choices: dict[str, Sequence[str]],
    release_to_hold: _ReleaseToHold,
) -> dict[str, str]:
    """Find the holds that mend the fault by trying them. Prefer packages that were not asked for."""
    world = known.world
    possible_holds = {}
    for name in dict.fromkeys([*fault.suspects, *failing]):
        if name in world.old and (version := release_to_hold(name)):
            possible_holds[name] = version

    holds = _needed_holds(known, failing, fault, possible_holds, choices)
    if not holds.keys().isdisjoint(world.asked):
        not_held = [name for name in failing if name not in known.holds]
        holds = indirect_holds(known, failing, fault, not_held) or holds
    if holds or world.old_works:
        return holds
    # On another Python the old release may fail too, and one in between may work.
    for name, version in possible_holds.items():
        if name in fault.mentions:
            return {name: version}
    return {}


def _remember(known: Knowledge, fault: Fault, holds: Versions) -> None:
    """Remember that these packages are held because of the fault."""
    for name in holds:
        known.add_faults(name, [fault])
        if len(holds) == 1:
            known.mended_errors.setdefault(name, set()).add(fault.error)


def indirect_holds(known: Knowledge, failing: Versions, fault: Fault, names: Sequence[str]) -> dict[str, str]:
    """Return holds among `names` that mend the fault while every asked package stays as it is."""
    world = known.world
    suspects = [name for name in fault.suspects if name in names]
    movable = []
    for name in dict.fromkeys([*suspects, *names]):
        if name in world.asked or failing[name] == world.old.get(name):
            continue
        if name in world.old or name in fault.mentions:
            movable.append(name)

    oldest = _oldest_together(known, failing, movable)
    if not oldest:
        return {}
    choices = _asked_and_held_unchanged(known, failing)
    lowered = known.resolve(choices | exactly(oldest), failing)
    if not lowered or not known.mends(lowered, fault):
        return {}
    return _needed_holds(known, failing, fault, oldest, choices)


def with_companions(known: Knowledge, failing: Versions, fault: Fault) -> Versions | None:
    """Mend the fault by moving the fewest packages that stayed behind. Return None if that cannot be done."""
    behind = [
        name
        for name in dict.fromkeys([*sorted(fault.mentions), *known.world.staying])
        if name in failing and name in known.world.staying and name not in known.holds
    ]
    mentioned = [name for name in behind if name in fault.mentions]

    def mended_by_moving(names: Sequence[str]) -> Versions | None:
        rest = {name: version for name, version in failing.items() if name not in names}
        choices = known.limits(failing, names) | _asked_and_held_unchanged(known, failing)
        moved = known.resolve(choices, rest)
        if moved and moved != failing and known.mends(moved, fault):
            return moved
        return None

    def try_moving(names: Sequence[str]) -> HoldResult:
        return HoldResult(mends=bool(mended_by_moving(names)))

    for companions in (mentioned, behind):
        if companions and mended_by_moving(companions):
            needed = find_culprits(companions, try_moving, len(mentioned))
            return mended_by_moving(needed) if needed else None
    return None


def _needed_holds(
    known: Knowledge,
    failing: Versions,
    fault: Fault,
    possible_holds: Versions,
    choices: dict[str, Sequence[str]],
) -> dict[str, str]:
    """Return the fewest of the possible holds that mend the fault."""

    def try_holding(names: Sequence[str]) -> HoldResult:
        held = known.resolve(choices | {name: [possible_holds[name]] for name in names}, failing)
        if not held:
            return HoldResult(mends=False)
        reverted = frozenset(name for name in failing if held.get(name) != failing[name])
        return HoldResult(known.mends(held, fault), reverted)

    likely = len(possible_holds.keys() & fault.suspects)
    return {name: possible_holds[name] for name in find_culprits(list(possible_holds), try_holding, likely)}


def _asked_and_held_unchanged(
    known: Knowledge, versions: Versions, except_for: Sequence[str] = ()
) -> dict[str, Sequence[str]]:
    """Return the choices that fix the asked and the held packages at these versions."""
    names = (*known.world.asked, *known.holds)
    return exactly({name: versions[name] for name in names if name in versions and name not in except_for})


def _oldest_together(known: Knowledge, failing: Versions, names: Sequence[str]) -> dict[str, str]:
    """Return the oldest releases that these packages can take together, for those that can go back."""
    if not names:
        return {}
    old = known.world.old
    choices = _asked_and_held_unchanged(known, failing, except_for=names)
    # One resolution settles all that can go back to their old releases.
    relaxed = known.resolve(choices, old) or {}
    oldest: dict[str, str] = {}
    for name in names:
        version = relaxed.get(name)
        if version is None or version != old.get(name):
            version = known.oldest_fitting(name, choices | exactly(oldest), failing)
        if version and public_version(version) < public_version(failing[name]):
            oldest[name] = version
    return oldest
