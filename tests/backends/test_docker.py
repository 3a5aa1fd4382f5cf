"""The `docker` backend and the rendered Dockerfiles, on a real engine."""

import contextlib
import os
import platform
import signal
import subprocess
import time
from types import SimpleNamespace

import pytest

from harness.backends.docker.backend import DockerBackend
from harness.core.errors import SetupError
from tests.support.projects import FAILS, ONE_ENGINE, PYTHON, docker_build, wait_until
from tests.support.relay import Relay

pytestmark = [pytest.mark.slow, ONE_ENGINE]
DOCKER = ("run", "--backend", "docker")
WAITS = "import time; print('waiting'); time.sleep(600)"


def containers_of(engine, process):
    """Return the containers that one run of the harness has made."""
    owned = []
    for container in engine.containers(all=True, filters={"label": "repro-matrix.owner"}):
        _, pid, _ = container["Labels"]["repro-matrix.owner"].split()
        if pid == str(process.pid):
            owned.append(container)
    return owned


def container_states(engine, process):
    return [container["State"] for container in containers_of(engine, process)]


def image_ids(engine):
    return {image["Id"] for image in engine.images(all=True)}


def start_waiting(project, **variables):
    """Start a run, and return its process once its script is waiting in a container."""
    project.case("waits", WAITS)
    process = project.start(*DOCKER, **variables)
    log = project.root / "reports/logs/waits/reported/bug@cpu.log"
    wait_until(lambda: log.exists() and "waiting" in log.read_text(), seconds=900)
    return process


@pytest.fixture
def remote(engine):
    """Give a relay through which the local engine is reached like a remote one."""
    address = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock")
    if not address.startswith("unix://"):
        pytest.skip("the engine is remote already")
    with contextlib.closing(Relay(address.removeprefix("unix://"))) as relay:
        yield relay


def test_a_rendered_folder_builds_with_plain_docker(project, engine):
    project.case("one", python="==3.7.*", dependencies=["jinja2==2.11.3"], date="2022-02-19")
    project.repro("render")
    tag = "repro-matrix-test:plain"

    docker_build(project.root / "images/one-reported", tag)

    commands = "python -c 'import sys; print(*sys.version_info[:2])'; uv -q pip freeze"
    printed = subprocess.check_output(
        ["docker", "run", "--rm", "--network=none", tag, "sh", "-c", commands], text=True
    )
    assert printed.splitlines() == ["3 7", "jinja2==2.11.3", "markupsafe==2.1.0"]


def test_a_cell_is_confined_on_a_remote_engine_and_an_edit_rebuilds_nothing(project, engine, remote):
    body = f"""
        import os, shutil, socket, sys
        assert os.getuid() != 0
        assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w", "lo"))] == ["lo"]
        assert "init" in open("/proc/1/comm").read()
        assert shutil.disk_usage("/dev/shm").total >= 2**29
        assert not os.access(sys.prefix, os.W_OK)
        assert "SECRET_TOKEN" not in os.environ and os.environ["CUDA_VISIBLE_DEVICES"] == ""
        for folder in (".", os.environ["HOME"], os.environ["TMPDIR"]):
            assert os.listdir(folder) == [] and os.access(folder, os.W_OK)
        {FAILS}
    """
    project.case("one")
    project.repro(*DOCKER)
    project.case("one", body)

    process = project.start(*DOCKER, DOCKER_HOST=remote.url, SECRET_TOKEN="hunter2")
    run = project.finish(process)

    assert run.cell(backend="docker", status="pass")["python"].startswith(PYTHON + ".")
    assert "building" not in run.output
    assert containers_of(engine, process) == []


def test_a_second_case_on_a_stack_adds_only_its_own_packages(project, engine, index, own_images):
    index.wheel("big", "1.0", padding=2**23)
    index.wheel("lib", "1.0", padding=2**23)
    index.wheel("addon", "1.0")
    project.write("packages.toml", 'large = ["big"]')
    project.matrix(f"stacks: {{s: {{python: {PYTHON}, packages: {{big: 1.0, lib: 1.0}}}}}}")
    project.case("first")
    project.case("second", f"import addon, big, lib\n{FAILS}", dependencies=["addon"])
    assert "RUN uv pip install --no-deps big==1.0" in project.repro(*DOCKER, "first", "--stack", "s").output
    before = engine.df()["LayersSize"]

    run = project.repro(*DOCKER, "second", "--stack", "s")

    assert run.code == 0
    assert run.output.count("building   step") == 1
    assert engine.df()["LayersSize"] - before < 2**20


def test_no_container_is_left_after_a_time_out(project, engine):
    project.case("waits", WAITS, timeout=1)
    process = project.start(*DOCKER)

    assert project.finish(process).cell()["reason"] == "timed out after 1 s"
    assert containers_of(engine, process) == []


def test_no_container_is_left_after_ctrl_c(project, engine):
    process = start_waiting(project)

    process.send_signal(signal.SIGINT)
    stopped = time.monotonic()

    assert project.finish(process).code == 130
    assert time.monotonic() - stopped < 5
    assert containers_of(engine, process) == []


def test_ctrl_c_cancels_a_build_and_clean_finds_its_layers(project, engine, index, own_images):
    index.source("slow", "1.0", "import time; time.sleep(600)")
    project.case("one", dependencies=["slow"])

    def build_containers():
        return [container for container in engine.containers(all=True) if "stack.txt" in container["Command"]]

    images_before = image_ids(engine)
    process = project.start(*DOCKER)
    wait_until(lambda: any(container["State"] == "running" for container in build_containers()))
    process.send_signal(signal.SIGINT)

    assert project.finish(process).code == 130
    wait_until(lambda: not build_containers(), seconds=10)
    assert "1 image" in project.repro("clean").output
    assert image_ids(engine) == images_before


def test_the_next_run_removes_a_killed_runs_container_but_not_a_live_runs(project, engine):
    process = start_waiting(project)
    project.case("quick")
    assert project.repro(*DOCKER, "quick", "--out", "other").code == 0
    assert container_states(engine, process) == ["running"]

    process.kill()
    project.finish(process)

    wait_until(lambda: container_states(engine, process) == ["exited"], seconds=10)
    project.repro(*DOCKER, "quick")
    assert containers_of(engine, process) == []


def test_an_engine_lost_in_mid_run_is_an_error(project, engine, remote):
    process = start_waiting(project, DOCKER_HOST=remote.url)

    remote.close()
    run = project.finish(process)

    assert run.code == 3
    assert "lost the Docker engine" in run.cell(outcome="error")["reason"]
    assert "--failed" in run.cell()["reason"]
    project.case("waits")
    assert project.repro("run", "--failed").cell(backend="docker")["status"] == "pass"
    assert containers_of(engine, process) == []


def test_a_container_stopped_from_outside_is_an_error(project, engine):
    process = start_waiting(project)

    engine.kill(containers_of(engine, process)[0]["Id"])

    assert "stopped from outside" in project.finish(process).cell(outcome="error")["reason"]


def test_no_engine_is_an_error_with_a_remedy(project, tmp_path):
    project.matrix("stacks: {}\nrunners: {cpu: {}, gpu: {}}")
    project.case("one")

    run = project.repro(*DOCKER, DOCKER_HOST=f"unix://{tmp_path}/absent")

    assert run.code == 3
    assert run.outcomes("runner") == {"cpu": "error", "gpu": "error"}
    assert run.cell(runner="cpu")["reason"].endswith(
        "/absent: No such file or directory. "
        "Start one, choose another with `docker context use` or DOCKER_HOST, or use --backend local."
    )


def test_clean_removes_what_the_harness_made_and_nothing_else(project, engine, index, own_images, tmp_path):
    index.wheel("lib", "1.0", padding=2**23)
    index.source("unbuildable", "1.0", "raise SystemExit('no luck')")
    project.write("packages.toml", 'large = ["lib"]')
    project.case("fine", dependencies=["lib"])
    project.case("failing", dependencies=["lib", "unbuildable"])
    users_file = project.write(tmp_path / "cache/wheels/mine.whl", "mine")
    images_before = image_ids(engine)
    built = project.repro(*DOCKER)
    assert built.outcomes() == {"failing": "error", "fine": "reproduced"}
    assert "no luck" in built.cell(case="failing")["reason"]
    project.repro("run", "fine")

    run = project.repro("clean")

    assert run.code == 0
    assert "Freed 8 MB on the Docker engine: 2 images" in run.output
    assert image_ids(engine) == images_before
    assert not list(tmp_path.glob("cache/*/environments/*"))
    assert users_file.exists()


def test_clean_refuses_while_a_run_goes_on(project, engine):
    process = start_waiting(project)

    refused = project.repro("clean")
    process.terminate()
    project.finish(process)

    assert refused.code == 3
    assert "nothing was removed" in refused.output


def test_podmans_name_for_the_architecture_is_taken():
    backend = DockerBackend.__new__(DockerBackend)
    name = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]

    backend.engine = SimpleNamespace(info={"OSType": "linux", "Architecture": name})
    backend._check_engine()
    backend.engine.info["Architecture"] = "s390x"
    with pytest.raises(SetupError, match="runs linux-s390x"):
        backend._check_engine()
