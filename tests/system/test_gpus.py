"""Which of the machine's GPUs a run may use, and whether their driver is ready."""

import os

import pytest

from harness.system import gpus
from harness.system.library_path import without_cuda

FIRST_UUID = "GPU-8932f937-d72c-4106"
SECOND_UUID = "GPU-89aa0000-1111-2222"
MIG_UUID = "MIG-c7384736-a75d-5afc"
NVIDIA_SMI = f"""#!/bin/sh
if [ "$1" = -L ]; then
  echo 'GPU 0: Tesla T4 (UUID: {FIRST_UUID})'
  echo 'GPU 1: NVIDIA A100 (UUID: {SECOND_UUID})'
  echo '  MIG 1g.5gb      Device  0: (UUID: {MIG_UUID})'
else
  echo '0, {FIRST_UUID}, Tesla T4, 550.54, 7.5'
  echo '1, {SECOND_UUID}, NVIDIA A100, 550.54, 8.0'
fi
"""


@pytest.fixture
def add_program(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def add(name, text):
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    return add


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        ("1,0", [("1", "NVIDIA A100"), ("0", "Tesla T4")]),
        ("0, 1", [("0", "Tesla T4"), ("1", "NVIDIA A100")]),
        (SECOND_UUID, [("1", "NVIDIA A100")]),
        ("GPU-8932", [("0", "Tesla T4")]),
        ("GPU-89", []),
        ("0,-1,1", [("0", "Tesla T4")]),
        (MIG_UUID, [(MIG_UUID, "NVIDIA A100 (MIG)")]),
        ("MIG-00000000", []),
    ],
)
def test_cuda_visible_devices_is_read_as_cuda_reads_it(add_program, monkeypatch, visible, expected):
    add_program("nvidia-smi", NVIDIA_SMI)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)

    assert [(gpu.id, gpu.name) for gpu in gpus.find_gpus()] == expected


def test_the_drivers_helper_is_asked_once_to_load_its_module(add_program, monkeypatch, tmp_path):
    device = tmp_path / "nvidia-uvm"
    monkeypatch.setattr(gpus, "UNIFIED_MEMORY_DEVICE", device)
    add_program("nvidia-modprobe", f'#!/bin/sh\necho "$@" >> {device}\n')

    gpus.load_unified_memory_module()
    gpus.load_unified_memory_module()

    assert device.read_text() == "-u -c=0\n"


def test_a_library_path_loses_its_cuda_and_nothing_else(tmp_path):
    folders = {
        "toolkit": ["libcudart.so.12", "libcublasLt.so.12"],
        "driver": ["libcuda.so.1", "libnvidia-ml.so.1"],
        "conda": ["libcudnn_ops.so.9", "libnvJitLink.so.12", "libpython3.11.so.1.0"],
    }
    for folder, names in folders.items():
        (tmp_path / folder).mkdir()
        for name in names:
            (tmp_path / folder / name).touch()
    library_path = ":".join(str(tmp_path / folder) for folder in [*folders, "absent"])

    driver, conda = without_cuda(library_path, tmp_path / "scratch").split(":")

    assert driver == str(tmp_path / "driver")
    assert os.listdir(conda) == ["libpython3.11.so.1.0"]
    assert os.path.samefile(f"{conda}/libpython3.11.so.1.0", tmp_path / "conda/libpython3.11.so.1.0")
