"""Which packages to hold back, or to bring along, so that a set loses its faults."""

from collections.abc import Sequence
from functools import cache

from harness.formats.upgrade import Fault
from harness.search.blame import HoldResult, to_blame
from harness.search.newest.knowledge import Knowledge, exactly
from harness.search.newest.world import NoAnswer, Versions, release


def more_holds(known: Knowledge, failing: Versions, faults: Sequence[Fault]) -> dict[str, str]:
    """For all the faults whose package is evident, or else for the first fault. Raises NoAnswer."""
    world, choices = known.world, known.limits(known.world.old) | exactly(known.holds)

    @cache
    def back(name: str) -> str | None:
        """Its old release, unless that is not there for the new Python."""
        if name in known.holds or name not in failing or failing[name] == world.old.get(name):
            return None
        if name not in world.old:
            return _floors(known, failing, [name]).get(name)
        lowest = world.old[name] if world.old_works else known.floor(name, choices, failing)
        return lowest if lowest != failing[name] else None

    def hold(fault: Fault, holds: Versions) -> dict[str, str]:
        for name in holds:
            known.note(name, [fault])
            if len(holds) == 1:
                known.blamed.setdefault(name, set()).add(fault.error)
        return dict(holds)

    holds: dict[str, str] = {}
    for fault in faults:
        if fault.evident and not fault.doubt and (lowest := back(fault.evident)):
            holds |= hold(fault, {fault.evident: lowest})
    if holds and known.newest(known.holds | holds, world.old):
        return holds

    fault = faults[0]
    if fault.doubt and world.old_works and not known.mends(world.old, fault):
        said = ": ".join([*fault.cause.findings[:1], fault.cause.reason])
        raise NoAnswer(
            "\n".join([f"This has no answer with your present versions either: {said}", *fault.cause.next])
        )
    suspects = [
        name for name in dict.fromkeys([*fault.suspects, *failing]) if name in world.old and back(name)
    ]
    holds = _blame(known, failing, fault, {name: back(name) or "" for name in suspects}, choices)
    if not holds.keys().isdisjoint(world.asked):
        holds = (
            indirect_holds(known, failing, fault, [one for one in failing if one not in known.holds]) or holds
        )
    # On another Python the old release may fail too, and one in between may work.
    guess = [name for name in suspects if name in fault.mentions and not world.old_works][:1]
    return hold(fault, holds or {name: back(name) or "" for name in guess})


def indirect_holds(known: Knowledge, failing: Versions, fault: Fault, names: Sequence[str]) -> dict[str, str]:
    """Those of `names` that were not asked for, and whose holding mends it while all the asked ones stay."""
    world = known.world
    movable = [
        name
        for name in dict.fromkeys([*(one for one in fault.suspects if one in names), *names])
        if name not in world.asked and failing[name] != world.old.get(name)
        if name in world.old or name in fault.mentions
    ]
    floors, choices = _floors(known, failing, movable), _as_they_are(known, failing, ())
    lowered = known.resolve(choices | exactly(floors), failing) if floors else None
    if not lowered or not known.mends(lowered, fault):
        return {}
    return _blame(known, failing, fault, floors, choices)


def with_companions(known: Knowledge, failing: Versions, fault: Fault) -> Versions | None:
    """Moves the fewest packages that stayed behind, where that mends it though nothing forces them."""
    behind = [
        name
        for name in dict.fromkeys([*sorted(fault.mentions), *known.world.staying])
        if name in failing and name in known.world.staying and name not in known.holds
    ]

    def moving(names: Sequence[str]) -> Versions | None:
        rest = {name: version for name, version in failing.items() if name not in names}
        moved = known.resolve(known.limits(failing, names) | _as_they_are(known, failing, ()), rest)
        return moved if moved and moved != failing and known.mends(moved, fault) else None

    named = [name for name in behind if name in fault.mentions]
    enough = next((some for some in (named, behind) if some and moving(some)), [])
    needed = to_blame(enough, lambda names: HoldResult(bool(moving(names))), len(named))
    return moving(needed) if needed else None


def _blame(
    known: Knowledge,
    failing: Versions,
    fault: Fault,
    back: Versions,
    choices: dict[str, Sequence[str]],
) -> dict[str, str]:
    def hold(names: Sequence[str]) -> HoldResult:
        held = known.resolve(choices | {name: [back[name]] for name in names}, failing)
        if not held:
            return HoldResult(mends=False)
        reverted = frozenset(name for name in failing if held.get(name) != failing[name])
        return HoldResult(known.mends(held, fault), reverted)

    return {name: back[name] for name in to_blame(list(back), hold, len(back.keys() & fault.suspects))}


def _as_they_are(known: Knowledge, versions: Versions, but: Sequence[str]) -> dict[str, Sequence[str]]:
    names = (*known.world.asked, *known.holds)
    return exactly({name: versions[name] for name in names if name in versions and name not in but})


def _floors(known: Knowledge, failing: Versions, names: Sequence[str]) -> dict[str, str]:
    """The oldest releases that they can take together, where those are older than they have."""
    choices, floors = _as_they_are(known, failing, names), dict[str, str]()
    # One resolution settles all that can go back to their old releases.
    relaxed = known.resolve(choices, known.world.old) if names else None
    for name in names:
        is_back = relaxed and name in relaxed and relaxed[name] == known.world.old.get(name)
        lowest = known.world.old[name] if is_back else known.floor(name, choices | exactly(floors), failing)
        if lowest and release(lowest) < release(failing[name]):
            floors[name] = lowest
    return floors
