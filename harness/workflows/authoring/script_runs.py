"""Runs a user's script in one environment, and reads what it printed."""

import io
import tempfile
from typing import NamedTuple

from harness.backends.base import Environment, Job
from harness.core.activity import Activity
from harness.core.evidence import Ending
from harness.execution.jobs import JobRunner
from harness.system.capacity import Capacity, Claim
from harness.system.machine import usable_cpus, usable_memory
from harness.system.output import examine_output, printed_lines

# The failure is at the end of the output, and this much of that is read.
OUTPUT_BYTES = 2**20


class ScriptOutcome(NamedTuple):
    """One run of a script: how it ended, and the end of its output."""

    script: bytes
    ending: Ending
    output: bytes

    @property
    def succeeded(self) -> bool:
        return not self.ending.code and not self.ending.limit

    def lines(self) -> list[str]:
        """Return the printed lines, without the script's own source that tracebacks quote."""
        return list(printed_lines(io.BytesIO(self.output), self.script))

    def find(self, pattern: str) -> str | None:
        """Return the part of the output that shows this signature, or None."""
        return examine_output(io.BytesIO(self.output), [pattern], self.script).match


def run_script(environment: Environment, job: Job, activity: Activity, subject: str) -> ScriptOutcome:
    """Run the job alone. `subject` names it in the progress display."""
    capacity = Capacity(usable_cpus(), usable_memory(), 1)
    with tempfile.TemporaryFile() as log:
        result = JobRunner(capacity, activity).run(environment, job, Claim(), log, subject)
        last_bytes = result.printed[-OUTPUT_BYTES:]
        log.seek(last_bytes.start)
        return ScriptOutcome(job.script, result.ending, log.read(len(last_bytes)))
