"""Any command of the team's."""

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from harness.backends.user_tools import is_python_program
from harness.formats.gate import WITHOUT_PYTHON, FindingKind
from harness.probes.interface import Observations
from harness.probes.missing import missing, withheld_by_the_gate
from harness.probes.prepared_side import PreparedSide
from harness.probes.rules import Observation

_UP_TO_DATE = re.compile(r"nothing to be done|up.to.date|no work to do", re.IGNORECASE)


@dataclass(frozen=True)
class Checks:
    commands: Sequence[str]
    kind: FindingKind = "check"

    def observe(
        self, bench: PreparedSide, old: Observations | None, only: Collection[str] | None
    ) -> Observations:
        """A rerun is of them all, since one may need what an earlier one wrote."""
        seen, writers = {}, list[str]()
        for command in self.commands:
            one, wrote = _run(bench, command)
            # To bisect it, those whose files it may need go first.
            whole = "; ".join([*(f"bash -c {shlex.quote(earlier)}" for earlier in writers), command])
            seen[bench.masked(command)] = replace(one, address=whole)
            writers += [command] * wrote
        return seen


def _run(bench: PreparedSide, command: str) -> tuple[Observation, bool]:
    """With whether it wrote to the team's folder."""
    before = workspace.view.stamps() if (workspace := bench.used_workspace()) else {}
    if workspace:
        workspace.started_python()
    done = bench.execute(bench.job_in_folder("shell", command), f"check {command}")
    if done.error:
        return done.failure(), False
    workspace = bench.workspace()
    written = [path for path, stamp in workspace.view.stamps().items() if before.get(path) != stamp]
    if done.ending.code or done.ending.limit:
        failed = done.failure()
        withheld = withheld_by_the_gate(failed.reason, bench.session.network)
        remedy = "raise --timeout" if done.ending.limit == "time" else "fix it, or --accept it"
        doubt = withheld or missing(failed.reason, (), bench.session.network)
        doubt = doubt or f"it fails on both sides, so it compared nothing; {remedy}"
        return replace(failed, doubt=doubt, withheld=bool(withheld)), bool(written)

    started, doubt = workspace.started_python(), ""
    if any(path.name == "pyvenv.cfg" or {".tox", ".nox"} & {*path.parts} for path in written):
        doubt = "it uses an environment of its own, not the side's; name the command that it runs there"
    elif not started and _UP_TO_DATE.search(done.last_error or ""):
        doubt = "it found nothing to do; have it start afresh, as make -B does"
    elif not started and (foreign := list(filter(is_python_program, re.findall(r"[\w./-]+", command)))):
        doubt = f"{foreign[0]} runs on another Python than the side's; add it with --with"
    return Observation("passed", "exited 0" if started else WITHOUT_PYTHON, done.log, doubt=doubt), bool(
        written
    )
