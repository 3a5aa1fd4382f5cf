"""Running a suite on both sides at once, where neither is likely to notice the other."""

from harness.comparison.observation import Observations
from harness.comparison.prepared_side import PreparedSide
from harness.formats.gate import WHOLE
from harness.probes.tests.running import SuiteCommand, SuiteRun
from harness.system.threads import in_parallel

DISTURBED = (
    "Your tests fail when both sides run at once, so they were run one after the other. "
    "--jobs 1 saves the attempt."
)


def can_run_together(side: PreparedSide) -> bool:
    """Return whether there is room for both sides, and isolation gives each its own ports."""
    # A service's tests first have to find the folder that they run from.
    service = side.layout.service
    knows_its_folder = service is None or service.samefile(side.layout.here)
    return side.session.may_run_both_sides_at_once() and knows_its_folder


def run_together(command: SuiteCommand, old: PreparedSide, new: PreparedSide) -> list[SuiteRun]:
    """Return what the old side and the new side give when they run at once."""
    return in_parallel(lambda side: command.run(side, side.layout.here, alone=False), [old, new], 2)


def failures(observations: Observations) -> set[str]:
    """Return the names of the tests that failed, or could not be run."""
    return {name for name, observation in observations.items() if observation.state in ("failed", "error")}


def may_have_suffered(new: Observations, old: Observations) -> bool:
    """Return whether the new side has a failure that the other may have caused, and no rerun would clear.

    A plain new failure is run again alone in any case, before it counts.
    """
    for name in failures(new):
        if name == WHOLE:
            return True
        if not new[name].hides and (new[name].doubt or name not in old):
            return True
    return any(new[name].failure != old[name].failure for name in failures(new) & failures(old))
