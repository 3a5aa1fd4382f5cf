"""Makes sure that no test fails only because the team's functions were watched."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from harness.comparison.observation import Observation, Observations
from harness.comparison.prepared_side import PreparedSide
from harness.formats.gate import WHOLE
from harness.probes.tests.ids import paired_with_the_old, without_parameters
from harness.probes.tests.running import SuiteCommand, SuiteRun
from harness.probes.tests.together import failures


def without_faults_of_watching(
    run: SuiteRun, command: SuiteCommand, side: PreparedSide, start: Path, known: Observations
) -> SuiteRun:
    """Return a watched run, with the outcomes of a plain one if a test fails only when it is watched.

    The failures in `known` are the tests' own.
    """
    suspects = {
        name for name in failures(run.observations) if _is_suspect(run.observations[name], known.get(name))
    }
    if not command.watching or not suspects:
        return run
    plain = replace(command, watching=None)
    mended = suspects - _failing_again(suspects, run, plain, side, start)
    # A test that is merely flaky is left to the reruns that every new failure gets.
    if not mended or not _failing_again(mended, run, command, side, start):
        return run
    side.discard_workspace()
    values = {name: values for name, values in run.values.items() if run.has_passed(name)}
    return replace(plain.run(side, start), values=values, unwatched=sorted(mended))


def _is_suspect(observation: Observation, known: Observation | None) -> bool:
    """Return whether watching may have caused a failure. It takes no name from a library."""
    if observation.state == "error" or observation.doubt:
        return False
    if known and known.state == "failed" and known.failure == observation.failure:
        return False
    error = observation.error
    return error is None or "_repro" in error.printed or not (error.missing or error.is_about_a_name)


def _failing_again(
    names: Collection[str], run: SuiteRun, command: SuiteCommand, side: PreparedSide, start: Path
) -> set[str]:
    """Run these tests of a run again, in a clean view, and return those that do not pass."""
    if WHOLE not in names:
        command = replace(command, selection={without_parameters(run.ids[name]) for name in names})
    clean_side = side.again()
    again = command.run(clean_side, start).observations
    clean_side.discard_workspace()
    # A file that is collected, like a run that ends well, may leave no observation of its own.
    failing = {name for name in names if "::" not in name} & failures(again)
    paired = paired_with_the_old(again, run.observations)
    return failing | {name for name in names if "::" in name and paired[name].state in ("failed", "gone")}
