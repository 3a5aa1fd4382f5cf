"""Whether a blocked upgrade passes with the proved workarounds that need no change of code."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice

from harness.comparison.baseline import Baseline
from harness.comparison.settings import Settings
from harness.core.errors import SetupError, UsageError
from harness.core.markers import in_force
from harness.core.model import Case, Need, Variant
from harness.formats.gate import UNRUN, GateReport, WayThrough
from harness.formats.results import moves
from harness.gate.evaluation import evaluate
from harness.gate.verdict import concluded, unaccepted, with_evaluation
from harness.probes.interface import Probe
from harness.project.fields import needs
from harness.sides.pair import Pair
from harness.sides.side import Side
from harness.sides.upgrading import upgraded, with_workaround

# Each may cost a whole gate. All of the workarounds together are tried beyond these.
MOST_SETS = 6


@dataclass(frozen=True)
class _Changed:
    """`needs` and `env` are what the team adds to get this side."""

    workarounds: Sequence[Variant]
    side: Side
    needs: Sequence[Need]
    env: dict[str, str]


def way_through(
    baseline: Baseline, probes: Sequence[Probe], blocked: GateReport, settings: Settings
) -> WayThrough | None:
    """The smallest set with which a whole gate allows it, or else the one that comes nearest."""
    pair = baseline.pair
    empty = GateReport.model_validate(
        {"format": 1, "from": blocked.old, "to": blocked.new, "problems": blocked.problems}
    )
    bugs = [one.name for one in unaccepted(blocked.introduced) if one.kind == "case"]
    cases = [probe for probe in probes if probe.kind == "case"]

    def judged(side: Side, some: Sequence[Probe], only: Sequence[str] | None = None) -> GateReport:
        return concluded(with_evaluation(empty, evaluate(baseline, side, some, only)), settings.accept)

    def whole_gate(changed: _Changed) -> WayThrough:
        try:
            outcome = judged(changed.side, probes)
        except SetupError:
            outcome = empty
        return WayThrough(
            workarounds=list(dict.fromkeys(variant.name for variant in changed.workarounds)),
            moves=moves(pair.new.versions, changed.side.versions),
            env=changed.env,
            passes=outcome.verdict == "allowed",
            verdict=outcome.verdict,
            failing=unaccepted(outcome.introduced) or unaccepted(outcome.unknown),
            unproved=outcome.unproved,
            add=list(map(str, changed.needs)),
        )

    tried: list[tuple[int, _Changed, WayThrough | None]] = []
    for changed in _candidates(pair, settings, _proved(baseline.cases, blocked), bugs):
        # The bugs that block are the quickest way to rule a set out.
        left = unaccepted(judged(changed.side, cases, bugs).introduced)
        way = None if left else whole_gate(changed)
        if way and way.verdict != "blocked":
            return way
        tried.append((len(left), changed, way))
    if not tried:
        return None
    _, nearest, way = min(tried, key=lambda one: (one[0], len(one[2].failing) if one[2] else 0))
    return way or whole_gate(nearest)


def cases_with_a_way(cases: Sequence[Case], blocked: GateReport) -> list[Case]:
    """Those that come in, and have a workaround that `way_through` would try."""
    remedies = _proved(cases, blocked)
    return [case for case in cases if any(map(_changes_no_code, remedies[case.name]))]


def _proved(cases: Sequence[Case], blocked: GateReport) -> dict[str, list[Variant]]:
    """The workarounds that were proved on the new side, by the case that came in.

    Also the one that most of the cases that were not run share, which only a whole gate can then prove.
    """
    findings = (*blocked.introduced, *blocked.unrelated)
    proved = {(one.name, tried.name) for one in findings for tried in one.workarounds if tried.proved}
    left_out = {one.name for one in findings if one.after == UNRUN}
    unproved = [(case.name, one) for case in cases if case.name in left_out for one in case.variants[1:]]
    shared = Counter(one.name for _, one in unproved if _changes_no_code(one)).most_common(1)
    proved |= {(case, one.name) for case, one in unproved if one.name in dict(shared)}
    return {case.name: [one for one in case.variants if (case.name, one.name) in proved] for case in cases}


def _changes_no_code(workaround: Variant) -> bool:
    return not workaround.args and bool(workaround.dependencies or workaround.env)


def _candidates(
    pair: Pair, settings: Settings, remedies: Mapping[str, Sequence[Variant]], bugs: Sequence[str]
) -> Iterator[_Changed]:
    """Smallest first, and among those, the workarounds that were proved for most of the bugs that block."""
    alike: dict[object, tuple[Variant, list[str]]] = {}
    for case, variants in remedies.items():
        for one in filter(_changes_no_code, variants):
            alike.setdefault((one.dependencies, tuple(sorted(one.env.items()))), (one, []))[1].append(case)
    ranked = sorted(alike.values(), key=lambda pair: (-len(set(pair[1]).intersection(bugs)), -len(pair[1])))
    usable = [one for one, _ in ranked if _changed(pair, settings, [one])]
    together: list[Variant] = []
    for one in usable:
        together += [one] if not together or _changed(pair, settings, [*together, one]) else []
    sets = (chosen for size in range(1, len(usable) + 1) for chosen in combinations(usable, size))
    chosen_sets = [list(one) for one in islice(sets, MOST_SETS)]
    for number, chosen in enumerate([*chosen_sets, *[together] * (together not in [[], *chosen_sets])], 1):
        if changed := _changed(pair, settings, chosen):
            yield replace(changed, side=replace(changed.side, name=f"way-through-{number}"))


def _changed(pair: Pair, settings: Settings, workarounds: Sequence[Variant]) -> _Changed | None:
    """None where they contradict each other, or undo the upgrade by moving a package that it is of."""
    old, new = pair.old, pair.new
    variables = {name: value for one in workarounds for name, value in one.env.items()}
    if any(variables[name] != value for one in workarounds for name, value in one.env.items()):
        return None
    wanted = in_force([need for one in workarounds for need in one.dependencies], new.python)
    specs, date = needs(settings.upgrade, old.required.facts), new.resolution.request.as_of
    try:
        resolution = with_workaround(pair.pinner, new.resolution, wanted, date)
        exact = [Need(need.name, f"=={resolution.versions[need.name]}", need.extras) for need in wanted]
        if not settings.to:
            # As the gate makes it when it is given these.
            question = settings.question(old.required.facts, "", None)
            resolution = upgraded(
                old,
                [*specs, *exact],
                question.hold,
                new.resolution.request.python,
                date,
                pair.pinner,
            ).resolution
    except (SetupError, UsageError):
        return None
    of_the_files = [name for name in new.required.roots if old.versions.get(name) != new.versions.get(name)]
    asked = of_the_files if settings.to else [spec.name for spec in specs]
    if any(resolution.versions.get(name) != new.versions.get(name) for name in asked):
        return None
    side = replace(new, resolution=resolution, env=tuple({**dict(new.env), **variables}.items()))
    return _Changed(workarounds, side, list(dict.fromkeys(exact)), variables)
