"""One search, from its options to its record."""

import contextlib
import datetime
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from harness.backends.choose import open_installer
from harness.backends.host import scratch_folder
from harness.core.activity import Activity
from harness.core.conditions import PYTHON
from harness.core.dates import now
from harness.core.errors import UsageError, suggestion
from harness.core.model import Runner
from harness.formats.bisect import BISECT_NAME, BisectReport, Trial
from harness.formats.results import LOGS
from harness.formats.stored import read_stored
from harness.probes.prepared_side import PreparedSide, Session
from harness.probes.settings import Settings
from harness.probes.source.layout import layout_of
from harness.probes.workspace import Workspaces
from harness.project.fields import needs
from harness.project.loading import Project
from harness.resolve.index import Index
from harness.resolve.pinning import Ask, Pinner, Solution
from harness.resolve.resolver import Resolver
from harness.sides.additions import with_setuptools
from harness.sides.pair import Pair, resolve_pair
from harness.sides.releases import Releases
from harness.workflows.bisect.conclusion import concluded
from harness.workflows.bisect.forms import Forms
from harness.workflows.bisect.starting import Named, equipped, overnight, stack_ask, subject_of
from harness.workflows.bisect.subjects import Script, Subject
from harness.workflows.bisect.trials import Inconclusive, Trials, save


@dataclass(frozen=True)
class Ends:
    """One form's fields are given: a package's, the dates, the locks, or a report."""

    package: str | None = None
    releases: tuple[Version, Version] | None = None
    days: tuple[datetime.date, datetime.date] | None = None
    locks: tuple[str, str] | None = None
    report: Path | None = None
    stack: str | None = None


def search(
    named: Named,
    ends: Ends,
    settings: Settings,
    project: Project,
    folder: Path,
    activity: Activity,
    tell: Callable[[str], None],
) -> BisectReport:
    subject, runner = subject_of(named, settings, project), project.runner(settings.runner)
    record = BisectReport(format=1, subject=subject.name, started=now())
    earlier = _interrupted(folder)
    save(folder, record, earlier)

    pair = _their_sides(ends, settings, project, runner, activity)
    resolver = pair.resolver if pair else Resolver(project, activity)
    pinner, extra = Pinner(resolver, runner), needs(settings.with_, project.facts)
    other: Solution | None = None
    with activity.doing("resolving", "what the search starts from"):
        if ends.report:
            subject, base, other = overnight(ends.report, subject, ends.stack, project, pinner)
        elif pair:
            solutions = [
                side.solution if isinstance(subject, Script) else with_setuptools(pair, side.solution)
                for side in (pair.old, pair.new)
            ]
            base = equipped(subject, solutions[0], extra, pinner, pair.new.solution)
            other = equipped(subject, solutions[1], extra, pinner, base) if ends.locks else None
            ask = _as_declared(pair, subject, settings, project)
        else:
            ask, cell = stack_ask(subject, ends.stack, settings, project, resolver, pinner)
            # From the lock, where there is one.
            locked = resolver.pins_of(cell) if cell and ends.package else {}
            base = pinner.solve(replace(ask, held={**ask.held, **project.facts.by_family(locked)}))

    backend = open_installer(settings.backend, project, resolver, activity, None)
    layout = layout_of(settings, [pair.old.declared, pair.new.declared] if pair else [])
    with scratch_folder() as scratch:
        session = Session(
            backend,
            project.facts,
            runner,
            activity,
            folder,
            Path(scratch),
            settings.timeout,
            settings.network,
            Workspaces(backend, layout, folder, Path(scratch)),
            settings.secrets(),
        )
        projects = layout.projects(pair.old.declared if pair else None)
        trials = Trials(
            subject,
            PreparedSide(session, "", "", base, *settings.variables(new_side=False), projects),
            record,
            earlier,
            tell,
        )
        first = [*(need.name for need in subject.needs(base.ask.python.minor)), *project.facts.frameworks]
        indexes = resolver.uv_for(base.ask.indexes).settings
        index = Index(indexes.joined(other.ask.indexes) if other and other.ask.indexes else indexes)
        forms, doubt = Forms(trials, pinner, Releases(index, project.facts), activity, first), None
        try:
            if other:
                forms.by_pins(base, other)
            elif ends.days:
                forms.by_date(ask, *ends.days)
            elif ends.package and ends.releases:
                name = project.facts.family(ends.package).name
                if (
                    isinstance(subject, Script)
                    and base.versions
                    and name not in (PYTHON, *base.versions)
                    and not named.signature
                ):
                    raise UsageError(
                        f"--package {name} is not in its environment. {suggestion(name, base.versions)}"
                    )
                forms.by_package(base, name, *ends.releases)
        except Inconclusive as cause:
            doubt = str(cause)
        finally:
            backend.discard_built(keep_shared=False)
    finished = concluded(trials.record, doubt)
    save(folder, finished, [])
    return finished


def _their_sides(
    ends: Ends, settings: Settings, project: Project, runner: Runner, activity: Activity
) -> Pair | None:
    old, new = ends.locks or (settings.from_, None)
    return (
        resolve_pair(settings.question(project.facts, old, new), project, runner, activity) if old else None
    )


def _as_declared(pair: Pair, subject: Subject, settings: Settings, project: Project) -> Ask:
    ask = pair.old.solution.ask
    more = [*subject.needs(pair.old.python), *needs(settings.with_, project.facts)]
    merged = {need.name: need for need in ask.needs}
    for need in more:
        merged[need.name] = replace(
            need, extras=tuple(sorted({*need.extras, *merged.get(need.name, need).extras}))
        )
    return replace(ask, needs=tuple(merged.values()), constraints=subject.constraints)


def _interrupted(folder: Path) -> list[Trial]:
    """The probes to resume from. A search that ended is not resumed, and its logs go."""
    with contextlib.suppress(UsageError):
        last = read_stored(folder / BISECT_NAME, BisectReport, "")
        if not last.finished:
            return last.probes
        for log in (folder / LOGS).glob("*.log"):
            if re.fullmatch(r".*-\d+@probe-\d+\.log", log.name):
                log.unlink()
    return []
