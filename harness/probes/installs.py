"""Whether the team's own projects still install."""

import os
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import SetupError
from harness.formats.gate import FindingKind
from harness.probes.interface import Observations
from harness.probes.prepared_side import PreparedSide
from harness.probes.rules import Observation


@dataclass(frozen=True)
class Installs:
    """`projects` are those of both sides, each to whether the dependency file itself asks for it."""

    projects: Mapping[Path, bool]
    kind: FindingKind = "check"

    def observe(
        self, bench: PreparedSide, old: Observations | None, only: Collection[str] | None
    ) -> Observations:
        try:
            workspace = bench.workspace()
        except SetupError:
            # The tests and checks tell of it.
            return dict(old or {})
        seen = {}
        for project, asked_for in self.projects.items():
            cause = bench.masked(workspace.failures.get(project, ""))
            seen[f"pip install -e {shlex.quote(os.path.relpath(project))}"] = Observation(
                "failed" if cause else "passed",
                cause,
                workspace.log,
                counts=False,
                doubt=""
                if asked_for or not cause
                else "your dependency file does not install it; --accept this if you never do",
                withheld=not asked_for,
            )
        return seen
