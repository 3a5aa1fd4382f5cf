"""From what was typed to a search's subject, and to the environments that it starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from harness.analysis.imports.order import ImportGraph
from harness.analysis.names.reading import read_uses
from harness.analysis.source.reading import Source, read_source
from harness.comparison.layout import layout_of, without_other_services
from harness.comparison.prepared_side import PreparedSide
from harness.comparison.settings import Settings
from harness.comparison.side_parsers import Pythons, parsed_by_the_sides
from harness.comparison.version_checks import VersionChecks
from harness.core.conditions import PYTHON
from harness.core.errors import SetupError, UsageError, suggestion
from harness.core.model import REPORTED, Case, Cell, Need, Python, Runner, Signature, Stack, label
from harness.core.pythons import choose_python
from harness.core.selection import Selection, names_stack
from harness.formats.results import RESULTS_NAME, read_results
from harness.probes.cases import CaseSettings
from harness.probes.checks import Checks, CheckSettings
from harness.probes.imports.probe import NamedImport
from harness.probes.imports.reaching import ReachedImports
from harness.probes.interface import Probe
from harness.probes.models import Models, ModelSettings
from harness.probes.scripts.probe import Scripts, ScriptSettings
from harness.probes.tests.events import from_here
from harness.probes.tests.probe import Suite
from harness.probes.tests.variables import WithheldVariables
from harness.project.case import read_script
from harness.project.fields import needs
from harness.project.loading import Project
from harness.resolve.pinning import Pinner
from harness.resolve.request import Request, cell_request
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import Resolver
from harness.sides.additions import with_pytest
from harness.sides.side import with_added
from harness.workflows.bisect.subjects import Own, Script, Subject


@dataclass(frozen=True)
class Named:
    """At most one of the first three is given, and none beside the settings' `script`, `model` or `check`."""

    case: str | None
    test: str | None
    module: str | None
    variant: str
    signature: str | None
    broken: bool
    pytest_arguments: Sequence[str]


def subject_of(named: Named, settings: Settings, project: Project) -> Subject:
    models, checks = settings.of(ModelSettings), settings.of(CheckSettings).check
    scripts = settings.of(ScriptSettings).script
    if (
        len([one for one in (named.case, named.test, named.module, *scripts, *models.model, *checks) if one])
        != 1
    ):
        raise UsageError(
            "name one thing to run: a case, a script, or one --test, --import, --script, --model or --check."
        )
    if named.case:
        case = _case(named.case, named.signature, project)
        variants = {variant.name: variant for variant in case.variants}
        if named.variant not in variants:
            raise UsageError(
                f"{case.name} has no variant {named.variant!r}. {suggestion(named.variant, variants)}"
            )
        return Script(case, variants[named.variant], settings.of(CaseSettings).repeat, named.broken)
    layout = layout_of(settings, [])
    source = read_source(layout.source, {project.matrix.parent / "repros"})
    source, _ = without_other_services(source, layout.service, layout.own)
    probe: Probe
    if named.test:
        file = named.test.partition("::")[0]
        if not Path(file).is_file():
            raise UsageError(
                f"--test {named.test}: there is no file {file}. Give an id such as tests/test_a.py::test_b."
            )
        name = from_here(named.test, ".")
        probe = Suite([file], named.pytest_arguments, WithheldVariables(source), name)
    elif named.module:
        if not all(part.isidentifier() for part in named.module.split(".")):
            raise UsageError(f"--import {named.module!r} is no module or name in one, such as keras.utils.")
        name = named.module
        probe = NamedImport(partial(_imports_in, source), name=named.module)
    elif scripts:
        name, probe = settings.secrets().masked(scripts[0]), Scripts(scripts)
    elif models.model:
        name, probe = models.model[0], Models.of(models, source)
    else:
        name, probe = settings.secrets().masked(checks[0]), Checks(checks)
    return Own(probe, name, source, named.signature)


def _imports_in(source: Source, side: PreparedSide) -> ReachedImports:
    """Return the team's imports, as the Python of the search's first side reads them."""
    session = side.session
    resolution = side.resolution
    layout = session.workspaces.layout
    source = parsed_by_the_sides(source, session, resolution, Pythons([resolution.request.python]))
    graph = ImportGraph(source, layout.importable(layout.own))
    return ReachedImports(VersionChecks(graph, read_uses(graph, resolution.versions), session.facts.api))


def starting_request(
    subject: Subject,
    stack: str | None,
    settings: Settings,
    project: Project,
    resolver: Resolver,
) -> tuple[Request, Cell | None]:
    """What a case asks for on its stack. Anything else starts from nothing but --with."""
    extra, runner = needs(settings.with_, project.facts), project.runner(settings.runner)
    if not isinstance(subject, Script):
        if stack:
            raise UsageError("--stack goes with a case. Name your own environment with --from.")
        python = settings.python or choose_python("")
        wanted = (*subject.needs(python.minor, {}), *extra)
        return _with_pins_held(Request(python, project.facts, wanted, None, runner)), None
    chosen = _stack(subject.case, stack or REPORTED, project, resolver)
    chosen = replace(chosen, python=settings.python or chosen.python, packages=(*chosen.packages, *extra))
    cell = Cell(subject.case.on(chosen), subject.variant, chosen, runner)
    return _with_pins_held(cell_request(cell, project.facts)), cell


def _with_pins_held(request: Request) -> Request:
    """A search moves versions through `held` and `bounds`, and not through `needs`."""
    return replace(
        request,
        needs=tuple(replace(need, specifier="") for need in request.needs),
        held={need.name: need.pin for need in request.needs if need.pin},
        bounds={need.name: need.specifier for need in request.needs if need.specifier and not need.pin},
    )


def with_its_needs(
    subject: Subject,
    resolution: Resolution,
    extra: Sequence[Need],
    pinner: Pinner,
    like: Resolution | None = None,
) -> Resolution:
    wanted = [*subject.needs(resolution.request.python.minor, resolution.versions), *extra]
    if needed := isinstance(subject, Own) and subject.probe.pytest():
        plugins = [need for need in extra if need.name.startswith("pytest")]
        resolution = with_pytest(
            pinner, resolution, [needed, *plugins], resolution.request.held, like.versions if like else {}
        )
    return with_added(pinner, resolution, wanted, like.versions if like else {}, subject.constraints)


def ends_in_a_report(
    report: Path, subject: Subject, stack: str | None, project: Project, runner: Runner, pinner: Pinner
) -> tuple[Script, Resolution, Resolution]:
    """The two ends of a cell's change in a report, the good one first."""
    if not isinstance(subject, Script):
        raise UsageError("--report goes with a case.")
    key = (subject.case.name, subject.variant.name, stack or REPORTED, runner.name)
    results = read_results(report / RESULTS_NAME if report.is_dir() else report, "Name a report's folder.")
    change = next((one for one in results.changes if one.key == key and one.is_searchable), None)
    if change is None or change.after is None:
        raise UsageError(f"has no change of {label(key)} that pins could explain", report)
    cell = next(one for one in results.cells if one.key == key)
    after = {PYTHON: cell.python, **cell.packages}
    before = after | {move.name: move.before for move in change.pins or ()}
    extras = {
        need.name: need.extras
        for need in subject.needs(".".join((cell.python or "").split(".")[:2]), cell.packages)
    }

    def solved(versions: dict[str, str | None]) -> Resolution:
        python = Python(".".join((versions[PYTHON] or "").split(".")[:2]))
        held = {name: version for name, version in versions.items() if version and name != PYTHON}
        wanted = tuple(Need(name, "", extras.get(name, ())) for name in held)
        request = Request(python, project.facts, wanted, None, runner, subject.constraints, held)
        return pinner.solve(request.with_indexes_of(subject.case.indexes))

    ends = [solved(before), solved(after)]
    worse = ("clean", "reproduced", "broken").index
    good, bad = ends if worse(change.last_outcome or "") < worse(cell.outcome) else reversed(ends)
    return replace(subject, broken="broken" in (change.last_outcome, cell.outcome)), good, bad


def script_path(typed: str, project: Project) -> Path:
    """Return the file of a case that is given by its name, or of a script that is given by its path."""
    if typed.endswith(".py") and Path(typed).is_file():
        return Path(typed).absolute()
    if typed not in project.scripts:
        raise UsageError(f"no case or script {typed!r}. {suggestion(typed, project.scripts)}")
    return project.scripts[typed]


def _case(typed: str, signature: str | None, project: Project) -> Case:
    cases = {case.name: case for case in project.cases}
    case = cases.get(typed) or read_script(script_path(typed, project), project.facts, signature)
    if case.simulated:
        raise UsageError(f"{case.name} is simulated, so no release brings it in: {case.simulated}")
    return replace(case, signature=Signature((signature,))) if signature else case


def _stack(case: Case, name: str, project: Project, resolver: Resolver) -> Stack:
    if name == REPORTED:
        return case.reported
    stacks = resolver.stacks(filter(Selection(stacks=(name,)).may_reach, project.groups))
    found = [stack for stack in stacks if names_stack(name, stack.name, stack.group)]
    if len(found) != 1:
        names = [stack.name for stack in found or stacks] or [group.name for group in project.groups]
        raise UsageError(f"--stack {name} is not exactly one stack. {suggestion(name, [REPORTED, *names])}")
    if found[0].problem:
        raise SetupError(found[0].problem)
    return found[0]
