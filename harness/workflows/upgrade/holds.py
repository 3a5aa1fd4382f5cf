"""Why each package stops short, and how the team could get further."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from harness.core.model import Need
from harness.formats.gate import Blamed, Cause
from harness.formats.results import moves
from harness.formats.upgrade import Fault, HeldPackage, SecondChoice
from harness.gate.way_through import cases_with_a_way, way_through
from harness.search.newest.search import NewestSet
from harness.search.newest.world import Versions, release
from harness.sides.candidates import Candidates
from harness.workflows.gate.commands import gate_command
from harness.workflows.gate.settings import settings_of
from harness.workflows.upgrade.judging import SetJudge


def held_packages(
    search: NewestSet, candidates: Candidates, result: Versions, beyond: Versions
) -> Iterator[HeldPackage]:
    """Those with a cause of their own come first."""
    names = [name for name in dict.fromkeys([*search.known.holds, *candidates.wanted]) if name in result]
    for name in names:
        has = result[name]
        if not (later := [one for one in candidates.published(name) if release(one) > release(has)]):
            continue
        faults = [(one, fault) for one in later for fault in search.faults_at(name, one)]
        causes = [_blaming(fault, name, has, one) for one, fault in faults if one == later[0]]
        errors = {fault.error for one, fault in faults if one == later[0]}
        others = {
            fault.error: _blaming(fault, name, has, one)
            for one, fault in reversed(faults)
            if fault.error not in errors
        }
        rest = {one: result[one] for one in names if one != name}
        yield HeldPackage(
            package=name,
            version=has,
            next=later[0],
            newest=later[-1],
            causes=causes,
            requirement=None if causes else candidates.obstacle(name, later[0], rest),
            later=list(reversed(others.values())),
            untried=search.untried(name),
            beyond_bound=beyond.get(name),
        )


def _blaming(fault: Fault, name: str, has: str, tried: str) -> Cause:
    """The set that works differs from the one that failed by this move, and by what that forced."""
    if fault.cause.blame and fault.cause.blame[0].package != name:
        return fault.cause
    return fault.cause.model_copy(
        update={"blame": [Blamed(package=name, before=has, after=tried)], "proved": not fault.doubt}
    )


def beyond_the_bounds(search: NewestSet, candidates: Candidates) -> Iterator[tuple[str, str]]:
    for name in (one for one in candidates.asked if one in search.base):
        allowed, has = candidates.releases(name), release(search.base[name])
        outside = [one for one in candidates.published(name) if one not in allowed and release(one) > has]
        outside = [version for version in outside if not candidates.limit_against(name, version)]
        if outside and (works := search.newest_that_works(name, outside)):
            yield name, works


def second_choice(
    search: NewestSet, judge: SetJudge, program: Sequence[str], typed: Mapping[str, Any]
) -> SecondChoice | None:
    """The packages that a known bug holds go to their newest, with the workarounds that change no code."""
    baseline, holds, settings = judge.baseline, search.known.holds, judge.baseline.session.settings
    first = judge.report(judge.gated[0]) if judge.gated else None
    cases = cases_with_a_way(baseline.cases, first) if first and first.verdict == "blocked" else []
    affecting = Counter(
        name for case in cases for name in {clause.name for one in case.affected for clause in one}
    )
    # One that only a few of the bugs involve, as NumPy does, has other reasons to be held.
    most = max((affecting[name] for name in holds), default=0)
    kept = {name: [version] for name, version in holds.items() if affecting[name] < most}
    choices = {name: list(judge.releases(name)) for name in judge.asked} | kept
    versions = judge.resolve(choices, judge.staying) if most else None
    if not versions or versions == search.base:
        return None
    judge.announce("the newest that workarounds may allow")
    blocked = judge.gate(versions)
    moving = [
        name for name in (*judge.asked, *holds) if versions.get(name) not in (None, judge.old.get(name))
    ]
    exact = [str(Need(name, f"=={versions[name]}")) for name in dict.fromkeys(moving)]
    gate_settings = settings.model_copy(update={"upgrade": settings_of({"upgrade": exact}).upgrade})
    way = (
        way_through(baseline, judge.probes, blocked, gate_settings)
        if blocked and blocked.verdict == "blocked"
        else None
    )
    if not way or not way.passes:
        return None
    after = {
        name: one for name, one in {**versions, **{one.name: one.after for one in way.moves}}.items() if one
    }
    command = settings.secrets().masked(
        gate_command(way, program, gate_settings, {**typed, "upgrade": exact}) or ""
    )
    return SecondChoice(
        moves=moves(search.base, after, [*holds, *judge.asked]),
        way=way.model_copy(update={"command": command}),
    )
