"""Reading the team's code and making the probes, once for any number of new sides."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.analysis.source.reading import Source, read_source
from harness.comparison.baseline import Baseline
from harness.comparison.layout import without_other_services
from harness.comparison.prepared_side import Session
from harness.comparison.settings import Settings
from harness.comparison.side_parsers import parsed_by_the_sides, pythons_of
from harness.core.errors import listed
from harness.core.model import label
from harness.execution.job_cache import KeptJobs
from harness.formats.results import CellResult
from harness.probes.interface import Probe
from harness.probes.registry import PROBES
from harness.project.loading import CATALOG, Project
from harness.reporters.progress import Progress
from harness.sides.pair import Pair
from harness.workflows.session import open_session


@dataclass(frozen=True)
class Opened:
    """`notes` say what of the team's code was not read."""

    baseline: Baseline
    probes: Sequence[Probe]
    notes: Sequence[str]


@contextmanager
def open_baseline(
    settings: Settings,
    project: Project,
    pair: Pair,
    folder: Path,
    progress: Progress,
    jobs: int | None,
    reuse: bool = False,
) -> Iterator[Opened]:
    def tell(cell: CellResult) -> None:
        if cell.outcome != "skipped":
            progress.tell(f"{label(cell.key)}: {cell.outcome}{' (reused)' * cell.reused}")

    declared = [pair.old.declared, pair.new.declared]
    origins = sorted({*pair.old.resolution.origins(), *pair.new.resolution.origins()})
    kept = KeptJobs([settings.backend, origins], settings.secrets(), settings.fresh)
    with open_session(settings, project, pair.resolver, declared, folder, progress, jobs, kept) as session:
        source, notes = _source(session, project, pair)
        baseline = Baseline(session, pair, source, project.cases, {}, reuse, tell)
        probes = [probe.for_gate(baseline) for probe in PROBES]
        baseline.pytest = next(filter(None, (probe.pytest() for probe in probes)), None)
        yield Opened(baseline, probes, notes)


def _source(session: Session, project: Project, pair: Pair) -> tuple[Source, list[str]]:
    """The harness's own checkout is no team's source."""
    workspaces, named = session.workspaces, session.settings.source
    layout = workspaces.layout
    if not named and layout.source == CATALOG:
        return Source(), []
    source = read_source(layout.source, {project.matrix.parent / "repros"})
    projects = layout.projects(pair.new.declared)
    source, others = without_other_services(source, None if named else layout.service, projects)
    source = parsed_by_the_sides(source, session, pair.old.resolution, pythons_of(pair, session.settings))
    notes = [f"Not read, as they have dependency files of their own: {listed(others)}"] if others else []
    return source, notes
