"""The environments that a search starts from, and the workbench on which it tries the others."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.analysis.source.reading import Source
from harness.comparison.code import ReadingScope, SideCode
from harness.comparison.layout import Layout
from harness.comparison.session import Session
from harness.comparison.settings import Settings
from harness.comparison.side_parsers import CandidatePythons, parsed_by_the_sides
from harness.comparison.workbench import Workbench
from harness.core.conditions import PYTHON
from harness.core.errors import SetupError, UsageError, suggestion
from harness.core.model import REPORTED, Case, Cell, Need, Python, Runner, Stack, cell_label
from harness.core.pythons import choose_python
from harness.core.selection import Selection, names_stack
from harness.depfiles.reading import DeclaredSide
from harness.formats.results import RESULTS_NAME, read_results
from harness.project.fields import needs
from harness.project.loading import Project
from harness.resolve.pinning import Pinner
from harness.resolve.request import Request, cell_request
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import Resolver
from harness.sides.additions import with_pytest
from harness.sides.side import with_added
from harness.workflows.bisect.subjects import CaseSubject, OwnSubject, Subject

_BEST_FIRST = ("clean", "reproduced", "broken")


def workbench_for(
    subject: Subject, session: Session, declared: Sequence[DeclaredSide], base: Resolution
) -> Workbench:
    """Return the workbench of a search, which reads the team's code as the Python of `base` does."""

    def read_code(layout: Layout) -> SideCode:
        source = subject.source if isinstance(subject, OwnSubject) else Source()
        source = parsed_by_the_sides(source, session, layout, base, CandidatePythons([base.request.python]))
        return SideCode(source, layout.importable(layout.own), ReadingScope(base.versions), session.facts.api)

    return Workbench(session, declared, read_code)


def starting_request(
    subject: Subject, stack: str | None, settings: Settings, project: Project, resolver: Resolver
) -> tuple[Request, Cell | None]:
    """Return what a case asks for on its stack, with its cell.

    Anything else starts from nothing but --with.
    """
    extra = needs(settings.with_, project.facts)
    runner = project.runner(settings.runner)
    if not isinstance(subject, CaseSubject):
        if stack:
            raise UsageError("--stack goes with a case. Name your own environment with --from.")
        python = settings.python or choose_python("")
        wanted = (*subject.needs(python.minor, {}), *extra)
        return _with_pins_held(Request(python, project.facts, wanted, None, runner)), None
    chosen = _stack(subject.case, stack or REPORTED, project, resolver)
    chosen = replace(chosen, python=settings.python or chosen.python, packages=(*chosen.packages, *extra))
    cell = Cell(subject.case.for_stack(chosen), subject.variant, chosen, runner)
    return _with_pins_held(cell_request(cell, project.facts, project.here)), cell


def with_its_needs(
    subject: Subject,
    resolution: Resolution,
    extra: Sequence[Need],
    pinner: Pinner,
    like: Resolution | None = None,
) -> Resolution:
    """Return an environment with what the subject needs, at the versions that `like` has where it can."""
    preferred = like.versions if like else {}
    wanted = [*subject.needs(resolution.request.python.minor, resolution.versions), *extra]
    pytest = subject.probe.pytest() if isinstance(subject, OwnSubject) else None
    if pytest:
        plugins = [need for need in extra if need.name.startswith("pytest")]
        resolution = with_pytest(pinner, resolution, [pytest, *plugins], resolution.request.held, preferred)
    return with_added(pinner, resolution, wanted, preferred, subject.constraints)


def ends_in_a_report(
    report: Path, subject: Subject, stack: str | None, project: Project, runner: Runner, pinner: Pinner
) -> tuple[CaseSubject, Resolution, Resolution]:
    """Return the subject, the good end and the bad end of a cell's change in a report."""
    if not isinstance(subject, CaseSubject):
        raise UsageError("--report goes with a case.")
    key = (subject.case.name, subject.variant.name, stack or REPORTED, runner.name)
    results = read_results(report / RESULTS_NAME if report.is_dir() else report, "Name a report's folder.")
    change = next((change for change in results.changes if change.key == key and change.is_searchable), None)
    if change is None or change.after is None:
        raise UsageError(f"has no change of {cell_label(key)} that pins could explain", report)
    cell = next(cell for cell in results.cells if cell.key == key)
    extras = {need.name: need.extras for need in subject.needs(_minor(cell.python), cell.packages)}

    def solved(versions: Mapping[str, str | None]) -> Resolution:
        held = {name: version for name, version in versions.items() if version and name != PYTHON}
        wanted = tuple(Need(name, "", extras.get(name, ())) for name in held)
        python = Python(_minor(versions[PYTHON]))
        request = Request(python, project.facts, wanted, None, runner, subject.constraints, held)
        return pinner.solve(request.with_indexes_of(subject.case.indexes, project.here))

    versions_now = {PYTHON: cell.python, **cell.packages}
    before = solved(versions_now | {move.name: move.before for move in change.pins or ()})
    after = solved(versions_now)
    script = replace(subject, broken="broken" in (change.last_outcome, cell.outcome))
    got_worse = _BEST_FIRST.index(change.last_outcome or "") < _BEST_FIRST.index(cell.outcome)
    return (script, before, after) if got_worse else (script, after, before)


def _minor(python: str | None) -> str:
    return ".".join((python or "").split(".")[:2])


def _with_pins_held(request: Request) -> Request:
    """Return the request with its versions in `held` and `bounds`, through which a search moves them."""
    return replace(
        request,
        needs=tuple(replace(need, specifier="") for need in request.needs),
        held={need.name: need.pin for need in request.needs if need.pin},
        bounds={need.name: need.specifier for need in request.needs if need.specifier and not need.pin},
    )


def _stack(case: Case, name: str, project: Project, resolver: Resolver) -> Stack:
    if name == REPORTED:
        return case.reported
    stacks = resolver.stacks(filter(Selection(stacks=(name,)).may_reach, project.groups))
    matching = [stack for stack in stacks if names_stack(name, stack.name, stack.group)]
    if len(matching) != 1:
        names = [stack.name for stack in matching or stacks] or [group.name for group in project.groups]
        raise UsageError(f"--stack {name} is not exactly one stack. {suggestion(name, [REPORTED, *names])}")
    if matching[0].problem:
        raise SetupError(matching[0].problem)
    return matching[0]
