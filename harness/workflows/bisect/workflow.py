"""Runs one search, from its options to its stored record."""

import contextlib
import datetime
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from harness.comparison.layout import layout_of
from harness.comparison.settings import Settings
from harness.core.activity import Activity
from harness.core.conditions import PYTHON
from harness.core.dates import now
from harness.core.errors import UsageError, suggestion
from harness.core.model import Case, Need, Runner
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
from harness.sides.side import side_without_a_file
from harness.sides.source_tree import SourceTree
from harness.sides.sources import named_source
from harness.workflows.bisect.conclusion import with_conclusion
from harness.workflows.bisect.forms import Bisector
from harness.workflows.bisect.merging import CannotMerge, Merge
from harness.workflows.bisect.naming import NamedSubject, subject_of
from harness.workflows.bisect.starting import (
    ends_in_a_report,
    starting_request,
    with_its_needs,
    workbench_for,
)
from harness.workflows.bisect.subjects import CaseSubject, Subject
from harness.workflows.bisect.trials import BisectTrials, Inconclusive, save
from harness.workflows.session import open_session


@dataclass(frozen=True)
class SearchEnds:
    """The good and the bad end of a search. The fields of just one form are given."""

    package: str | None = None
    # The package's good and bad release. None is the newest nightly build.
    releases: tuple[Version | None, Version | None] | None = None
    days: tuple[datetime.date, datetime.date] | None = None
    locks: tuple[str, str] | None = None
    report: Path | None = None
    stack: str | None = None
    nightly: bool = False
    # An environment without the bug. The bad end is then the case's stack.
    good: Resolution | None = None


@dataclass(frozen=True)
class _SearchStart:
    """The subject and the environments with which a search starts."""

    subject: Subject
    base: Resolution
    # The bad end, where the search is between two sets of pins. The good end is then `base`.
    bad: Resolution | None = None
    # What a search by date resolves for each day.
    request: Request | None = None


def run_search(
    named: NamedSubject,
    ends: SearchEnds,
    settings: Settings,
    project: Project,
    folder: Path,
    activity: Activity,
    tell: Callable[[str], None],
    own_case: Case | None = None,
    *,
    reuse: bool = False,
) -> BisectReport:
    """Search, and also make the runs that the `affected` of the user's `own_case` needs.

    With `reuse`, the runs of the last search count even if that one ended.
    """
    # One source serves all runs, so that they differ only in their packages.
    tree = (
        named_source(settings.from_source, project.here) if settings.from_source else SourceTree(project.here)
    )
    subject = subject_of(named, settings, project, tree)
    runner = project.runner(settings.runner)
    record = BisectReport(format=1, subject=subject.name, started=now())
    if not isinstance(subject, CaseSubject):
        record = record.model_copy(update={"source": tree.name, "commit": tree.commit})
    earlier = _earlier_runs(folder, reuse=reuse)
    save(folder, record, earlier)

    pair = _resolve_team_sides(ends, subject, settings, project, runner, activity)
    resolver = pair.resolver if pair else Resolver(project, activity)
    pinner = Pinner(resolver)
    extra_needs = needs(settings.with_, project.facts)
    with activity.doing("resolving", "what the search starts from"):
        if ends.report:
            report = project.here / ends.report
            subject, good, bad = ends_in_a_report(report, subject, ends.stack, project, runner, pinner)
            start = _SearchStart(subject, good, bad)
        elif pair:
            start = _start_from_pair(pair, subject, ends, extra_needs, pinner)
        else:
            start = _start_from_stack(subject, ends, settings, project, resolver, pinner)

    declared = [pair.old.declared, pair.new.declared] if pair else []
    layout = layout_of(settings, declared, tree)
    side = pair.old if pair else side_without_a_file("from", start.base, project.here)
    side = replace(side, source=tree, env=tuple(settings.variables(new_side=False).assigned.items()))
    with open_session(settings, project, resolver, layout, folder, activity) as session:
        workbench = workbench_for(subject, session, declared, start.base)
        trials = BisectTrials(subject, workbench, side, record, earlier, tell)
        main_packages = [need.name for need in subject.needs(start.base.request.python.minor, {})]
        main_packages += project.facts.frameworks
        releases = Releases(_index_of(start, resolver), project.facts)
        bisector = Bisector(trials, pinner, releases, activity, main_packages, ends.nightly)
        doubt = None
        try:
            _search_between(ends, start, bisector, named, project)
            if own_case:
                _try_newest_releases(own_case, bisector, runner)
        except Inconclusive as cause:
            doubt = str(cause)
        finally:
            session.backend.discard_built(keep_shared=False)
    finished = with_conclusion(trials.record, doubt)
    save(folder, finished, [])
    return finished


def _resolve_team_sides(
    ends: SearchEnds,
    subject: Subject,
    settings: Settings,
    project: Project,
    runner: Runner,
    activity: Activity,
) -> Pair | None:
    """Return the sides of the two locks or of --from, or None if the search starts from neither."""
    old_source, new_source = ends.locks or (settings.from_, None)
    if not old_source:
        return None
    pair = resolve_pair(settings.question(project.facts, old_source, new_source), project, runner, activity)
    if not isinstance(subject, CaseSubject):
        return pair
    old = replace(pair.old, resolution=pair.old.resolution.with_sources_of(subject.case))
    new = replace(pair.new, resolution=pair.new.resolution.with_sources_of(subject.case))
    return replace(pair, old=old, new=new)


def _start_from_pair(
    pair: Pair, subject: Subject, ends: SearchEnds, extra_needs: tuple[Need, ...], pinner: Pinner
) -> _SearchStart:
    old = pair.old.resolution
    new = pair.new.resolution
    if not isinstance(subject, CaseSubject):
        old = with_setuptools(pair, old)
        new = with_setuptools(pair, new)
    base = with_its_needs(subject, old, extra_needs, pinner, pair.new.resolution)
    bad = with_its_needs(subject, new, extra_needs, pinner, base) if ends.locks else None
    return _SearchStart(subject, base, bad, _declared_request(pair, subject, extra_needs))


def _declared_request(pair: Pair, subject: Subject, extra_needs: tuple[Need, ...]) -> Request:
    """Return the old side's request, with what the subject and --with need added to it."""
    request = pair.old.resolution.request
    needs_by_name = {need.name: need for need in request.needs}
    for need in [*subject.needs(pair.old.python, pair.old.versions), *extra_needs]:
        extras = set(need.extras)
        if need.name in needs_by_name:
            extras.update(needs_by_name[need.name].extras)
        needs_by_name[need.name] = replace(need, extras=tuple(sorted(extras)))
    return replace(request, needs=tuple(needs_by_name.values()), constraints=subject.constraints)


def _start_from_stack(
    subject: Subject,
    ends: SearchEnds,
    settings: Settings,
    project: Project,
    resolver: Resolver,
    pinner: Pinner,
) -> _SearchStart:
    request, cell = starting_request(subject, ends.stack, settings, project, resolver)
    # From the lock, where there is one.
    locked = resolver.pins_of(cell) if cell and ends.package else {}
    held = {**request.held, **project.facts.by_family(locked)}
    return _SearchStart(subject, pinner.solve(replace(request, held=held)), request=request)


def _index_of(start: _SearchStart, resolver: Resolver) -> Index:
    """Return the index that lists the releases of both ends."""
    index_settings = resolver.uv_for(start.base.request.indexes).settings
    if start.bad and start.bad.request.indexes:
        return Index(index_settings.joined_with(start.bad.request.indexes))
    return Index(index_settings)


def _search_between(
    ends: SearchEnds, start: _SearchStart, bisector: Bisector, named: NamedSubject, project: Project
) -> None:
    """Run the form of search that fits the way in which the ends were given."""
    base = start.base
    if start.bad:
        bisector.search_pins(base, start.bad)
    elif ends.good:
        bisector.search_needed_pins(ends.good, base)
    elif ends.days and start.request:
        bisector.search_dates(start.request, *ends.days)
    elif ends.package and ends.releases:
        name = project.facts.family(ends.package).name
        is_missing = base.versions and name not in (PYTHON, *base.versions)
        if is_missing and isinstance(start.subject, CaseSubject) and not named.signature:
            raise UsageError(f"--package {name} is not in its environment. {suggestion(name, base.versions)}")
        bisector.search_package(base, name, *ends.releases)


def _try_newest_releases(case: Case, bisector: Bisector, runner: Runner) -> None:
    """Run each culprit's newest release, if that can leave `affected` without an upper end."""
    try:
        merge = Merge(case, bisector.trials.record, runner.name)
    except CannotMerge:
        return
    for edge in merge.edges:
        last_seen = None if edge.is_fix else merge.only_seen_as_far_as(edge)
        if not last_seen:
            continue
        newest = bisector.newest_release(edge.package)
        if not newest or Version(newest) < last_seen:
            continue
        if Version(newest) == last_seen or not merge.expects_bug_in(edge, newest):
            bisector.try_newest(edge.package, newest)


def _earlier_runs(folder: Path, *, reuse: bool) -> list[Trial]:
    """Return the runs to resume from. If a search that ended is not reused, its logs go."""
    with contextlib.suppress(UsageError):
        last_search = read_stored(folder / BISECT_NAME, BisectReport, "")
        # Once is enough to write what was just found. More would let logs pile up.
        is_fresh = last_search.verdict == "found" and not any(trial.resumed for trial in last_search.probes)
        if not last_search.finished or (reuse and is_fresh):
            return last_search.probes
        for log in (folder / LOGS).glob("*.log"):
            if re.fullmatch(r".*-\d+@probe-\d+\.log", log.name):
                log.unlink()
    return []
