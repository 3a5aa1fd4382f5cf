"""NVIDIA GPUs, as nvidia-smi lists them."""

import contextlib
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.core.errors import SetupError
from harness.system.tools import run_tool

UNIFIED_MEMORY_DEVICE = Path("/dev/nvidia-uvm")
MODULE_HELPER = "nvidia-modprobe"


@dataclass(frozen=True)
class Gpu:
    """`id` is its index in PCI bus order, since old Ray cannot read a UUID. A MIG device has no index."""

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

    cards = list_gpus(run)
    if allowed is None or not cards:
        return cards
    visible = []
    for name in map(str.strip, allowed.split(",")):
        gpu = _mig_device(name, cards, run(["-L"])) if name.startswith("MIG-") else _named_card(name, cards)
        # CUDA ignores all that follows a name which it does not know.
        if gpu is None:
            break
        if gpu not in visible:
            visible.append(gpu)
    return visible


def _named_card(name: str, cards: Sequence[Gpu]) -> Gpu | None:
    """Return the card with this index, or the only one whose UUID starts with this name."""
    named = [
        card for card in cards if name == card.id or (name.startswith("GPU-") and card.uuid.startswith(name))
    ]
    return named[0] if len(named) == 1 else None


def _mig_device(name: str, cards: Sequence[Gpu], listing: str) -> Gpu | None:
    """Return the part of a card that has this name. `listing` has each card, and below it its parts."""
    # A container may hide the parts from nvidia-smi. With one card, the GPU check can decide.
    whole = cards[0] if len(cards) == 1 else None
    above = None
    for line in listing.splitlines():
        above = next((card for card in cards if f"UUID: {card.uuid})" in line), above)
        if f"UUID: {name}" in line:
            whole = above
    if whole is None:
        return None
    return replace(whole, id=name, uuid=name, name=f"{whole.name} (MIG)")


def has_unified_memory_module() -> bool:
    """Return whether CUDA can start without loading nvidia_uvm first. WSL has a device of its own instead."""
    return UNIFIED_MEMORY_DEVICE.exists() or Path("/dev/dxg").exists()


def load_unified_memory_module() -> None:
    """Load nvidia_uvm as the first CUDA program after a boot does, which an isolated one has no right to."""
    helper = shutil.which(MODULE_HELPER)
    if helper and not has_unified_memory_module():
        # If this fails, the GPU check says that the GPU is not usable.
        with contextlib.suppress(SetupError):
            run_tool("load nvidia_uvm", [helper, "-u", "-c=0"], Path("/"), os.environ, timeout=60)


def _has_nvidia_card() -> bool:
    return any(
        path.read_text("utf-8").strip() == "0x10de" for path in Path("/sys/bus/pci/devices").glob("*/vendor")
    )
