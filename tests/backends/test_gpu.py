"""The `gpu` runner, as far as it goes without a GPU: a stand-in nvidia-smi lists cards that are not there."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.support.projects import FAILS, ONE_ENGINE

TURING, HOPPER = "Tesla T4, 550.54, 7.5", "NVIDIA H100, 550.54, 9.0"
SHOWS_DEVICES = (
    f"import os, time\nprint('on', os.environ['CUDA_VISIBLE_DEVICES'], '.'); time.sleep(1)\n{FAILS}"
)


@pytest.fixture(autouse=True)
def runners(project):
    project.matrix("stacks: {}\nrunners: {cpu: {}, gpu: {gpus: 1}}")
    project.variables.pop("CUDA_VISIBLE_DEVICES", None)


def nvidia_smi(project, script):
    program = project.write("bin/nvidia-smi", f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    project.variables["PATH"] = f"{program.parent}:{os.environ['PATH']}"


def cards(project, *kinds):
    nvidia_smi(project, "\n".join(f"echo {index}, GPU-{index}, {kind}" for index, kind in enumerate(kinds)))


def test_each_cell_gets_its_own_card_and_the_cpu_runner_none(project):
    cards(project, HOPPER, HOPPER, HOPPER)
    project.case("one", SHOWS_DEVICES)
    project.case("two", SHOWS_DEVICES)

    run = project.repro("run", "--jobs", "4", CUDA_VISIBLE_DEVICES="1,2")

    given = {name: run.cell(case=name, runner="gpu")["gpus"] for name in ("one", "two")}
    assert sorted(gpu["id"] for gpus in given.values() for gpu in gpus) == ["1", "2"]
    for name, (gpu,) in given.items():
        assert (gpu["name"], gpu["driver"]) == ("NVIDIA H100", "550.54")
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

    cards(project, HOPPER, TURING)
    assert project.repro("run", "--runner", "gpu").cell(status="pass")["gpus"][0]["name"] == "Tesla T4"
    cards(project, HOPPER)
    run = project.repro("run", "--runner", "gpu")

    assert run.code == 3
    reason = run.cell(outcome="skipped")["reason"]
    assert reason == "needs CUDA 10.0, which is too old for NVIDIA H100 (compute capability 9.0)"


@pytest.mark.slow
def test_the_probe_refuses_a_real_framework_that_falls_back_to_the_cpu(project, tmp_path):
    cards(project, HOPPER)
    project.variables["VIRTUAL_ENV"] = str(tmp_path / "mine")
    for command in (["venv", "-p", sys.executable, tmp_path / "mine"], ["pip", "install", "jax==0.6.2"]):
        subprocess.run([find_uv_bin(), *command], env=project.variables, check=True)
    project.case("one", f"print('the script ran')\n{FAILS}")

    run = project.repro("run", "--backend", "current")

    assert run.code == 3
    assert run.outcomes("runner") == {"cpu": "reproduced", "gpu": "error"}
    assert run.cell(runner="gpu")["reason"] == "the GPU is not usable: RuntimeError: jax computed on cpu"
    assert "the script ran" not in run.log(runner="gpu")


@pytest.mark.slow
def test_a_broken_driver_is_an_error_and_an_old_one_is_not(project):
    project.case("one")

    nvidia_smi(project, "echo Failed to initialize NVML: Driver/library version mismatch; exit 18")
    assert "version mismatch" in project.repro("run").cell(runner="gpu", outcome="error")["reason"]
    nvidia_smi(project, 'case "$1" in *compute_cap*) exit 2;; esac; echo 0, GPU-0, Tesla K80, 470.82')
    assert project.repro("run").cell(runner="gpu", status="pass")["gpus"][0]["driver"] == "470.82"


def test_nvidia_smi_without_a_card_is_no_gpu(project):
    if any("0x10de" in path.read_text() for path in Path("/sys/bus/pci/devices").glob("*/vendor")):
        pytest.skip("this machine has an NVIDIA card")
    project.case("one")
    nvidia_smi(
        project, 'echo "NVIDIA-SMI has failed because it couldn\'t communicate with the driver"; exit 9'
    )

    assert project.repro("run").outcomes("runner") == {"cpu": "reproduced", "gpu": "skipped"}


@ONE_ENGINE
def test_the_docker_backend_asks_the_engine_and_not_this_machine(project, engine):
    if "nvidia" in engine.info()["Runtimes"]:
        pytest.skip("the engine may have a GPU")
    cards(project, HOPPER)
    project.case("one")

    run = project.repro("run", "--backend", "docker", "--runner", "gpu")

    assert run.code == 3
    assert run.cell(outcome="skipped")["reason"] == "needs 1 GPU, and the machine has none"
