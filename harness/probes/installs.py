"""The probe of whether the team's own projects still install."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from harness.comparison.comparison import Comparison
from harness.comparison.error import printed_error
from harness.comparison.evaluation import Evaluation
from harness.comparison.layout import is_installed, is_project
from harness.comparison.observation import Observation, Observations
from harness.comparison.prepared_side import PreparedSide
from harness.core.errors import SetupError, shown
from harness.probes.observing import ObservingProbe
from harness.probes.shared_kinds import CHECK

_NOT_ASKED_FOR = "your dependency file does not install it; --accept this if you never do"


@dataclass(frozen=True)
class Installs(ObservingProbe):
    """Reports whether each of the team's projects installed when a side's view was set up."""

    # The projects of both sides or of the edit, each with whether the dependency file asks for it.
    projects: Mapping[Path, bool]
    kind = CHECK
    in_folder = True
    supports = True

    @classmethod
    def for_gate(cls, comparison: Comparison) -> Self:
        layout = comparison.workbench.layout(comparison.new)
        old_projects = comparison.workbench.layout(comparison.old).projects(comparison.old.declared)
        new_projects = layout.projects(comparison.new.declared)
        asked_for = {project.resolve() for project in comparison.new.declared.listing.projects}
        shared = [project for project in old_projects if project in new_projects]
        old_tree = comparison.old.source
        added = [project for project in new_projects if not is_project(project, old_tree)]
        installed = [project for project in (*shared, *added) if is_installed(project, layout.tree)]
        return cls({project: project in asked_for for project in installed})

    def observe(self, side: PreparedSide, comparison: Comparison, old: Observations | None) -> Observations:
        try:
            workspace = side.workspace()
        except SetupError:
            # Whatever runs in the view next fails with the same cause, and reports it.
            return dict(old or {})
        observations = {}
        for project, is_asked_for in self.projects.items():
            observation = Observation("passed", log=workspace.log, counts=False, withheld=not is_asked_for)
            if cause := side.masked(workspace.failures.get(project, "")):
                doubt = "" if is_asked_for else _NOT_ASKED_FOR
                error = printed_error(cause)
                observation = replace(observation, state="failed", reason=cause, error=error, doubt=doubt)
            observations[f"pip install -e {shlex.quote(side.layout.relative(project))}"] = observation
        return observations

    def completed(self, comparison: Comparison, evaluation: Evaluation, old: Observations) -> Evaluation:
        old_side = self.prepared(comparison, comparison.old)
        notes = list(evaluation.notes)
        if workspace := old_side.used_workspace():
            for project, cause in workspace.failures.items():
                start = f"The project in {shown(project)} could not be installed, and is only importable"
                notes.append(f"{start}: {old_side.masked(cause)}")
        return replace(evaluation, notes=notes)
