"""Stand-ins for a machine with GPUs: an nvidia-smi that lists cards which are not there, and a framework."""

import os

# A card's name, driver and compute capability, as nvidia-smi prints them.
TURING = "Tesla T4, 550.54, 7.5"
HOPPER = "NVIDIA H100, 550.54, 9.0"
# As much of PyTorch as the GPU check uses. It computes on whatever CUDA_VISIBLE_DEVICES shows it.
WORKING_TORCH = """
import os
has_card = os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")
class Tensor:
    device = "cuda:0" if has_card else "cpu"
    def __matmul__(self, other):
        return self
def ones(shape, device):
    return Tensor()
"""


def fake_nvidia_smi(project, script):
    """Put an nvidia-smi that runs this shell script on the project's PATH."""
    program = project.write("bin/nvidia-smi", f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    project.variables["PATH"] = f"{program.parent}:{os.environ['PATH']}"
    project.variables.pop("CUDA_VISIBLE_DEVICES", None)


def fake_cards(project, *kinds):
    """Make the project's machine seem to have these cards."""
    fake_nvidia_smi(
        project, "\n".join(f"echo {index}, GPU-{index}, {kind}" for index, kind in enumerate(kinds))
    )
