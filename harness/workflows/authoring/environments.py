"""The environments in which a new case's script is tried."""

from contextlib import ExitStack
from pathlib import Path

from harness.backends.base import Environment, Job
from harness.backends.choose import open_installer
from harness.backends.current import CurrentBackend, active_python
from harness.core.activity import Activity
from harness.core.model import Python
from harness.core.pythons import minors_within
from harness.depfiles.listing import Choice
from harness.depfiles.reading import read_side
from harness.project.loading import Project
from harness.resolve.resolution import Resolution
from harness.sides.pair import Question, resolve_pair
from harness.system.inspection import inspect
from harness.system.machine import usable_memory
from harness.workflows.authoring.adopting import Failing, run_script


def failing_side(side: str | None, project: Project, activity: Activity, held: ExitStack) -> Failing:
    """Without a side, the active environment."""
    if not side:
        return Failing(CurrentBackend(project.facts, activity, 1), active_python())
    _, environment = _installed(Question(side), project, activity, held)
    job = Job("where", b"import sys; print(sys.executable)", 60, usable_memory())
    return Failing(
        environment, Path(run_script(environment, job, Activity(), "")[1].decode().splitlines()[-1])
    )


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


def _installed(
    question: Question, project: Project, activity: Activity, held: ExitStack
) -> tuple[Resolution, Environment]:
    pair = resolve_pair(question, project, project.runner(None), activity)
    environment = open_installer("local", project, pair.resolver, activity, 1).holding(
        pair.old.resolution, {}
    )
    held.enter_context(environment.ready())
    return pair.old.resolution, environment
