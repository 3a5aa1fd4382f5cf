"""NVIDIA GPUs, as nvidia-smi lists them."""

import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import SetupError
from harness.system.tools import run_tool


@dataclass(frozen=True)
class Gpu:
    """`id` is its index in PCI bus order: old Ray cannot read a UUID."""

    id: str
    uuid: str
    name: str
    driver: str
    compute_capability: str | None = None


def list_gpus(run: Callable[[Sequence[str]], str]) -> list[Gpu]:
    """`run` executes nvidia-smi with the given arguments, wherever the GPUs are."""
    fields = "--query-gpu=index,uuid,name,driver_version"
    try:
        output = run([fields + ",compute_cap", "--format=csv,noheader"])
    except SetupError:
        # Drivers before 510 do not know that field.
        output = run([fields, "--format=csv,noheader"])
    rows = [line.strip().split(", ") for line in output.splitlines()]
    return [Gpu(*row) for row in rows if len(row) in (4, 5) and row[0].isdigit()]


def find_gpus() -> list[Gpu]:
    """This machine's, within CUDA_VISIBLE_DEVICES. An nvidia-smi that fails is a fault, not an absence."""
    program, allowed = shutil.which("nvidia-smi"), os.environ.get("CUDA_VISIBLE_DEVICES")
    if program is None or allowed in ("", "-1"):
        return []

    def run(arguments: Sequence[str]) -> str:
        try:
            return run_tool("list the GPUs", [program, *arguments], Path("/"), os.environ, timeout=60)
        except SetupError as failure:
            # Machine images made for GPUs bring nvidia-smi to machines that have none.
            driverless = "couldn't communicate" in failure.transcript and not _has_nvidia_card()
            if driverless or "No devices were found" in failure.transcript:
                return ""
            raise SetupError(f"{failure} Fix the driver, or hide it with CUDA_VISIBLE_DEVICES=-1.") from None

    return [gpu for gpu in list_gpus(run) if allowed is None or {gpu.id, gpu.uuid} & set(allowed.split(","))]


def _has_nvidia_card() -> bool:
    return any(
        path.read_text("utf-8").strip() == "0x10de" for path in Path("/sys/bus/pci/devices").glob("*/vendor")
    )
