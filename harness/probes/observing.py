"""The base of probes that observe one side at a time, and the code that compares and reruns them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation
from harness.comparison.finding import NO_ERROR, Finding
from harness.comparison.observation import GONE, Observation, Observations
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.rules import Ruling, first_ruling, needs_a_rerun, ruling_after_reruns
from harness.formats.gate import FindingRecord, Rerun
from harness.probes.interface import Probe
from harness.sides.side import Side
from harness.system.threads import in_parallel

_PASSED = Observation("passed")


class ObservingProbe(Probe):
    """A probe that observes each side by itself.

    The old side is observed once, for any number of new ones.
    """

    # All that run in the team's folder share one view of it, the cheapest first, so that a check finds what
    # the tests wrote.
    in_folder: ClassVar[bool] = False
    # A supporting probe runs before the others in the folder, and only if any of them runs.
    supports: ClassVar[bool] = False

    def observe(self, side: PreparedSide, comparison: Comparison, old: Observations | None) -> Observations:
        """Return what the side gives under each name. It may leave out what the comparison does not want.

        `old` is what the old side first gave, or None when this is that first run.
        """
        raise NotImplementedError

    def across_the_edit(
        self, comparison: Comparison, name: str, old: Observations, new: Observations
    ) -> tuple[Observation, Observation]:
        """Return the two observations by which a name is judged, where the sides' sources differ."""
        return old.get(name, GONE), new.get(name, GONE)

    def check_old_side(self, comparison: Comparison, old: Observations) -> None:
        """Raise SetupError if what the old side gave leaves nothing to compare with."""

    def disturbance(self, comparison: Comparison, flaky: Collection[str]) -> str | None:
        """Return a note if running both sides at once caused these failures, which passed their reruns.

        The new side is then observed once more.
        """
        return None

    def bisection(self, side: PreparedSide, address: str) -> list[str]:
        """Return the arguments that make `repro bisect` run the observation with this address."""
        return []

    def completed(self, comparison: Comparison, evaluation: Evaluation, old: Observations) -> Evaluation:
        """Return the evaluation with what the probe adds after the comparison, such as notes."""
        return evaluation

    def compare(self, comparison: Comparison) -> Evaluation:
        (evaluation,) = compare_together([self], comparison)
        return evaluation

    def recheck(self, comparison: Comparison, earlier: Sequence[FindingRecord]) -> Evaluation:
        """Observe only the new side, since the report says that all of these passed on the old one."""
        side = self.prepared(comparison, comparison.new)
        return self.still_failing(comparison, self.observe(side, comparison, None))

    def still_failing(self, comparison: Comparison, new: Observations) -> Evaluation:
        """Return a finding for each wanted observation that failed, and that had passed on the old side."""
        failing = [name for name in new if comparison.wants(name) and new[name].state in ("failed", "gone")]
        rulings = {name: first_ruling(_PASSED, new[name]) for name in failing}
        observed = _Observed(self, comparison, dict.fromkeys(failing, _PASSED), new, rulings)
        return Evaluation(_findings(observed, self.prepared(comparison, comparison.new)))

    def prepared(self, comparison: Comparison, side: Side) -> PreparedSide:
        """Return one of the two sides, as this probe runs on it."""
        if self.in_folder:
            return comparison.prepared_in_folder(side)
        return comparison.prepared(side)


@dataclass(frozen=True)
class _Observed:
    """What one probe saw on both sides, with the ruling on each name that is wanted."""

    probe: ObservingProbe
    comparison: Comparison
    old: Observations
    new: Observations
    rulings: Mapping[str, Ruling] = field(default_factory=dict)

    def pair(self, name: str) -> tuple[Observation, Observation]:
        if self.comparison.edit:
            return self.probe.across_the_edit(self.comparison, name, self.old, self.new)
        return self.old.get(name, GONE), self.new.get(name, GONE)


def compare_together(probes: Sequence[ObservingProbe], comparison: Comparison) -> list[Evaluation]:
    """Return the evaluation of each of these probes, which share a view and run in this order."""
    old_side = probes[0].prepared(comparison, comparison.old)
    for probe in probes:
        probe.check_old_side(comparison, _on_the_old_side(probe, comparison))
    new_side = probes[0].prepared(comparison, comparison.new)
    results = _observe_and_rerun(probes, comparison)
    disturbances = _disturbances(results, comparison)
    if disturbances:
        new_side.discard_workspace()
        results = _observe_and_rerun(probes, comparison)
    evaluations = []
    for result in results:
        notes = [*old_side.notes, *new_side.notes, *disturbances]
        evaluation = Evaluation(_findings(result, new_side), notes=notes, observed=result.new)
        evaluations.append(result.probe.completed(comparison, evaluation, result.old))
    return evaluations


def _on_the_old_side(probe: ObservingProbe, comparison: Comparison) -> Observations:
    side = probe.prepared(comparison, comparison.old)
    whole = replace(comparison, only=None)
    observations: Observations = side.results.get(
        ("observed", id(probe)), lambda: probe.observe(side, whole, None)
    )
    return observations


def _observe_and_rerun(probes: Sequence[ObservingProbe], comparison: Comparison) -> list[_Observed]:
    results = [_observe(probe, comparison) for probe in probes]
    if comparison.only is None:
        return _with_reruns(results, comparison)
    return results


def _observe(probe: ObservingProbe, comparison: Comparison) -> _Observed:
    old = _on_the_old_side(probe, comparison)
    if comparison.new is comparison.old:
        # A bisection starts by trying its good end.
        new = old
    else:
        new = probe.observe(probe.prepared(comparison, comparison.new), comparison, old)
    names = filter(comparison.wants, {**old, **new})
    observed = _Observed(probe, comparison, old, new)
    return replace(observed, rulings={name: first_ruling(*observed.pair(name)) for name in names})


def _with_reruns(results: Sequence[_Observed], comparison: Comparison) -> list[_Observed]:
    """Run each new failure again on both sides, and return the results with the rulings that follow."""
    suspects = [{name for name in result.rulings if needs_a_rerun(*result.pair(name))} for result in results]
    # A probe may need what those before it wrote, so they run again too.
    while suspects and not suspects[-1]:
        suspects.pop()
    if not suspects:
        return list(results)
    # In the team's folder, a failure that the other side has caused must not be confirmed by it.
    threads = 1 if results[0].probe.in_folder else 2
    sides = [comparison.old, comparison.new]
    old_reruns, new_reruns = in_parallel(
        lambda side: _rerun(side, results, suspects, comparison), sides, threads
    )
    confirmed = list(results)
    for index, names in enumerate(suspects):
        result = results[index]
        rulings = dict(result.rulings)
        old_rerun = replace(result, old=old_reruns[index])
        new_rerun = replace(result, new=new_reruns[index])
        for name in names:
            old_again, _ = old_rerun.pair(name)
            _, new_again = new_rerun.pair(name)
            rulings[name] = ruling_after_reruns(*result.pair(name), old_again, new_again)
        confirmed[index] = replace(result, rulings=rulings)
    return confirmed


def _rerun(
    side: Side, results: Sequence[_Observed], suspects: Sequence[set[str]], comparison: Comparison
) -> list[Observations]:
    """Return what the first probes give on a clean view of the side, each asked for its own suspects."""
    clean_side = results[0].probe.prepared(comparison, side).again()
    reruns = []
    for result, names in zip(results, suspects, strict=False):
        reruns.append(result.probe.observe(clean_side, replace(comparison, only=names), result.old))
    clean_side.discard_workspace()
    return reruns


def _disturbances(results: Sequence[_Observed], comparison: Comparison) -> list[str]:
    flaky = {name for result in results for name, ruling in result.rulings.items() if ruling.passed_its_rerun}
    if not flaky:
        return []
    notes = [result.probe.disturbance(comparison, flaky) for result in results]
    return [note for note in notes if note]


def _findings(result: _Observed, new_side: PreparedSide) -> list[Finding]:
    findings = []
    for name, ruling in result.rulings.items():
        if ruling.category is None:
            continue
        before, after = result.pair(name)
        finding = Finding(
            kind=result.probe.kind,
            name=name,
            category=ruling.category,
            before=before.state,
            after=after.state,
        )
        address = after.address or before.address
        if address and ruling.category == "introduced":
            finding = replace(finding, bisection=result.probe.bisection(new_side, address))
        if ruling.category == "introduced":
            finding = replace(finding, rerun=_rerun_of(after, address, new_side))
        findings.append(_explained(finding, before, after, ruling.doubt))
    return findings


def _rerun_of(after: Observation, address: str | None, side: PreparedSide) -> Rerun:
    if address and side.masked(address) != address:
        # A report may not hold a secret.
        address = None
    return Rerun(address=address, needs_old_side=bool(after.error and after.error.sort == "differs"))


def _explained(finding: Finding, before: Observation, after: Observation, doubt: str) -> Finding:
    """Return the finding with the reason, the error and the log of the side that has something to explain."""
    old_explains = before.state == "error" or (
        before.state == "failed" and (before.hides or after.state != "failed")
    )
    if old_explains:
        explaining = before
        reason = f"on the old side: {before.reason}"
    else:
        explaining = after
        reason = after.reason
    error = explaining.error or NO_ERROR
    if doubt:
        reason = f"{doubt} ({reason})"
        if not error.says_why:
            error = replace(error, text=reason, says_why=True)
    locations = explaining.locations or before.locations
    return replace(
        finding, reason=reason, error=error, log=explaining.log, old_log=before.log, locations=locations
    )
