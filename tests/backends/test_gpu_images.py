"""The catalog's real GPU images, on a machine without a driver: TensorFlow finds all but that."""

import os
import re
import subprocess

import pytest

from harness import guest
from tests.support.projects import ONE_ENGINE, ROOT, docker_build

pytestmark = [pytest.mark.gpu_images, ONE_ENGINE]

# TensorFlow's own loader, since its usual log never mentions a missing cuDNN. The symbol is private.
LOADS_LIBRARIES = r"""
import ctypes, glob, os, re
os.environ.update(TF_CPP_VMODULE="dso_loader=1", TF_CPP_MIN_LOG_LEVEL="0")
import tensorflow as tf
folder = os.path.dirname(tf.__file__)
paths = glob.glob(folder + "/libtensorflow_*.so.[12]") + glob.glob(folder + "/python/*w_internal.so")
for path in paths:
    content = open(path, "rb").read()
    for symbol in set(re.findall(rb"_ZN\w{1,80}DsoLoader22TryDlopenCUDALibraries\w+", content)):
        function = getattr(ctypes.CDLL(path), symbol.decode(), None)
        if function:
            function(ctypes.create_string_buffer(256))
print("GPUs:", tf.config.experimental.list_physical_devices("GPU"))
"""


@pytest.mark.parametrize("folder", os.environ.get("REPRO_GPU_IMAGES", "tf2.9-gpu tf2.17-gpu").split())
def test_tensorflow_loads_its_cuda_libraries_and_the_probe_refuses_the_cpu(engine, folder):
    tag = f"repro-matrix-test:{folder}"
    docker_build(ROOT / "images" / folder, tag)

    def run_python(script, *arguments):
        command = ["docker", "run", "--rm", "-i", "--network=none", tag, "python", "-", *arguments]
        return subprocess.run(
            command, input=script, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )

    try:
        loaded = run_python(LOADS_LIBRARIES)
        probed = run_python(guest.GPU_CHECK.read_text(), "tensorflow", "gpu")
        ptxas = run_python("import os; os.execvp('ptxas', ['ptxas', '--version'])")
    finally:
        engine.remove_image(tag)

    print(loaded.stdout)
    opened = set(re.findall(r"Successfully opened dynamic library lib([a-z]+)", loaded.stdout))
    missing = set(re.findall(r"Could not (?:load dynamic|dlopen) library 'lib([a-z_]+)", loaded.stdout))
    assert opened >= {"cudart", "cublas", "cufft", "cusolver", "cusparse", "cudnn"}
    # TensorRT is optional, and no part of CUDA.
    assert missing - {"nvinfer", "nvinfer_plugin"} == {"cuda"}
    if "/bin/ptxas" in (ROOT / "images" / folder / "Dockerfile").read_text():
        assert "Cuda compilation tools" in ptxas.stdout
    assert "GPUs: []" in loaded.stdout
    assert probed.returncode == 1
    assert (
        "RuntimeError: tensorflow computed on /job:localhost/replica:0/task:0/device:CPU:0" in probed.stdout
    )
