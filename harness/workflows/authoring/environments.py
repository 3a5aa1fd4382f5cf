"""The environments in which a new case's script is tried."""

import datetime
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from harness.backends.base import Environment, Job
from harness.backends.choose import open_installer
from harness.backends.current import CurrentBackend, active_python
from harness.core.activity import Activity
from harness.core.dates import moment
from harness.core.errors import SetupError, UsageError
from harness.core.facts import Facts
from harness.core.model import Case, Cell, Python
from harness.core.pythons import minors_released, minors_within
from harness.depfiles.listing import Choice
from harness.depfiles.pixi_staleness import StaleLock
from harness.depfiles.reading import read_side
from harness.project.loading import Project
from harness.resolve.pinning import Pinner, first_that_resolves
from harness.resolve.request import cell_request
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import Resolver
from harness.sides.indexes import indexes_of
from harness.sides.pair import Question, resolve_pair
from harness.sides.releases import Releases
from harness.system.inspection import inspect
from harness.system.machine import usable_memory
from harness.workflows.authoring.adopting import Failing, run_script
from harness.workflows.authoring.origins import Origins
from harness.workflows.gate.default_sides import dependency_file

DAYS_BACK = (90, 210, 400, 730, 1100, 1500, 2200)


def failing_side(side: str | None, project: Project, activity: Activity, held: ExitStack) -> Failing:
    """Without a side, the active environment."""
    if not side:
        return Failing(CurrentBackend(project.facts, activity, 1), active_python())
    resolution, environment = _installed(Question(side), project, activity, held)
    job = Job("where", b"import sys; print(sys.executable)", 60, usable_memory())
    python = Path(run_script(environment, job, Activity(), "")[1].decode().splitlines()[-1])
    return Failing(environment, python, resolution)


def good_side(
    side: str, python: Python | None, failing: Failing, project: Project, activity: Activity, held: ExitStack
) -> tuple[Resolution, Environment]:
    """On the failing side's Python where the file allows it, so that this is not one more difference."""
    listing = read_side(side, Choice(), project.facts).listing
    own = ".".join(inspect(failing.python).version.split(".")[:2])
    suits = own in minors_within(listing.python) and listing.kind != "env"
    return _installed(
        Question(side, python=python or (Python(own) if suits else None)), project, activity, held
    )


def origins_in_the_repository(releases: Mapping[str, str], facts: Facts) -> Origins | None:
    """Return the origins of the dependency file here, if one of these releases is from a place of its own."""
    try:
        side = read_side(dependency_file(), Choice(), facts)
        urls = {entry.name: entry.url for entry in side.listing.entries if entry.url}
        origins = Origins(indexes_of(side), urls)
    except StaleLock:
        # Its private packages would otherwise be taken by name from the usual index.
        raise
    except (UsageError, SetupError):
        # Nobody named that file, and the script may have nothing to do with it.
        return None
    if not origins.has_any(releases):
        return None
    origins.check_can_be_written()
    return origins


def _installed(
    question: Question, project: Project, activity: Activity, held: ExitStack
) -> tuple[Resolution, Environment]:
    pair = resolve_pair(question, project, project.runner(None), activity)
    environment = open_installer("local", project, pair.resolver, activity, 1).holding(
        pair.old.resolution, {}
    )
    held.enter_context(environment.ready())
    return pair.old.resolution, environment


def earlier_sides(
    case: Case, project: Project, resolver: Resolver, activity: Activity
) -> Iterator[tuple[Resolution, Environment]]:
    """Fresh installs of the case's packages, from ever further back. Each is ready until the next."""
    pinner = Pinner(resolver)
    backend = open_installer("local", project, resolver, activity, 1)
    cell = Cell(case, case.variants[0], case.reported, project.runner(None))
    bad = pinner.solve(cell_request(cell, project.facts))
    releases = Releases(resolver.index_for(bad.request.indexes), project.facts)
    needs, tried = tuple(replace(need, specifier="") for need in bad.request.needs), [bad.pins]
    for days in DAYS_BACK if bad.released else ():
        day = moment(datetime.date.fromisoformat((bad.released or "")[:10]) - datetime.timedelta(days))
        held = {name: pin for name, pin in bad.versions.items() if releases.existed(name, f"=={pin}", day)}
        request = replace(bad.request, needs=needs, held=held, as_of=day, wheels_only=bad.wheels)
        # Packages get their wheels for a new Python some months after it.
        older = min(minors_released(day)[-2:][0], request.python.minor, key=Version)
        try:
            resolution = first_that_resolves(pinner, [request, replace(request, python=Python(older))])
            if resolution.pins not in tried:
                tried.append(resolution.pins)
                with (environment := backend.holding(resolution, {})).ready():
                    yield resolution, environment
        except SetupError:
            continue
