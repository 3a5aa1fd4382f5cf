"""Has one framework compute and compile on a GPU, and fails if it cannot.

gpu_check.py FRAMEWORK gpu
gpu_check.py FRAMEWORK cpu    the same steps without a card, to tell a broken framework from an unusable GPU

It prints a marked line after each step that worked.
"""

from __future__ import annotations

import glob
import importlib
import importlib.util
import os
import sys
from typing import Any, Callable, NamedTuple

STEP_MARK = "GPU check: "
IMPORTED = "imported"
MULTIPLIED = "multiplied"
COMPILED = "compiled"


def multiply_in_tensorflow(tensorflow: Any, *, on_gpu: bool) -> str:
    tensorflow.compat.v1.enable_eager_execution()
    ones = tensorflow.ones((2, 2))
    return str(tensorflow.matmul(ones, ones).device)


def compile_in_tensorflow(tensorflow: Any) -> None:
    """Compile with XLA, as `fit` does unasked from 2.11. That needs ptxas, and for a power libdevice."""
    major, minor = map(int, tensorflow.__version__.split(".")[:2])
    if (major, minor) >= (2, 11):
        power = tensorflow.function(
            lambda base: tensorflow.pow(base, base), jit_compile=True, autograph=False
        )
        power(tensorflow.ones((2, 2))).numpy()


def multiply_in_jax(jax: Any, *, on_gpu: bool) -> str:
    ones = jax.numpy.ones((2, 2))
    product = (ones @ ones).block_until_ready()
    return str(next(iter(product.devices())).platform)


def compile_in_jax(jax: Any) -> None:
    power = jax.jit(lambda base: base**base)
    power(jax.numpy.ones((2, 2))).block_until_ready()


def multiply_in_torch(torch: Any, *, on_gpu: bool) -> str:
    ones = torch.ones((2, 2), device="cuda" if on_gpu else "cpu")
    return str((ones @ ones).device)


class FrameworkSteps(NamedTuple):
    """The steps of the check for one framework. Each takes the framework's module."""

    # It also takes `on_gpu`, and returns the device that holds the product.
    multiply: Callable[..., str]
    # PyTorch compiles nothing unasked.
    compile: Callable[[Any], None] | None


FRAMEWORKS = {
    "tensorflow": FrameworkSteps(multiply_in_tensorflow, compile_in_tensorflow),
    "jax": FrameworkSteps(multiply_in_jax, compile_in_jax),
    "torch": FrameworkSteps(multiply_in_torch, None),
}


def is_only_a_helper(framework: str) -> bool:
    """Return whether this is `tensorflow-cpu` beside another framework. Teams have it to read data."""
    if framework != "tensorflow":
        return False
    is_cpu_build = any(glob.glob(f"{glob.escape(folder)}/tensorflow_cpu-*.dist-info") for folder in sys.path)
    return is_cpu_build and any(importlib.util.find_spec(name) for name in FRAMEWORKS if name != framework)


def check(framework: str, *, on_gpu: bool) -> None:
    """Take each step, and print its mark once it has worked."""
    # Otherwise it takes all of the card's memory.
    os.environ.update(TF_FORCE_GPU_ALLOW_GROWTH="true", XLA_PYTHON_CLIENT_PREALLOCATE="false")
    if not on_gpu:
        os.environ.update(CUDA_VISIBLE_DEVICES="", JAX_PLATFORMS="cpu")
    if is_only_a_helper(framework):
        print("tensorflow-cpu is not meant for the GPU, and another framework is installed.")
        return
    steps = FRAMEWORKS[framework]

    module = importlib.import_module(framework)
    print(f"\n{STEP_MARK}{IMPORTED}")

    device = steps.multiply(module, on_gpu=on_gpu)
    if on_gpu and "gpu" not in device.lower() and "cuda" not in device:
        raise RuntimeError(f"{framework} computed on {device}")
    print(f"\n{STEP_MARK}{MULTIPLIED}")

    if steps.compile:
        steps.compile(module)
        print(f"\n{STEP_MARK}{COMPILED}")


if __name__ == "__main__":
    check(sys.argv[1], on_gpu=sys.argv[2] == "gpu")
