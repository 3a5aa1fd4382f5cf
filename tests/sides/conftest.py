"""Fixtures that resolve the sides of an upgrade in the test's own process."""

import pytest

from harness.core.activity import Activity
from harness.core.message_paths import shorten_paths_from
from harness.core.model import Python, Runner
from harness.project.fields import needs, requirement
from harness.project.loading import load_project
from harness.sides.pair import Question, resolve_pair
from tests.support.projects import PYTHON

RELEASE_DAYS = {"1": "2021-01-01", "1.5": "2021-06-01", "2": "2022-01-01", "2.5": "2023-01-01"}


@pytest.fixture
def inside_project(project, monkeypatch):
    """Move this process into the project, with the test's own index and caches."""
    monkeypatch.chdir(project.root)
    shorten_paths_from(project.root)
    for name in ("UV_DEFAULT_INDEX", "UV_CACHE_DIR", "REPRO_CACHE_DIR"):
        monkeypatch.setenv(name, project.variables[name])


@pytest.fixture
def resolve_sides(project, index, inside_project):
    """Publish base, other and frame, and return a function that resolves both sides of an upgrade.

    The function takes the text of r.txt, or None to leave that file alone, then the requirements to upgrade,
    and then any fields of a `Question`.
    """
    for version, day in RELEASE_DAYS.items():
        index.wheel("base", version, day)
        index.wheel("other", version, day)
    index.wheel("frame", "1", "2021-02-01", requires=["base<2"])
    index.wheel("frame", "2", "2022-02-01", requires=["base>=2"])

    def resolve(text=None, *upgrade, **options):
        if text is not None:
            project.write("r.txt", text)
        loaded = load_project(here=project.root)
        specs = needs(map(requirement, upgrade), loaded.facts)
        defaults = {"old": "r.txt", "upgrade": specs, "python": Python(PYTHON)}
        return resolve_pair(Question(**defaults | options), loaded, Runner("cpu"), Activity())

    return resolve
