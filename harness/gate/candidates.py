"""The one way to try a candidate for the new side: for blame, workarounds, an upgrade and a bisection."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation
from harness.comparison.workbench import Workbench
from harness.core.errors import SetupError
from harness.formats.kinds import Kinds
from harness.gate.evaluate import evaluate, in_the_folder, pytest_of
from harness.probes.interface import Probe
from harness.probes.known_bugs.probe import with_tried_workarounds
from harness.sides.side import Side


@dataclass(frozen=True)
class Gate:
    """An old side, and the probes by which any new side is compared with it."""

    workbench: Workbench
    old: Side
    probes: Sequence[Probe]
    kinds: Kinds

    def beside(self, new: Side) -> Comparison:
        """Return the comparison of the old side with this new one."""
        return Comparison(self.workbench, self.old, new)


@dataclass(frozen=True)
class Wanted:
    """The findings that a search asks about: the name of their kind, and their own names."""

    kind: str
    names: Collection[str]
    # Known bugs run in environments of their own, so a search for them alone need not build the side itself.
    needs_the_side_built: bool = True


@dataclass(frozen=True)
class CandidateResult:
    """How a candidate fared. With a `failure`, it was not compared."""

    evaluation: Evaluation = field(default_factory=Evaluation)
    failure: SetupError | None = None
    # Whether that failure is the candidate's own: it could not be built.
    is_unbuilt: bool = False

    def passing(self, names: Collection[str]) -> set[str]:
        """Return those of these findings that no longer break, or none at all if anything else broke."""
        failing = {finding.name for finding in self.evaluation.findings_in("introduced", "unknown")}
        if self.failure or self.evaluation.problems or not failing.issubset(names):
            return set()
        return set(names) - failing


def try_candidate(
    gate: Gate, candidate: Side, wanted: Wanted | None = None, *, with_workarounds: bool = False
) -> CandidateResult:
    """Build a candidate, compare it with the old side, and remove its view of the team's folder.

    Without `wanted`, this is a whole gate. With it, only the probes of those findings run, and nothing twice.
    """
    comparison = gate.beside(candidate)
    probes = gate.probes
    if wanted:
        comparison = replace(comparison, only=wanted.names, pytest=pytest_of(gate.probes))
        probes = _probes_for(wanted.kind, probes)
    try:
        if wanted is None or wanted.needs_the_side_built:
            comparison.prepared(candidate)
    except SetupError as failure:
        return CandidateResult(failure=failure, is_unbuilt=True)
    try:
        evaluation = evaluate(comparison, probes)
        if with_workarounds:
            evaluation = with_tried_workarounds(evaluation, comparison)
        return CandidateResult(evaluation)
    except SetupError as failure:
        return CandidateResult(failure=failure)
    finally:
        gate.workbench.discard_workspaces(candidate)


def _probes_for(kind: str, probes: Sequence[Probe]) -> list[Probe]:
    """Return the probes of this kind, and those that run before them in the team's folder.

    A check may need what the tests wrote, and tests need the team's project.
    """
    needed: list[Probe] = list(in_the_folder(probes))
    while needed and needed[-1].kind.name != kind:
        needed.pop()
    return [probe for probe in probes if probe.kind.name == kind or probe in needed]
