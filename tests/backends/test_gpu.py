"""The `gpu` runner, as far as it goes without a GPU: a stand-in nvidia-smi lists cards that are not there."""

import re
from pathlib import Path

import docker
import pytest

from harness.backends.base import Job
from harness.backends.docker import containers
from harness.backends.docker.cleanup import KERNELS_LABEL
from harness.backends.docker.engine import Engine
from harness.system.gpus import Gpu, has_unified_memory_module
from tests.support.gpus import HOPPER, TURING, WORKING_TORCH, fake_cards, fake_nvidia_smi
from tests.support.projects import FAILS, ONE_ENGINE, PYTHON

SHOWS_DEVICES = (
    f"import os, time\nprint('on', os.environ['CUDA_VISIBLE_DEVICES'], '.'); time.sleep(1)\n{FAILS}"
)


@pytest.fixture(autouse=True)
def runners(project):
    project.matrix("stacks: {}\nrunners: {cpu: {}, gpu: {gpus: 1}}")


@pytest.mark.slow
def test_each_cell_gets_its_own_card_and_the_cpu_runner_none(project):
    fake_cards(project, HOPPER, HOPPER, HOPPER)
    project.case("one", SHOWS_DEVICES)
    project.case("two", SHOWS_DEVICES)

    run = project.repro("run", "--jobs", "4", CUDA_VISIBLE_DEVICES="1,2")

    gpus_by_case = {name: run.cell(case=name, runner="gpu")["gpus"] for name in ("one", "two")}
    assert sorted(gpu["id"] for gpus in gpus_by_case.values() for gpu in gpus) == ["1", "2"]
    for name, (gpu,) in gpus_by_case.items():
        assert gpu["name"] == "NVIDIA H100"
        assert gpu["driver"] == "550.54"
        assert f"on {gpu['id']} ." in run.log(case=name, runner="gpu")
        assert "on  ." in run.log(case=name, runner="cpu")
        assert run.cell(case=name, runner="cpu")["gpus"] == []


def test_a_cuda_gets_its_libraries_and_only_cards_that_it_can_drive(project, index):
    index.wheel("lib", "1.0")
    project.write(
        "packages.toml",
        """
        [[cuda]]
        when = { lib = "*" }
        version = "10.0"
        newest_card = "7.5"
        links = { lib = "{packages}/lib*.py" }
        """,
    )
    body = f"import os\nassert os.listdir(os.environ['LD_LIBRARY_PATH'].split(':')[0]) == ['lib.py']\n{FAILS}"
    project.case("one", body, dependencies=["lib"])

    fake_cards(project, HOPPER, TURING)
    assert project.repro("run", "--runner", "gpu").cell(status="pass")["gpus"][0]["name"] == "Tesla T4"
    fake_cards(project, HOPPER)
    run = project.repro("run", "--runner", "gpu")

    assert run.code == 3
    reason = run.cell(outcome="skipped")["reason"]
    assert reason == "needs CUDA 10.0, which is too old for NVIDIA H100 (compute capability 9.0)"


def test_cudas_own_tools_come_first_and_this_machines_cuda_never(project, index):
    index.wheel("lib", "1.0")
    index.wheel("tools", "1.0", files={"vendor/ptxas": "the pinned one"})
    project.write(
        "packages.toml",
        """
        [[cuda]]
        when = { lib = "*" }
        version = "11.8"
        wheels = ["tools==1.0"]
        links = { bin = "{cuda}/wheels/vendor/ptxas" }
        """,
    )
    project.write("machine/libcudart.so.11.0", "")
    machine = project.write("machine/libcuda.so.1", "").parent
    body = """
        import glob, os
        def found(variable, pattern):
            folders = os.environ[variable].split(":")
            return [path for folder in folders for path in glob.glob(f"{folder}/{pattern}")]
        print("ptxas is", open(found("PATH", "ptxas")[0]).read())
        print("libraries:", *map(os.path.basename, found("LD_LIBRARY_PATH", "lib*")), ".")
    """
    project.case("one", body, dependencies=["lib"])
    fake_cards(project, HOPPER)

    run = project.repro("run", "--runner", "gpu", LD_LIBRARY_PATH=machine)

    assert run.cell()["packages"] == {"lib": "1.0"}
    assert "ptxas is the pinned one" in run.log()
    assert "libraries: libcuda.so.1 ." in run.log()


@pytest.mark.parametrize(
    ("package", "files", "expected"),
    [("plain", {}, "this machine's"), ("torch", {"nvidia/cudnn/lib/libcudnn.so.9": "pinned"}, "pinned")],
)
def test_a_package_that_looks_on_the_library_path_still_finds_a_cuda(
    project, index, package, files, expected
):
    index.wheel(package, "1.0", files=files)
    machine = project.write("machine/libcudnn.so.9", "this machine's").parent
    body = """
        import glob, os
        for folder in os.environ["LD_LIBRARY_PATH"].split(":"):
            for path in glob.glob(f"{folder}/libcudnn*"):
                print("cuDNN:", open(path).read())
    """
    project.case("one", body, dependencies=[package])
    fake_cards(project, HOPPER)

    run = project.repro("run", "--runner", "gpu", LD_LIBRARY_PATH=machine)

    assert re.findall("cuDNN: (.*)", run.log()) == [expected]


COMPILES_ONCE = """
kernel = os.environ["CUDA_CACHE_PATH"] + "/kernel"
if not os.path.exists(kernel):
    print("compiling in", os.path.basename(__import__("sys").argv[0]))
    open(kernel, "w").close()
"""


@pytest.mark.slow
def test_kernels_are_compiled_once_for_each_environment_and_kind_of_card(project, index, prefix):
    index.wheel("torch", "1.0", code=WORKING_TORCH + COMPILES_ONCE)
    index.wheel("torch", "2.0", code=WORKING_TORCH + COMPILES_ONCE)

    def compiled_in(version, card):
        project.case("one", f"import torch\n{FAILS}", dependencies=[f"torch=={version}"])
        fake_cards(project, card)
        run = project.repro("run", "--runner", "gpu", prefix=prefix)
        assert run.code == 0
        return re.findall(r"compiling in (\S+)", run.log())

    assert compiled_in("1.0", HOPPER) == ["gpu_check.py"]
    assert compiled_in("1.0", HOPPER) == []
    assert compiled_in("1.0", TURING) == ["gpu_check.py"]
    assert compiled_in("2.0", HOPPER) == ["gpu_check.py"]


@pytest.mark.slow
def test_a_gpu_cell_has_room_for_cuda_beyond_its_cases_limits(project):
    fake_cards(project, HOPPER)
    starts_cuda = "import time\nheld = b'x' * 100_000_000\ntime.sleep(1)\n"
    project.case("slow", starts_cuda + FAILS, timeout="0.5")
    project.case("large", starts_cuda + FAILS, memory='"20M"')
    project.case("hangs", starts_cuda, timeout="0.5", signature="{ timeout = true }")
    project.case("leaks", starts_cuda, memory='"20M"', signature="{ out_of_memory = true }")

    run = project.repro("run", "--runner", "gpu", "--jobs", "4")

    assert run.outcomes() == {"slow": "reproduced", "large": "reproduced", "hangs": "error", "leaks": "error"}


def test_doctor_notices_that_the_drivers_memory_module_is_not_loaded(project):
    if has_unified_memory_module():
        pytest.skip("this machine has it loaded")
    fake_cards(project, HOPPER)

    assert "nvidia_uvm is not loaded" in project.repro("doctor").output


@pytest.mark.parametrize(
    ("lines", "upgrade", "plugin", "has_patch"),
    [
        ("jax==0.7.0", "jax==0.7.1", "jax-cuda12-plugin", True),
        ("jax[cuda13]==0.7.0", "jax==0.7.1", "jax-cuda13-plugin", True),
        ("jax==0.7.0\njax-cuda13-plugin==0.7.0", "jax==0.7.1", "jax-cuda13-plugin", True),
        ("jax[cuda12]==0.7.0", "jax[cuda13]==0.7.1", "jax-cuda13-plugin", False),
    ],
)
@pytest.mark.slow
def test_a_gate_takes_the_cuda_that_the_team_names(project, index, lines, upgrade, plugin, has_patch):
    for version in ("0.7.0", "0.7.1"):
        plugins = [f"jax-{cuda}-plugin=={version}; extra == '{cuda}'" for cuda in ("cuda12", "cuda13")]
        index.wheel("jax", version, requires=plugins, code="raise ImportError('a stand-in')")
        index.wheel("jax-cuda12-plugin", version)
        index.wheel("jax-cuda13-plugin", version)
    fake_cards(project, HOPPER)
    project.write("requirements.txt", lines)

    gate = project.repro("gate", "--python", PYTHON, "--runner", "gpu", "--upgrade", upgrade)

    assert gate.gate["to"]["packages"] == {"jax": "0.7.1", plugin: "0.7.1"}
    assert (gate.out / "upgrade.patch").exists() == has_patch


@pytest.mark.slow
def test_a_broken_driver_is_an_error_and_an_old_one_is_not(project):
    project.case("one")

    fake_nvidia_smi(project, "echo Failed to initialize NVML: Driver/library version mismatch; exit 18")
    assert "version mismatch" in project.repro("run").cell(runner="gpu", outcome="error")["reason"]
    fake_nvidia_smi(project, 'case "$1" in *compute_cap*) exit 2;; esac; echo 0, GPU-0, Tesla K80, 470.82')
    assert project.repro("run").cell(runner="gpu", status="pass")["gpus"][0]["driver"] == "470.82"


def test_nvidia_smi_without_a_card_is_no_gpu(project):
    if any("0x10de" in path.read_text() for path in Path("/sys/bus/pci/devices").glob("*/vendor")):
        pytest.skip("this machine has an NVIDIA card")
    project.case("one")
    fake_nvidia_smi(
        project, 'echo "NVIDIA-SMI has failed because it couldn\'t communicate with the driver"; exit 9'
    )

    assert project.repro("run").outcomes("runner") == {"cpu": "reproduced", "gpu": "skipped"}


@ONE_ENGINE
def test_the_docker_backend_asks_the_engine_and_not_this_machine(project, engine):
    if "nvidia" in engine.info()["Runtimes"]:
        pytest.skip("the engine may have a GPU")
    fake_cards(project, HOPPER)
    project.case("one")

    run = project.repro("run", "--backend", "docker", "--runner", "gpu")

    assert run.code == 3
    assert run.cell(outcome="skipped")["reason"] == "needs 1 GPU, and the machine has none"


@ONE_ENGINE
def test_a_container_keeps_its_kernels_until_a_clean(project, own_images, engine, monkeypatch):
    project.case("one")
    project.repro("run", "--backend", "docker", "--runner", "cpu")
    tags = [tag for image in engine.images(own_images) for tag in image["RepoTags"]]
    (image,) = [tag for tag in tags if "partial" not in tag]
    monkeypatch.setenv("REPRO_IMAGE_REPOSITORY", own_images)
    # The engine has no card to hand out.
    host_config = docker.APIClient.create_host_config
    monkeypatch.setattr(
        docker.APIClient,
        "create_host_config",
        lambda api, device_requests, **options: host_config(api, **options),
    )
    job = Job(
        "compiles", f"import os{COMPILES_ONCE}".encode(), 60, 2**28, gpus=(Gpu("0", "GPU-0", "T4", "550"),)
    )

    def compiles():
        printed = bytearray()
        assert containers.execute(Engine(), image, job, printed.extend).code == 0, printed
        return b"compiling" in printed

    assert compiles()
    assert not compiles()
    assert project.repro("clean").code == 0
    assert not engine.volumes(filters={"label": f"{KERNELS_LABEL}={own_images}"})["Volumes"]
