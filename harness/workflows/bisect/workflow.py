"""One search, from its options to its record."""

import contextlib
import datetime
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from harness.comparison.prepared_side import PreparedSide
from harness.comparison.settings import Settings
from harness.core.activity import Activity
from harness.core.conditions import PYTHON
from harness.core.dates import now
from harness.core.errors import UsageError, suggestion
from harness.core.model import Case, Runner
from harness.formats.bisect import BISECT_NAME, BisectReport, Trial
from harness.formats.results import LOGS
from harness.formats.stored import read_stored
from harness.project.fields import needs
from harness.project.loading import Project
from harness.resolve.index import Index
from harness.resolve.pinning import Pinner
from harness.resolve.request import Request
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import Resolver
from harness.sides.additions import with_setuptools
from harness.sides.pair import Pair, resolve_pair
from harness.sides.releases import Releases
from harness.workflows.bisect.conclusion import with_conclusion
from harness.workflows.bisect.forms import Forms
from harness.workflows.bisect.merging import CannotMerge, Merge
from harness.workflows.bisect.starting import (
    Named,
    ends_in_a_report,
    starting_request,
    subject_of,
    with_its_needs,
)
from harness.workflows.bisect.subjects import Script, Subject
from harness.workflows.bisect.trials import BisectTrials, Inconclusive, save
from harness.workflows.session import open_session


@dataclass(frozen=True)
class Ends:
    """One form's fields are given: a package's, the dates, the locks, or a report.

    A release of None is the newest nightly build. With `good`, the bad end is the case's stack.
    """

    package: str | None = None
    releases: tuple[Version | None, Version | None] | None = None
    days: tuple[datetime.date, datetime.date] | None = None
    locks: tuple[str, str] | None = None
    report: Path | None = None
    stack: str | None = None
    nightly: bool = False
    good: Resolution | None = None


def search(
    named: Named,
    ends: Ends,
    settings: Settings,
    project: Project,
    folder: Path,
    activity: Activity,
    tell: Callable[[str], None],
    own: Case | None = None,
    reuse: bool = False,
) -> BisectReport:
    """Search, and also make the runs that the `affected` of the user's `own` case needs.

    With `reuse`, the runs of the last search count even if that one ended.
    """
    subject, runner = subject_of(named, settings, project), project.runner(settings.runner)
    record = BisectReport(format=1, subject=subject.name, started=now())
    earlier = _earlier_runs(folder, reuse)
    save(folder, record, earlier)

    pair = _their_sides(ends, settings, project, runner, activity)
    if pair and isinstance(subject, Script):
        old, new = (
            replace(side, resolution=side.resolution.ready_for(subject.case)) for side in (pair.old, pair.new)
        )
        pair = replace(pair, old=old, new=new)
    resolver = pair.resolver if pair else Resolver(project, activity)
    pinner, extra = Pinner(resolver), needs(settings.with_, project.facts)
    other: Resolution | None = None
    with activity.doing("resolving", "what the search starts from"):
        if ends.report:
            subject, base, other = ends_in_a_report(ends.report, subject, ends.stack, project, runner, pinner)
        elif pair:
            resolutions = [
                side.resolution if isinstance(subject, Script) else with_setuptools(pair, side.resolution)
                for side in (pair.old, pair.new)
            ]
            base = with_its_needs(subject, resolutions[0], extra, pinner, pair.new.resolution)
            other = with_its_needs(subject, resolutions[1], extra, pinner, base) if ends.locks else None
            request = _as_declared(pair, subject, settings, project)
        else:
            request, cell = starting_request(subject, ends.stack, settings, project, resolver)
            # From the lock, where there is one.
            locked = resolver.pins_of(cell) if cell and ends.package else {}
            base = pinner.solve(replace(request, held={**request.held, **project.facts.by_family(locked)}))

    declared = [pair.old.declared, pair.new.declared] if pair else []
    with open_session(settings, project, resolver, declared, folder, activity) as session:
        projects = session.workspaces.layout.projects(pair.old.declared if pair else None)
        trials = BisectTrials(
            subject,
            PreparedSide(session, "", "", base, *settings.variables(new_side=False), projects),
            record,
            earlier,
            tell,
        )
        first = [
            *(need.name for need in subject.needs(base.request.python.minor, {})),
            *project.facts.frameworks,
        ]
        indexes = resolver.uv_for(base.request.indexes).settings
        index = Index(indexes.joined(other.request.indexes) if other and other.request.indexes else indexes)
        forms, doubt = (
            Forms(trials, pinner, Releases(index, project.facts), activity, first, ends.nightly),
            None,
        )
        try:
            if other:
                forms.by_pins(base, other)
            elif ends.good:
                forms.by_versions(ends.good, base)
            elif ends.days:
                forms.by_date(request, *ends.days)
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
            if own:
                _try_newest_releases(own, forms, runner)
        except Inconclusive as cause:
            doubt = str(cause)
        finally:
            session.backend.discard_built(keep_shared=False)
    finished = with_conclusion(trials.record, doubt)
    save(folder, finished, [])
    return finished


def _their_sides(
    ends: Ends, settings: Settings, project: Project, runner: Runner, activity: Activity
) -> Pair | None:
    old, new = ends.locks or (settings.from_, None)
    return (
        resolve_pair(settings.question(project.facts, old, new), project, runner, activity) if old else None
    )


def _as_declared(pair: Pair, subject: Subject, settings: Settings, project: Project) -> Request:
    request = pair.old.resolution.request
    more = [*subject.needs(pair.old.python, pair.old.versions), *needs(settings.with_, project.facts)]
    merged = {need.name: need for need in request.needs}
    for need in more:
        merged[need.name] = replace(
            need, extras=tuple(sorted({*need.extras, *merged.get(need.name, need).extras}))
        )
    return replace(request, needs=tuple(merged.values()), constraints=subject.constraints)


def _try_newest_releases(case: Case, forms: Forms, runner: Runner) -> None:
    """Where `affected` would end at the last release seen, see whether it may be left open."""
    try:
        merge = Merge(case, forms.trials.record, runner.name)
    except CannotMerge:
        return
    for edge in merge.edges:
        last_seen = None if edge.is_fix else merge.only_seen_as_far_as(edge)
        newest = forms.newest_release(edge.package) if last_seen else None
        if not last_seen or not newest or Version(newest) < last_seen:
            continue
        if Version(newest) == last_seen or not merge.expects_bug_in(edge, newest):
            forms.try_newest(edge.package, newest)


def _earlier_runs(folder: Path, reuse: bool) -> list[Trial]:
    """Return the runs to resume from. If a search that ended is not reused, its logs go."""
    with contextlib.suppress(UsageError):
        last = read_stored(folder / BISECT_NAME, BisectReport, "")
        # Once is enough to write what was just found. More would let logs pile up.
        is_fresh = last.verdict == "found" and not any(trial.resumed for trial in last.probes)
        if not last.finished or (reuse and is_fresh):
            return last.probes
        for log in (folder / LOGS).glob("*.log"):
            if re.fullmatch(r".*-\d+@probe-\d+\.log", log.name):
                log.unlink()
    return []
