"""Any command of the team's."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from harness.gate.bench import Bench
from harness.gate.comparing import Observations
from harness.gate.lacks import missing, withheld_by_the_gate
from harness.gate.outcome import Kind
from harness.gate.rules import WITHOUT_PYTHON, Observation


@dataclass(frozen=True)
class Checks:
    commands: Sequence[str]
    kind: Kind = "check"

    def observe(self, bench: Bench, old: Observations | None, only: Collection[str] | None) -> Observations:
        """A rerun is of them all, since one may need what an earlier one wrote."""
        return {bench.masked(command): _run(bench, command) for command in self.commands}


def _run(bench: Bench, command: str) -> Observation:
    if workspace := bench.used_workspace():
        workspace.started_python()
    done = bench.execute(bench.job_in_folder("shell", command), f"check {command}")
    if not (done.error or done.ending.code or done.ending.limit):
        reason = "exited 0" if bench.workspace().started_python() else WITHOUT_PYTHON
        return Observation(
            "passed", reason, done.log, address=command if bench.masked(command) == command else None
        )
    failed = done.failure()
    withheld = withheld_by_the_gate(failed.reason, bench.workshop.network)
    remedy = "raise --timeout" if done.ending.limit == "time" else "mend it, or --accept it"
    doubt = (
        withheld or missing(failed.reason, ()) or f"it fails on both sides, so it compared nothing; {remedy}"
    )
    return replace(failed, doubt=doubt, withheld=bool(withheld))
