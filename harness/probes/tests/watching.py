"""How the team's functions are watched while its tests run."""

import json
import os
import secrets
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.backends.base import Job
from harness.comparison.comparison import Comparison
from harness.comparison.going_on.stepping import Stepping
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.settings import Tolerances
from harness.guest.pytest_recorder import WATCH_VARIABLE
from harness.guest.watch.events import ORDER_FILE
from harness.guest.watch.gauges import STEP_SECONDS
from harness.guest.watch_start import watcher_inputs

# A run that confirms a difference may spend this much on assigned values.
THOROUGH_SECONDS = 30
# In the run with this shift, libraries find the clock slow.
SLOW_CLOCK_SHIFT = 2
# A steady clock starts this much later for each shift, so that a time is seen to be no result.
SECONDS_PER_SHIFT = 61.7


@dataclass(frozen=True)
class Watching:
    """One way to watch a run of the suite. Two runs that are compared are watched in the same way."""

    # The folder that keeps the numbers of large values.
    store: Path
    # The random numbers that the team has not seeded follow from this.
    salt: str = field(default_factory=secrets.token_hex)
    epoch: float = field(default_factory=time.time)
    # It is 0 in the suite's own run. Each run that confirms a difference has other seeds, and records more.
    shift: int = 0
    # Whether the team's code gets the same readings of the clock and of memory on both sides.
    has_steady_gauges: bool = False
    # Whether the statements inside functions are watched too, in a run that confirms a difference.
    watches_assignments: bool = True
    # A run with a steady clock may wait for it in vain, and so gets less time than --timeout.
    time_limit: float | None = None
    # With this, the tests and the code under test can go on after a failure, and no values are compared.
    stepping: Stepping | None = None

    def applied_to(self, job: Job, side: PreparedSide, start: Path) -> Job:
        """Return the job of a pytest that starts in the folder `start`, with the watcher in it."""
        settings = side.session.settings.of(Tolerances)
        roots = list(map(side.layout.relative, side.layout.roots))
        order = {**self.for_the_recorder(), "roots": roots, "rtol": settings.rtol, "atol": settings.atol}
        inputs = {**job.inputs, **watcher_inputs(), ORDER_FILE: json.dumps(order).encode()}
        if self.stepping:
            inputs |= self.stepping.inputs()
        variables = {
            "PYTHONHASHSEED": str(self.shift + 1),
            **job.variables,
            WATCH_VARIABLE: os.path.relpath(side.layout.here, start),
        }
        timeout = min(job.timeout, self.time_limit or job.timeout)
        return replace(job, inputs=inputs, variables=variables, timeout=timeout)

    def for_the_recorder(self) -> dict[str, object]:
        """Return its part of the recorder's order."""
        gauges = None
        if self.has_steady_gauges:
            gauges = {
                "epoch": self.epoch + SECONDS_PER_SHIFT * self.shift,
                "slow": self.shift == SLOW_CLOCK_SHIFT,
                # An edit may read the clock more often. A duration that varies by run is still no result.
                "step": STEP_SECONDS / 10 ** (self.shift % 3),
            }
        return {
            "salt": self.salt,
            "shift": self.shift,
            "steady": gauges,
            "inside_functions": self.watches_assignments,
            "more_seconds": THOROUGH_SECONDS,
            "wanted": {},
            "stepping": self.stepping and self.stepping.for_the_recorder(),
        }


def watching_of(comparison: Comparison) -> Watching:
    """Return how the suite's own run is watched, which is the same on every side of a gate."""

    def make() -> Watching:
        store = comparison.session.scratch / "results-of-tests"
        store.mkdir()
        return Watching(store)

    return comparison.workbench.once(Watching, make)
