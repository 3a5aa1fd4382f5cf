"""Whether a blocked upgrade passes with the proved workarounds that need no change of code."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice
from typing import NamedTuple

from harness.comparison.settings import Settings
from harness.core.errors import SetupError, UsageError
from harness.core.markers import needs_in_force
from harness.core.model import Case, Need, Variant
from harness.formats.gate import UNRUN, FindingRecord, GateReport, WayThrough, unaccepted
from harness.formats.results import moves
from harness.gate.candidates import Gate, Wanted, try_candidate
from harness.gate.causes.accepting import with_causes_accepted
from harness.gate.report import with_evaluation
from harness.gate.verdict import concluded
from harness.project.fields import needs
from harness.resolve.resolution import Resolution
from harness.sides.pair import Pair
from harness.sides.side import Side
from harness.sides.upgrading import upgraded_side, with_workaround

# How many sets of workarounds are tried, as each may cost a whole gate. The set of them all is tried too.
MOST_SETS = 6


@dataclass(frozen=True)
class _WorkedAround:
    """The new side with some workarounds. `needs` and `variables` are what the team adds to get it."""

    workarounds: Sequence[Variant]
    side: Side
    needs: Sequence[Need]
    variables: dict[str, str]


class _Miss(NamedTuple):
    """A set of workarounds that still blocks. It has a `way` only if it had a whole gate."""

    candidate: _WorkedAround
    bugs_left: int
    way: WayThrough | None

    def distance(self) -> tuple[int, int]:
        """Return how far it is from passing: the known bugs that are left, then the failing findings."""
        if not self.way:
            return self.bugs_left, 0
        return self.bugs_left, len(self.way.failing)


def way_through(
    gate: Gate, pair: Pair, blocked: GateReport, settings: Settings, *, or_nearest: bool = True
) -> WayThrough | None:
    """Return the smallest set of workarounds that a whole gate allows, or else the one that comes nearest.

    Without `or_nearest`, no gate is spent on a set that is known to fail.
    """
    bugs = gate.kinds.known_bugs(unaccepted(blocked.introduced))
    remedies = _proved_workarounds(gate.workbench.session.cases, blocked)
    misses = []
    for candidate in _candidates(pair, settings, remedies, [bug.name for bug in bugs]):
        names = " and ".join(_names(candidate))
        with gate.workbench.session.activity.step(f"trying the upgrade with {names}"):
            # The bugs that block are the quickest way to rule a set out.
            bugs_left = _still_blocking(gate, candidate.side, bugs)
            if bugs_left:
                way = None
            else:
                way = _whole_gate(gate, pair.new, candidate, blocked)
        if way and way.verdict != "blocked":
            return way
        misses.append(_Miss(candidate, bugs_left, way))
    if not misses or not or_nearest:
        return None
    nearest = min(misses, key=_Miss.distance)
    if nearest.way:
        return nearest.way
    with gate.workbench.session.activity.step("gating the workarounds that came nearest"):
        return _whole_gate(gate, pair.new, nearest.candidate, blocked)


def may_have_a_way(blocked: GateReport) -> bool:
    """Return false if the team has to look at its own edit first, which no workaround spares it."""
    return not any(cause.edit or cause.may_be_edit for cause in blocked.causes if cause.accepted is None)


def cases_with_a_way(cases: Sequence[Case], blocked: GateReport) -> list[Case]:
    """Return the cases that the upgrade brings in, and that have a workaround for `way_through` to try."""
    remedies = _proved_workarounds(cases, blocked)
    return [case for case in cases if any(map(_changes_no_code, remedies[case.name]))]


def _still_blocking(gate: Gate, side: Side, bugs: Sequence[FindingRecord]) -> int:
    """Return how many of these known bugs the side still has."""
    if not bugs:
        return 0
    attempt = try_candidate(gate, side, Wanted(bugs[0].kind, [bug.name for bug in bugs]))
    if attempt.failure:
        # None was seen to go away, and the next set may be one that can be built.
        return len(bugs)
    return len(attempt.evaluation.findings_in("introduced"))


def _whole_gate(gate: Gate, new: Side, candidate: _WorkedAround, blocked: GateReport) -> WayThrough:
    """Run every probe on the candidate, and return the outcome as gate.json stores it."""
    report = GateReport.model_validate(
        {"format": 1, "from": blocked.old, "to": blocked.new, "problems": blocked.problems}
    )
    attempt = try_candidate(gate, candidate.side)
    if not attempt.failure:
        accepted = gate.workbench.session.settings.accept
        evaluation = with_causes_accepted(attempt.evaluation, gate, candidate.side)
        report = concluded(with_evaluation(report, evaluation), accepted, gate.kinds)
    return WayThrough(
        workarounds=_names(candidate),
        moves=moves(new.versions, candidate.side.versions),
        env=candidate.variables,
        passes=report.verdict == "allowed",
        verdict=report.verdict,
        failing=unaccepted(report.introduced) or unaccepted(report.unknown),
        unproved=report.unproved,
        add=list(map(str, candidate.needs)),
    )


def _names(candidate: _WorkedAround) -> list[str]:
    return list(dict.fromkeys(workaround.name for workaround in candidate.workarounds))


def _proved_workarounds(cases: Sequence[Case], blocked: GateReport) -> dict[str, list[Variant]]:
    """Return the workarounds that were proved on the new side, by the case that came in.

    Also the one that most of the cases that were not run share, which only a whole gate can then prove.
    """
    proved = set()
    not_run = set()
    for finding in (*blocked.introduced, *blocked.unrelated):
        proved |= {(finding.name, workaround.name) for workaround in finding.workarounds if workaround.proved}
        if finding.after == UNRUN:
            not_run.add(finding.name)
    unproved = [
        (case.name, variant) for case in cases if case.name in not_run for variant in case.variants[1:]
    ]
    cases_by_workaround = Counter(variant.name for _, variant in unproved if _changes_no_code(variant))
    for name, _ in cases_by_workaround.most_common(1):
        proved |= {(case_name, name) for case_name, variant in unproved if variant.name == name}
    return {
        case.name: [variant for variant in case.variants if (case.name, variant.name) in proved]
        for case in cases
    }


def _changes_no_code(workaround: Variant) -> bool:
    return not workaround.args and bool(workaround.dependencies or workaround.env)


def _candidates(
    pair: Pair, settings: Settings, remedies: Mapping[str, Sequence[Variant]], bugs: Sequence[str]
) -> Iterator[_WorkedAround]:
    """Yield the new side with each set of workarounds, the smallest sets first."""
    usable = [variant for variant in _ranked(remedies, bugs) if _worked_around(pair, settings, [variant])]
    together: list[Variant] = []
    for variant in usable:
        if not together or _worked_around(pair, settings, [*together, variant]):
            together.append(variant)
    every_set = (chosen for size in range(1, len(usable) + 1) for chosen in combinations(usable, size))
    sets = list(map(list, islice(every_set, MOST_SETS)))
    if together and together not in sets:
        sets.append(together)
    for number, workarounds in enumerate(sets, 1):
        if candidate := _worked_around(pair, settings, workarounds):
            yield replace(candidate, side=replace(candidate.side, name=f"way-through-{number}"))


def _ranked(remedies: Mapping[str, Sequence[Variant]], bugs: Sequence[str]) -> list[Variant]:
    """Return one workaround for each change, first those that were proved for most blocking bugs."""
    variants: dict[object, Variant] = {}
    cases: dict[object, list[str]] = {}
    for case_name, workarounds in remedies.items():
        for variant in filter(_changes_no_code, workarounds):
            change = (variant.dependencies, tuple(sorted(variant.env.items())))
            variants.setdefault(change, variant)
            cases.setdefault(change, []).append(case_name)
    changes = sorted(cases, key=lambda change: (-len(set(cases[change]) & set(bugs)), -len(cases[change])))
    return [variants[change] for change in changes]


def _worked_around(pair: Pair, settings: Settings, workarounds: Sequence[Variant]) -> _WorkedAround | None:
    """Return the new side with these, or None if they contradict each other or would undo the upgrade."""
    new = pair.new
    variables: dict[str, str] = {}
    for workaround in workarounds:
        for name, value in workaround.env.items():
            if variables.setdefault(name, value) != value:
                return None
    dependencies = [need for workaround in workarounds for need in workaround.dependencies]
    wanted = needs_in_force(dependencies, new.python)
    try:
        resolution = with_workaround(pair.pinner, new.resolution, wanted, new.resolution.request.as_of)
        exact = [Need(need.name, f"=={resolution.versions[need.name]}", need.extras) for need in wanted]
        if not settings.to:
            resolution = _as_the_gate_would_make_it(pair, settings, exact)
    except (SetupError, UsageError):
        return None
    upgraded = _upgraded_names(pair, settings)
    if any(resolution.versions.get(name) != new.versions.get(name) for name in upgraded):
        return None
    side = replace(new, resolution=resolution, env=tuple({**dict(new.env), **variables}.items()))
    return _WorkedAround(workarounds, side, list(dict.fromkeys(exact)), variables)


def _as_the_gate_would_make_it(pair: Pair, settings: Settings, added: Sequence[Need]) -> Resolution:
    """Return the new side of a gate whose --upgrade also names the added packages."""
    facts = pair.old.required.facts
    request = pair.new.resolution.request
    upgrade = [*needs(settings.upgrade, facts), *added]
    hold = settings.question(facts, "", None).hold
    return upgraded_side(pair.old, upgrade, hold, request.python, request.as_of, pair.pinner).resolution


def _upgraded_names(pair: Pair, settings: Settings) -> list[str]:
    """Return the packages that the team itself set out to move."""
    if not settings.to:
        return [need.name for need in needs(settings.upgrade, pair.old.required.facts)]
    return [
        name for name in pair.new.required.roots if pair.old.versions.get(name) != pair.new.versions.get(name)
    ]
