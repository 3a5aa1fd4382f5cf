"""Reading the team's code and making the probes, once for any number of new sides."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.analysis.exposure.team_code import names_in_rules
from harness.analysis.source.reading import Source, read_source
from harness.comparison.additions import Additions
from harness.comparison.code import ReadingScope, SideCode
from harness.comparison.comparison import Comparison
from harness.comparison.layout import Layout, layout_of
from harness.comparison.other_services import without_other_services
from harness.comparison.session import Session
from harness.comparison.settings import Settings
from harness.comparison.side_parsers import parsed_by_the_sides, pythons_of
from harness.comparison.workbench import Workbench
from harness.core.activity import Activity
from harness.core.errors import format_paths
from harness.execution.job_cache import JobCache
from harness.gate.candidates import Gate
from harness.probes.registry import KINDS, PROBES
from harness.project.fields import needs
from harness.project.loading import CATALOG, Project
from harness.sides.pair import Pair
from harness.workflows.session import open_session


@contextmanager
def open_gate(
    settings: Settings,
    project: Project,
    pair: Pair,
    folder: Path,
    activity: Activity,
    jobs: int | None,
    *,
    reuses_cases: bool = False,
) -> Iterator[Gate]:
    """Yield the gate for the pair's old side, with the probes that the settings ask for."""
    declared = [pair.old.declared, pair.new.declared]
    layout = layout_of(settings, declared, pair.new.source)
    origins = sorted({*pair.old.resolution.origins(), *pair.new.resolution.origins()})
    kept = JobCache([settings.backend, origins], settings.secrets(), fresh=settings.fresh)
    with open_session(settings, project, pair.resolver, layout, folder, activity, jobs) as plain_session:
        session = replace(plain_session, kept=kept, cases=project.cases, reuses_cases=reuses_cases)
        additions = Additions(pair, needs(settings.with_, project.facts))
        workbench = Workbench(session, declared, partial(_read_code, session, project, pair), additions)
        comparison = Comparison(workbench, pair.old, pair.new)
        comparison.code.start_reading_uses()
        probes = [probe for probe_class in PROBES if (probe := probe_class.for_gate(comparison))]
        if any(probe.pytest() for probe in probes):
            workbench = replace(workbench, additions=replace(additions, runs_pytest=True))
        yield Gate(workbench, pair.old, probes, KINDS)


def _read_code(session: Session, project: Project, pair: Pair, layout: Layout) -> SideCode:
    is_named = bool(session.settings.source)
    projects = layout.projects(pair.new.declared)
    source = Source()
    notes = []
    # The harness's own checkout is no team's source.
    if is_named or layout.source != CATALOG:
        source = read_source(layout.source, {project.matrix.parent / "repros"}, layout.tree)
    if not is_named:
        source, other_services = without_other_services(source, layout, projects)
        if other_services:
            notes.append(
                f"Not read, as they have dependency files of their own: {format_paths(other_services)}"
            )
    source = parsed_by_the_sides(
        source, session, layout, pair.old.resolution, pythons_of(pair, session.settings)
    )
    reading = ReadingScope(
        pair.old.versions, names_in_rules(project.cases), pair.old.python != pair.new.python
    )
    return SideCode(source, layout.importable(projects), reading, session.facts.api, notes)
