"""Comparing an old side with a new one, by some probes."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from harness.comparison.additions import NoPytest
from harness.comparison.comparison import Comparison
from harness.comparison.evaluation import Evaluation, Exercised, merged
from harness.comparison.prepared_side import PreparedSide
from harness.core.errors import SetupError
from harness.core.model import Need
from harness.probes.interface import Probe
from harness.probes.observing import ObservingProbe, compare_together
from harness.sides.side import Side
from harness.system.threads import in_parallel


def evaluate(
    comparison: Comparison,
    probes: Sequence[Probe],
    on_result: Callable[[Evaluation], None] = lambda _: None,
) -> Evaluation:
    """Return all that these probes find, in their order. Raises SetupError if the sides cannot be compared.

    `on_result` is told each probe's part as soon as that is confirmed, so a gate that stops still has it.
    """
    comparison = replace(comparison, pytest=comparison.pytest or pytest_of(probes))
    in_folder = in_the_folder(probes)
    outside_folder = [probe for probe in probes if probe not in in_folder]
    results: dict[int, Evaluation] = {}

    def keep(probe: Probe, result: Evaluation) -> None:
        results[id(probe)] = result
        on_result(result)

    def so_far() -> Evaluation:
        return merged(results[id(probe)] for probe in probes if id(probe) in results)

    _head_start(
        comparison, outside_folder, comparison.prepared, "installing both sides, and reading your code"
    )
    # What only reads the team's code is quick, and may show that nothing can be compared at all.
    independent = [probe for probe in outside_folder if not probe.follows_up]
    for probe in [probe for probe in independent if not probe.kind.runs_code]:
        keep(probe, _compare(comparison, probe))
    folder_results = _compare_in_the_folder(comparison, in_folder)
    for in_folder_probe, result in zip(in_folder, folder_results, strict=False):
        keep(in_folder_probe, result)
    for probe in [probe for probe in independent if probe.kind.runs_code]:
        keep(probe, _compare(comparison, probe))

    for probe in [probe for probe in outside_folder if probe.follows_up]:
        keep(probe, _compare(replace(comparison, evidence=so_far()), probe))
    return so_far()


def pytest_of(probes: Sequence[Probe]) -> Need | None:
    """Return the pytest that these probes run, if any."""
    return next(filter(None, (probe.pytest() for probe in probes)), None)


def in_the_folder(probes: Sequence[Probe]) -> list[ObservingProbe]:
    """Return the probes that share one view of the team's folder, in the order in which they run."""
    sharing = [probe for probe in probes if isinstance(probe, ObservingProbe) and probe.in_folder]
    return sorted(sharing, key=lambda probe: (not probe.supports, probe.kind.cost))


def _compare(comparison: Comparison, probe: Probe) -> Evaluation:
    if not probe.subject:
        return probe.compare(comparison)
    with comparison.session.activity.step(f"comparing {probe.subject}"):
        return probe.compare(comparison)


def _compare_in_the_folder(comparison: Comparison, probes: Sequence[ObservingProbe]) -> list[Evaluation]:
    """Return what each of these probes finds, the first with the lines that all of them ran."""
    # A search may ask for the finding of a probe that otherwise only supports the others.
    if not probes or (comparison.only is None and all(probe.supports for probe in probes)):
        return []

    def set_up(side: Side) -> PreparedSide:
        prepared = comparison.prepared_in_folder(side)
        prepared.workspace()
        return prepared

    subjects = " and ".join(probe.subject for probe in probes if probe.subject) or "your folder"
    with comparison.session.activity.step(f"comparing {subjects}"):
        _head_start(comparison, probes, set_up, "setting up your folder")
        try:
            first, *rest = compare_together(probes, comparison)
        except NoPytest as absence:
            return [Evaluation(problems=[str(absence)])]
    if workspace := comparison.workbench.shared_workspace(comparison.new):
        first = replace(first, exercised=first.exercised | Exercised(lines=frozenset(workspace.lines_run())))
    return [first, *rest]


def _head_start(
    comparison: Comparison, probes: Sequence[Probe], prepare: Callable[[Side], PreparedSide], step: str
) -> None:
    """Prepare both sides and run the probes' head starts in parallel, once for each old side.

    What fails here fails again in its turn, where the old side's failure comes first.
    """

    def is_ready(side: Side) -> bool:
        with contextlib.suppress(SetupError):
            prepare(side)
            return True
        return False

    def start() -> None:
        if comparison.only is not None or not probes:
            return
        with comparison.session.activity.step(step):
            threads = comparison.session.backend.capacity.jobs
            if all(in_parallel(is_ready, [comparison.old, comparison.new], threads)):
                in_parallel(lambda probe: probe.head_start(comparison), probes, len(probes))

    comparison.workbench.once((step, comparison.old.key), start)
