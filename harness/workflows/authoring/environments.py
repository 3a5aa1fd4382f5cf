"""Makes the environments in which a new case's script is tried."""

import datetime
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from harness.backends.base import Environment, Job
from harness.backends.current import CurrentBackend, active_python
from harness.backends.opening import open_installer
from harness.core.activity import Activity
from harness.core.dates import parse_timestamp
from harness.core.errors import SetupError, UsageError
from harness.core.facts import Facts
from harness.core.model import Case, Cell, Python
from harness.core.pythons import minors_released, minors_within
from harness.depfiles.listing import InstallChoice
from harness.depfiles.pixi_staleness import StaleLock
from harness.depfiles.reading import read_side
from harness.project.loading import Project
from harness.resolve.pinning import Pinner, first_that_resolves
from harness.resolve.request import Request, cell_request
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import Resolver
from harness.sides.indexes import indexes_of
from harness.sides.pair import Question, resolve_pair
from harness.sides.releases import Releases
from harness.system.inspection import inspect_interpreter
from harness.system.machine import usable_memory
from harness.workflows.authoring.origins import Origins
from harness.workflows.authoring.script_runs import run_script
from harness.workflows.gate.dependency_file import dependency_file

# A good side is looked for so many days before the failing one.
DAYS_BACK = (90, 210, 400, 730, 1100, 1500, 2200)


@dataclass(frozen=True)
class FailingSide:
    """The environment in which the script fails. The active one has no `resolution`."""

    environment: Environment
    python: Path
    resolution: Resolution | None = None


class InstalledSide(NamedTuple):
    """A side's pins, and the environment that was built from them."""

    resolution: Resolution
    environment: Environment


def failing_side(
    side: str | None, project: Project, activity: Activity, environments: ExitStack
) -> FailingSide:
    """Install the side that `--bad` names. Without one, return the active environment."""
    if not side:
        python = active_python(project.here)
        return FailingSide(CurrentBackend(python, project.facts, activity, 1), python)
    resolution, environment = _install(Question(side), project, activity, environments)
    job = Job("where", b"import sys; print(sys.executable)", 60, usable_memory())
    output = run_script(environment, job, Activity(), "").output
    return FailingSide(environment, Path(output.decode().splitlines()[-1]), resolution)


def good_side(
    side: str,
    python: Python | None,
    failing: FailingSide,
    project: Project,
    activity: Activity,
    environments: ExitStack,
) -> InstalledSide:
    """Install the side that `--good` names.

    It gets the failing side's Python where its file allows that, so that this is not one more difference.
    """
    listing = read_side(side, project.here, InstallChoice(), project.facts).listing
    failing_minor = ".".join(inspect_interpreter(failing.python).version.split(".")[:2])
    if not python and failing_minor in minors_within(listing.python) and listing.kind != "env":
        python = Python(failing_minor)
    return _install(Question(side, python=python), project, activity, environments)


def origins_in_the_repository(releases: Mapping[str, str], facts: Facts, here: Path) -> Origins | None:
    """Return the origins of the dependency file here, if one of these releases is from a place of its own."""
    try:
        side = read_side(dependency_file(here), here, InstallChoice(), facts)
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


def _install(
    question: Question, project: Project, activity: Activity, environments: ExitStack
) -> InstalledSide:
    """Resolve and build one side. It stays ready until `environments` is closed."""
    pair = resolve_pair(question, project, project.runner(None), activity)
    installer = open_installer("local", project, pair.resolver, activity, 1)
    environment = installer.environment_for(pair.old.resolution, {})
    environments.enter_context(environment.ready())
    return InstalledSide(pair.old.resolution, environment)


def earlier_sides(
    case: Case, project: Project, resolver: Resolver, activity: Activity
) -> Iterator[InstalledSide]:
    """Yield fresh installs of the case's packages, from ever further back. Each is ready until the next."""
    pinner = Pinner(resolver)
    installer = open_installer("local", project, resolver, activity, 1)
    cell = Cell(case, case.variants[0], case.reported, project.runner(None))
    bad = pinner.solve(cell_request(cell, project.facts, project.here))
    if not bad.released:
        return
    release_day = datetime.date.fromisoformat(bad.released[:10])
    releases = Releases(resolver.index_for(bad.request.indexes), project.facts)
    tried_pins = [bad.pins]
    for days in DAYS_BACK:
        requests = _requests_as_of(parse_timestamp(release_day - datetime.timedelta(days)), bad, releases)
        try:
            resolution = first_that_resolves(pinner, requests)
            if resolution.pins in tried_pins:
                continue
            tried_pins.append(resolution.pins)
            environment = installer.environment_for(resolution, {})
            with environment.ready():
                yield InstalledSide(resolution, environment)
        except SetupError:
            continue


def _requests_as_of(day: str, bad: Resolution, releases: Releases) -> list[Request]:
    """Return requests for the bad side's packages on that day: on its Python, and then on an older one."""
    unpinned = tuple(replace(need, specifier="") for need in bad.request.needs)
    existing = {name: pin for name, pin in bad.versions.items() if releases.existed(name, f"=={pin}", day)}
    request = replace(bad.request, needs=unpinned, held=existing, as_of=day, wheels_only=bad.wheels)
    # Packages get their wheels for a new Python some months after it.
    second_newest_python = minors_released(day)[-2:][0]
    older_python = min(second_newest_python, request.python.minor, key=Version)
    return [request, replace(request, python=Python(older_python))]
