import os

import pytest
from hypothesis import HealthCheck, settings

from harness.backends.host import isolation_refusal
from tests.local_index import LocalIndex
from tests.projects import Project

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def project(tmp_path, shared_cache):
    return Project(tmp_path / "project", shared_cache)


@pytest.fixture
def index(project):
    """The project's only index."""
    served = LocalIndex()
    project.use_index(served)
    yield served
    served.close()


@pytest.fixture(scope="session")
def isolation():
    if refusal := isolation_refusal():
        (pytest.fail if os.environ.get("REPRO_REQUIRE_ISOLATION") else pytest.skip)(
            f"no isolation: {refusal}"
        )
