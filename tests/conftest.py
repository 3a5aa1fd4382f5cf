"""The fixtures that all tests share."""

import os
import subprocess
import uuid

import pytest
from hypothesis import HealthCheck, settings

from harness.backends.docker.engine import Engine, NoEngineError
from harness.core.message_paths import shorten_paths_from
from harness.system.confinement import isolation_refusal
from tests.support.local_index import LocalIndex
from tests.support.projects import (
    ONE_ENGINE,
    ORDINARY_USER,
    WITHOUT_NAMESPACES,
    Project,
    needs_tool,
    skip_unless_required,
)

pytest_plugins = ["tests.support.own_tools"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that need a container, a browser or outside tools as slow."""
    for item in items:
        in_a_container = ONE_ENGINE.mark in item.iter_markers()
        if in_a_container or {"docker_api", "browser", "tools"}.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def full_paths_in_messages():
    """Keep the folder that one test named for its messages from reaching the next test."""
    yield
    shorten_paths_from(None)


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def project(tmp_path, shared_cache):
    return Project(tmp_path / "project", shared_cache)


@pytest.fixture
def index(project):
    """Serve an empty index on loopback, and make it the project's only one."""
    local_index = LocalIndex()
    project.use_index(local_index)
    yield local_index
    local_index.close()


@pytest.fixture(scope="session")
def isolation():
    """Skip the test where this machine cannot isolate scripts."""
    if refusal := isolation_refusal():
        skip_unless_required("REPRO_REQUIRE_ISOLATION", f"no isolation: {refusal}")


@pytest.fixture(params=["isolated", "ordinary user", "refused"])
def prefix(request, isolation):
    """Give the prefix of a command for each way in which a machine may treat isolation."""
    return {"isolated": [], "ordinary user": ORDINARY_USER, "refused": WITHOUT_NAMESPACES}[request.param]


@pytest.fixture(scope="session")
def docker_api():
    try:
        with Engine().client_for("answer") as api:
            return api
    except NoEngineError as absence:
        skip_unless_required("REPRO_REQUIRE_ENGINE", str(absence))


@pytest.fixture
def engine(project, docker_api):
    """Give the Docker API. The tests' images have a repository of their own, and stay for the next run."""
    passed_on = ("REPRO_BASE_IMAGE", "REPRO_BUILD_NETWORK", "REPRO_CONDA_CHANNEL")
    project.variables |= {name: os.environ[name] for name in passed_on if name in os.environ}
    project.variables["REPRO_IMAGE_REPOSITORY"] = "repro-matrix-test"
    return docker_api


@pytest.fixture
def own_images(project, engine, index):
    """Give a repository for images of the test's own packages, which no later run can use."""
    project.case("warm_up")
    arguments = ["warm_up", "--stack", "reported", "--backend", "docker"]
    assert project.repro("run", *arguments, UV_DEFAULT_INDEX="").code == 0
    (project.root / "repros/warm_up.py").unlink()
    repository = f"repro-matrix-test-{uuid.uuid4().hex[:8]}"
    # The index listens on the host's loopback.
    project.variables |= {"REPRO_IMAGE_REPOSITORY": repository, "REPRO_BUILD_NETWORK": "host"}
    yield repository
    project.repro("clean")


@pytest.fixture(params=["local", pytest.param("docker", marks=ONE_ENGINE)])
def backend(request):
    if request.param == "docker":
        request.getfixturevalue("engine")
    return request.param


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    program = needs_tool("chromium", "google-chrome", "chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def browse(browser):
    """Give a function that opens a file. The test fails if the page logs an error or fetches anything."""
    context = browser.new_context(offline=True)
    complaints = []

    def open_page(path):
        def check_request(request):
            if request.url != path.as_uri():
                complaints.append(request.url)

        page = context.new_page()
        page.on("pageerror", complaints.append)
        page.on("console", complaints.append)
        page.on("request", check_request)
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert complaints == []


@pytest.fixture
def small_disk(project, tmp_path):
    """Give the prefix and the variables of a command whose caches are on a disk of 60 MB."""
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = f'mount -t tmpfs -o size=60m tmpfs {disk} && exec "$@"'
    prefix = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("this system refuses a private mount")
    return prefix, {"REPRO_CACHE_DIR": str(disk / "repro"), "UV_CACHE_DIR": str(disk / "uv")}
