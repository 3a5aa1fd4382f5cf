"""Why each package stops short of its newest release."""

from collections.abc import Mapping

from harness.formats.gate import Blamed, Cause
from harness.formats.upgrade import Fault, HeldPackage
from harness.search.newest.search import NewestSetSearch
from harness.search.newest.world import Versions, public_version
from harness.sides.candidates import Candidates


def held_packages(
    search: NewestSetSearch, candidates: Candidates, result: Versions, beyond_the_bounds: Mapping[str, str]
) -> list[HeldPackage]:
    """Return the packages of the result that have a later release.

    Those with a cause of their own come first.
    """
    names = [name for name in dict.fromkeys([*search.knowledge.holds, *candidates.wanted]) if name in result]
    held = []
    for name in names:
        later = [
            version
            for version in candidates.published(name)
            if public_version(version) > public_version(result[name])
        ]
        if not later:
            continue
        causes, later_causes = _causes(search, name, result[name], later)
        others = {other: result[other] for other in names if other != name}
        package = HeldPackage(
            package=name,
            version=result[name],
            next=later[0],
            newest=later[-1],
            causes=causes,
            requirement=None if causes else candidates.obstacle(name, later[0], others),
            later=later_causes,
            untried=search.untried(name),
            spot_checked=[
                version for version in later if (name, version) in search.knowledge.only_spot_checked
            ],
            expected_to_fail=search.expected_to_fail(name),
            beyond_bound=beyond_the_bounds.get(name),
        )
        held.append(package)
    return held


def newest_beyond_the_bounds(search: NewestSetSearch, candidates: Candidates) -> dict[str, str]:
    """Return each package's newest working release among those that only the team's bound rules out."""
    newest = {}
    for name in candidates.asked:
        if name not in search.base:
            continue
        allowed = candidates.releases(name)
        later = [
            version
            for version in candidates.published(name)
            if public_version(version) > public_version(search.base[name])
        ]
        outside = [
            version
            for version in later
            if version not in allowed and not candidates.limit_against(name, version)
        ]
        if outside and (version := search.newest_that_works(name, outside)):
            newest[name] = version
    return newest


def _causes(
    search: NewestSetSearch, name: str, version: str, later: list[str]
) -> tuple[list[Cause], list[Cause]]:
    """Return the causes of the next release, and the other causes, each at the first release that has it."""
    next_faults = list(search.faults_at(name, later[0]))
    known_errors = {fault.error for fault in next_faults}
    later_causes = []
    for tried in later[1:]:
        for fault in search.faults_at(name, tried):
            if fault.error not in known_errors:
                known_errors.add(fault.error)
                later_causes.append(_laid_to(fault, Blamed(package=name, before=version, after=tried)))
    move = Blamed(package=name, before=version, after=later[0])
    return [_laid_to(fault, move) for fault in next_faults], later_causes


def _laid_to(fault: Fault, move: Blamed) -> Cause:
    """Return the fault's cause with this move to blame, unless it is evidently another package's.

    The set that works differs from the one that failed by this move, and by what that forced.
    """
    if fault.cause.blame and fault.cause.blame[0].package != move.package:
        return fault.cause
    return fault.cause.model_copy(update={"blame": [move], "proved": not fault.doubt})
