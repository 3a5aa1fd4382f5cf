"""Comparing the old side with any new one. Every new failure is run again before it counts."""

import contextlib
from collections.abc import Collection, Iterator, Sequence

from harness.comparison.baseline import Baseline, NoPytest
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.rules import GONE, Observation, after_reruns, needs_a_rerun, own_category, own_doubt
from harness.core.errors import SetupError
from harness.formats.gate import Finding
from harness.probes.interface import Compared, ComparingProbe, Evaluation, Probe
from harness.sides.side import Side
from harness.system.threads import in_parallel


def evaluate(
    baseline: Baseline,
    candidate: Side,
    probes: Sequence[Probe],
    only: Collection[str] | None = None,
    found: Evaluation | None = None,
    confirms: bool = True,
) -> Evaluation:
    """With `only`, just the findings of these names. `found` keeps what is known if this raises.

    Unless it `confirms`, a new failure counts without being run again.
    """
    found = found or Evaluation()
    groups, ready = _groups(probes), set[bool]()
    for group in groups:
        first, known = group[0], len(found.compared)
        if first.in_folder not in ready:
            ready.add(first.in_folder)
            alike = [probe for some in groups for probe in some if probe.in_folder == first.in_folder]
            _get_ahead(baseline, candidate, alike)
        if isinstance(first, ComparingProbe):
            first.compare(candidate, baseline.prepared, only, found)
        else:
            try:
                old = baseline.prepared(baseline.pair.old, first.in_folder)
                found.notes += old.notes
                for probe in group:
                    if probe.on_baseline is None:
                        probe.on_baseline = probe.observe(old, None, None)
                    probe.check_baseline(baseline, old, found)
                new = baseline.prepared(candidate, first.in_folder)
                found.notes += new.notes
                found.compared += _undisturbed(group, old, new, only, found, confirms)
            except NoPytest as absence:
                found.problems.append(str(absence))
        found.on_found(found.compared[known:])
    found.notes += [note for probe in probes for note in probe.not_looked_at(baseline, found)]
    return found


def _get_ahead(baseline: Baseline, candidate: Side, probes: Sequence[Probe]) -> None:
    """What can be done at once. What fails here does so again in its turn, the old side first."""
    if candidate is not baseline.pair.new or any(probe.on_baseline is not None for probe in probes):
        return
    in_folder, threads = probes[0].in_folder, baseline.session.backend.capacity.jobs

    def prepare(side: Side) -> PreparedSide | None:
        with contextlib.suppress(SetupError):
            prepared = baseline.prepared(side, in_folder)
            if in_folder:
                prepared.workspace()
            return prepared
        return None

    old, new = in_parallel(prepare, [baseline.pair.old, candidate], threads)
    if old and new:
        in_parallel(lambda probe: probe.run_together(old, new), probes, len(probes))


def _undisturbed(
    group: Sequence[Probe],
    old: PreparedSide,
    new: PreparedSide,
    only: Collection[str] | None,
    found: Evaluation,
    confirms: bool,
) -> list[Compared]:
    compared = list(_compare(group, old, new, only, confirms))
    if notes := [note for probe in group if (note := probe.was_disturbed(old, new, compared))]:
        found.notes += notes
        new.discard_workspace()
        return list(_compare(group, old, new, only, confirms))
    return compared


def _groups(probes: Sequence[Probe]) -> list[list[Probe]]:
    """Those that run in the team's folder go together."""
    groups: dict[object, list[Probe]] = {}
    for probe in probes:
        if probe.has_work():
            groups.setdefault("folder" if probe.in_folder else id(probe), []).append(probe)
    return [group for group in groups.values() if not all(probe.supports for probe in group)]


def _compare(
    probes: Sequence[Probe],
    old: PreparedSide,
    new: PreparedSide,
    only: Collection[str] | None,
    confirms: bool,
) -> Iterator[Compared]:
    firsts = [probe.on_baseline or {} for probe in probes]
    afters = [probe.observe(new, before, only) for probe, before in zip(probes, firsts, strict=True)]
    pairs = [
        {
            name: (before.get(name, GONE), after.get(name, GONE))
            for name in {**before, **after}
            if only is None or name in only
        }
        for before, after in zip(firsts, afters, strict=True)
    ]
    suspects = [{name for name, pair in seen.items() if confirms and needs_a_rerun(*pair)} for seen in pairs]
    # A probe may need what those before it wrote, so they run again too.
    needed = max((number for number, names in enumerate(suspects, 1) if names), default=0)
    reruns = []
    for side in (old.again(), new.again()):
        reruns.append([probes[at].observe(side, firsts[at], suspects[at]) for at in range(needed)])
        side.discard_workspace()

    for at, probe in enumerate(probes):
        for name, (before, after) in pairs[at].items():
            category, doubt = own_category(before, after), own_doubt(before, after)
            if name in suspects[at]:
                category, doubt = after_reruns(
                    before, after, *(rerun[at].get(name, GONE) for rerun in reruns)
                )
            if category:
                address = after.address or before.address
                bisection = probe.bisection(new, address) if address and category == "introduced" else ()
                yield Compared(category, _finding(probe.kind, name, before, after, doubt), bisection)


def _finding(kind: str, name: str, before: Observation, after: Observation, doubt: str) -> Finding:
    """It quotes the side that has something to explain."""
    old_tells = before.state == "error" or (
        before.state == "failed" and (before.hides or after.state != "failed")
    )
    telling = before if old_tells else after
    reason = f"on the old side: {before.reason}" if old_tells else after.reason
    return Finding(
        kind=kind,
        name=name,
        before=before.state,
        after=after.state,
        reason=f"{doubt} ({reason})" if doubt else reason,
        log=telling.log,
        used_at=list(telling.used_at or before.used_at),
        detail=telling.detail,
    )
