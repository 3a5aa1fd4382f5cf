"""Whether the team's own projects still install."""

import os
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness.comparison.baseline import Baseline
from harness.comparison.layout import is_installed
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.rules import Observation
from harness.core.errors import SetupError, shown
from harness.probes.interface import Evaluation, Observations, Probe


@dataclass
class Installs(Probe):
    """`projects` are those of both sides, each to whether the dependency file itself asks for it."""

    projects: Mapping[Path, bool]
    kind = "check"
    in_folder = True
    supports = True

    @classmethod
    def for_gate(cls, baseline: Baseline) -> Self:
        pair, layout = baseline.pair, baseline.session.workspaces.layout
        old, new = (layout.projects(side.declared) for side in (pair.old, pair.new))
        named = {one.resolve() for one in pair.new.declared.listing.projects}
        return cls({one: one in named for one in old if one in new and is_installed(one)})

    def check_baseline(self, baseline: Baseline, old: PreparedSide, found: Evaluation) -> None:
        workspace = old.used_workspace()
        for project, cause in workspace.failures.items() if workspace else ():
            start = f"The project in {shown(project)} could not be installed, and is only importable"
            found.notes.append(f"{start}: {old.masked(cause)}")

    def observe(
        self, side: PreparedSide, old: Observations | None, only: Collection[str] | None
    ) -> Observations:
        try:
            workspace = side.workspace()
        except SetupError:
            # The tests and checks tell of it.
            return dict(old or {})
        seen = {}
        for project, asked_for in self.projects.items():
            cause = side.masked(workspace.failures.get(project, ""))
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
