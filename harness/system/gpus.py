"""NVIDIA GPUs, as nvidia-smi lists them."""

import contextlib
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from harness.core.errors import SetupError
from harness.system.tools import run_tool

UNIFIED_MEMORY_DEVICE = Path("/dev/nvidia-uvm")
MODULE_HELPER = "nvidia-modprobe"
_NVIDIA_VENDOR_ID = "0x10de"


@dataclass(frozen=True)
class Gpu:
    """A card, or a MIG part of one.

    `id` is a card's index in PCI bus order, since old Ray cannot read a UUID. A MIG part has no index.
    """

    id: str
    uuid: str
    name: str
    driver: str
    compute_capability: str | None = None


def list_gpus(run_nvidia_smi: Callable[[Sequence[str]], str]) -> list[Gpu]:
    """Return the GPUs that nvidia-smi lists. `run_nvidia_smi` runs it wherever the GPUs are."""
    fields = "--query-gpu=index,uuid,name,driver_version"
    try:
        output = run_nvidia_smi([fields + ",compute_cap", "--format=csv,noheader"])
    except SetupError:
        # Drivers before 510 do not know that field.
        output = run_nvidia_smi([fields, "--format=csv,noheader"])
    rows = [line.strip().split(", ") for line in output.splitlines()]
    return [Gpu(*row) for row in rows if len(row) in (4, 5) and row[0].isdigit()]


def find_gpus() -> list[Gpu]:
    """Return this machine's GPUs, as far as CUDA_VISIBLE_DEVICES shows them."""
    program = shutil.which("nvidia-smi")
    allowed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if program is None or allowed in ("", "-1"):
        return []
    cards = list_gpus(partial(_run_nvidia_smi, program))
    if allowed is None or not cards:
        return cards
    visible = []
    for name in map(str.strip, allowed.split(",")):
        if name.startswith("MIG-"):
            gpu = _mig_device(name, cards, _run_nvidia_smi(program, ["-L"]))
        else:
            gpu = _named_card(name, cards)
        # CUDA ignores all that follows a name which it does not know.
        if gpu is None:
            break
        if gpu not in visible:
            visible.append(gpu)
    return visible


def _run_nvidia_smi(program: str, arguments: Sequence[str]) -> str:
    """Return its output, which is empty without a card. Any other failure is a fault, not an absence."""
    try:
        return run_tool("list the GPUs", [program, *arguments], Path("/"), os.environ, timeout=60)
    except SetupError as failure:
        # Machine images made for GPUs bring nvidia-smi to machines that have none.
        has_no_card = "couldn't communicate" in failure.transcript and not _has_nvidia_card()
        if has_no_card or "No devices were found" in failure.transcript:
            return ""
        raise SetupError(f"{failure} Fix the driver, or hide it with CUDA_VISIBLE_DEVICES=-1.") from None


def _named_card(name: str, cards: Sequence[Gpu]) -> Gpu | None:
    """Return the card with this index, or the only one whose UUID starts with this name."""
    named = [
        card for card in cards if name == card.id or (name.startswith("GPU-") and card.uuid.startswith(name))
    ]
    return named[0] if len(named) == 1 else None


def _mig_device(name: str, cards: Sequence[Gpu], listing: str) -> Gpu | None:
    """Return the part of a card that has this name. `listing` has each card, and below it its parts."""
    # A container may hide the parts from nvidia-smi. With one card, the GPU check can decide.
    parent_card = cards[0] if len(cards) == 1 else None
    latest_card = None
    for line in listing.splitlines():
        latest_card = next((card for card in cards if f"UUID: {card.uuid})" in line), latest_card)
        if f"UUID: {name}" in line:
            parent_card = latest_card
    if parent_card is None:
        return None
    return replace(parent_card, id=name, uuid=name, name=f"{parent_card.name} (MIG)")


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
    vendor_files = Path("/sys/bus/pci/devices").glob("*/vendor")
    return any(path.read_text("utf-8").strip() == _NVIDIA_VENDOR_ID for path in vendor_files)
